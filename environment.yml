# `make` builds this environment in .venv, without conda. With conda, in a clone:
#   conda env create -f environment.yml && conda activate qa-study
name: qa-study
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.14  # gensim and h5py have no build for 3.15
  - gensim>=4.4  # only conda-forge builds it for 3.14
  - pip
  - pip:
      # jupyterlab, papermill, torch, transformers, seaborn, ipywidgets and the rest are listed in pyproject.toml.
      # allennlp needs torch < 1.13, so it has an environment of its own: tests/allennlp/environment.yml
      - --editable .[dev,cluster]
      - --constraint constraints.txt
      - "--only-binary=:all:"
