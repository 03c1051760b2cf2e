"""Jobs on worker processes, on GPUs and on a Dask cluster."""

import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch
from samples import QUICK, command, communities
from test_challenge import OWN_MODEL, SMALL, scores

import coface
from coface.jobs import runner
from coface.jobs.job import Job, Setup, together
from coface.jobs.runner import Runner
from coface.reports import Grid

GIB = 2**30


def test_a_dead_worker_costs_only_its_job():
    works = {"dies": lambda *_: os._exit(1), "fails": lambda *_: int("x"), "ends": lambda *_: 0}
    with Runner(2, device="cpu") as pool:
        errors = pool.complete("", {key: Job(work, Path()) for key, work in works.items()})
    assert {key: type(error) for key, error in errors.items()} == {
        "dies": ChildProcessError,
        "fails": ValueError,
    }


@pytest.mark.parametrize(
    ("free", "needed", "workers", "at_once"),
    [([80, 80], 1, 8, 9), ([80], 1, 4, 15), ([80], 6, 4, 2), ([8], 1, 2, 2), ([2], 4, 1, 1)],
)
def test_runs_spread_over_gpus_and_fit_their_memory(free, needed, workers, at_once, monkeypatch):
    monkeypatch.setattr(runner, "find_device", lambda name: torch.device("cuda"))
    monkeypatch.setattr(runner.loky, "cpu_count", lambda: 16)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: len(free))
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda gpu: (free[gpu.index] * GIB, 0))
    monkeypatch.setattr(runner.loky, "ProcessPoolExecutor", ThreadPoolExecutor)
    pool = Runner()
    assert [gpu.index for gpu in pool.places] == [n % len(free) for n in range(workers)]
    assert pool.at_once([Job(print, Path(), needed * GIB)] * 72) == at_once


def test_a_job_without_memory_among_others_runs_again_alone():
    tries = []

    def greedy(folder, device):
        tries.append(folder)
        if len(tries) == 1:
            raise torch.cuda.OutOfMemoryError

    jobs = [Job(greedy, Path()), Job(lambda *_: 0, Path())]
    assert together(jobs, torch.device("cpu"), Setup(), 2) == [None, None]
    assert len(tries) == 2


def test_the_callers_backend_reaches_each_job():
    found = []
    with coface.ops.backend("plain"):
        setup = Runner(device="cpu").setup
    jobs = [Job(lambda *_: found.append(coface.ops.kernels_for(torch.ones(1))), Path())] * 3
    together(jobs, torch.device("cpu"), setup, 2)
    assert found == [None] * 3


def test_an_interruption_ends_the_runs_beside_it(tmp_path):
    def interrupt(folder, device):
        while not (tmp_path / "run").exists():
            time.sleep(0.01)
        raise KeyboardInterrupt

    def train(folder, device):
        endless = QUICK | {"epochs": 10**4, "patience": 10**4}
        coface.train(communities(), tmp_path / "run", "gcn", **endless)

    jobs = [Job(interrupt, Path()), Job(train, Path())]
    with pytest.raises(KeyboardInterrupt):
        together(jobs, torch.device("cpu"), Setup(backend="plain"), 2)
    assert not (tmp_path / "run" / "metrics.json").exists()


@pytest.fixture
def cluster(tmp_path):
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    # The workers see neither the caller's cache nor its model file.
    env = {"COFACE_CACHE": str(tmp_path / "theirs"), "OMP_NUM_THREADS": "1"}
    with (
        distributed.LocalCluster(n_workers=2, env=env, **options) as started,
        distributed.Client(started, set_as_default=False) as client,
    ):
        yield client


@pytest.mark.slow
def test_dask_cluster_that_loses_a_worker_gives_the_local_results(cluster, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "travelling.py").write_text(OWN_MODEL)
    options = SMALL | {"model": "travelling:Net", "seeds": [1, 2], "device": "cpu"}
    address, processes = cluster.scheduler.address, cluster.run(os.getpid)
    with ThreadPoolExecutor(1) as caller:
        remote = caller.submit(coface.challenge, "remote", scheduler=address, **options)
        while not (busy := [worker for worker, tasks in cluster.processing().items() if tasks]):
            assert not remote.done(), remote.result()
            time.sleep(0.01)
        os.kill(processes[busy[0]], signal.SIGKILL)
        coface.challenge("local", **options)
        assert not remote.result().problems
    assert processes[busy[0]] not in cluster.run(os.getpid).values()
    assert scores("remote") == scores("local")
    for local in Path("local/runs").iterdir():
        theirs = Path("remote/runs", local.name)
        assert coface.load(theirs).metrics["test"] == coface.load(local).metrics["test"]

    # A larger grid sends the finished runs along, and trains none of them again.
    first = next(Path("remote/runs").iterdir())
    before, settings = coface.load(first).metrics, [*SMALL["settings"], "h_lo__d_lo__pl_hi"]
    arguments = "--model travelling:Net --seeds 1 2 --graphs 20 --epochs 2 --device cpu".split()  # noqa: SIM905
    options = "--out", "remote", "--scheduler", address, "--settings", *settings
    assert not command("challenge", *arguments, *options)
    assert len(Grid.read("remote").runs) == 12
    assert coface.load(first).metrics == before
