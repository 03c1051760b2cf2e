"""Values on the links of an operator: gather them, take their softmax, and shift by them.

A link is an entry of a `Sparse` matrix, from its column, the sender, to its row, the receiver.
Together these ops make any kind of attention::

    scores = gather(sending, links.columns) + gather(receiving, links.rows)
    result = weighted_shift(x, link_softmax(scores, links), links)
"""

import math
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from coface.ops._compiler import (
    Kernel,
    Narrow,
    entries_of,
    entry,
    exp,
    lanes_for,
    load,
    maximum,
    parts_for,
    share_entries,
    store,
    total,
    zeros,
)
from coface.ops.backends import Function, Op, check_alike, first_order
from coface.ops.shifts import check_signal, shift
from coface.ops.sparse import Index, Sparse


@Op
def gather(x: Tensor, index: Index) -> Tensor:
    """Return the rows ``x[index]``: ``[index.bound, channels] -> [len(index), channels]``."""
    return x.index_select(0, index.on(x.device))


@Op
def link_softmax(scores: Tensor, links: Sparse) -> Tensor:
    r"""Take the softmax over the links to each receiver: ``[links, heads] -> [links, heads]``.

    .. math:: w_{ij} = \exp(s_{ij}) \Big/ \sum_k \exp(s_{ik})
    """
    rows, shape = links.rows.on(scores.device), (links.shape[0], scores.shape[1])
    peak = scores.new_full(shape, -math.inf)
    peak = peak.scatter_reduce(0, rows[:, None].expand_as(scores), scores.detach(), "amax")
    weights = (scores - peak[rows]).exp()
    return weights / scores.new_zeros(shape).index_add(0, rows, weights)[rows]


@Op
def weighted_shift(x: Tensor, weights: Tensor, links: Sparse) -> Tensor:
    r"""Shift by link weights that may be learned, in place of the operator's own values.

    .. math:: Y_i = \sum_j w_{ij} X_j

    Parameters
    ----------
    x : Tensor, shape (columns, heads * d)
    weights : Tensor, shape (links, heads)
        Each head weighs its own ``d`` channels.
    links : Sparse, shape (rows, columns)
    """
    sent = x.index_select(0, links.columns.on(x.device)).unflatten(1, (weights.shape[1], -1))
    messages = (weights[..., None] * sent).flatten(1)
    return x.new_zeros(links.shape[0], x.shape[1]).index_add(0, links.rows.on(x.device), messages)


def _check_per_link(values: Tensor, links: Sparse) -> None:
    if not isinstance(links, Sparse):
        raise TypeError("Expected an operator whose links are stored: call its `pairs()`.")
    if values.ndim != 2 or len(values) != len(links.index) or not values.shape[1]:
        expected = f"({len(links.index)}, heads), one row per link"
        raise ValueError(f"Expected values of shape {expected}; got {tuple(values.shape)}.")


def _check_weighted(x: Tensor, weights: Tensor, links: Sparse) -> None:
    _check_per_link(weights, links)
    check_signal(x, links.shape[1])
    check_alike(x, weights)
    if x.shape[1] % weights.shape[1]:
        raise ValueError(f"Expected heads that divide {x.shape[1]}, got {weights.shape[1]}.")


gather.guard(lambda x, index: check_signal(x, index.bound))
link_softmax.guard(_check_per_link)
weighted_shift.guard(_check_weighted)


@Kernel
def _softmax(part: int, parts: int, lanes: int, ptr: NDArray, scores: Narrow, out: Narrow) -> None:
    """Compute the weights. The lanes hold the heads."""
    for row in share_entries(ptr, part, parts):
        links = entries_of(ptr, row)
        for head in range(0, scores.shape[1], lanes):
            peak, mass = zeros(scores, lanes) - np.inf, zeros(scores, lanes)
            for link in links:
                peak = maximum(peak, load(scores, link, head, lanes))
            for link in links:
                weight = exp(load(scores, link, head, lanes) - peak)
                mass += weight
                store(out, link, head, weight)
            for link in links:
                store(out, link, head, load(out, link, head, lanes) / mass)


@Kernel
def _softmax_gradient(
    part: int,
    parts: int,
    lanes: int,
    ptr: NDArray,
    weights: Narrow,
    gradient: Narrow,
    out: Narrow,
) -> None:
    for row in share_entries(ptr, part, parts):
        links = entries_of(ptr, row)
        for head in range(0, weights.shape[1], lanes):
            average = zeros(weights, lanes)
            for link in links:
                average += load(weights, link, head, lanes) * load(gradient, link, head, lanes)
            for link in links:
                pull = load(gradient, link, head, lanes) - average
                store(out, link, head, load(weights, link, head, lanes) * pull)


