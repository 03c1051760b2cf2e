PYTHON ?= python3
BIN := .venv/bin
# Python compiles the few modules that are used sooner than pip compiles them all.
unexport PYTHONDONTWRITEBYTECODE
PIP := $(BIN)/pip install --quiet --no-compile --disable-pip-version-check

GPU_TESTS := tests/ops tests/models/test_parity*.py tests/training/test_replay.py \
	tests/training/test_doctor.py tests/runs/test_on_a_gpu.py -k "triton or gpu"

.PHONY: demo site test coverage gpu-test gpu-benchmarks

demo: .venv/.installed
	$(BIN)/python demo.py

site: .venv/.dev-installed
	$(BIN)/mkdocs build

test: site
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest -n 2 --dist worksteal

# Tracing is slow, most of all in Numba's compiler, so `test` first fills its cache.
coverage: test
	$(BIN)/pytest -n 2 --dist worksteal --cov

# These two take $(PYTHON) as it is, with a CUDA build of torch, coface and pytest-xdist in it.
gpu-test:
	$(PYTHON) -c "import torch; assert torch.cuda.is_available(), 'no CUDA GPU'"
	$(PYTHON) -m pytest -n auto --maxprocesses 12 $(GPU_TESTS)

gpu-benchmarks:
	$(PYTHON) benchmarks/gpu.py

# On Linux, PyPI's torch comes with gigabytes of CUDA. Without a GPU, take PyTorch's CPU build.
CPU_INDEX := --retries 1 --timeout 20 --extra-index-url https://download.pytorch.org/whl/cpu
TORCH_INDEX ?= $(if $(shell nvidia-smi -L 2>/dev/null | grep ^GPU),,$(CPU_INDEX))

.venv/.installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(PIP) --no-deps torch==2.13.0 $(TORCH_INDEX)
	$(PIP) torch==2.13.0 --editable .
	touch $@

.venv/.dev-installed: .venv/.installed
	$(PIP) torch==2.13.0 --editable '.[dev]'
	touch $@
