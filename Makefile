PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/pip install --quiet --constraint constraints.txt

.PHONY: setup demo test test-lowest lint check-install docs bench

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

test-lowest:
	$(PYTHON) -m venv --clear build/lowest
	sed -n 's/^    \([A-Za-z0-9-]*\)\(\[.*\]\)\{0,1\}>=/\1==/p' setup.cfg > build/lowest.txt
	build/lowest/bin/pip install --quiet torch==2.13.0
	build/lowest/bin/pip install --quiet --constraint build/lowest.txt --editable ".[dev]"
	NUMBA_CACHE_DIR=build/lowest/numba build/lowest/bin/pytest --numprocesses 2 --quiet

check-install: setup
	.ci/check-install wheel sdist git

docs: setup
	$(BIN)/python docs/build_reference.py
	$(BIN)/python docs/draw_pictures.py

bench: setup
	$(BIN)/python -m benchmarks
