PYTHON ?= python3
BIN := .venv/bin
OLDEST := build/oldest
TEST := -m pytest -q --numprocesses 2 --dist loadfile

.PHONY: demo test test-quick test-oldest test-install signatures lint bench

demo: .venv/with-test
	mkdir -p build
	$(BIN)/python examples/digits.py build/digits.csv
	$(BIN)/kmeans-engine fit build/digits.csv -k 10 --plot build/digits.png

test: .venv/with-test
	$(BIN)/python $(TEST)

# About a minute, once the kernels are compiled.
test-quick: .venv/with-test
	$(BIN)/python $(TEST) -m "not slow"

# The lowest versions that setup.cfg allows. They have wheels for Python 3.11 and 3.12.
# Among them is Spark 3.5, which needs Java 17.
test-oldest:
	$(PYTHON) -m venv --clear $(OLDEST)
	$(OLDEST)/bin/python -m pip install --quiet uv
	$(OLDEST)/bin/uv pip install --quiet --python $(OLDEST) --resolution lowest-direct --editable ".[test]"
	$(OLDEST)/bin/python $(TEST)

# Builds an sdist and a wheel, and tries them in new environments. It takes some minutes.
test-install: .venv/with-test
	$(BIN)/python -m benchmarks.install

# What a build compiles. Run it when a kernel, its arguments or warm.py change.
signatures: .venv/with-test
	$(BIN)/python -m building.list_signatures building/signatures.jsonl

lint: .venv/with-test .venv/with-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: .venv/with-bench
	$(BIN)/python -m benchmarks $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/with-%: setup.cfg | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
