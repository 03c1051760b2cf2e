"""Ops on a state per node and class, ``[nodes * classes, width]``, node after node."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from coface.ops._compiler import (
    Kernel,
    Narrow,
    doubled,
    entry,
    gate,
    lanes_for,
    load,
    parts_for,
    prefetch,
    share,
    store,
    total,
    zeros,
)
from coface.ops._compiler.matmul import add_product, product_lanes
from coface.ops.backends import Function, Op, check_alike, first_order
from coface.ops.loops import helper
from coface.ops.segments import Segments

#: Rows that go through both layers together, so that their hidden values never leave the cache.
_BLOCK = 120


@Op
def class_sums(state: Tensor, weights: Tensor, graphs: Segments) -> Tensor:
    """Sum each class's state over each graph's nodes, with ``weights``, ``[nodes, classes]``.

    The result is ``[graphs * classes, width]``.
    """
    (nodes, classes), width = weights.shape, state.shape[1]
    weighted = (state * weights.reshape(-1, 1)).view(nodes, classes * width)
    return graphs.sum(weighted).view(-1, width)


@Op
def class_update(
    state: Tensor,
    around: Tensor,
    columns: Tensor,
    on_classes: Tensor,
    on_nodes: Tensor,
    first: Tensor,
    second: Tensor,
    readout: Tensor,
    graphs: Segments,
    /,
) -> tuple[Tensor, Tensor]:
    """Add a two-layer network's output to the state. Return it, and its product with ``readout``.

    Parameters
    ----------
    state, around : Tensor, shape (nodes * classes, width)
    columns : Tensor, shape (k, nodes * classes)
        Further inputs, one per row.
    on_classes : Tensor, shape (graphs * classes, hidden)
    on_nodes : Tensor, shape (nodes, hidden)
        Terms of the hidden layer that a graph's nodes share, and that a node's classes share.
    first : Tensor, shape (2 * width + k, hidden)
    second : Tensor, shape (hidden, width)
    readout : Tensor, shape (width,)
    graphs : Segments
    """
    shared = graphs.spread(on_classes.reshape(len(graphs), -1)).unflatten(1, (-1, first.shape[1]))
    hidden = torch.cat([state, around, columns.T], 1) @ first
    state = state + (hidden + (shared + on_nodes[:, None]).flatten(0, 1)).relu() @ second
    return state, state @ readout


@Kernel
def _sums(
    part: int,
    parts: int,
    lanes: int,
    graph: NDArray,
    state: Narrow,
    weights: NDArray,
    out: Narrow,
) -> None:
    classes, mine = weights.shape[1], out[part]
    for node in share(len(graph), part, parts):
        for c in range(classes):
            row, slot = node * classes + c, graph[node] * classes + c
            for column in range(0, state.shape[1], lanes):
                added = entry(weights, node, c) * load(state, row, column, lanes)
                store(mine, slot, column, load(mine, slot, column, lanes) + added)


@Kernel
def _sum_gradients(
    part: int,
    parts: int,
    lanes: int,
    graph: NDArray,
    state: Narrow,
    weights: NDArray,
    gradient: Narrow,
    for_state: Narrow,
    for_weights: NDArray,
) -> None:
    classes = weights.shape[1]
    for node in share(len(graph), part, parts):
        for c in range(classes):
            row, dot = node * classes + c, zeros(state, lanes)
            for column in range(0, state.shape[1], lanes):
                incoming = load(gradient, graph[node] * classes + c, column, lanes)
                dot += incoming * load(state, row, column, lanes)
                store(for_state, row, column, entry(weights, node, c) * incoming)
            for_weights[node, c] = total(dot)


@helper
def _hidden(lanes: int, begin: int, end: int, classes: int, inputs: Any, h: NDArray) -> None:
    """Compute the hidden layer of the nodes ``begin:end``."""
    graph, state, around, columns, on_classes, on_nodes, first = inputs
    width, wide, rows = state.shape[1], doubled(lanes), slice(begin * classes, end * classes)
    for node in range(begin, end):
        row, slot = (node - begin) * classes, graph[node] * classes
        for column in range(0, h.shape[1], wide):
            own = load(on_nodes, node, column, wide)
            for c in range(classes):
                store(h, row + c, column, load(on_classes, slot + c, column, wide) + own)
    add_product(wide, state[rows], False, first, h, -np.inf, h)
    add_product(wide, around[rows], False, first[width:], h, -np.inf, h)
    add_product(wide, columns[:, rows], True, first[2 * width :], h, 0.0, h)


@Kernel
def _update(
    part: int,
    parts: int,
    lanes: int,
    graph: NDArray,
    state: Narrow,
    around: Narrow,
    columns: NDArray,
    on_classes: Narrow,
    on_nodes: Narrow,
    first: Narrow,
    second: Narrow,
    readout: Narrow,
    hs: Narrow,
    out: Narrow,
    score: NDArray,
) -> None:
    inputs = graph, state, around, columns, on_classes, on_nodes, first
    classes, mine = len(state) // len(graph), share(len(graph), part, parts)
    for begin in range(mine.start, mine.stop, hs.shape[1] // classes):
        end = min(begin + hs.shape[1] // classes, mine.stop)
        rows, count = slice(begin * classes, end * classes), (end - begin) * classes
        _hidden(lanes, begin, end, classes, inputs, hs[part, :count])
        add_product(lanes, hs[part, :count], False, second, state[rows], -np.inf, out[rows])
        for row in range(begin * classes, end * classes):
            dot = zeros(state, lanes)
            for column in range(0, state.shape[1], lanes):
                prefetch(state, row + count, column, lanes)
                prefetch(around, row + count, column, lanes)
                dot += load(out, row, column, lanes) * load(readout, 0, column, lanes)
            score[row] = total(dot)


@Kernel
def _update_gradients(
    part: int,
    parts: int,
    lanes: int,
    graph: NDArray,
    state: Narrow,
    around: Narrow,
    columns: NDArray,
    on_classes: Narrow,
    on_nodes: Narrow,
    first: Narrow,
    first_t: Narrow,
    second_t: Narrow,
    readout: Narrow,
    out: Narrow,
    for_out: Narrow,
    for_score: NDArray,
    nothing: Narrow,
    xs: Narrow,
    hs: Narrow,
    deltas: Narrow,
    for_state: Narrow,
    for_around: Narrow,
    for_columns: NDArray,
    for_classes: Narrow,
    for_nodes: Narrow,
    for_first: Narrow,
    for_second_t: Narrow,
    for_readout: Narrow,
) -> None:
    """Compute the hidden layer again, block by block, and go back through it."""
    inputs = graph, state, around, columns, on_classes, on_nodes, first
    classes, mine, width = len(state) // len(graph), share(len(graph), part, parts), state.shape[1]
    wide = doubled(lanes)  # For the hidden layer, which is wider than the state.
    my_classes, my_first, my_second = for_classes[part], for_first[part], for_second_t[part]
    for begin in range(mine.start, mine.stop, hs.shape[1] // classes):
        end = min(begin + hs.shape[1] // classes, mine.stop)
        start, count = begin * classes, (end - begin) * classes
        x, h, delta = xs[part, :count], hs[part, :count], deltas[part, :count]
        _hidden(lanes, begin, end, classes, inputs, h)
        g = for_state[start : start + count]
        for column in range(0, width, lanes):
            sums, weights = load(for_readout, part, column, lanes), load(readout, 0, column, lanes)
            for i in range(count):
                scored = for_score[start + i]
                prefetch(out, start + count + i, column, lanes)
                prefetch(for_out, start + count + i, column, lanes)
                sums += scored * load(out, start + i, column, lanes)
                store(g, i, column, load(for_out, start + i, column, lanes) + scored * weights)
            store(for_readout, part, column, sums)
        add_product(wide, g, True, h, my_second, -np.inf, my_second)
        add_product(wide, g, False, second_t, nothing, -np.inf, delta)
        for_h = h  # Written in place. With `delta` as the target, LLVM would use a slow mask.
        for node in range(begin, end):
            for column in range(0, h.shape[1], wide):
                sums = zeros(state, wide)
                for c in range(classes):
                    i, slot = (node - begin) * classes + c, graph[node] * classes + c
                    active = gate(load(h, i, column, wide), load(delta, i, column, wide))
                    store(for_h, i, column, active)
                    store(my_classes, slot, column, load(my_classes, slot, column, wide) + active)
                    sums += active
                store(for_nodes, node, column, sums)
        rows, by_state, by_around = slice(start, start + count), my_first[:width], my_first[width:]
        add_product(wide, state[rows], True, for_h, by_state, -np.inf, by_state)
        add_product(wide, around[rows], True, for_h, by_around, -np.inf, by_around[:width])
        by_columns = by_around[width:]
        add_product(wide, columns[:, rows], False, for_h, by_columns, -np.inf, by_columns)
        add_product(wide, for_h, False, first_t, nothing, -np.inf, x)
        for i in range(count):
            for column in range(0, width, lanes):
                store(g, i, column, load(g, i, column, lanes) + load(x, i, column, lanes))
                store(for_around, start + i, column, load(x, i, width + column, lanes))
        for k in range(len(columns)):
            source, target = x[:, 2 * width + k], for_columns[k, start:]
            for i in range(count):
                target[i] = source[i]


class _Sums(Function):
    @staticmethod
    def forward(ctx: Any, state: Tensor, weights: Tensor, graphs: Segments) -> Tensor:
        ctx.launch = parts_for(state.numel()), lanes_for(state.shape[1]), graphs.index.array
        ctx.save_for_backward(state, weights)
        sums = state.new_zeros(ctx.launch[0], len(graphs) * weights.shape[1], state.shape[1])
        _sums(*ctx.launch, state, weights, sums)
        return sums.sum(0)

    @staticmethod
    @first_order
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        for_state, for_weights = (x.new_empty(x.shape) for x in ctx.saved_tensors)
        _sum_gradients(*ctx.launch, *ctx.saved_tensors, gradient, for_state, for_weights)
        return for_state, for_weights, None


def _scratch(parts: int, classes: int, like: Tensor, *widths: int) -> list[Tensor]:
    rows = classes * max(1, _BLOCK // classes)
    return [like.new_zeros(parts, rows, width) for width in widths]


class _Update(Function):
    @staticmethod
    def forward(ctx: Any, graphs: Segments, *tensors: Tensor) -> tuple[Tensor, Tensor]:
        state, *_, first, _, readout = tensors
        parts = parts_for(state.numel())
        lanes = product_lanes(2 * state.shape[1], state.element_size()) // 2
        ctx.launch, ctx.classes = (parts, lanes, graphs.index.array), len(state) // graphs.num_rows
        out, score = state.new_empty(state.shape), state.new_empty(len(state))
        scratch = _scratch(parts, ctx.classes, state, first.shape[1])
        _update(*ctx.launch, *tensors[:-1], readout[None], *scratch, out, score)
        ctx.save_for_backward(*tensors, out)
        return out, score

    @staticmethod
    @first_order
    def backward(ctx: Any, for_out: Tensor, for_score: Tensor) -> tuple[Tensor | None, ...]:
        *inputs, first, second, readout, out = ctx.saved_tensors
        (parts, lanes, _), hidden = ctx.launch, first.shape[1]
        # Whole vectors need no masks.
        first_t = nn.functional.pad(first.T, (0, -len(first) % (2 * lanes)))
        depth = first_t.shape[1]
        scratch = _scratch(parts, ctx.classes, out, depth, hidden, hidden)
        nothing = out.new_zeros(scratch[0].shape[1], max(depth, hidden))
        for_state, for_around, for_columns, for_nodes = (
            out.new_empty(x.shape) for x in (*inputs[:3], inputs[4])
        )
        sums = [out.new_zeros(parts, *x.shape) for x in (inputs[3], first, second.T, readout)]
        _update_gradients(
            *ctx.launch,
            *(*inputs, first, first_t, second.T, readout[None]),
            *(
                out,
                for_out.contiguous(),
                for_score,
                nothing,
                *scratch,
                for_state,
                for_around,
                for_columns,
            ),
            *(sums[0], for_nodes, *sums[1:]),
        )
        for_classes, for_first, for_second_t, for_readout = (x.sum(0) for x in sums)
        for_inputs = for_state, for_around, for_columns, for_classes, for_nodes
        return None, *for_inputs, for_first, for_second_t.T, for_readout


def _check_shapes(tensors: tuple[Tensor, ...], *expected: tuple[int, ...]) -> None:
    check_alike(*tensors)
    if (shapes := tuple(tuple(x.shape) for x in tensors)) != expected:
        raise ValueError(f"Expected the shapes {expected}, got {shapes}.")


@class_sums.guard
def _(state: Tensor, weights: Tensor, graphs: Segments) -> None:
    nodes, classes = graphs.num_rows, weights.shape[-1]
    _check_shapes((state, weights), (nodes * classes, state.shape[-1]), (nodes, classes))


@class_update.guard
def _(*args: Any) -> None:
    *tensors, graphs = args
    nodes, width, k, hidden = graphs.num_rows, args[0].shape[-1], len(args[2]), args[5].shape[-1]
    classes = len(args[3]) // len(graphs)
    _check_shapes(
        tuple(tensors),
        *((nodes * classes, width), (nodes * classes, width), (k, nodes * classes)),
        *((len(graphs) * classes, hidden), (nodes, hidden)),
        *((2 * width + k, hidden), (hidden, width), (width,)),
    )


@class_sums.kernel("numba")
def _(state: Tensor, weights: Tensor, graphs: Segments) -> Tensor:
    return _Sums.apply(state, weights, graphs)


@class_update.kernel("numba")
def _(*args: Any) -> tuple[Tensor, Tensor]:
    return _Update.apply(args[-1], *args[:-1]) if len(args[0]) else class_update.plain(*args)
