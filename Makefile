PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
BUILD := pyproject.toml hatch_build.py $(shell find crawler operators -name "*.[ch]")

.PHONY: demo test lint bench fuzz compiled

demo: $(VENV)/.run
	$(BIN)/flow demo

test: compiled
	$(BIN)/pytest -q -n auto --maxprocesses 4 --dist worksteal

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: compiled
	$(BIN)/python -m benchmarks.race $(ARGS)

fuzz: $(VENV)/.dev
	$(BIN)/python -m tests.crawler.parsing.fuzz $(ARGS)

# Tests and races start flow many times, and Python may have been told not to cache bytecode by itself.
compiled: $(VENV)/.dev
	$(BIN)/python -m compileall -q flow crawler operators

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.run: $(BUILD) | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/.dev: $(BUILD) | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[all,dev]'
	touch $@ $(VENV)/.run
