PYTHON ?= python3
# The tested release. `make TORCH=torch demo` takes the newest instead.
TORCH ?= torch==2.13.0
# `make CPU=1 demo` takes the build of torch that has no CUDA, and is far smaller.
TORCH_INDEX := $(if $(CPU),--index-url https://download.pytorch.org/whl/cpu)
BIN := .venv/bin
OLDEST := .venv/oldest
# Idle threads that spin would take the other worker's core.
PYTEST := OMP_WAIT_POLICY=passive

.PHONY: demo test test-all test-oldest lint docs

demo: .venv/.installed
	$(BIN)/zoo demo

test: .venv/.dev-installed
	$(PYTEST) $(BIN)/pytest -n 2 -m "not slow"

test-all: .venv/.dev-installed
	$(PYTEST) $(BIN)/pytest -n 2

# With every dependency at the floor that pyproject.toml states.
test-oldest: $(OLDEST)/.installed
	$(PYTEST) $(OLDEST)/bin/pytest -n 2 -m "not slow"

lint: .venv/.dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/.dev-installed
	$(BIN)/mkdocs build --strict

.venv/.installed: pyproject.toml
	$(PYTHON) -m venv .venv
ifndef CPU
	@echo "On Linux, torch comes with CUDA, which is a download of about 2.7 GB."
	@echo "Without a GPU, stop this and run: make CPU=1 $(MAKECMDGOALS)"
endif
	$(BIN)/pip install $(TORCH_INDEX) "$(TORCH)"
	$(BIN)/pip install --editable .
	touch $@

.venv/.dev-installed: .venv/.installed plugins/example/pyproject.toml
	$(BIN)/pip install --editable ".[dev]" --editable plugins/example
	touch $@

$(OLDEST)/.installed: pyproject.toml .venv/.installed
	$(BIN)/pip install uv
	$(BIN)/uv venv --clear --seed --python $(BIN)/python $(OLDEST)
	$(BIN)/uv pip compile --quiet --python $(OLDEST) --resolution lowest-direct pyproject.toml \
		--output-file $(OLDEST)/floors.txt
	$(BIN)/uv pip install --python $(OLDEST) --constraint $(OLDEST)/floors.txt \
		--editable ".[dev]" --editable plugins/example
	touch $@
