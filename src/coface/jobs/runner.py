"""Run independent jobs on cores, GPUs or a cluster, so that no failure stops the others."""

import itertools
import os
import queue
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import loky
import psutil
import torch

from coface.jobs.cluster import on_cluster
from coface.jobs.job import Job, Setup, together
from coface.nn import checks
from coface.ops.backends import chosen_backend
from coface.training.cuda.sharing import STREAMS
from coface.training.progress import progress_bar
from coface.training.runtime import find_device

Key = TypeVar("Key")
Result = TypeVar("Result")
#: Reading data and scoring outputs take the host's time, so several processes feed each GPU.
_WORKERS_PER_GPU = 4
#: What a process takes of a GPU's memory before it has any tensor.
_CONTEXT_BYTES = 2**30
_ENVIRONMENT = {
    # By default a process's streams share eight queues of the GPU.
    "CUDA_DEVICE_MAX_CONNECTIONS": "32",
    # A job may well be larger than the one before it, which loky would take for a leak.
    "LOKY_MAX_MEMORY_LEAK_SIZE": "1e18",
}


def _start_worker(parent: int) -> None:
    def follow_parent() -> None:
        # A worker that outlived a killed command would write beside the command's next start.
        while os.getppid() == parent and psutil.pid_exists(parent):
            threading.Event().wait(0.2)
        os._exit(1)

    threading.Thread(target=follow_parent, daemon=True).start()


def _devices(name: str | None) -> list[torch.device]:
    device = find_device(name)
    if device.type != "cuda" or device.index is not None:
        return [device]
    return [torch.device("cuda", index) for index in range(torch.cuda.device_count())]


def _ask_gpus(gpus: list[torch.device]) -> list[int]:
    return [torch.cuda.mem_get_info(gpu)[0] for gpu in gpus]


def _free_bytes(gpus: list[torch.device]) -> list[int]:
    """Return what is free on each GPU. Whoever asks keeps some memory there until it exits."""
    if len(gpus) <= 1:  # `find_device` has used this one already.
        return _ask_gpus(gpus)
    with loky.ProcessPoolExecutor(1) as helper:
        return helper.submit(_ask_gpus, gpus).result()


