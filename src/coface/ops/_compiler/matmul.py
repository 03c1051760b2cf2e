"""Kernels for products of a tall matrix with small ones, one small matrix per segment and head.

At the widths of graph networks these are twice as fast as the BLAS in torch's wheels on AMD
processors, and they add the bias and apply ReLU while a row is still in registers.
"""

import functools
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from coface.ops._compiler.launch import Kernel, Narrow, lanes_for
from coface.ops._compiler.memory import Memory, counting
from coface.ops._compiler.threads import share
from coface.ops._compiler.values import FLOAT32, Value, longest_vector
from coface.ops._compiler.vectors import emit, gate, literal, load, store

#: Rows per block: a block of the tall matrix stays in cache while the small one passes over it.
_BLOCK = 48


@functools.cache
def product_lanes(width: int, itemsize: int) -> int:
    """Return the vector length for a product with ``width`` columns."""
    return lanes_for(width, longest_vector() // itemsize, least=4)


def _emit_product(
    lanes: int, a: Memory, transposed: bool, b: Memory, start: Memory, floor: Value, out: Memory
) -> None:
    builder, (count, width) = out.builder, out.shape
    # Eight sums keep both multipliers busy. Of the longest vectors only six fit in registers.
    tall = 6 if lanes * (4 if out.element == FLOAT32 else 8) >= longest_vector() else 8

    zero, depth = count.constant(0), a.shape[0 if transposed else 1]

    def ask_ahead(row: Value, column: Value) -> None:
        """Fetch a tile's share of the next block, as a processor foresees no walk down a column."""
        with counting(row // tall, depth, (count + tall - 1) // tall) as k:
            b.prefetch((depth + k, column), lanes)
        with counting(column // lanes, depth, (width + lanes - 1) // lanes) as k:
            a.prefetch((depth + k, row))

    def multiply(rows: list[Value], column: Value, sums: list[Any]) -> None:
        with counting(zero, depth, 1) as k:
            line = b.load((k, column), lanes)
            for row, total in zip(rows, sums, strict=True):
                term = a.load((k, row) if transposed else (row, k)) * line
                builder.store((Value(builder, builder.load(total)) + term).raw, total)

    def tile(rows: list[Value], column: Value) -> None:
        if transposed:
            ask_ahead(rows[0], column)
        firsts = [start.load((row, column), lanes).raw for row in rows]
        sums = [cgutils.alloca_once_value(builder, first) for first in firsts]
        # With a copy of the loop for each case, LLVM drops the loads' own test from both.
        with b.cases(column, lanes) as cases:
            for case in cases:
                with case:
                    multiply(rows, column, sums)
        for row, total in zip(rows, sums, strict=True):
            out.store((row, column), Value(builder, builder.load(total)).maximum(floor))

    rest = count // tall * tall
    with counting(zero, rest, tall) as first, counting(zero, width, lanes) as column:
        tile([first + n for n in range(tall)], column)
    # The last row stands in for the missing ones.
    with builder.if_then((rest < count).raw), counting(zero, width, lanes) as column:
        tile([(rest + n).minimum(count - 1) for n in range(tall - 1)], column)


@intrinsic(prefer_literal=True)
def add_product(
    context: Any, lanes: Any, a: Any, transposed: Any, b: Any, start: Any, floor: Any, out: Any
) -> Any:
    """Set ``out = maximum(start + a @ b, floor)``, or with ``a.T``, a few rows at a time."""
    count, turned = literal(lanes), literal(transposed)
    return types.none(lanes, a, transposed, b, start, types.float64, out), emit(
        lambda _, a, __, *others: _emit_product(count, a, bool(turned), *others)
    )


@Kernel
def block_products(
    part: int,
    parts: int,
    lanes: int,
    count: int,
    others: int,
    weight: NDArray,
    start: NDArray,
    floor: float,
    *blocks: NDArray,
) -> None:
    """Compute ``maximum(start + hstack(blocks[:count]) @ weight, floor)``.

    The ``others`` after those receive the result's columns in turn. One without rows skips its own.
    """
    mine = share(len(blocks[0]), part, parts)
    for first in range(mine.start, mine.stop, _BLOCK):
        rows, left = slice(first, min(first + _BLOCK, mine.stop)), 0
        for j in range(count, count + others):
            out, depth = blocks[j][rows], 0
            span, left = slice(left, left + out.shape[1]), left + out.shape[1]
            for i in range(count if len(out) else 0):
                x, sums = blocks[i][rows], out if i else start[rows, span]
                matrix, depth = weight[depth : depth + x.shape[1], span], depth + x.shape[1]
                add_product(
                    lanes, x, False, matrix, sums, floor if i == count - 1 else -np.inf, out
                )


@Kernel
def block_grams(
    part: int,
    parts: int,
    lanes: int,
    count: int,
    others: int,
    gated: bool,
    out: NDArray,
    *blocks: NDArray,
) -> None:
    """Add ``hstack([*blocks[:count], ones]).T @ hstack(the next blocks)`` to ``out[part]``.

    If ``gated``, these ``others`` are first filled in: each with a gradient, where a ReLU's result
    is positive. The gradients come after them, and then the results.
    """
    mine, sums = share(len(blocks[0]), part, parts), out[part]
    for first in range(mine.start, mine.stop, _BLOCK):
        rows, left = slice(first, min(first + _BLOCK, mine.stop)), 0
        for j in range(count, count + others):
            b, depth = blocks[j][rows], 0
            if gated:
                gradient, result = blocks[j + others][rows], blocks[j + 2 * others][rows]
                for row in range(len(b)):
                    for column in range(0, b.shape[1], lanes):
                        incoming = load(gradient, row, column, lanes)
                        store(b, row, column, gate(load(result, row, column, lanes), incoming))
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
    a: Narrow,
    b: Narrow,
    zeros: Narrow,
    out: Narrow,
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
    part: int, parts: int, lanes: int, offsets: NDArray, a: Narrow, b: Narrow, out: Narrow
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
