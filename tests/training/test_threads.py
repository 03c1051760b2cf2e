"""Runs and predictions side by side, in threads and in forked processes."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from samples import CLASSES, GENERAL, QUICK, arrays, python, same_weights

import coface
from coface import ops
from coface.jobs.job import Job, Setup, attempt
from coface.models import MODELS
from coface.training import runtime
from coface.training.steps import Steps

pytestmark = pytest.mark.usefixtures("plain_ops")


def test_a_prediction_in_another_thread_changes_nothing():
    data = arrays(y=CLASSES)
    noisy = coface.train(data, "run", "airtnn", snr_db=0, **QUICK)
    other = coface.train(data, "other", "gcn", **QUICK)
    expected = noisy.predict(data)["probability_0"]
    inside, go_on = threading.Event(), threading.Event()

    def predict_aside():
        with ops.backend("plain"):
            other.predict(data)

    def pause(*_):
        inside.set()
        go_on.wait(3)

    def let_it_finish(*_):
        go_on.set()
        thread.join(3)

    # The hooks only fix the order: the other prediction starts before this one and ends during it.
    other.model.register_forward_pre_hook(pause)
    noisy.model.register_forward_pre_hook(let_it_finish)
    thread = threading.Thread(target=predict_aside)
    thread.start()
    assert inside.wait(30)
    assert noisy.predict(data)["probability_0"] == pytest.approx(expected, abs=1e-6)


def test_runs_in_threads_overlap_and_equal_runs_alone(monkeypatch):
    def train(out):
        with ops.backend("plain"):
            return coface.train(arrays(y=CLASSES), out, "airtnn", output_dropout=0.3, **QUICK)

    alone, both, validate = train("alone"), threading.Barrier(2), Steps.validate
    # Each epoch waits for the other run's, which fails if one run excludes the other.
    monkeypatch.setattr(Steps, "validate", lambda steps: (both.wait(20), validate(steps))[1])
    with ThreadPoolExecutor(2) as pool:
        jobs = [Job(lambda out, _: train(out), Path(name)) for name in "ab"]
        assert list(pool.map(lambda job: attempt(job, torch.device("cpu"), Setup()), jobs)) == [
            None,
            None,
        ]
    assert all(same_weights(alone, coface.load(name)) for name in "ab")


@pytest.mark.parametrize(("name", "preset"), [(m, p) for m in GENERAL for p in MODELS[m].presets])
def test_a_run_neither_reads_nor_seeds_torchs_generator(name, preset, monkeypatch):
    monkeypatch.setattr(torch.random, "fork_rng", None)
    state, options = torch.get_rng_state(), QUICK | {"width": 16}
    options |= {"max_length": 4} if preset == "zinc" else {}  # Longer rings abound in this graph.
    if preset in ("tuned", "published"):  # The others have no encoder, and so no such dropout.
        options["output_dropout" if hasattr(MODELS[name].config, "encoder") else "dropout"] = 0.2
    coface.train(arrays(y=CLASSES), "run", name, preset=preset, **options)
    coface.load("run").predict(arrays())
    assert torch.equal(state, torch.get_rng_state())


KERNEL = """
import os, threading, torch
from coface import ops
torch.set_num_threads(2)
x, gain = torch.randn(4000, 64), torch.ones(64)
def work():
    for _ in range(200):
        ops.layer_norm(x, gain, gain)
"""


def test_parallel_kernels_from_two_threads_without_openmp():
    script = KERNEL + "threads = [threading.Thread(target=work) for _ in range(2)]\n"
    script += "[thread.start() for thread in threads]\n[thread.join() for thread in threads]\n"
    done = python("-c", script, NUMBA_THREADING_LAYER="workqueue", NUMBA_NUM_THREADS="2")
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.skipif(not hasattr(os, "fork"), reason="no fork")
def test_kernels_in_a_forked_child():
    script = (
        KERNEL + "work()\nif not os.fork():\n    work()\n    os._exit(0)\nprint(os.wait()[1])\n"
    )
    assert python("-c", script, NUMBA_NUM_THREADS="2").stdout.strip() == "0"


def test_an_old_glibc_still_keeps_large_blocks(monkeypatch):
    accepted = {}

    def mallopt(option, value):
        return (option != -3 or value <= 2**25) and not accepted.update({option: value})

    monkeypatch.setattr(runtime, "_libc", lambda: SimpleNamespace(mallopt=mallopt))
    with runtime.reusing_memory():
        assert accepted == {-3: 2**25, -1: -1}
