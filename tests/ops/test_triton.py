"""The Triton kernels: on a GPU if there is one, and otherwise in Triton's interpreter."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from samples import DEVICE, communities, needs_gpu, needs_triton, seldom
from torch.testing import assert_close

import coface
from coface import ops
from coface.ops import backends, checkup, windows
from coface.ops.trials import cases, every_method, outputs_and_gradients

# The interpreter computes the masked entries of a tile too.
pytestmark = [
    needs_triton,
    pytest.mark.filterwarnings("ignore::RuntimeWarning"),
]


@pytest.mark.parametrize("name", cases(1))
@pytest.mark.parametrize("width", [seldom(1), 19, seldom(70)])
def test_triton_kernel_matches_plain_definition(name, width):
    case, like = cases(width)[name], torch.empty(0, device=DEVICE)
    kernel, plain = (outputs_and_gradients(case, like, b) for b in ("triton", "plain"))
    for actual, expected in zip(kernel, plain, strict=True):
        assert_close(actual, expected, rtol=0, atol=5e-5 * expected.abs().max().item() + 1e-5)


@pytest.mark.parametrize("renumber", [False, True])
def test_triton_cut_matches_plain_definition(renumber):
    offsets = torch.tensor([0, 3, 3, 1500, 1504, 1504], dtype=torch.int32, device=DEVICE)
    into, graphs = 2 * offsets if renumber else None, offsets.new_tensor([3, 1, 2, 0, 4, 4])
    source = torch.arange(1504).to(offsets) if renumber else torch.randn(1504, 3).to(DEVICE)
    with ops.backend("triton"):
        actual = windows.cut(source, graphs, offsets, into, 4000)
    assert actual.equal(windows.cut.plain(source, graphs, offsets, into, 4000))


def test_triton_kernels_pass_nan_on():
    x = torch.tensor([[float("nan"), 1.0]], device=DEVICE)
    with ops.backend("triton"):
        assert all(y.isnan().all() for y in every_method(x, x, x[:, 1:], x.new_ones(2), 1.0))
        assert ops.pair_messages(x, x, ops.Sparse.identity(1))[0, 0].isnan()


@pytest.fixture
def wrong_kernel(monkeypatch, tmp_path):
    """Spoil the gradient of one op, and forget all verdicts."""
    from coface.ops.gpu.shifts import Shift, product

    def spoilt(x, operator):
        return Shift.apply(product, x, operator) + 0.1 * (x - x.detach()).sum()

    monkeypatch.setenv("COFACE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setitem(ops.shift._kernels, "triton", spoilt)
    monkeypatch.setattr(checkup, "cases", lambda w: {n: cases(w)[n] for n in ("shift", "dropout")})
    backends._trusts_kernels.cache_clear()
    yield
    backends._trusts_kernels.cache_clear()


@pytest.mark.usefixtures("wrong_kernel")
def test_triton_check_names_a_wrong_kernel_and_remembers_it(monkeypatch):
    monkeypatch.setattr("coface.ops.gpu.check_driver", lambda device: None)
    with torch.inference_mode():
        assert checkup.faults(DEVICE) == ["shift differs from its definition"]
    monkeypatch.setattr(checkup, "cases", lambda w: {})
    assert checkup.faults(DEVICE) == ["shift differs from its definition"]
    assert checkup.faults(DEVICE, anew=True) == checkup.faults(DEVICE) == []


@needs_gpu
@pytest.mark.usefixtures("wrong_kernel")
def test_triton_run_with_a_wrong_kernel_warns_once_and_is_right(tmp_path):
    options = {"model": "gcn", "epochs": 5, "progress": False}
    with pytest.warns(UserWarning, match="shift differs") as warned:
        gpu = coface.train(communities(), tmp_path / "gpu", **options)
    assert sum("shift differs" in str(warning.message) for warning in warned) == 1
    cpu = coface.train(communities(), tmp_path / "cpu", device="cpu", **options)
    losses = [run.metrics["history"]["train_loss"] for run in (gpu, cpu)]
    assert_close(*losses, rtol=1e-3, atol=0)


@needs_gpu
def test_triton_grid_on_the_gpu_scores_as_on_the_cpu(tmp_path):
    options = {"settings": ["h_hi__d_hi__pl_lo"], "universe": coface.Universe(graphs=60)}
    options |= {"model": "airtnn", "epochs": 4, "tasks": ["community_detection"], "workers": 2}
    grids = [coface.challenge(tmp_path / name, device=name, **options) for name in ("cuda", "cpu")]
    assert_close(*(grid.scores("community_detection") for grid in grids), rtol=0, atol=0.01)


@pytest.mark.slow
def test_triton_kernels_compile_for_sm_90():
    script, env = Path(__file__).with_name("compile_kernels.py"), {"TRITON_INTERPRET": "0"}
    env["PYTHONPATH"] = str(script.parents[1])
    done = subprocess.run([sys.executable, script], env=os.environ | env, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()[-3000:]
    compiled = set(done.stdout.decode().split())
    assert {"_product", "_walk", "_copy", "_rows_times", "_add_grams", "_attend"} <= compiled
    assert {"_link_softmax", "_weighted", "_peaks", "_peaks_back"} <= compiled
    assert {"_attend_back", "_pairs", "_triples", "_update", "fused__local_update_back"} <= compiled
