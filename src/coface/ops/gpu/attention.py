"""Triton kernels of attention over neighbours. They store no weight, and compute it again."""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from coface.ops.attention import neighbour_attention
from coface.ops.backends import Function, first_order
from coface.ops.gpu.tiles import extent, launch, link_tile, neighbours, read, span, write
from coface.ops.pointwise import SLOPE
from coface.ops.sparse import Sparse

_SLOPE = tl.constexpr(SLOPE)


@triton.jit(do_not_specialize=["count"])
def _attend(
    ptr: tl.tensor,
    index: tl.tensor,
    z: tl.tensor,
    source: tl.tensor,
    target: tl.tensor,
    out: tl.tensor,
    log_mass: tl.tensor,
    count: tl.tensor,
    heads: tl.tensor,
    width: tl.tensor,
    ROWS: tl.constexpr,
    LINKS: tl.constexpr,
    WIDE: tl.constexpr,
) -> None:
    """Take the softmax in one pass: when the top score rises, scale down the sums so far."""
    rows, head, columns = span(0, ROWS), tl.program_id(1), tl.arange(0, WIDE)
    inside, lines = rows < count, rows * heads + head
    start, length = extent(ptr, rows, inside)
    own = tl.load(target + lines, inside, 0.0)[:, None]
    peak, mass = tl.full((ROWS,), -1e30, tl.float32), tl.zeros((ROWS,), tl.float32)
    result = tl.zeros((ROWS, WIDE), tl.float32)
    for step in range(0, tl.max(length), LINKS):
        _, exist, senders = neighbours(index, start, length, step, LINKS)
        score = own + tl.load(source + senders * heads + head, exist, 0.0)
        score = tl.where(exist, tl.where(score > 0, score, _SLOPE * score), -1e30)
        higher = tl.maximum(peak, tl.max(score, 1))
        weights, fade = tl.where(exist, tl.exp(score - higher[:, None]), 0.0), tl.exp(peak - higher)
        sent = weights[:, :, None] * read(z, senders * heads + head, exist, columns, width)
        result = result * fade[:, None] + tl.sum(sent, 1)
        mass, peak = mass * fade + tl.sum(weights, 1), higher
    mass = tl.where(length > 0, mass, 1.0)
    write(out, lines, inside, columns, width, result / mass[:, None])
    tl.store(log_mass + lines, peak + tl.log(mass), inside)


@triton.jit(do_not_specialize=["count"])
def _attend_back(
    ptr: tl.tensor,
    index: tl.tensor,
    z: tl.tensor,
    source: tl.tensor,
    target: tl.tensor,
    log_mass: tl.tensor,
    gradient: tl.tensor,
    average: tl.tensor,
    for_z: tl.tensor,
    for_source: tl.tensor,
    for_target: tl.tensor,
    count: tl.tensor,
    heads: tl.tensor,
    width: tl.tensor,
    ROWS: tl.constexpr,
    LINKS: tl.constexpr,
    WIDE: tl.constexpr,
) -> None:
    """Each row is a sender, and lists its receivers."""
    rows, head, columns = span(0, ROWS), tl.program_id(1), tl.arange(0, WIDE)
    inside, lines = rows < count, rows * heads + head
    start, length = extent(ptr, rows, inside)
    own, sent = tl.load(source + lines, inside, 0.0), read(z, lines, inside, columns, width)
    to_z, to_source = tl.zeros((ROWS, WIDE), tl.float32), tl.zeros((ROWS,), tl.float32)
    for step in range(0, tl.max(length), LINKS):
        _, exist, receivers = neighbours(index, start, length, step, LINKS)
        theirs = receivers * heads + head
        score = own[:, None] + tl.load(target + theirs, exist, 0.0)
        slope = tl.where(score > 0, 1.0, _SLOPE)
        level = tl.load(log_mass + theirs, exist, 0.0)
        weights = tl.exp(tl.where(exist, slope * score - level, -1e30))
        incoming = read(gradient, theirs, exist, columns, width)
        pull = tl.sum(incoming * sent[:, None, :], 2) - tl.load(average + theirs, exist, 0.0)
        change = slope * weights * pull
        to_z += tl.sum(weights[:, :, None] * incoming, 1)
        to_source += tl.sum(change, 1)
        tl.atomic_add(for_target + theirs, change, exist, sem="relaxed")
    write(for_z, lines, inside, columns, width, to_z)
    tl.store(for_source + lines, to_source, inside)


def _launch(kernel: Any, links: Sparse, z: Tensor, source: Tensor, *tensors: Tensor) -> None:
    count, heads = source.shape
    width = z.shape[1] // heads
    tile = link_tile(links, width, most=2**20)  # A tile holds a whole head.
    grid, sizes = (-(-count // tile["ROWS"]), heads), (count, heads, width)
    launch(kernel, grid, links.ptr, links.index, z, source, *tensors, *sizes, **tile)


class _Attention(Function):
    @staticmethod
    def forward(ctx: Any, z: Tensor, source: Tensor, target: Tensor, links: Sparse) -> Tensor:
        out, log_mass, ctx.links = torch.empty_like(z), torch.empty_like(source), links
        _launch(_attend, links, z, source, target, out, log_mass)
        ctx.save_for_backward(z, source, target, log_mass, out)
        return out

    @staticmethod
    @first_order
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        z, source, target, log_mass, out = ctx.saved_tensors
        gradient = gradient.contiguous()
        average = (gradient * out).unflatten(1, (source.shape[1], -1)).sum(2)
        found = torch.empty_like(z), torch.empty_like(source), torch.zeros_like(target)
        _launch(_attend_back, ctx.links.T, z, source, target, log_mass, gradient, average, *found)
        return *found, None


@neighbour_attention.kernel("triton")
def _(z: Tensor, source: Tensor, target: Tensor, links: Sparse) -> Tensor:
    return _Attention.apply(z.contiguous(), source.contiguous(), target.contiguous(), links)
