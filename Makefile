ifeq ($(OS),Windows_NT)
PYTHON ?= python
SCRIPTS := Scripts
else
PYTHON ?= python3
SCRIPTS := bin
endif
BIN := .venv/$(SCRIPTS)
PIP := $(BIN)/pip install --constraint constraints.txt --editable
PYTEST := $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

# Each of these files marks an install that is done.
LIGHT := .venv/light
INSTALLED := .venv/installed
USED := streamlit.web.cli, uvicorn, pandas, pyarrow.csv, pyarrow.parquet, scipy.stats, sklearn.cluster, plotly.io, pydantic.type_adapter, jinja2, huggingface_hub.file_download

.PHONY: run models test quick lint bench install check-wheel check-platforms

run: $(LIGHT)
	$(BIN)/collapsescope serve $(ARGS)

# torch, for other text encoders and for sampling from models on this machine.
models: $(LIGHT)
	$(PIP) '.[models]'

test: $(INSTALLED)
	$(PYTEST) $(ARGS)

# For daily work: no browser, server, Spark or trainer.
quick: $(INSTALLED)
	$(PYTEST) -m 'not slow' $(ARGS)

lint: $(INSTALLED) .venv/links
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy -p collapsescope
	PYTHONPATH=.venv/links $(BIN)/lint-imports

bench: $(INSTALLED) .venv/evidently
	$(BIN)/python -m benchmarks $(ARGS)

# Builds the wheel, installs it alone in a new environment, and uses it from another folder.
check-wheel: $(INSTALLED)
	$(BIN)/pytest tests/installed/check_install.py

# Asks the package index whether each system and Python has a wheel for every pin.
check-platforms: .venv/uv
	.venv/uv/$(SCRIPTS)/python tests/installed/check_platforms.py

install: $(INSTALLED)

.venv/uv:
	$(PYTHON) -m venv $@
	$@/$(SCRIPTS)/pip install 'uv>=0.13' || (rm -r $@ && false)

# Evidently needs pandas below 3, so it gets an environment of its own.
.venv/evidently:
	$(PYTHON) -m venv $@
	$@/$(SCRIPTS)/pip install 'evidently==0.7.*' 'pandas<3' || (rm -r $@ && false)

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or newer is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

# Compiling every module would add 200 MB, most of it libraries' own tests. So only what is used is.
$(LIGHT): pyproject.toml constraints.txt | $(BIN)/pip
	$(PIP) '.[tensorboard]' --no-compile
	PYTHONDONTWRITEBYTECODE= $(BIN)/python -c 'import $(USED)'
	touch $@

$(INSTALLED): pyproject.toml constraints.txt | $(BIN)/pip
	$(PIP) '.[models,logs,dev]'
	touch $@ $(LIGHT)

# mypy and import-linter cannot follow the mapping in pyproject.toml, so they read the packages through links.
.venv/links: Makefile
	rm -rf $@
	mkdir -p $@/collapsescope
	cd $@/collapsescope && ln -s ../../../app ../../../core ../../../demo_data ../../../app/api/root/*.py .
