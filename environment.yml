# conda env create -f environment.yml && conda activate qa-study
# allennlp can't share it, as it needs torch < 1.13. It has its own: tests/allennlp/environment.yml
name: qa-study
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11,<3.14
  - accelerate>=1.10
  - anywidget>=0.9
  - filelock>=3.15
  - gensim>=4.4
  - h5py>=3.12
  - ipykernel>=6.29
  - ipywidgets>=8.1
  - jupyterlab>=4.4
  - matplotlib-base>=3.10
  - nbconvert>=7.16
  - numpy>=2.0
  - optuna>=4.8
  - pandas>=2.2
  - papermill>=2.6
  - platformdirs>=4.3
  - pooch>=1.8
  - pyarrow>=18
  - safetensors>=0.6
  - scikit-learn>=1.6
  - scipy>=1.15
  - seaborn>=0.13
  - pytorch>=2.11
  - tqdm>=4.67
  - transformers>=5.17
  - distributed>=2025.1
  # For the tests
  - python-build
  - hypothesis
  - mypy
  - pytest
  - ruff
  - pip
  - pip:
      - import-linter
      - playwright  # conda-forge's package of that name lacks the Python library
      - --editable .
