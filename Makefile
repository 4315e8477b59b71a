PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt --editable

.PHONY: demo test lint

demo: .venv/predicts
	$(BIN)/compm predict examples/conversation.txt

test: .venv/develops
	$(BIN)/pytest

lint: .venv/develops
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache
	mkdir -p .venv/typing && ln -sfn ../.. .venv/typing/compm
	$(BIN)/pyright

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/predicts: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) .
	touch $@

.venv/develops: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) ".[dev]"
	touch $@ .venv/predicts
