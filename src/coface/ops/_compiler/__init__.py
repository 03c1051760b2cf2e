"""The machinery under the kernels: traced formulas, SIMD vectors for Numba, threads, a cache."""

from coface.ops._compiler.launch import Kernel, Narrow, lanes_for
from coface.ops._compiler.threads import (
    entries_of,
    partial_sums,
    parts_for,
    share,
    share_entries,
    summed,
)
from coface.ops._compiler.vectors import (
    doubled,
    entry,
    exp,
    gate,
    load,
    maximum,
    prefetch,
    store,
    total,
    zeros,
)

__all__ = [
    "Kernel",
    "Narrow",
    "doubled",
    "entries_of",
    "entry",
    "exp",
    "gate",
    "lanes_for",
    "load",
    "maximum",
    "partial_sums",
    "parts_for",
    "prefetch",
    "share",
    "share_entries",
    "store",
    "summed",
    "total",
    "zeros",
]
