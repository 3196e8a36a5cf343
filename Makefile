PYTHON ?= python3
# The tested release. `make TORCH=torch demo` takes the newest instead.
TORCH ?= torch==2.13.0
BIN := .venv/bin

.PHONY: demo test test-all lint

demo: .venv/.installed
	$(BIN)/zoo demo

# Idle threads that spin would take the other worker's core.
test: .venv/.dev-installed
	OMP_WAIT_POLICY=passive $(BIN)/pytest -n 2 -m "not slow"

test-all: .venv/.dev-installed
	OMP_WAIT_POLICY=passive $(BIN)/pytest -n 2

lint: .venv/.dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/.installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet "$(TORCH)" --editable .
	touch $@

.venv/.dev-installed: .venv/.installed plugins/example/pyproject.toml
	$(BIN)/pip install --quiet --editable ".[dev]" --editable plugins/example
	touch $@