def over_heads(kernel: Kernel, links: Sparse, *arrays: Any) -> None:
    """Run a kernel on each row of ``links``, with the last array's columns in its lanes."""
    lanes = lanes_for(arrays[-1].shape[1], 16, least=4)
    kernel(parts_for(16 * len(links.index)), lanes, links.ptr, *arrays)


class _Softmax(Function):
    @staticmethod
    def forward(ctx: Any, scores: Tensor, links: Sparse) -> Tensor:
        weights, ctx.links = scores.new_empty(scores.shape), links
        over_heads(_softmax, links, scores.contiguous(), weights)
        ctx.save_for_backward(weights)
        return weights

    @staticmethod
    @first_order
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        out = gradient.new_empty(gradient.shape)
        over_heads(_softmax_gradient, ctx.links, *ctx.saved_tensors, gradient.contiguous(), out)
        return out, None


@Kernel
def _mix(
    part: int,
    parts: int,
    lanes: int,
    ptr: NDArray,
    index: NDArray,
    weights: Narrow,
    x: Narrow,
    out: Narrow,
) -> None:
    """Sum the weighted rows. Row ``cell * heads + head`` holds one head of one cell."""
    heads = weights.shape[1]
    for row in share_entries(ptr, part, parts):
        for head in range(heads):
            for column in range(0, x.shape[1], lanes):
                result = zeros(x, lanes)
                for link in entries_of(ptr, row):
                    sent = load(x, index[link] * heads + head, column, lanes)
                    result += entry(weights, link, head) * sent
                store(out, row * heads + head, column, result)


@Kernel
def _dots(
    part: int,
    parts: int,
    lanes: int,
    ptr: NDArray,
    index: NDArray,
    x: Narrow,
    gradient: Narrow,
    out: Narrow,
) -> None:
    """Multiply each link's sender by its receiver's gradient, with rows as in `_mix`."""
    heads = out.shape[1]
    for row in share_entries(ptr, part, parts):
        for link in entries_of(ptr, row):
            for head in range(heads):
                dot = zeros(x, lanes)
                for column in range(0, x.shape[1], lanes):
                    sent = load(x, index[link] * heads + head, column, lanes)
                    dot += load(gradient, row * heads + head, column, lanes) * sent
                out[link, head] = total(dot)


def mixed(x: Tensor, weights: Tensor, links: Sparse) -> Tensor:
    """Return `weighted_shift` on the CPU, without a gradient."""
    out, d = x.new_empty(links.shape[0], x.shape[1]), x.shape[1] // weights.shape[1]
    parts, by_head = parts_for(len(links.index) * x.shape[1]), x.contiguous().view(-1, d)
    arrays = links.ptr, links.index, weights.contiguous(), by_head, out.view(-1, d)
    _mix(parts, lanes_for(d), *arrays)
    return out


def by_sender(values: Tensor, links: Sparse) -> Tensor:
    """Put one row per link in the order of ``links.transposed``, on the CPU."""
    return torch.from_numpy(values.numpy().take(links.by_column.index, 0))


def mixed_back(gradient: Tensor, weights: Tensor, links: Sparse) -> Tensor:
    """Return the gradient of `mixed` for its signal."""
    return mixed(gradient, by_sender(weights, links), links.transposed)


def link_dots(x: Tensor, gradient: Tensor, heads: int, links: Sparse) -> Tensor:
    """Return the gradient of `mixed` for its weights."""
    out, d = x.new_empty(len(links.index), heads), x.shape[1] // heads
    by_head = (signal.contiguous().view(-1, d) for signal in (x, gradient))
    _dots(parts_for(len(out) * x.shape[1]), lanes_for(d), links.ptr, links.index, *by_head, out)
    return out


class _WeightedShift(Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weights: Tensor, links: Sparse) -> Tensor:
        ctx.links = links
        ctx.save_for_backward(x, weights)
        return mixed(x, weights, links)

    @staticmethod
    @first_order
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor | None, None]:
        (x, weights), links = ctx.saved_tensors, ctx.links
        for_x = mixed_back(gradient, weights, links) if ctx.needs_input_grad[0] else None
        if not ctx.needs_input_grad[1]:
            return for_x, None, None
        return for_x, link_dots(x, gradient, weights.shape[1], links), None


@gather.kernel("triton")
@gather.kernel("numba")
def _(x: Tensor, index: Index) -> Tensor:
    return shift(x, index.select)


@link_softmax.kernel("numba")
def _(scores: Tensor, links: Sparse) -> Tensor:
    return _Softmax.apply(scores, links)


@weighted_shift.kernel("numba")
def _(x: Tensor, weights: Tensor, links: Sparse) -> Tensor:
    return _WeightedShift.apply(x, weights, links)
