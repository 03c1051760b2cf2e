"""Run independent jobs in worker processes, so that no failure stops the others."""

import os
import queue
import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import Any, TypeVar

import loky
import psutil
import torch

from coface.nn import checks
from coface.training.runtime import using_threads

Key = TypeVar("Key")


def _start_worker(parent: int, threads: int) -> None:
    def follow_parent() -> None:
        # A worker that outlived a killed command would write beside the command's next start.
        while os.getppid() == parent and psutil.pid_exists(parent):
            threading.Event().wait(0.2)
        os._exit(1)

    threading.Thread(target=follow_parent, daemon=True).start()
    torch.set_num_threads(threads)


def _attempt(job: Callable[[], Any]) -> Exception | None:
    try:
        job()
    except Exception as error:
        return error
    return None


class Runner:
    """A pool of workers, used as a context manager. One worker means this process itself.

    Parameters
    ----------
    workers : int, optional
        By default as many as the cores allow.
    threads : int
        Threads in each worker. Results depend on this, and not on ``workers``.
    """

    def __init__(self, workers: int | None = None, threads: int = 1) -> None:
        checks.at_least(1, threads=threads, workers=1 if workers is None else workers)
        self.workers, self.threads = workers or max(1, loky.cpu_count() // threads), threads
        # A process that dies breaks its whole pool, so each worker is a pool of its own.
        self._pools: list[Any] = [None] * self.workers
        self._idle: queue.LifoQueue[int] = queue.LifoQueue()
        for slot in range(self.workers):
            self._idle.put(slot)

    def __enter__(self) -> "Runner":
        return self

    def __exit__(self, *exception: object) -> None:
        for pool in filter(None, self._pools):
            pool.shutdown(kill_workers=True)

    def _in_worker(self, job: Callable[[], Any]) -> Exception | None:
        slot = self._idle.get()
        try:
            self._pools[slot] = self._pools[slot] or loky.ProcessPoolExecutor(
                1,
                initializer=_start_worker,
                initargs=(os.getpid(), self.threads),
                env={"OMP_NUM_THREADS": str(self.threads)},
            )
            return self._pools[slot].submit(_attempt, job).result()
        except loky.BrokenProcessPool:
            self._pools[slot] = None
            return RuntimeError("Its worker process died, perhaps for lack of memory.")
        finally:
            self._idle.put(slot)

    def run(self, jobs: Mapping[Key, Callable[[], Any]]) -> Iterator[tuple[Key, Exception | None]]:
        """Yield each job's key as it ends, with the exception that it raised, if any."""
        if self.workers == 1 or len(jobs) == 1:
            with using_threads(self.threads):
                yield from ((key, _attempt(job)) for key, job in jobs.items())
            return
        waiters = ThreadPoolExecutor(self.workers)
        try:
            futures = {waiters.submit(self._in_worker, job): key for key, job in jobs.items()}
            yield from ((futures[future], future.result()) for future in as_completed(futures))
        finally:
            waiters.shutdown(wait=False, cancel_futures=True)
