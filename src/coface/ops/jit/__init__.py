"""The machinery under the kernels: traced formulas, SIMD vectors for Numba, threads, a cache."""

from coface.ops.jit.launch import Kernel, Narrow, compiled, helper, lanes_for
from coface.ops.jit.threads import partial_sums, parts_for, share, share_entries, summed
from coface.ops.jit.vectors import (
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
    "compiled",
    "doubled",
    "entry",
    "exp",
    "gate",
    "helper",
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
