"""What the benchmark scripts share."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from coface import Batch
from coface.data import Universe, infer_task, split_and_code
from coface.jobs.job import Job
from coface.jobs.runner import Runner
from coface.models import ModelConfig
from coface.training.runtime import reusing_memory

RESULTS = Path(__file__).parent / "results"
HEAVY, LIGHT, HUBS = "h_hi__d_hi__pl_lo", "h_mid__d_lo__pl_hi", "h_lo__d_hi__pl_lo"
COFACE = "-m", "coface"
#: Has a peer keep freed memory for its next step, as coface does.
ALLOCATOR = {"MALLOC_MMAP_THRESHOLD_": str(2**30), "MALLOC_TRIM_THRESHOLD_": str(2**34)}
#: A process's peak memory starts at its parent's, so a small process starts the measured one.
_LAUNCHER = """
import json, resource, subprocess, sys, time
start = time.perf_counter()
if subprocess.call(sys.argv[1:]):
    sys.exit(1)
took, usage = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
print(json.dumps({"seconds": took, "peak_mb": usage.ru_maxrss // 1024}))
"""


def parser(description: str | None) -> argparse.ArgumentParser:
    """Return a parser with the options of every script that trains."""
    options = argparse.ArgumentParser(description=description)
    options.add_argument("--out", type=Path, required=True, help="the folder for the runs")
    options.add_argument("--workers", type=int, help="by default one per core")
    return options


def run_all(jobs: Mapping[Any, Callable[[], Any]], workers: int | None) -> None:
    """Run jobs on one thread each, and say how each ended."""
    wrapped = {key: Job(lambda *_, work=work: work(), Path()) for key, work in jobs.items()}
    with Runner(workers, device="cpu") as runner:
        for key, error in runner.run(wrapped):
            print(key, error or "done", flush=True)


def seconds(work: Callable[[], Any], repeats: int = 3, enough: float = 0.3) -> float:
    """Return the median time of some work, after one call that loads its kernels.

    It is repeated at least ``repeats`` times, and until that has taken ``enough`` seconds.
    """
    times: list[float] = []
    while len(times) <= repeats or sum(times[1:]) < enough:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:])


def side_by_side(works: Mapping[str, Callable[[], Any]], rounds: int = 3) -> dict[str, float]:
    """Time each piece of work in turns, so that a change in the machine's load hits all alike."""
    found = [{name: seconds(work, 1, 0.1) for name, work in works.items()} for _ in range(rounds)]
    return {name: statistics.median(times[name] for times in found) for name in works}


def gflops() -> float:
    """Return the speed of torch's own product of a tall matrix with a small one."""
    a, b = torch.randn(6000, 64), torch.randn(64, 64)
    return 2 * 6000 * 64 * 64 / seconds(lambda: a @ b) / 1e9


def launch(*arguments: Any, **environment: str) -> list[str]:
    """Run Python with these arguments. Return its lines of output, and then its `command`."""
    words = [sys.executable, "-c", _LAUNCHER, sys.executable, *map(str, arguments)]
    return subprocess.check_output(words, env=os.environ | environment, text=True).splitlines()


def command(*arguments: Any, **environment: str) -> dict[str, float]:
    """Run Python with these arguments. Return its seconds and its peak memory."""
    return json.loads(launch(*arguments, **environment)[-1])


def first_batch(setting: str, config: ModelConfig) -> tuple[Batch, Tensor]:
    """Return a setting's first training batch and its communities."""
    graphs = Universe().load(setting)
    data, split, _ = split_and_code(graphs, infer_task(graphs), config.rule)
    batch = next(data.batches(split.train, 16, None, torch.device("cpu")))
    return batch, batch.targets


def random_edges(nodes: int, edges: int) -> np.ndarray:
    """Draw edges with hubs and with triangles: half are between nearby nodes, in a hidden order."""
    random = np.random.default_rng(0)
    first = random.integers(nodes, size=edges)
    near, far = first + random.integers(1, 30, edges), nodes * random.random(edges) ** 2
    second = np.where(random.random(edges) < 0.5, near % nodes, far.astype(int))
    return random.permutation(nodes)[np.stack([first, second])]


def metrics(folder: Path) -> dict[str, Any]:
    """Return a run's metrics."""
    return json.loads((folder / "metrics.json").read_text())


def record_each(name: str, parts: Iterable[str], measure: Callable[[str], Any]) -> None:
    """Measure the parts named on the command line, or else all, into ``results/NAME.json``."""
    file = RESULTS / f"{name}.json"
    results = json.loads(file.read_text()) if file.exists() else {}
    for part in sys.argv[1:] or parts:
        results[part] = measure(part)
        print(part, results[part], flush=True)
        record(name, results)


def record_parts(name: str, *parts: Callable[[Path], Any]) -> None:
    """Call `record_each` on functions that take a scratch folder, on one thread."""
    torch.set_num_threads(1)
    named = {part.__name__: part for part in parts}
    with tempfile.TemporaryDirectory() as scratch, reusing_memory():
        record_each(name, named, lambda part: named[part](Path(scratch)))


def record(name: str, content: Any) -> None:
    """Write ``results/NAME.json``."""
    RESULTS.mkdir(exist_ok=True)
    (RESULTS / f"{name}.json").write_text(json.dumps(content, indent=1) + "\n")
