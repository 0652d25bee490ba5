PYTHON ?= python3
VENV ?= .venv
EXTRAS ?= test
BIN := $(VENV)/bin
INSTALL ?= $(BIN)/python -m pip install --quiet

.PHONY: demo test lint docs pictures bench paper wheel-check lowest

demo: $(VENV)/.run
	$(BIN)/python examples/demo_data.py
	mkdir -p build
	$(BIN)/socp-margin fit patients.csv --label diagnosis --positive malignant --max-fnr 5% --max-fpr 30% \
		--tune -o build/model.json --report build/report.html
	$(BIN)/socp-margin demo -o build/comparison.html

test: $(VENV)/.test
	$(BIN)/pytest -q -n 2 --dist worksteal

lint: $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

docs: $(VENV)/.docs
	$(BIN)/sphinx-build -q -W --keep-going docs build/docs

# The tests run the examples that draw the manual's pictures, so those are taken from their folders.
pictures: $(VENV)/.test
	mkdir -p build
	$(BIN)/pytest -q --basetemp build/pictures tests/test_examples.py "tests/test_docs.py::test_examples_run_and_print_what_is_shown[plots.md]"
	find build/pictures -name '*.png' -exec cp {} docs/pictures \;

bench: $(VENV)/.test
	$(INSTALL) -e ".[bench]"
	DATA="$(DATA)" $(BIN)/python -m benchmarks $(ONLY)

paper: $(VENV)/.run
	$(BIN)/python -m benchmarks.paper $(if $(PIMA),"$(PIMA)")

# Each of these makes an environment of its own.
wheel-check lowest: $(BIN)/uv
	PATH="$(abspath $(BIN)):$$PATH" bash .ci/$@

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(BIN)/uv: | $(BIN)/python
	$(BIN)/python -m pip install --quiet uv

$(VENV)/.run: pyproject.toml | $(BIN)/python
	$(INSTALL) -e .
	touch $@

$(VENV)/.test: $(VENV)/.run
	$(INSTALL) -e ".[$(EXTRAS)]"
	touch $@

$(VENV)/.lint: $(VENV)/.test
	$(INSTALL) -e ".[lint]"
	touch $@

$(VENV)/.docs: $(VENV)/.run
	$(INSTALL) -e ".[docs]"
	touch $@
