PYTHON ?= python3
# The folder of the environment's programs. In a conda environment: make test BIN=$CONDA_PREFIX/bin
BIN ?= .venv/bin
READY = $(if $(filter .venv/bin,$(BIN)),.venv/ready)
CONDA ?= $(firstword $(shell for name in micromamba mamba conda; do command -v $$name || true; done))
ALLENNLP = $(CURDIR)/.venv-allennlp
export QA_CONDA = $(CONDA)

.PHONY: study lab test test-allennlp test-full lint bench

study: $(READY)  ## Run every notebook; ARGS="--profile cpu" passes options
	$(BIN)/python run_all.py $(ARGS)

lab: $(READY)
	$(BIN)/python -m jupyterlab notebooks

test: $(READY)
	$(BIN)/python -m pytest $(ARGS)

test-allennlp: $(READY) $(ALLENNLP)/ready
	ALLENNLP_PYTHON=$(ALLENNLP)/bin/python $(BIN)/python -m pytest tests/allennlp

test-full: test test-allennlp  ## Also installs, a cluster and repeated kills
	$(BIN)/python -m pytest -m slow

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(READY) $(if $(CONDA),$(ALLENNLP)/ready)  ## On an idle machine; ARGS="--data DIR --random" needs no models
	$(if $(CONDA),ALLENNLP_PYTHON=$(ALLENNLP)/bin/python) $(BIN)/python -m tests.benchmarks.race $(ARGS)

.venv/ready: pyproject.toml constraints.txt
	$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or later is needed: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	.venv/bin/python -m pip install --quiet --constraint constraints.txt --editable ".[dev,cluster]"
	touch $@

$(ALLENNLP)/ready: tests/allennlp/environment.yml
	@test -n "$(CONDA)" || { echo "allennlp needs Python 3.10: install micromamba, mamba or conda."; exit 1; }
	rm -rf $(ALLENNLP)
	$(CONDA) env create --quiet --yes --prefix $(ALLENNLP) --file $<
	touch $@
