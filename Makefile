PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/pip install --quiet --constraint constraints.txt

.PHONY: setup demo test lint bench

setup: .venv/installed

# torch goes first, so that a CPU build which pip can find is not replaced by a larger one.
.venv/installed: setup.cfg constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(PIP) torch==2.13.0
	$(PIP) --editable ".[dev]"
	touch $@

demo: setup
	$(BIN)/prm-gym learn ProbOffice-v0 --out runs/demo --force
	$(BIN)/prm-gym train ProbOffice-v0 --machine runs/demo/machine.yaml --out runs/demo --force

test: setup
	$(BIN)/pytest --numprocesses 2 --quiet

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy -p prm_gym
	$(BIN)/lint-imports

bench: setup
	$(BIN)/python -m benchmarks
