PYTHON ?= python$(shell cat .python-version)
DEVICE ?= cpu
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: setup demo test lint bench

setup: $(INSTALLED)

.venv/pyvenv.cfg: .python-version
	$(PYTHON) -m venv --clear .venv

$(INSTALLED): .venv/pyvenv.cfg pyproject.toml constraints.txt
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[robotics,ray,dev]'
	touch $@

demo: setup
	$(BIN)/workbench demo

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test: lint
	$(BIN)/pytest --numprocesses 2

# d3rlpy pins an old Gymnasium, so it gets an environment of its own, with our torch and MuJoCo.
.venv-peer/installed: .python-version constraints.txt
	$(PYTHON) -m venv --clear .venv-peer
	.venv-peer/bin/pip install --quiet d3rlpy==2.8.1 imageio $$(grep -E '^(torch|mujoco)==' constraints.txt)
	touch $@

ifeq ($(DEVICE),cpu)
bench: setup .venv-peer/installed
	$(BIN)/python tests/benchmarks/speed.py
else
bench: setup
	$(BIN)/pytest -m gpu tests/rdt/test_gpu.py
	$(BIN)/python tests/benchmarks/speed.py --device $(DEVICE)
endif
