PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
COMPILED := $(wildcard statsmodels_kernsmooth/engine/*.pyx statsmodels_kernsmooth/engine/*.pxi)

.PHONY: demo test lint benchmark clean

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.built: pyproject.toml setup.py $(COMPILED) | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

# One stamp for each extra in pyproject.toml.
$(VENV)/.with-%: $(VENV)/.built
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@

demo: $(VENV)/.built
	$(BIN)/python docs/examples/engel.py figures

lint: $(VENV)/.with-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test: lint
	$(BIN)/python -m pytest

benchmark: $(VENV)/.with-benchmark
	$(BIN)/python benchmarks/speed.py

clean:
	rm -rf build dist figures *.egg-info statsmodels_kernsmooth/engine/*.so $(VENV)/.built
