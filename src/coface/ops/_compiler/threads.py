"""Divide a kernel's work among threads, and add up what they find."""

from collections.abc import Sequence

import numba
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from coface.ops._compiler.pool import inherited_threads
from coface.ops.loops import helper

#: Below this many multiply-adds, waking other threads costs more than it saves.
_WORTH_THREADS = 100_000


def parts_for(work: int) -> int:
    """Return how many threads to use for about ``work`` multiply-adds."""
    if work < _WORTH_THREADS or inherited_threads():
        return 1
    return min(torch.get_num_threads(), numba.config.NUMBA_NUM_THREADS)


@helper
def share(count: int, part: int, parts: int) -> range:
    """Return the items, of ``count`` in all, that one of ``parts`` threads works on."""
    return range(count * part // parts, count * (part + 1) // parts)


@helper
def _border(ptr: NDArray, part: int, parts: int) -> int:
    low, high = 0, len(ptr) - 1
    wanted = (ptr[high] + 2 * high) * part // parts  # A row costs as much as two entries.
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if ptr[middle] + 2 * middle < wanted else (low, middle)
    return low


@helper
def share_entries(ptr: NDArray, part: int, parts: int) -> range:
    """Like `share`, for the rows of a sparse matrix: each thread gets about as many entries."""
    return range(_border(ptr, part, parts), _border(ptr, part + 1, parts))


@helper
def entries_of(ptr: NDArray, row: int) -> range:
    """Return the entries of a row of a sparse matrix. Unsigned, they need no test as an index."""
    return range(np.uintp(ptr[row]), np.uintp(ptr[row + 1]))


def partial_sums(parts: int, shape: Sequence[int], like: Tensor) -> NDArray:
    """Return zeros of a small ``shape`` for each thread. NumPy makes them quicker than torch."""
    return np.zeros((parts, *shape), np.float32 if like.dtype is torch.float32 else np.float64)


def summed(sums: NDArray) -> Tensor:
    """Add up `partial_sums`."""
    return torch.from_numpy(sums[0] if len(sums) == 1 else sums.sum(0))
