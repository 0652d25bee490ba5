PYTHON ?= python3
VENV ?= .venv
EXTRAS ?= test
BIN := $(VENV)/bin
INSTALL ?= $(BIN)/python -m pip install --quiet

.PHONY: demo test lint bench paper wheel-check

demo: $(VENV)/.run
	$(BIN)/python examples/demo_data.py
	mkdir -p build
	$(BIN)/socp-margin demo -o build/comparison.html

test: $(VENV)/.test
	$(BIN)/pytest -q -n 2

lint: $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

bench: $(VENV)/.test
	$(BIN)/python -m benchmarks $(ONLY)

paper: $(VENV)/.run
	$(BIN)/python -m benchmarks.paper $(if $(PIMA),"$(PIMA)")

wheel-check: $(VENV)/.run
	PYTHON=$(abspath $(BIN)/python) bash .ci/wheel-check

$(VENV)/.run: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	$(INSTALL) -e .
	touch $@

$(VENV)/.test: $(VENV)/.run
	$(INSTALL) -e ".[$(EXTRAS)]"
	touch $@

$(VENV)/.lint: $(VENV)/.test
	$(INSTALL) -e ".[lint]"
	touch $@
