"""Attention over a node's neighbours, and linear attention over its whole graph."""

import math
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import leaky_relu

from coface.ops.backends import Function, Op, check_alike, first_order
from coface.ops.blocks import segment_gram, segment_matmul
from coface.ops.jit import (
    Kernel,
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
from coface.ops.rowwise import Take, rowwise
from coface.ops.segments import Segments
from coface.ops.shifts import check_signal, shift
from coface.ops.sparse import Sparse

SLOPE = 0.2


@rowwise
def _weighted_mean(numerator: Tensor, query: Tensor, keys: Tensor) -> Tensor:
    return numerator / ((query * keys).sum(-1, keepdim=True) + 1e-6)


def linear_attention(key: Tensor, value: Tensor, segments: Segments, heads: int = 1) -> Tensor:
    r"""Attend within each graph, with the positive keys as queries too.

    .. math:: T_i = K_i \Big(\sum_j K_j^\top V_j\Big) \Big/ \Big(K_i \cdot \sum_j K_j + 10^{-6}\Big)

    Both inputs and the result are ``[nodes, heads * d]``. The sums take one ``d x d`` matrix per
    graph and head, so time and memory are linear in the nodes.
    """
    rows, width = key.shape
    d = width // heads
    keys = key.view(rows, heads, d)
    summary = segment_gram(keys, value.view(rows, heads, d), segments)
    numerator = segment_matmul(keys, summary, segments)
    totals = segments.sum(key)
    sums = Take(totals, segments.index) if heads == 1 else segments.spread(totals).view(-1, d)
    return _weighted_mean(numerator.reshape(-1, d), keys.reshape(-1, d), sums).view(rows, width)


@Op
def neighbour_attention(z: Tensor, source: Tensor, target: Tensor, links: Sparse) -> Tensor:
    r"""Average the neighbours' rows with softmax weights, as in GAT (Velickovic et al., 2018).

    .. math:: M_i = \sum_j \mathrm{softmax}_j\big(\mathrm{leaky\_relu}_{0.2}(s_j + t_i)\big) Z_j

    Parameters
    ----------
    z : Tensor, shape (nodes, heads * d)
    source, target : Tensor, shape (nodes, heads)
        The scores :math:`s` and :math:`t`.
    links : Sparse, shape (nodes, nodes)
        Row ``i`` lists the senders to ``i``; its values are ignored. An empty row gives zeros.
    """
    i, j = links.rows.on(z.device), links.columns.on(z.device)
    scores = leaky_relu(source[j] + target[i], SLOPE)
    peak = torch.full_like(target, -math.inf)
    peak = peak.scatter_reduce(0, i[:, None].expand_as(scores), scores.detach(), "amax")
    weights = (scores - peak[i]).exp()
    weights = weights / torch.zeros_like(target).index_add(0, i, weights)[i]
    messages = weights[..., None] * z.unflatten(1, (source.shape[1], -1))[j]
    return torch.zeros_like(z).index_add(0, i, messages.flatten(1))


@Kernel
def _softmax(
    part: int,
    parts: int,
    lanes: int,
    ptr: NDArray,
    index: NDArray,
    source: NDArray,
    target: NDArray,
    weights: NDArray,
) -> None:
    """Compute each link's weights. The lanes hold the heads."""
    for row in share_entries(ptr, part, parts):
        links = range(ptr[row], ptr[row + 1])
        for head in range(0, target.shape[1], lanes):
            own, peak = load(target, row, head, lanes), zeros(target, lanes) - np.inf
            for link in links:
                peak = maximum(load(source, index[link], head, lanes), peak)
            # The activation rises, so the top source score gives the top score.
            peak = maximum(peak + own, SLOPE * (peak + own))
            mass = zeros(target, lanes)
            for link in links:
                score = load(source, index[link], head, lanes) + own
                weight = exp(maximum(score, SLOPE * score) - peak)
                mass += weight
                for lane in range(min(lanes, target.shape[1] - head)):
                    weights[link, head + lane] = weight[lane]
            for lane in range(min(lanes, target.shape[1] - head)):
                for link in links:
                    weights[link, head + lane] /= mass[lane]


@Kernel
def _mix(
    part: int,
    parts: int,
    lanes: int,
    ptr: NDArray,
    index: NDArray,
    weights: NDArray,
    z: NDArray,
    out: NDArray,
) -> None:
    """Sum the weighted rows. Row ``node * heads + head`` holds one head of one node."""
    heads = weights.shape[1]
    for row in share_entries(ptr, part, parts):
        for head in range(heads):
            for column in range(0, z.shape[1], lanes):
                result = zeros(z, lanes)
                for link in range(ptr[row], ptr[row + 1]):
                    sent = load(z, index[link] * heads + head, column, lanes)
                    result += entry(weights, link, head) * sent
                store(out, row * heads + head, column, result)


@Kernel
def _score_gradients(
    part: int,
    parts: int,
    lanes: int,
    ptr: NDArray,
    index: NDArray,
    source: NDArray,
    target: NDArray,
    weights: NDArray,
    z: NDArray,
    gradient: NDArray,
    for_links: NDArray,
    for_target: NDArray,
) -> None:
    heads = weights.shape[1]
    for row in share_entries(ptr, part, parts):
        links = range(ptr[row], ptr[row + 1])
        for head in range(heads):
            average = 0.0
            for link in links:
                dot = zeros(z, lanes)
                for column in range(0, z.shape[1], lanes):
                    sent = load(z, index[link] * heads + head, column, lanes)
                    dot += load(gradient, row * heads + head, column, lanes) * sent
                for_links[link, head] = total(dot)
                average += weights[link, head] * for_links[link, head]
            own = 0.0
            for link in links:
                slope = 1.0 if source[index[link], head] + target[row, head] > 0 else SLOPE
                change = slope * weights[link, head] * (for_links[link, head] - average)
                for_links[link, head] = change
                own += change
            for_target[row, head] = own


def _mixed(links: Sparse, weights: Tensor, z: Tensor) -> Tensor:
    out, d = z.new_empty(z.shape), z.shape[1] // weights.shape[1]
    parts = parts_for(len(links.index) * z.shape[1])
    _mix(parts, lanes_for(d), links.ptr, links.index, weights, z.reshape(-1, d), out.view(-1, d))
    return out


class _Attention(Function):
    @staticmethod
    def forward(ctx: Any, z: Tensor, source: Tensor, target: Tensor, links: Sparse) -> Tensor:
        weights = z.new_empty(len(links.index), source.shape[1])
        _softmax(parts_for(16 * len(weights)), 16, links.ptr, links.index, source, target, weights)
        ctx.links = links
        ctx.save_for_backward(z, source, target, weights)
        return _mixed(links, weights, z)

    @staticmethod
    @first_order
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (z, source, target, weights), links = ctx.saved_tensors, ctx.links
        d = z.shape[1] // weights.shape[1]
        for_links, for_target = z.new_empty(weights.shape), z.new_empty(target.shape)
        _score_gradients(
            *(parts_for(len(weights) * z.shape[1]), lanes_for(d), links.ptr, links.index),
            *(source, target, weights, z.reshape(-1, d), gradient.reshape(-1, d)),
            *(for_links, for_target),
        )
        reversed_weights = torch.from_numpy(weights.numpy().take(links.by_column.index, 0))
        for_z = _mixed(links.transposed, reversed_weights, gradient)
        return for_z, shift(for_links, links.by_column), for_target, None


@neighbour_attention.guard
def _(z: Tensor, source: Tensor, target: Tensor, links: Sparse) -> None:
    for x in (z, source, target):
        check_signal(x, links.shape[1])
    if source.shape != target.shape or z.shape[1] % source.shape[1] or len(set(links.shape)) > 1:
        raise ValueError("Expected a square operator, and scores for heads that divide the width.")
    check_alike(z, source, target)


@neighbour_attention.kernel("numba")
def _(z: Tensor, source: Tensor, target: Tensor, links: Sparse) -> Tensor:
    return _Attention.apply(z, source, target, links)