class Runner:
    """A pool of workers, used as a context manager. One worker means this process itself.

    Parameters
    ----------
    workers : int, optional
        By default as many as the cores allow, up to four per GPU if there are any.
    threads : int
        Threads in each worker. Results depend on this, and not on ``workers``.
    device : str, optional
        By default all GPUs, or else the CPU. A GPU's worker runs many jobs at once.
    scheduler : str, optional
        The address of a Dask scheduler, whose workers then run the jobs.
    progress : bool
    code : sequence of Path
        Python files that a cluster's workers need.
    """

    def __init__(
        self,
        workers: int | None = None,
        threads: int = 1,
        device: str | None = None,
        scheduler: str | None = None,
        progress: bool = False,
        code: Sequence[Path] = (),
    ) -> None:
        checks.at_least(1, threads=threads, workers=1 if workers is None else workers)
        self.setup = Setup(threads, chosen_backend())
        self.device, self.scheduler = device, scheduler
        self.progress, self.code = progress, code
        devices, most = _devices("cpu" if scheduler else device), loky.cpu_count() // threads
        self._free = _free_bytes([gpu for gpu in devices if gpu.type == "cuda"])
        if devices[0].type != "cpu":
            fitting = min(self._free, default=0) // (4 * _CONTEXT_BYTES)
            most = max(len(devices), min(most, min(_WORKERS_PER_GPU, fitting) * len(devices)))
        self.places = list(itertools.islice(itertools.cycle(devices), workers or max(1, most)))
        # A process that dies breaks its whole pool, so each worker is a pool of its own.
        self._pools: list[Any] = [None] * len(self.places)
        self._idle: queue.LifoQueue[int] = queue.LifoQueue()
        for slot in reversed(range(len(self.places))):
            self._idle.put(slot)

    @classmethod
    def on_cores(cls, cores: int, device: str | None, progress: bool = False) -> "Runner":
        """Return a worker for each of ``cores``, or as many as suit a GPU."""
        workers = cores if find_device(device).type == "cpu" else None
        return cls(workers, device=device, progress=progress)

    def __enter__(self) -> "Runner":
        return self

    def __exit__(self, *exception: object) -> None:
        for pool in filter(None, self._pools):
            pool.shutdown(kill_workers=True)

    def at_once(self, jobs: Sequence[Job]) -> int:
        """Return how many of these jobs a worker runs at once: on a GPU, as many as fit."""
        if not self._free:
            return 1
        neighbours = self.places.count(self.places[0])
        share = 0.8 * min(self._free) / neighbours - _CONTEXT_BYTES
        fitting = int(share // max(job.memory for job in jobs))
        return max(1, min(STREAMS, fitting, -(-len(jobs) // len(self.places))))

    def _call(self, function: Callable[[Any, torch.device], Result], argument: Any) -> Result:
        """Call ``function`` in an idle worker, with the argument and that worker's device."""
        slot = self._idle.get()
        try:
            self._pools[slot] = self._pools[slot] or loky.ProcessPoolExecutor(
                1,
                initializer=_start_worker,
                initargs=(os.getpid(),),
                env=_ENVIRONMENT | {"OMP_NUM_THREADS": str(self.setup.threads)},
            )
            return self._pools[slot].submit(function, argument, self.places[slot]).result()
        except loky.BrokenProcessPool:
            self._pools[slot] = None
            raise ChildProcessError("A worker process died, perhaps for lack of memory.") from None
        finally:
            self._idle.put(slot)

    def _in_worker(self, jobs: list[Job], at_once: int) -> list[Exception | None]:
        try:
            return self._call(partial(together, setup=self.setup, at_once=at_once), jobs)
        except ChildProcessError as error:
            return [error] * len(jobs)

    def map(
        self, function: Callable[[Any, torch.device], Result], arguments: Iterable[Any]
    ) -> Iterator[Result]:
        """Yield the workers' results in order. Only a few arguments are in memory at a time."""
        waiters = ThreadPoolExecutor(len(self.places))
        pending: deque[Future[Result]] = deque()
        try:
            for argument in arguments:
                pending.append(waiters.submit(self._call, function, argument))
                if len(pending) > 2 * len(self.places):
                    yield pending.popleft().result()
            yield from (future.result() for future in pending)
        finally:
            waiters.shutdown(wait=False, cancel_futures=True)

    def run(self, jobs: Mapping[Key, Job]) -> Iterator[tuple[Key, Exception | None]]:
        """Yield each job's key as it ends, with the exception that it raised, if any."""
        if not jobs:
            return
        if self.scheduler:
            yield from on_cluster(jobs, self.scheduler, self.device, self.setup, self.code)
            return
        at_once = self.at_once(list(jobs.values()))
        count = len(jobs) if at_once == 1 else len(self.places)
        # Neighbours in a grid take about as long, so each group gets some of every kind.
        groups = [{key: jobs[key] for key in list(jobs)[n::count]} for n in range(count)]
        if len(self.places) == 1 or count == 1:
            for group in groups:
                errors = together(list(group.values()), self.places[0], self.setup, at_once)
                yield from zip(group, errors, strict=True)
            return
        waiters = ThreadPoolExecutor(len(self.places))
        try:
            futures = {waiters.submit(self._in_worker, [*g.values()], at_once): g for g in groups}
            for future in as_completed(futures):
                yield from zip(futures[future], future.result(), strict=True)
        finally:
            waiters.shutdown(wait=False, cancel_futures=True)

    def complete(self, title: str, jobs: Mapping[Key, Job]) -> dict[Key, Exception]:
        """Run all jobs under a progress bar, and return the exceptions of those that failed."""
        errors: dict[Key, Exception] = {}
        with progress_bar(title, len(jobs), show=self.progress) as advance:
            for done, (key, error) in enumerate(self.run(jobs), 1):
                errors |= {key: error} if error else {}
                advance(done, f"{len(errors)} failed" if errors else "")
        return errors
