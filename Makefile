PYTHON ?= python3
# The folder of the environment's programs. In a conda environment: make test BIN=$CONDA_PREFIX/bin
BIN ?= .venv/bin
READY = $(if $(filter .venv/bin,$(BIN)),.venv/ready)
ALLENNLP = $(CURDIR)/.venv-allennlp
SETUP = $(CURDIR)/.venv-setup
# Two processes of one thread each are faster than one of two.
PYTEST = OMP_NUM_THREADS=1 $(BIN)/python -m pytest -n 2
# The libraries are installed uncompiled. With this set, each process would spend seconds on compiling them anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: study lab test test-allennlp test-full lint bench bench-documents gpu

study: $(READY)  ## Run every notebook; ARGS="--profile cpu" passes options
	$(BIN)/python run_all.py $(ARGS)

lab: $(READY)
	$(BIN)/python -m jupyterlab notebooks

test: $(READY)
	$(PYTEST) --dist loadfile --no-loadscope-reorder $(ARGS)

test-allennlp: $(READY) .venv-allennlp/ready
	ALLENNLP_PYTHON="$(ALLENNLP)/bin/python" $(BIN)/python -m pytest tests/allennlp

test-full: test test-allennlp  ## Also installs, a cluster and repeated kills
	$(PYTEST) --dist load --maxschedchunk 1 -m slow

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv-peers/ready .venv-allennlp/ready  ## On an idle machine; ARGS="--data DIR --random" needs no models
	ALLENNLP_PYTHON="$(ALLENNLP)/bin/python" .venv-peers/bin/python -m tests.benchmarks.race $(ARGS)

bench-documents: .venv-peers/ready  ## On an idle machine; ARGS="COVID_QA_FILE"
	.venv-peers/bin/python -m tests.benchmarks.documents $(ARGS)

gpu: $(READY)  ## Test and time the CUDA path, with random weights; ARGS="--data DIR"
	$(BIN)/python -m pytest tests/training/test_gpu.py
	$(BIN)/python -m tests.benchmarks.race --random $(ARGS)

# From another folder, since here pyenv would insist on the Python of .python-version, which is yet to be built.
.venv-setup/ready: constraints.txt
	@cd / && $(PYTHON) -c 'import sys; sys.version_info >= (3, 14) or sys.exit("Python 3.14 or later is needed: make PYTHON=python3.15")'
	cd / && $(PYTHON) -m venv --clear "$(SETUP)"
	.venv-setup/bin/python -m pip install --quiet --only-binary :all: --constraint constraints.txt py-rattler pyyaml
	touch $@

.venv/ready: environment.yml pyproject.toml constraints.txt | .venv-setup/ready
	.venv-setup/bin/python .make/environment.py $< $(@D)
	touch $@

.venv-allennlp/ready: tests/allennlp/environment.yml | .venv-setup/ready
	.venv-setup/bin/python .make/environment.py $< $(@D)
	touch $@

# OpenVINO needs an older NumPy than we do, so the peers get a layer of their own.
.venv-peers/ready: | $(READY)
	$(BIN)/python -m venv --clear --system-site-packages $(@D)
	$(@D)/bin/python -m pip install --quiet --no-warn-conflicts openvino nncf haystack-ai transformers-haystack
	$(@D)/bin/python -m pip uninstall --quiet --yes openvino-telemetry
	touch $@
