PYTHON ?= python3.11
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt
export MLFLOW_DISABLE_TELEMETRY := true

.PHONY: demo install ui test test-all faults lint bench

demo: install  ## The main job, on DATA=folder or else on a drawn sample
	$(BIN)/python -m pipelines.almond_nas $(if $(DATA),--data "$$DATA") $(ARGS)

install: $(VENV)/installed

ui: install  ## MLflow at http://127.0.0.1:5000
	$(BIN)/mlflow ui --host 127.0.0.1 --port $(or $(PORT),5000) --workers 1

test: $(VENV)/installed-dev
	$(BIN)/python -m pytest $(ARGS)

test-all: $(VENV)/installed-dev
	$(BIN)/python -m pytest -m "" $(ARGS)

faults: $(VENV)/installed-dev
	$(BIN)/python -m pytest tests/faults -m "" $(ARGS)

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/installed-bench  ## Orchard beside its peers, on the photos in DATA=folder
	$(BIN)/python -m benchmarks $(if $(DATA),--data "$$DATA") $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing Orchard into $(VENV). The first time takes a few minutes."
	$(INSTALL) --editable .
	touch $@

$(VENV)/installed-%: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable ".[$*]"
	touch $@ $(VENV)/installed
