# `make` sets everything up and runs the example study. It needs only python3, which finds or fetches Python 3.12.
BIN := .venv/bin
UV := .tools/bin/uv
UV_VERSION := 0.14.0

.PHONY: study setup test lint test-long test-slow test-cluster bench pins reference

study: setup
	$(BIN)/bayesmake run

setup: .venv/.installed

test: setup lint
	$(BIN)/bayesmake setup
	$(BIN)/pytest -q -n 2 --dist worksteal

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/snakefmt --check Snakefile workflow
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy

test-long: setup
	$(BIN)/bayesmake setup
	$(BIN)/pytest -q -n 2 --dist worksteal -m "long and not slow"

test-slow: setup
	$(BIN)/pytest -q -m slow

test-cluster: setup
	@echo "This needs root: it installs SLURM from Debian's packages, and runs it on loopback until the tests end."
	$(BIN)/bayesmake setup
	tests/cluster/with-slurm $(BIN)/pytest -q -m cluster tests/cluster

bench: setup
	$(BIN)/bayesmake setup
	$(BIN)/python -m benchmarks $(STUDIES)

# Names and versions only: a lock file would also record where they were downloaded from.
pins: $(UV)
	$(UV) pip compile --quiet --universal --python-version 3.12 --extra dev --no-header --no-annotate \
		--output-file requirements.txt pyproject.toml

reference: setup
	$(BIN)/python -m bayesmake.config.reference > config/README.md

# pyenv follows .python-version, and may lack that version; any Python will do for installing uv.
$(UV):
	cd / && python3 -m venv "$(CURDIR)/.tools"
	.tools/bin/python -m pip install --quiet uv==$(UV_VERSION)

# Without byte-code, the imports of every run would take three times as long.
.venv/.installed: pyproject.toml requirements.txt | $(UV)
	$(UV) venv --quiet --allow-existing .venv
	$(UV) pip install --quiet --python .venv --compile-bytecode --requirements requirements.txt --editable .
	$(BIN)/python -m compileall -q src
	touch $@
