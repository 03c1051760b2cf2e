"""Attention scores that read both ends of a link, computed without storing one row per link."""

from typing import Any

from numpy.typing import NDArray
from torch import Tensor

from coface.ops._compiler import (
    Kernel,
    Narrow,
    entries_of,
    entry,
    gate,
    lanes_for,
    load,
    maximum,
    partial_sums,
    parts_for,
    share_entries,
    store,
    summed,
    total,
    zeros,
)
from coface.ops.backends import Function, Op, check_alike, first_order
from coface.ops.links import by_sender
from coface.ops.pointwise import SLOPE, leaky_relu
from coface.ops.rowwise import Take, rowwise
from coface.ops.shifts import check_signal
from coface.ops.sparse import Sparse


@rowwise
def _terms(sent: Tensor, asked: Tensor, vector: Tensor) -> Tensor:
    return leaky_relu(sent + asked) * vector


@Op
def pair_scores(source: Tensor, target: Tensor, vectors: Tensor, links: Sparse) -> Tensor:
    r"""Score each link in each head, as GATv2 does (Brody et al., 2022): ``[links, heads]``.

    .. math:: s_{ij} = a \cdot \mathrm{leaky\_relu}_{0.2}(S_j + T_i)

    Parameters
    ----------
    source : Tensor, shape (columns, heads * d)
    target : Tensor, shape (rows, heads * d)
    vectors : Tensor, shape (heads, d)
        Each head's :math:`a`, for its own ``d`` channels.
    links : Sparse, shape (rows, columns)
        Its values are ignored.
    """
    terms = _terms(Take(source, links.columns), Take(target, links.rows), vectors.flatten())
    return terms.unflatten(1, vectors.shape).sum(2)


@pair_scores.guard
def _(source: Tensor, target: Tensor, vectors: Tensor, links: Sparse) -> None:
    check_signal(source, links.shape[1])
    check_signal(target, links.shape[0])
    check_alike(source, target, vectors)
    if vectors.ndim != 2 or not source.shape[1] == target.shape[1] == vectors.numel():
        shapes = [tuple(x.shape) for x in (source, target, vectors)]
        raise ValueError(f"Expected two widths of heads * d, and (heads, d); got {shapes}.")


@Kernel
def _scores(
    part: int,
    parts: int,
    lanes: int,
    ptr: NDArray,
    index: NDArray,
    own: Narrow,
    other: Narrow,
    vectors: Narrow,
    out: Narrow,
) -> None:
    """Score the links. Row ``cell * heads + head`` of a signal holds one head of one cell."""
    heads = out.shape[1]
    for row in share_entries(ptr, part, parts):
        for link in entries_of(ptr, row):
            for head in range(heads):
                dot = zeros(own, lanes)
                for column in range(0, own.shape[1], lanes):
                    joint = load(own, row * heads + head, column, lanes)
                    joint += load(other, index[link] * heads + head, column, lanes)
                    dot += maximum(joint, SLOPE * joint) * load(vectors, head, column, lanes)
                out[link, head] = total(dot)


@Kernel
def _gradients(
    part: int,
    parts: int,
    lanes: int,
    ptr: NDArray,
    index: NDArray,
    own: Narrow,
    other: Narrow,
    vectors: Narrow,
    gradient: Narrow,
    for_vectors: Narrow,
    for_own: Narrow,
) -> None:
    """Go back to one end of the links. Each end adds its own term to ``for_vectors``."""
    heads, sums = gradient.shape[1], for_vectors[part]
    for row in share_entries(ptr, part, parts):
        for head in range(heads):
            for column in range(0, own.shape[1], lanes):
                mine, pull = load(own, row * heads + head, column, lanes), zeros(own, lanes)
                for link in entries_of(ptr, row):
                    joint = mine + load(other, index[link] * heads + head, column, lanes)
                    slope = SLOPE + gate(joint, zeros(own, lanes) + (1 - SLOPE))
                    pull += entry(gradient, link, head) * slope
                store(sums, head, column, load(sums, head, column, lanes) + pull * mine)
                pull *= load(vectors, head, column, lanes)
                store(for_own, row * heads + head, column, pull)


class _Scores(Function):
    @staticmethod
    def forward(ctx: Any, source: Tensor, target: Tensor, vectors: Tensor, links: Sparse) -> Tensor:
        heads, d = vectors.shape
        ctx.launch, ctx.links = (parts_for(len(links.index) * heads * d), lanes_for(d)), links
        ctx.save_for_backward(source, target, vectors)
        out, ends = source.new_empty(len(links.index), heads), (target, source)
        _scores(
            *ctx.launch, links.ptr, links.index, *(x.reshape(-1, d) for x in ends), vectors, out
        )
        return out

    @staticmethod
    @first_order
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (source, target, vectors), links = ctx.saved_tensors, ctx.links
        d, for_vectors = vectors.shape[1], partial_sums(ctx.launch[0], vectors.shape, vectors)

        def back(own: Tensor, other: Tensor, rows: Sparse, incoming: Tensor) -> Tensor:
            out, ends = own.new_empty(own.shape), (own.reshape(-1, d), other.reshape(-1, d))
            arrays = rows.ptr, rows.index, *ends, vectors, incoming.contiguous()
            _gradients(*ctx.launch, *arrays, for_vectors, out.view(-1, d))
            return out

        for_source = back(source, target, links.transposed, by_sender(gradient, links))
        return for_source, back(target, source, links, gradient), summed(for_vectors), None


pair_scores.kernel("numba")(_Scores.apply)
