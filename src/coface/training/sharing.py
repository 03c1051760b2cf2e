"""Several runs on one GPU: each has a thread and a CUDA stream, and they take turns at the host.

Only the run that has the turn executes Python that draws random numbers or captures a graph. It
gives the turn up while it replays its steps and waits for them.
"""

import contextlib
import functools
import queue
import threading
from collections.abc import Iterator
from typing import Any

import torch

#: The most runs at once on one device. Torch hands out the same streams again after 32.
STREAMS = 16
_turn, _thread = threading.Lock(), threading.local()


def _idle_streams(device: torch.device) -> "queue.LifoQueue[Any]":
    with _turn:
        return _streams(torch.cuda.current_device() if device.index is None else device.index)


@functools.cache
def _streams(index: int) -> "queue.LifoQueue[Any]":
    idle: queue.LifoQueue[Any] = queue.LifoQueue()
    for _ in range(STREAMS):
        idle.put(torch.cuda.Stream(index))
    return idle


@contextlib.contextmanager
def _own_stream(device: torch.device) -> Iterator[None]:
    idle = _idle_streams(device)
    stream = idle.get()
    with contextlib.ExitStack() as stack:
        stack.callback(idle.put, stream)
        stack.callback(stream.synchronize)
        stream.wait_stream(torch.cuda.current_stream(device))
        with torch.cuda.device(device), torch.cuda.stream(stream):
            yield


@contextlib.contextmanager
def sharing(device: torch.device) -> Iterator[None]:
    """Hold the turn, and on a GPU a stream. Within another such block this does nothing."""
    with contextlib.ExitStack() as stack:
        if not getattr(_thread, "sharing", False):
            if device.type == "cuda":
                stack.enter_context(_own_stream(device))
            stack.enter_context(_turn)
            _thread.sharing = True
            stack.callback(setattr, _thread, "sharing", False)
        yield


@contextlib.contextmanager
def aside() -> Iterator[None]:
    """Within `sharing`, let other runs have the turn. The random state is kept for this run."""
    state = torch.get_rng_state()
    _turn.release()
    try:
        yield
    finally:
        _turn.acquire()
        torch.set_rng_state(state)
