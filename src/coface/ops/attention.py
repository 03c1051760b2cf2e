"""Attention over a node's neighbours, and linear attention over its whole graph."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import leaky_relu

from coface.ops._compiler import (
    Kernel,
    Narrow,
    entries_of,
    exp,
    gate,
    load,
    maximum,
    share_entries,
    store,
    zeros,
)
from coface.ops.backends import Function, Op, check_alike, first_order
from coface.ops.blocks import segment_gram, segment_matmul
from coface.ops.links import (
    gather,
    link_dots,
    link_softmax,
    mixed,
    mixed_back,
    over_heads,
    weighted_shift,
)
from coface.ops.pointwise import SLOPE
from coface.ops.rowwise import Take, rowwise
from coface.ops.segments import Segments
from coface.ops.shifts import check_signal, shift
from coface.ops.sparse import Sparse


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
    scores = gather.plain(source, links.columns) + gather.plain(target, links.rows)
    return weighted_shift.plain(z, link_softmax.plain(leaky_relu(scores, SLOPE), links), links)


@Kernel
def _softmax(
    part: int,
    parts: int,
    lanes: int,
    ptr: NDArray,
    index: NDArray,
    source: Narrow,
    target: Narrow,
    weights: Narrow,
) -> None:
    """Compute each link's weights. The lanes hold the heads."""
    for row in share_entries(ptr, part, parts):
        links = entries_of(ptr, row)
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
                store(weights, link, head, weight)
            for link in links:
                store(weights, link, head, load(weights, link, head, lanes) / mass)


@Kernel
def _score_gradients(
    part: int,
    parts: int,
    lanes: int,
    ptr: NDArray,
    index: NDArray,
    source: Narrow,
    target: Narrow,
    weights: Narrow,
    for_links: Narrow,
    for_target: Narrow,
) -> None:
    """Turn ``for_links`` from the gradient of the weights into that of the scores."""
    for row in share_entries(ptr, part, parts):
        links = entries_of(ptr, row)
        for head in range(0, target.shape[1], lanes):
            own, average = load(target, row, head, lanes), zeros(target, lanes)
            for link in links:
                average += load(weights, link, head, lanes) * load(for_links, link, head, lanes)
            received = zeros(target, lanes)
            for link in links:
                pull = load(for_links, link, head, lanes) - average
                pull *= load(weights, link, head, lanes)
                score = load(source, index[link], head, lanes) + own
                change = SLOPE * pull + (1 - SLOPE) * gate(score, pull)
                store(for_links, link, head, change)
                received += change
            store(for_target, row, head, received)


class _Attention(Function):
    @staticmethod
    def forward(ctx: Any, z: Tensor, source: Tensor, target: Tensor, links: Sparse) -> Tensor:
        weights = z.new_empty(len(links.index), source.shape[1])
        source, target, ctx.links = source.contiguous(), target.contiguous(), links
        over_heads(_softmax, links, links.index, source, target, weights)
        ctx.save_for_backward(z, source, target, weights)
        return mixed(z, weights, links)

    @staticmethod
    @first_order
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (z, source, target, weights), links = ctx.saved_tensors, ctx.links
        for_links = link_dots(z, gradient, weights.shape[1], links)
        for_target = target.new_empty(target.shape)
        saved = source, target, weights
        over_heads(_score_gradients, links, links.index, *saved, for_links, for_target)
        for_z = mixed_back(gradient, weights, links)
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
