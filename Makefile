PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt --editable

# Most tests keep one core busy, so files run side by side.
PYTEST := OMP_NUM_THREADS=1 OMP_WAIT_POLICY=passive $(BIN)/pytest --numprocesses logical --maxprocesses 4 --dist loadfile

OLDEST := $(shell sed -n 's/.*"transformers>=\([0-9.]*\),.*/\1/p' pyproject.toml)

.PHONY: demo test test-oldest check-gpu lint

demo: .venv/predicts
	$(BIN)/compm predict examples/conversation.txt

test: .venv/develops
	$(PYTEST)

# The contract, on the lowest supported transformers, whose huggingface_hub lacks the newer one's pytest plugin.
test-oldest: .venv/develops .venv/transformers-$(OLDEST)
	PYTHONPATH=$(CURDIR)/.venv/transformers-$(OLDEST) $(PYTEST) -p no:huggingface_hub tests/contract tests/pretrained/test_released_checkpoints.py

check-gpu: .venv/develops
	$(BIN)/python -c "import sys, torch; torch.accelerator.is_available() or sys.exit('torch sees no GPU')"
	HF_HUB_OFFLINE=1 $(BIN)/pytest tests/devices
	HF_HUB_OFFLINE=1 $(BIN)/python benchmarks/random_weights.py

lint: .venv/develops
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache
	mkdir -p .venv/typing && ln -sfn ../.. .venv/typing/compm && ln -sfn ../../cli .venv/typing/compm_cli
	$(BIN)/pyright

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/predicts: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) .
	touch $@

.venv/develops: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) ".[dev]"
	touch $@ .venv/predicts

.venv/transformers-$(OLDEST): | $(BIN)/pip
	$(BIN)/pip install --quiet --target $@ "transformers==$(OLDEST)" $$(grep '^numpy==' constraints.txt)
