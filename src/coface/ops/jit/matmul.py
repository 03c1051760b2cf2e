"""Kernels for products of a tall matrix with small ones, one small matrix per segment and head.

At the widths of graph networks these are twice as fast as the BLAS in torch's wheels on AMD
processors, and they add the bias and apply ReLU while a row is still in registers.
"""

import functools

import numpy as np
from llvmlite import binding
from numba import config
from numpy.typing import NDArray

from coface.ops.jit.launch import Kernel, helper, lanes_for, share
from coface.ops.jit.vectors import entry, load, maximum, store

#: Rows per block: a block of the tall matrix stays in cache while the small one passes over it.
_BLOCK = 96


@functools.cache
def product_lanes(width: int, itemsize: int) -> int:
    """Return the longest vector of which six fit in registers, with room to spare."""
    features = config.CPU_FEATURES or binding.get_host_cpu_features().flatten()
    return lanes_for(width, (256 if "+avx512f" in features else 64) // itemsize)


@helper
def _factor(a: NDArray, transposed: bool, i: int, k: int) -> float:
    return entry(a, k, i) if transposed else entry(a, i, k)


@helper
def add_product(
    lanes: int, a: NDArray, transposed: bool, b: NDArray, start: NDArray, floor: float, out: NDArray
) -> None:
    """Set ``out = maximum(start + a @ b, floor)``, or with ``a.T``, six rows at a time."""
    last = len(out) - 1
    for column in range(0, b.shape[1], lanes):
        for i0 in range(0, len(out), 6):
            # Past the end the last row is computed again, which needs no second loop.
            i1, i2, i3 = min(i0 + 1, last), min(i0 + 2, last), min(i0 + 3, last)
            i4, i5 = min(i0 + 4, last), min(i0 + 5, last)
            y0, y1 = load(start, i0, column, lanes), load(start, i1, column, lanes)
            y2, y3 = load(start, i2, column, lanes), load(start, i3, column, lanes)
            y4, y5 = load(start, i4, column, lanes), load(start, i5, column, lanes)
            for k in range(len(b)):
                row = load(b, k, column, lanes)
                y0 += _factor(a, transposed, i0, k) * row
                y1 += _factor(a, transposed, i1, k) * row
                y2 += _factor(a, transposed, i2, k) * row
                y3 += _factor(a, transposed, i3, k) * row
                y4 += _factor(a, transposed, i4, k) * row
                y5 += _factor(a, transposed, i5, k) * row
            store(out, i0, column, maximum(y0, floor))
            store(out, i1, column, maximum(y1, floor))
            store(out, i2, column, maximum(y2, floor))
            store(out, i3, column, maximum(y3, floor))
            store(out, i4, column, maximum(y4, floor))
            store(out, i5, column, maximum(y5, floor))


@Kernel
def block_products(
    part: int,
    parts: int,
    lanes: int,
    count: int,
    columns: NDArray,
    weight: NDArray,
    start: NDArray,
    floor: float,
    *blocks: NDArray,
) -> None:
    """Compute ``maximum(start + hstack(blocks[:count]) @ weight, floor)``.

    The blocks after those receive the result's columns, from each of ``columns`` onwards.
    """
    mine = share(len(blocks[0]), part, parts)
    for first in range(mine.start, mine.stop, _BLOCK):
        rows = slice(first, min(first + _BLOCK, mine.stop))
        for j in range(len(columns)):
            out, depth = blocks[count + j][rows], 0
            span = slice(columns[j], columns[j] + out.shape[1])
            for i in range(count):
                x, sums = blocks[i][rows], out if i else start[rows, span]
                matrix, depth = weight[depth : depth + x.shape[1], span], depth + x.shape[1]
                add_product(
                    lanes, x, False, matrix, sums, floor if i == count - 1 else -np.inf, out
                )


@Kernel
def block_grams(
    part: int, parts: int, lanes: int, count: int, total: int, out: NDArray, *blocks: NDArray
) -> None:
    """Add ``hstack([*blocks[:count], ones]).T @ hstack(blocks[count:total])`` to ``out[part]``."""
    mine, sums = share(len(blocks[0]), part, parts), out[part]
    for first in range(mine.start, mine.stop, _BLOCK):
        rows, left = slice(first, min(first + _BLOCK, mine.stop)), 0
        for j in range(count, total):
            b, depth = blocks[j][rows], 0
            target, left = sums[:, left : left + b.shape[1]], left + b.shape[1]
            for i in range(count):
                a = blocks[i][rows]
                block, depth = target[depth : depth + a.shape[1]], depth + a.shape[1]
                add_product(lanes, a, True, b, block, -np.inf, block)
            for column in range(0, b.shape[1], lanes):
                added = load(target, depth, column, lanes)
                for row in range(len(b)):
                    added += load(b, row, column, lanes)
                store(target, depth, column, added)


@Kernel
def rows_times(
    part: int,
    parts: int,
    lanes: int,
    offsets: NDArray,
    a: NDArray,
    b: NDArray,
    zeros: NDArray,
    out: NDArray,
) -> None:
    """Set ``out[i, h] = a[i, h] @ b[segment of i, h]``."""
    mine = share(len(a), part, parts)
    for segment in range(len(offsets) - 1):
        stop = min(offsets[segment + 1], mine.stop)
        for first in range(max(offsets[segment], mine.start), stop, _BLOCK):
            rows = slice(first, min(first + _BLOCK, stop))
            for h in range(a.shape[1]):
                add_product(lanes, a[rows, h], False, b[segment, h], zeros, -np.inf, out[rows, h])


@Kernel
def add_grams(
    part: int, parts: int, lanes: int, offsets: NDArray, a: NDArray, b: NDArray, out: NDArray
) -> None:
    """Add ``outer(a[i, h], b[i, h])`` to ``out[part + segment of i, h]``.

    Both terms of that sum only grow along the rows, so no two threads meet in one slot.
    """
    mine = share(len(a), part, parts)
    for segment in range(len(offsets) - 1):
        stop = min(offsets[segment + 1], mine.stop)
        for first in range(max(offsets[segment], mine.start), stop, _BLOCK):
            rows = slice(first, min(first + _BLOCK, stop))
            for h in range(a.shape[1]):
                sums = out[part + segment, h]
                add_product(lanes, a[rows, h], True, b[rows, h], sums, -np.inf, sums)
