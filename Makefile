PYTHON ?= python3
CORES ?= all
BIN := .venv/bin
READY := .venv/.ready
COMPILE := $(BIN)/uv pip compile pyproject.toml --universal --python-version 3.11 --no-header --no-annotate

.PHONY: demo env test test-slow lint pins

demo: env
	@$(BIN)/neurofuse run --cores $(CORES) --configfile demo

env: $(READY)

$(READY): pyproject.toml envs/requirements.txt
	$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11+ is needed: make PYTHON=python3.11")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint envs/requirements.txt uv
	$(BIN)/uv pip install --quiet --python .venv --compile-bytecode --requirement envs/requirements.txt --editable .
	$(BIN)/python -m compileall -q src
	$(BIN)/python -m neurofuse.models.precompile & $(BIN)/python -m neurofuse.imaging.precompile && wait $$!
	touch $@

lint: env
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/snakefmt --check Snakefile workflow/rules
	$(BIN)/lint-imports
	$(BIN)/mypy

test: lint
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadgroup -m "not slow"

test-slow: env
	$(BIN)/pytest -m slow

# After changing the dependencies in pyproject.toml. Existing pins are kept where they still fit.
pins:
	$(COMPILE) --quiet --extra dev --output-file envs/requirements.txt
	sed -i.old '/- pip:$$/q' envs/neurofuse.yaml && rm envs/neurofuse.yaml.old
	$(COMPILE) --constraint envs/requirements.txt | sed 's/^/      - /' >> envs/neurofuse.yaml
