PYTHON ?= python3
VENV ?= .venv
WHEEL_PYTHONS ?= $(PYTHON)
BIN = $(VENV)/bin

.PHONY: demo test test-quick test-all lint schema wheel-check

demo: $(VENV)/installed
	$(BIN)/labeler demo

test: $(VENV)/developing
	$(BIN)/pytest -n auto

test-quick: $(VENV)/developing
	$(BIN)/pytest -n auto -m "not slow"

# Also on a PostgreSQL that is started for the purpose, on loopback.
test-all: $(VENV)/developing
	$(BIN)/python -m tests.postgres $(BIN)/pytest -n auto

lint: $(VENV)/developing
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache --no-logo

# Run this after adding a migration.
schema: $(VENV)/installed
	$(BIN)/python -c "from labeler.storage.migrations import generate_schema_script; print(generate_schema_script(), end='')" > db/schema.new
	mv db/schema.new db/schema.sql

# The wheel has to carry the migrations, the examples, the style sheet and the report's template.
wheel-check: $(VENV)/developing
	rm -rf dist
	$(BIN)/python -m build --wheel --outdir dist .
	set -e; for python in $(WHEEL_PYTHONS); do .ci/check-wheel dist/*.whl $$python; done

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/developing: $(VENV)/installed
	$(BIN)/pip install --quiet --group dev
	touch $@

include tests/bench/peers.mk
