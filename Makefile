PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
READY := $(VENV)/.installed
PYTEST := $(BIN)/pytest --numprocesses=auto --maxprocesses=4 --dist=loadfile

.PHONY: demo lab test-unit test test-long test-gpu gpu-pack messages lint bench mutants clean

demo: $(READY)
	$(BIN)/opkit demo

lab: $(READY)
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

$(READY): pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
