PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint

demo: .venv/.train  ## Train a line follower, fly it and save a video under runs/
	$(BIN)/sim2real train line

test: .venv/.all
	$(BIN)/pytest

lint: .venv/.all
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.train: setup.cfg | $(BIN)/python
	$(BIN)/pip install -e ".[train]"
	touch $@

.venv/.all: setup.cfg | $(BIN)/python
	$(BIN)/pip install -e ".[train,pybullet,ros,dev]"
	touch $@ .venv/.train
