PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: run test lint bench install check-wheel

run: $(INSTALLED)
	$(BIN)/collapsescope serve $(ARGS)

test: $(INSTALLED)
	$(BIN)/pytest $(ARGS)

lint: $(INSTALLED) .venv/source
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy -p collapsescope
	$(BIN)/lint-imports

bench: $(INSTALLED) .venv/evidently
	$(BIN)/python -m benchmarks $(ARGS)

# Builds the wheel, installs it alone in a new environment, and uses it from another folder.
check-wheel: $(INSTALLED)
	$(BIN)/pytest tests/installed/check_install.py

install: $(INSTALLED)

# Evidently needs pandas below 3, so it gets an environment of its own.
.venv/evidently:
	$(PYTHON) -m venv $@
	$@/bin/pip install 'evidently==0.7.*' 'pandas<3' || (rm -r $@ && false)

$(INSTALLED): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or newer is needed: make PYTHON=python3.11")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --constraint constraints.txt --editable '.[models,dev]'
	touch $@

# mypy cannot follow the mapping in pyproject.toml, so it reads the packages through links.
.venv/source:
	mkdir -p $@/collapsescope
	ln -s ../../../app ../../../core ../../../demo_data $@/collapsescope/
