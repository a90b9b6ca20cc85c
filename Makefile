WANTED := $(shell cat .python-version)
NEWEST := 3.15
BIN := .venv/bin
# Wheels only: building NumPy or SciPy from source takes minutes, and then often fails.
PIP := $(BIN)/pip install --quiet --only-binary :all: --constraint constraints.txt --editable

version_of = $(shell $(1) -c 'import sys; print("%d.%d" % sys.version_info[:2])' 2>/dev/null)
# The second look is from outside, since here pyenv offers only what .python-version names.
find_python = $(firstword $(shell for folder in . /; do for name in python$(1) python3; do \
	(cd $$folder && $$name -c 'import sys; sys.version.startswith("$(1).") and print(sys.executable)'); \
	done; done 2>/dev/null))

ifndef PYTHON
PYTHON := $(or $(call find_python,$(WANTED)),$(call find_python,$(NEWEST)))
endif
VERSION := $(and $(PYTHON),$(call version_of,$(PYTHON)))
VENV := .venv/.python-$(VERSION)

ifneq ($(filter test docs benchmark,$(MAKECMDGOALS)),)
ifneq ($(VERSION),$(WANTED))
$(error Install Python $(WANTED), as python$(WANTED) on the PATH: the tests need Ray and h5py, which have no build for $(NEWEST))
endif
endif
ifeq ($(filter $(VERSION),$(WANTED) $(NEWEST)),)
$(error Install Python $(WANTED) or $(NEWEST))
endif

.PHONY: demo test docs benchmark

demo: .venv/.installed
	$(BIN)/thinkaloud demo

test: docs
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile -rs

docs: .venv/.installed-dev
	$(BIN)/sphinx-build --quiet --fresh-env --fail-on-warning docs build/site

benchmark: .venv/.installed-dev
	for each in interfaces cloning procedures importing viewer scaling limits; do \
		echo "== $$each"; $(BIN)/python benchmarks/$$each.py || exit 1; \
	done

$(VENV):
	$(PYTHON) -m venv --clear .venv
	touch $@

.venv/.installed: pyproject.toml constraints.txt $(VENV)
	$(PIP) .
	touch $@

.venv/.installed-dev: pyproject.toml constraints.txt $(VENV)
	$(PIP) ".[dev]"
	touch $@ .venv/.installed
