PYTHON ?= python3
BIN := .venv/bin
DEMO := --preset small --graphs 200 --epochs 10 --seeds 42 \
	--settings h_lo__d_hi__pl_lo h_hi__d_hi__pl_lo

.PHONY: demo test gpu-test gpu-benchmarks

demo: .venv/.installed
	$(BIN)/coface challenge $(DEMO) --out runs/demo

test: .venv/.dev-installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest -n 2 --dist worksteal --cov

# These two take $(PYTHON) as it is, with a CUDA build of torch, coface and pytest-xdist in it.
gpu-test:
	$(PYTHON) -c "import torch; assert torch.cuda.is_available(), 'no CUDA GPU'"
	$(PYTHON) -m pytest -n 4 -k "triton and not sm_90"

gpu-benchmarks:
	$(PYTHON) benchmarks/gpu.py

# Torch goes in first and alone: otherwise pip picks its newest build, with gigabytes of CUDA.
.venv/.installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet torch==2.13.0
	$(BIN)/pip install --quiet torch==2.13.0 --editable .
	touch $@

.venv/.dev-installed: .venv/.installed
	$(BIN)/pip install --quiet torch==2.13.0 --editable '.[dev]'
	touch $@
