PYTHON ?= python3
# The tests start hundreds of processes, each of which would otherwise compile the source again.
unexport PYTHONDONTWRITEBYTECODE
BIN := .venv/bin
FORMAT_STATIC := DENO_NO_UPDATE_CHECK=1 $(BIN)/deno fmt --line-width 120 --ignore=static/icon.svg static

.PHONY: demo test lint format bench faults pin

demo: .venv/ready
	@$(BIN)/dissensus demo $(ARGS)

test: .venv/dev-ready
	$(BIN)/pytest --numprocesses 2 --dist worksteal $(ARGS)

faults: .venv/dev-ready
	FAULT_ANSWERS=50000 $(BIN)/pytest --capture no tests/deployment/test_faults.py $(ARGS)

# Loading the settings creates a data directory, so these checks use a temporary one.
lint: export DISSENSUS_HOME := .venv/lint-home
lint: .venv/dev-ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(FORMAT_STATIC) --check
	$(BIN)/djlint --check templates
	@# The formatters leave a long line as it is where they cannot wrap it. This prints such lines, and fails.
	! LC_ALL=C.UTF-8 grep -rnE '.{121}' templates static --include='*.html' --include='*.js' --include='*.css'
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo
	$(BIN)/dissensus makemigrations --check --dry-run

# djLint exits with 1 after changing a file, unless --warn is given.
format: .venv/dev-ready
	$(BIN)/ruff format .
	$(FORMAT_STATIC)
	$(BIN)/djlint --reformat --warn --quiet templates

bench: .venv/dev-ready
	$(BIN)/python -m benchmarks $(ARGS)

# Record the versions that are installed now.
pin:
	$(BIN)/pip freeze --exclude-editable | sed 's/+cpu$$//' > constraints.txt

.venv/ready: pyproject.toml constraints.txt
	@echo "Setting up .venv. The first time, this takes a few minutes."
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --constraint constraints.txt --editable ".[train]"
	@# pip does not compile an editable package, which would add seconds to the first start.
	$(BIN)/python -m compileall -q annotation modeling taxonomy
	touch $@

.venv/dev-ready: .venv/ready
	$(BIN)/pip install --constraint constraints.txt --editable ".[train,s3,dev]"
	touch $@
