"""The machinery under the kernels: traced formulas, SIMD vectors for Numba, threads, a cache."""

from coface.ops.jit.launch import Kernel, compiled, helper, lanes_for, parts_for, share
from coface.ops.jit.vectors import doubled, entry, exp, gate, load, maximum, store, total, zeros

__all__ = [
    "Kernel",
    "compiled",
    "doubled",
    "entry",
    "exp",
    "gate",
    "helper",
    "lanes_for",
    "load",
    "maximum",
    "parts_for",
    "share",
    "store",
    "total",
    "zeros",
]
