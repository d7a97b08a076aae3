# allennlp's last release needs torch < 1.13, so it gets an environment of its own: make test-allennlp
name: qa-study-allennlp
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.10
  - pip
  - pip:
      - allennlp==2.10.1
      - numpy<2
