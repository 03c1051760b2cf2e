"""Linear maps, with their bias and ReLU."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from coface.ops._compiler import partial_sums, parts_for, summed
from coface.ops._compiler.launch import as_array
from coface.ops._compiler.matmul import block_grams, block_products, product_lanes
from coface.ops.backends import Function, Op, check_alike, first_order
from coface.ops.sparse_rows import Rows, SparseRows


def linear(
    inputs: Rows | Sequence[Rows],
    weight: Tensor,
    bias: Tensor | None = None,
    *,
    relu: bool = False,
    outputs: int = 1,
) -> Any:
    """Return ``cat(inputs, 1) @ weight + bias`` without building the concatenation.

    Parameters
    ----------
    inputs : Tensor or SparseRows, or a sequence of them, each of shape (rows, any)
    weight : Tensor, shape (total input width, output width)
    bias : Tensor, shape (output width,) or (rows, output width), optional
    relu : bool
        Apply ReLU to the result.
    outputs : int
        If above 1, return a tuple of this many equal blocks of columns.
    """
    blocks: Any = (inputs,) if isinstance(inputs, Rows) else inputs
    shapes = [tuple(x.shape) for x in blocks]
    rows, (depth, width) = shapes[0][0], weight.shape
    if any(len(s) != 2 or s[0] != rows for s in shapes) or sum(s[1] for s in shapes) != depth:
        raise ValueError(f"Expected features of shape (rows, {depth}) in all, got {shapes}.")
    if width % outputs or (bias is not None and bias.shape not in ((width,), (rows, width))):
        raise ValueError(f"Expected a bias and {outputs} equal outputs that fit width {width}.")
    if SparseRows in map(type, blocks):
        blocks, weight, bias = _without_sparse(blocks, weight, bias)
    if blocks:
        check_alike(weight, *blocks, weight if bias is None else bias)
        results = _linear(weight, bias, relu, outputs, *blocks)
    else:
        results = _finished(bias, relu, outputs)
    return results[0] if outputs == 1 else results


def _without_sparse(
    blocks: Sequence[Rows], weight: Tensor, bias: Tensor | None
) -> tuple[list[Rows], Tensor, Any]:
    """Return the dense blocks and their weights, with the sparse blocks' products in the bias."""
    dense, kept = [], []
    for block, part in zip(blocks, weight.split([x.shape[1] for x in blocks]), strict=True):
        if isinstance(block, SparseRows):
            bias = block @ part if bias is None else block @ part + bias
        else:
            dense.append(block)
            kept.append(part)
    return list(dense), torch.cat(kept) if kept else weight, bias


def _finished(y: Any, relu: bool, outputs: int) -> tuple[Tensor, ...]:
    y = y.relu() if relu else y
    return y.chunk(outputs, 1) if outputs > 1 else (y,)


@Op
def _linear(
    weight: Tensor, bias: Tensor | None, relu: bool, outputs: int, *inputs: Tensor
) -> tuple[Tensor, ...]:
    x = torch.cat(inputs, 1) if len(inputs) > 1 else inputs[0]
    return _finished(x @ weight if bias is None else torch.addmm(bias, x, weight), relu, outputs)


def repeated(row: NDArray, count: int) -> NDArray:
    """View one row ``count`` times. Numba would type a `numpy.broadcast_to` as read-only."""
    return np.ndarray((count, len(row)), row.dtype, row, strides=(0, row.itemsize))


def _padded(blocks: list[NDArray]) -> list[NDArray]:
    """Lengthen a list to a multiple of four, as each length is a kernel to compile."""
    return blocks + blocks[:1] * (-len(blocks) % 4)


def _products(
    inputs: list[NDArray], weight: Tensor, bias: Tensor | None, floor: float, spans: list[Any]
) -> list[Tensor]:
    """Return columns of ``maximum(hstack(inputs) @ weight + bias, floor)``.

    Each of ``spans`` is a first column and a width.
    """
    rows, matrix, (firsts, widths) = len(inputs[0]), as_array(weight), zip(*spans, strict=True)
    start = np.zeros(matrix.shape[1], matrix.dtype) if bias is None else as_array(bias)
    results = [weight.new_empty(rows, width) for width in widths]
    block_products(
        parts_for(rows * matrix.size // 16),
        product_lanes(max(widths), matrix.itemsize),
        *(len(inputs), np.array(firsts), matrix),
        *(repeated(start, rows) if start.ndim == 1 else start, floor),
        *_padded(inputs + [result.numpy() for result in results]),
    )
    return results


class _Linear(Function):
    @staticmethod
    def forward(
        ctx: Any, weight: Tensor, bias: Tensor | None, relu: bool, outputs: int, *inputs: Tensor
    ) -> tuple[Tensor, ...]:
        width, floor = weight.shape[1] // outputs, 0.0 if relu else -math.inf
        spans = [(n * width, width) for n in range(outputs)]
        results = _products(list(map(as_array, inputs)), weight, bias, floor, spans)
        ctx.count, ctx.shared_bias = len(inputs), bias is not None and bias.ndim == 1
        ctx.save_for_backward(weight, *inputs, *(results if relu else ()))
        return tuple(results)

    @staticmethod
    @first_order
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        (weight, *saved), (_, bias_needed, _, _, *needed) = ctx.saved_tensors, ctx.needs_input_grad
        count, (depth, width) = ctx.count, weight.shape
        inputs, results = saved[:count], saved[count:]
        gating = [*gradients, *results] if results else []
        gradients = tuple(map(torch.empty_like, results)) or gradients
        blocks = list(map(as_array, (*inputs, *gradients, *gating)))
        incoming = blocks[count : count + len(gradients)]
        parts = parts_for(len(blocks[0]) * depth * width // 16)
        lanes = product_lanes(incoming[0].shape[1], blocks[0].itemsize)
        sums = partial_sums(parts, (depth + 1, width), weight)
        block_grams(parts, lanes, count, len(incoming), bool(gating), sums, *_padded(blocks))
        total, for_bias = summed(sums), None
        if ctx.shared_bias:
            for_bias = total[-1]
        elif bias_needed:
            for_bias = gradients[0] if len(gradients) == 1 else torch.cat(gradients, 1)
        widths = [block.shape[1] for block in blocks[:count]]
        every = zip(itertools.accumulate([0, *widths]), widths, strict=False)
        spans = list(itertools.compress(every, needed))
        found = iter(_products(incoming, weight.t(), None, -math.inf, spans) if spans else ())
        for_inputs = [next(found) if wanted else None for wanted in needed]
        return total[:-1], for_bias, None, None, *for_inputs


@_linear.kernel("numba")
def _(
    weight: Tensor, bias: Tensor | None, relu: bool, outputs: int, *inputs: Tensor
) -> tuple[Tensor, ...]:
    return _Linear.apply(weight, bias, relu, outputs, *inputs)
