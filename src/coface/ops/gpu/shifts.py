"""Triton kernels of sparse products, with and without fading."""

from typing import Any

import triton
import triton.language as tl
from torch import Tensor

from coface.ops import draws
from coface.ops.fading import FadedShift, faded_shift
from coface.ops.gpu.symbols import FLOAT, WORD, Symbol, as_triton
from coface.ops.gpu.tiles import (
    add_to,
    extent,
    link_tile,
    neighbours,
    over_links,
    read,
    span,
    write,
)
from coface.ops.shifts import Shift, shift
from coface.ops.sparse import Operator, Product

_LONG_ROW, _PIECES = 4096, 64


def _trace_gains() -> Any:
    inputs = "tl.load(seed)", "tl.load(seed + 1)", "receivers", "senders"
    gains = draws.rayleigh(draws.bits(*(Symbol(text).to(WORD) for text in inputs)), FLOAT)
    return as_triton("gains", ["seed", "receivers", "senders"], [Symbol("return {}", [gains])])


_gains = _trace_gains()


@triton.jit(do_not_specialize=["count"])
def _product(
    ptr: tl.tensor,
    index: tl.tensor,
    weight: tl.tensor,
    x: tl.tensor,
    diagonal: tl.tensor,
    own: tl.tensor,
    out: tl.tensor,
    count: tl.tensor,
    width: tl.tensor,
    ROWS: tl.constexpr,
    LINKS: tl.constexpr,
    WIDE: tl.constexpr,
    PIECES: tl.constexpr,
) -> None:
    rows, columns = span(0, ROWS), span(1, WIDE)
    inside = rows < count
    start, length = extent(ptr, rows, inside)
    terms = tl.zeros((ROWS, LINKS, WIDE), tl.float32)
    for step in range(tl.program_id(2) * LINKS, tl.max(length), PIECES * LINKS):
        entries, exist, senders = neighbours(index, start, length, step, LINKS)
        weights = tl.load(weight + entries, exist, 0.0)
        terms += weights[:, :, None] * read(x, senders, exist, columns, width)
    result = tl.sum(terms, 1)
    if diagonal is not None:
        factor = tl.load(diagonal + rows, inside, 0.0)
        result -= factor[:, None] * read(own, rows, inside, columns, width)
    if PIECES > 1:
        add_to(out, rows, inside, columns, width, result)
    else:
        write(out, rows, inside, columns, width, result)


def product(x: Tensor, operator: Operator) -> Tensor:
    """Return ``operator @ x``, without a gradient."""
    x = own = x.contiguous()
    diagonal = None
    if isinstance(operator, Product):
        x, diagonal, operator = product(x, operator.inner), operator.diagonal, operator.outer
    # Each long row, such as the nodes of a large graph, is shared among many programs.
    pieces = _PIECES if operator.mean_count > _LONG_ROW and diagonal is None else 1
    out = (x.new_zeros if pieces > 1 else x.new_empty)(operator.shape[0], x.shape[1])
    tile = link_tile(operator, x.shape[1]) | {"PIECES": pieces}
    arrays = operator.ptr, operator.index, operator.weight
    over_links(_product, tile, out, *arrays, x, diagonal, own)
    return out


@triton.jit(do_not_specialize=["count"])
def _walk(
    outer_ptr: tl.tensor,
    outer_index: tl.tensor,
    outer_weight: tl.tensor,
    ptr: tl.tensor,
    index: tl.tensor,
    weight: tl.tensor,
    hollow: tl.constexpr,
    back: tl.constexpr,
    scale: tl.tensor,
    seed: tl.tensor,
    origins: tl.tensor,
    x: tl.tensor,
    out: tl.tensor,
    count: tl.tensor,
    width: tl.tensor,
    ROWS: tl.constexpr,
    LINKS: tl.constexpr,
    WIDE: tl.constexpr,
) -> None:
    """Walk both factors, or only the second if there is no first."""
    rows, columns = span(0, ROWS), span(1, WIDE)
    inside, own = rows < count, rows[:, None]
    if outer_ptr is None:
        first, paths = rows, inside.to(tl.int32)
    else:
        first, paths = extent(outer_ptr, rows, inside)
    origin = 0 if origins is None else tl.load(origins + rows, inside, 0)[:, None]
    terms = tl.zeros((ROWS, LINKS, WIDE), tl.float32)
    for path in range(0, tl.max(paths)):
        if outer_ptr is None:
            via, factor = rows, tl.full((ROWS,), 1.0, tl.float32)
        else:
            via = tl.load(outer_index + first + path, path < paths, 0)
            factor = tl.load(outer_weight + first + path, path < paths, 0.0)
        start, length = extent(ptr, via, path < paths)
        for step in range(0, tl.max(length), LINKS):
            entries, exist, other = neighbours(index, start, length, step, LINKS)
            if hollow:
                exist = exist & (other != own)
            here, there = own - origin, other - origin
            gains = _gains(seed, there, here) if back else _gains(seed, here, there)
            strength = factor[:, None] * gains * tl.load(weight + entries, exist, 0.0)
            terms += strength[:, :, None] * read(x, other, exist, columns, width)
    write(out, rows, inside, columns, width, scale * tl.sum(terms, 1))


def _transmit(
    x: Tensor, operator: Operator, back: bool, scale: float, seed: Tensor, apart: Any
) -> Tensor:
    out, hollow = x.new_empty(operator.shape[0], x.shape[1]), False
    outer: Any = None, None, None
    if isinstance(operator, Product):
        outer = operator.outer.ptr, operator.outer.index, operator.outer.weight
        hollow, operator = operator.diagonal is not None, operator.inner
    arrays, tile = (operator.ptr, operator.index, operator.weight), link_tile(operator, x.shape[1])
    channel = hollow, back, float(scale), seed, None if apart is None else apart.origins.array
    over_links(_walk, tile, out, *outer, *arrays, *channel, x.contiguous())
    return out


@shift.kernel("triton")
def _(x: Tensor, operator: Operator) -> Tensor:
    return Shift.apply(product, x, operator)


@faded_shift.kernel("triton")
def _(x: Tensor, operator: Operator, scale: float, seed: Tensor, apart: Any = None) -> Tensor:
    return FadedShift.apply(_transmit, x, operator, False, scale, seed.to(x.device), apart)
