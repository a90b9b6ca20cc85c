PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/pip install --quiet --constraint constraints.txt --editable

.PHONY: demo test benchmark

demo: .venv/.installed
	$(BIN)/thinkaloud demo

test: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile -rs

benchmark: .venv/.installed-dev
	for each in interfaces cloning procedures importing viewer scaling limits; do \
		echo "== $$each"; $(BIN)/python benchmarks/$$each.py || exit 1; \
	done

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(PIP) .
	touch $@

.venv/.installed-dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(PIP) ".[dev]"
	touch $@ .venv/.installed
