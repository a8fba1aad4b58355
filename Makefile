# Each target installs what it needs into .venv, at the versions in constraints.txt.
PYTHON ?= python3
BIN := .venv/bin
XVFB := $(if $(filter Linux,$(shell uname)),xvfb-run --auto-servernum --server-args="-screen 0 1920x1080x24")

.PHONY: demo test types wheel bench app-libraries test-libraries

demo: .venv/app
	$(BIN)/local-labeler demo

test: test-libraries .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(MAKE) --no-print-directory --jobs 2 types wheel
	$(XVFB) $(BIN)/pytest --numprocesses 2 --dist loadgroup

types:
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

wheel:
	$(XVFB) sh scripts/check-wheel.sh $(BIN)/python

bench: test-libraries .venv/dev
	$(XVFB) $(BIN)/python -m benchmarks $(ARGS)

.venv/app: pyproject.toml constraints.txt | app-libraries
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	touch $@

.venv/dev: .venv/app
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@

app-libraries:
	@sh scripts/system-libraries.sh

test-libraries:
	@sh scripts/system-libraries.sh xvfb xauth xdotool
