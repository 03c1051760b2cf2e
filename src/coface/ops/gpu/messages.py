"""Triton kernels of the sums of ReLU messages."""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from coface.ops.backends import Function, first_order
from coface.ops.gpu.tiles import (
    add_to,
    extent,
    link_tile,
    neighbours,
    over_links,
    read,
    relu,
    span,
    write,
)
from coface.ops.messages import pair_messages, triple_messages
from coface.ops.sparse import Sparse


@triton.jit(do_not_specialize=["count"])
def _pairs(
    ptr: tl.tensor,
    index: tl.tensor,
    own: tl.tensor,
    other: tl.tensor,
    own_gradient: tl.tensor,
    other_gradient: tl.tensor,
    out: tl.tensor,
    count: tl.tensor,
    width: tl.tensor,
    ROWS: tl.constexpr,
    LINKS: tl.constexpr,
    WIDE: tl.constexpr,
) -> None:
    """Sum the messages or, given the gradient of the side that receives, their gradients."""
    rows, columns = span(0, ROWS), span(1, WIDE)
    inside = rows < count
    start, length = extent(ptr, rows, inside)
    mine = read(own, rows, inside, columns, width)[:, None, :]
    terms = tl.zeros((ROWS, LINKS, WIDE), tl.float32)
    for step in range(0, tl.max(length), LINKS):
        _, exist, others = neighbours(index, start, length, step, LINKS)
        message = tl.where(
            exist[:, :, None], mine + read(other, others, exist, columns, width), 0.0
        )
        if own_gradient is not None:
            terms += tl.where(message > 0, 1.0, 0.0)
        elif other_gradient is not None:
            terms += tl.where(message > 0, read(other_gradient, others, exist, columns, width), 0.0)
        else:
            terms += relu(message)
    result = tl.sum(terms, 1)
    if own_gradient is not None:
        result *= read(own_gradient, rows, inside, columns, width)
    write(out, rows, inside, columns, width, result)


@triton.jit(do_not_specialize=["count"])
def _triples(
    ptr: tl.tensor,
    index: tl.tensor,
    back_ptr: tl.tensor,
    back_index: tl.tensor,
    own: tl.tensor,
    peer: tl.tensor,
    shared: tl.tensor,
    gradient: tl.tensor,
    for_peer: tl.tensor,
    for_shared: tl.tensor,
    out: tl.tensor,
    count: tl.tensor,
    width: tl.tensor,
    ROWS: tl.constexpr,
    LINKS: tl.constexpr,
    WIDE: tl.constexpr,
) -> None:
    """Sum the messages or, given their gradient, visit each pair in both of its roles."""
    rows, columns = span(0, ROWS), span(1, WIDE)
    inside = rows < count
    first, paths = extent(ptr, rows, inside)
    mine, result = read(own, rows, inside, columns, width), tl.zeros((ROWS, WIDE), tl.float32)
    if gradient is not None:
        incoming = read(gradient, rows, inside, columns, width)
        as_peer, to_peer = read(peer, rows, inside, columns, width), tl.zeros_like(result)
    for path in range(0, tl.max(paths)):
        face = tl.load(index + first + path, path < paths, 0)
        via = read(shared, face, path < paths, columns, width)
        start, length = extent(back_ptr, face, path < paths)
        sums = tl.zeros((ROWS, WIDE), tl.float32)
        for step in range(0, tl.max(length), LINKS):
            _, exist, others = neighbours(back_index, start, length, step, LINKS)
            exist = exist & (others != rows[:, None])
            message = (mine + via)[:, None, :] + read(peer, others, exist, columns, width)
            message = tl.where(exist[:, :, None], message, 0.0)
            if gradient is None:
                sums += tl.sum(relu(message), 1)
            else:
                sums += tl.sum(tl.where(message > 0, 1.0, 0.0), 1)
                sent = read(own, others, exist, columns, width) + via[:, None, :]
                theirs = read(gradient, others, exist, columns, width)
                to_peer += tl.sum(tl.where(sent + as_peer[:, None, :] > 0, theirs, 0.0), 1)
        if gradient is not None:
            sums *= incoming
            add_to(for_shared, face, path < paths, columns, width, sums)
        result += sums
    write(out, rows, inside, columns, width, result)
    if gradient is not None:
        write(for_peer, rows, inside, columns, width, to_peer)


def _over_pairs(links: Sparse, own: Tensor, *tensors: Tensor | None) -> Tensor:
    out, tile = torch.empty_like(own), link_tile(links, own.shape[1])
    over_links(_pairs, tile, out, links.ptr, links.index, own, *tensors)
    return out


def _over_triples(links: Sparse, own: Tensor, *tensors: Tensor | None) -> Tensor:
    out, back = torch.empty_like(own), links.T
    arrays = links.ptr, links.index, back.ptr, back.index
    over_links(_triples, link_tile(back, own.shape[1], 32), out, *arrays, own, *tensors)
    return out


class _Pairs(Function):
    @staticmethod
    def forward(ctx: Any, own: Tensor, other: Tensor, links: Sparse) -> Tensor:
        ctx.links = links
        ctx.save_for_backward(own, other)
        return _over_pairs(links, own, other, None, None)

    @staticmethod
    @first_order
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        (own, other), gradient = ctx.saved_tensors, gradient.contiguous()
        for_own = _over_pairs(ctx.links, own, other, gradient, None)
        return for_own, _over_pairs(ctx.links.T, other, own, None, gradient), None


class _Triples(Function):
    @staticmethod
    def forward(ctx: Any, own: Tensor, peer: Tensor, shared: Tensor, links: Sparse) -> Tensor:
        ctx.links = links
        ctx.save_for_backward(own, peer, shared)
        return _over_triples(links, own, peer, shared, None, None, None)

    @staticmethod
    @first_order
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        own, peer, shared = ctx.saved_tensors
        found = torch.empty_like(peer), torch.zeros_like(shared)
        for_own = _over_triples(ctx.links, own, peer, shared, gradient.contiguous(), *found)
        return for_own, *found, None


@pair_messages.kernel("triton")
def _(own: Tensor, other: Tensor, links: Sparse) -> Tensor:
    return _Pairs.apply(own.contiguous(), other.contiguous(), links)


@triple_messages.kernel("triton")
def _(own: Tensor, peer: Tensor, shared: Tensor, links: Sparse) -> Tensor:
    return _Triples.apply(own.contiguous(), peer.contiguous(), shared.contiguous(), links)
