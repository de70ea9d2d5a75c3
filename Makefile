PYTHON ?= python3
RECIPE ?= demo
BIN := .venv/bin

.PHONY: demo test test-quick test-slow lint faults bench

demo: .venv/installed
	$(BIN)/dragoman run $(RECIPE)

test: lint test-quick

test-quick: .venv/installed
	$(BIN)/pytest

test-slow: .venv/installed
	$(BIN)/pytest -m slow

lint: .venv/installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

faults: .venv/installed
	$(BIN)/pytest -m '' -v tests/faults tests/transformer/test_workers.py

bench: .venv/installed
	$(BIN)/python -m tests.benchmarks $(BENCH)

.venv/installed: requirements.lock pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --requirement requirements.lock --editable .
	touch $@
