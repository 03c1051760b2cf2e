"""Linear maps, with their bias and ReLU."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from coface.ops._compiler import parts_for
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
    rows, (depth, width), columns = blocks[0].shape[0], weight.shape, 0.0
    for x in blocks:
        shape = x.shape
        columns += shape[1] if len(shape) == 2 and shape[0] == rows else math.nan
    if columns != depth:
        shapes = [tuple(x.shape) for x in blocks]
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


def _repeated(row: NDArray) -> NDArray:
    """View one row without end. Numba would type a `numpy.broadcast_to` as read-only."""
    return np.ndarray((2**32, len(row)), row.dtype, row, strides=(0, row.itemsize))


@functools.cache
def zero_rows(width: int, dtype: np.dtype) -> NDArray:
    """Return as many rows of zeros as any product may start from. They take one row's memory."""
    return _repeated(np.zeros(width, dtype))


def _padded(blocks: list[NDArray]) -> list[NDArray]:
    """Lengthen a list to a multiple of four, as each length is a kernel to compile."""
    return blocks + blocks[:1] * (-len(blocks) % 4)


class _Linear(Function):
    """On small batches the Python here takes longer than the kernels, so it works on arrays."""

    @staticmethod
    def forward(
        ctx: Any, weight: Tensor, bias: Tensor | None, relu: bool, outputs: int, *inputs: Tensor
    ) -> tuple[Tensor, ...]:
        matrix, blocks = as_array(weight), [as_array(x) for x in inputs]
        rows, width = len(blocks[0]), matrix.shape[1] // outputs
        start = zero_rows(width * outputs, matrix.dtype) if bias is None else as_array(bias)
        results = [weight.new_empty(rows, width) for _ in range(outputs)]
        block_products(
            parts_for(rows * matrix.size // 16),
            product_lanes(width, matrix.itemsize),
            *(len(inputs), outputs, matrix),
            *(_repeated(start) if start.ndim == 1 else start, 0.0 if relu else -math.inf),
            *_padded(blocks + [result.numpy() for result in results]),
        )
        ctx.count, ctx.shared_bias = len(inputs), start.ndim == 1
        ctx.save_for_backward(weight, *inputs, *(results if relu else ()))
        return tuple(results)

    @staticmethod
    @first_order
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        (weight, *saved), (_, bias_needed, _, _, *needed) = ctx.saved_tensors, ctx.needs_input_grad
        matrix, count = weight.numpy(), ctx.count
        inputs, gating = [as_array(x) for x in saved[:count]], []
        if results := saved[count:]:
            gating = [as_array(x) for x in (*gradients, *results)]
            gradients = tuple([torch.empty_like(result) for result in results])
        incoming = [as_array(gradient) for gradient in gradients]
        (depth, width), rows = matrix.shape, len(inputs[0])
        parts = parts_for(rows * matrix.size // 16)
        sums = np.zeros((parts, depth + 1, width), matrix.dtype)
        lanes = product_lanes(width // len(incoming), matrix.itemsize)
        blocks = _padded(inputs + incoming + gating)
        block_grams(parts, lanes, count, len(incoming), bool(gating), sums, *blocks)
        total, for_bias = sums[0] if parts == 1 else sums.sum(0), None
        if bias_needed and ctx.shared_bias:
            for_bias = torch.from_numpy(total[-1])
        elif bias_needed:
            for_bias = gradients[0] if len(gradients) == 1 else torch.cat(gradients, 1)
        for_inputs, targets, widest = [], [], 0
        for x, wanted in zip(inputs, needed, strict=True):
            for_inputs.append(weight.new_empty(*x.shape) if wanted else None)
            targets.append(x[:0] if (found := for_inputs[-1]) is None else found.numpy())
            widest = max(widest, x.shape[1] * wanted)
        if widest:
            block_products(
                *(parts, product_lanes(widest, matrix.itemsize), len(incoming), count),
                *(matrix.T.copy(), zero_rows(depth, matrix.dtype), -math.inf),
                *_padded(incoming + targets),
            )
        return torch.from_numpy(total[:-1]), for_bias, None, None, *for_inputs


_linear.kernel("numba")(_Linear.apply)
