PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready

.PHONY: demo test lint reference wheel fuzz bench

demo: $(READY)
	$(BIN)/flowjury demo

test: $(READY)
	LD_LIBRARY_PATH="$(CURDIR)/.venv/openmp$${LD_LIBRARY_PATH:+:$$LD_LIBRARY_PATH}" $(BIN)/pytest -n 2

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

reference: $(READY)
	$(BIN)/python -m tools.command_reference > docs/reference/commands.md
	$(BIN)/python -m tools.feature_dictionary > docs/reference/features.md
	$(BIN)/python -m tools.event_reference > docs/reference/events.md
	$(BIN)/python -m tools.kind_reference > docs/reference/kinds.md

wheel: $(READY)
	$(BIN)/python -m tools.check_wheel
	$(BIN)/python -m tools.check_wheel --git

fuzz: $(READY)
	$(BIN)/pip install --quiet atheris
	$(BIN)/python -m tools.fuzz

# `make bench ONLY="capture live"` runs some. NFStream has an environment of its own.
bench: $(READY) build/nfstream/.ready
	$(BIN)/python -m benchmarks $(ONLY) --nfstream-python build/nfstream/bin/python

build/nfstream/.ready:
	$(PYTHON) -m venv build/nfstream
	build/nfstream/bin/pip install --quiet nfstream
	touch $@

# LightGBM needs the system's OpenMP library. Where there is none, the tests borrow scikit-learn's.
$(READY): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	mkdir -p .venv/openmp
	$(BIN)/python -c 'import lightgbm' 2>/dev/null || \
		ln -sf "$(CURDIR)"/.venv/lib/*/site-packages/scikit_learn.libs/libgomp* .venv/openmp/libgomp.so.1
	touch $@
