PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint test-gpu

demo: .venv/runtime
	$(BIN)/edgecaps export --int8 --no-engines
	$(BIN)/edgecaps run --demo --model edgecaps-export --save edgecaps-export/demo.mp4
	$(BIN)/edgecaps bench --model edgecaps-export --backend onnxruntime

test: lint
	$(BIN)/pytest

# mypy cannot follow the mapping of calib/, export/ and runtime/ into the package, so it reads the built wheel.
lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	rm -rf build dist
	$(BIN)/python -m build --quiet --wheel
	$(BIN)/python -m zipfile --extract dist/*.whl build/wheel
	cd build/wheel && ../../$(BIN)/mypy --config-file ../../pyproject.toml --cache-dir ../../.mypy_cache -p edgecaps

# Not the dev extra: that brings x86 wheels of TensorRT-RTX, and PyTorch is best left as the machine has it.
test-gpu: .venv/runtime
	$(BIN)/pip install --quiet hypothesis pytest
	-$(BIN)/pip install --quiet --editable '.[gpu]'
	$(BIN)/python benchmarks/gpu_checklist.py $(CHECKLIST_OPTIONS)

# On a Jetson, OpenCV and TensorRT come from the system. VENV_OPTIONS=--system-site-packages does the same elsewhere.
$(BIN)/python:
	$(PYTHON) -m venv $(if $(findstring tegra,$(shell uname -r)),--system-site-packages) $(VENV_OPTIONS) .venv
	$(BIN)/pip install --quiet --upgrade pip

.venv/runtime: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/dev: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@ .venv/runtime
