PYTHON ?= python3
BIN := .venv/bin
# hnswlib is compiled on install. Without this it would suit only the CPU that compiled it.
export HNSWLIB_NO_NATIVE := 1

.PHONY: demo test rigs lint bench

demo: .venv/.base
	$(BIN)/edge-osr demo

# Many tests start the command, which would otherwise compile itself each time where Python writes no bytecode.
# Others mostly wait, so three processes fill two cores.
test:
	$(MAKE) --jobs 2 lint rigs
	$(BIN)/python -m compileall -q edge_osr
	$(BIN)/pytest --numprocesses 3 --dist loadfile

rigs:
	tools/install_rigs.sh

lint: .venv/.test
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.base
	$(BIN)/pip install --quiet --editable '.[bench]'
	$(BIN)/python -m compileall -q edge_osr
	$(BIN)/python -m tools.benchmark $(DATA)
	$(BIN)/python -m tools.speed $(DATA)

.venv/.base: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

# The tests' torch is pinned, since the newest release can bring gigabytes of GPU libraries.
.venv/.test: .venv/.base
	$(BIN)/pip install --quiet --editable '.[test,fine-tune]' torch==2.13.0
	touch $@
