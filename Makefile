PYTHON ?= python3
BIN := .venv/bin
DEVICES ?= $(CURDIR)/build/devices

QUICK_TESTS := tests/calib tests/models $(addprefix tests/core/test_,catalogue.py folder.py tables.py) \
	$(addprefix tests/export/test_,gate.py graphs.py rules.py) \
	$(addprefix tests/runtime/test_,classifier.py detector.py) \
	$(addprefix tests/drive/test_,dbc.py drive.py health.py limit_machine.py passing.py tracking.py)
SLOW_TESTS := tests/training tests/paper tests/export/test_failures.py tests/test_examples.py tests/test_manual.py
# One process a core. Each file stays in one process, which makes its fixtures once.
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 8 --dist loadfile

.PHONY: demo quick test test-slow lint docs test-devices test-gpu

demo: .venv/runtime
	$(BIN)/edgecaps export --int8 --no-engines
	$(BIN)/edgecaps run --demo --model edgecaps-export --save edgecaps-export/demo.mp4
	$(BIN)/edgecaps bench --model edgecaps-export --backend onnxruntime

quick: lint
	$(PYTEST) $(QUICK_TESTS)

test: lint
	$(PYTEST) $(addprefix --ignore=,$(SLOW_TESTS) tests/devices)

test-slow: .venv/dev
	$(PYTEST) $(SLOW_TESTS)

docs: .venv/dev
	$(BIN)/mkdocs build

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Real V4L2, SocketCAN and Arm's INT8 kernels under QEMU, ROS 2, and PyCUDA over a stand-in driver.
# It needs Debian on x86-64; see docs/development.md.
test-devices: .venv/dev
	tests/devices/prepare.sh $(DEVICES)
	EDGECAPS_DEVICES=$(DEVICES) $(BIN)/pytest tests/devices --ignore tests/devices/cuda
	EDGECAPS_DEVICES=$(DEVICES) LD_LIBRARY_PATH=$(DEVICES)/cuda/lib PYTHONPATH=$(DEVICES)/cuda/site \
		$(BIN)/pytest tests/devices/cuda tests/runtime/test_cuda.py

# Not the dev extra: that brings x86 wheels of TensorRT-RTX, and PyTorch is best left as the machine has it.
test-gpu: .venv/runtime
	$(BIN)/pip install --quiet hypothesis jsonschema pytest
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
