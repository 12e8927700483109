PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
KIT := $(VENV)/.kit
READY := $(VENV)/.installed
# PyPI's torch brings gigabytes of CUDA libraries. To take that one, give TORCH_INDEX= with no value.
TORCH_INDEX ?= https://download.pytorch.org/whl/cpu
TORCH := $(shell grep -o 'torch==[0-9.]*' pyproject.toml)
PYTEST := $(BIN)/pytest --numprocesses=auto --maxprocesses=4 --dist=loadfile

.PHONY: demo lab test-unit test test-long test-gpu gpu-pack messages lint bench mutants clean

demo: $(KIT)
	$(BIN)/opkit demo

lab: $(KIT)
	$(BIN)/opkit lab

# CXX names no compiler, so that a test which needs one cannot hide in this tier.
test-unit: $(READY)
	CXX=false $(PYTEST) -m unit

test: $(READY)
	$(PYTEST) -m 'not long'

test-long: $(READY)
	$(PYTEST) -m long

test-gpu: $(READY)
	$(BIN)/pytest -m gpu

# For a machine with a GPU and no Paddle. GPU_PYTHON is the version of Python there.
GPU_PYTHON ?= 3.12
gpu-pack: $(READY)
	tests/gpu/pack.sh $(BIN)/python $(GPU_PYTHON)

messages: $(READY)
	$(BIN)/python tests/catalogue.py

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/mypy --strict benchmarks
	$(BIN)/lint-imports

# tvm-ffi is kept out of the environment: where Paddle finds it, it imports it, and torch with it.
bench: $(READY)
	$(BIN)/pip install --quiet --no-deps --upgrade --target $(VENV)/peers apache-tvm-ffi==0.1.16
	$(BIN)/python benchmarks/edit_loop.py --peers $(VENV)/peers
	$(BIN)/python benchmarks/terminal.py
	$(BIN)/python benchmarks/cores.py
	$(BIN)/python benchmarks/scaling.py
	$(BIN)/python benchmarks/emulator.py
	$(BIN)/python benchmarks/custom_op.py
	$(BIN)/python benchmarks/compat.py

mutants: $(READY)
	$(BIN)/python benchmarks/mutants.py

clean:
	rm -rf $(VENV) build dist *.egg-info

$(KIT): pyproject.toml
	$(PYTHON) -m venv $(VENV)
ifneq ($(TORCH_INDEX),)
	@echo "Installing the CPU build of torch (about 200 MB) from $(TORCH_INDEX)"
	@$(BIN)/pip install --no-deps --retries 0 --timeout 15 --index-url $(TORCH_INDEX) $(TORCH) || \
		echo "That did not work, so torch comes from PyPI, with gigabytes of CUDA libraries."
endif
	@echo "Installing Paddle (about 200 MB), JupyterLab and the kit. This takes a few minutes."
	@$(BIN)/pip install --editable .
	@touch $@

$(READY): $(KIT)
	@echo "Installing the tools for development: pytest, mypy, Playwright and CMake."
	@$(BIN)/pip install --quiet --editable '.[dev]'
	@touch $@
