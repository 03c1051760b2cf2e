"""Dense products: linear maps, and products with one matrix per graph."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.autograd.function import once_differentiable

from coface.ops.backends import Op, check_alike
from coface.ops.jit import parts_for
from coface.ops.jit.launch import as_array
from coface.ops.jit.matmul import add_grams, block_grams, block_products, product_lanes, rows_times
from coface.ops.segments import Segments


def linear(
    inputs: Tensor | Sequence[Tensor],
    weight: Tensor,
    bias: Tensor | None = None,
    *,
    relu: bool = False,
    outputs: int = 1,
) -> Any:
    """Return ``cat(inputs, 1) @ weight + bias`` without building the concatenation.

    Parameters
    ----------
    inputs : Tensor or sequence of Tensor, each of shape (rows, any)
    weight : Tensor, shape (total input width, output width)
    bias : Tensor, shape (output width,) or (rows, output width), optional
    relu : bool
        Apply ReLU to the result.
    outputs : int
        If above 1, return a tuple of this many equal blocks of columns.
    """
    inputs = (inputs,) if isinstance(inputs, Tensor) else tuple(inputs)
    shapes = [tuple(x.shape) for x in inputs]
    rows, (depth, width) = shapes[0][0], weight.shape
    if any(len(s) != 2 or s[0] != rows for s in shapes) or sum(s[1] for s in shapes) != depth:
        raise ValueError(f"Expected features of shape (rows, {depth}) in all, got {shapes}.")
    if width % outputs or (bias is not None and bias.shape not in ((width,), (rows, width))):
        raise ValueError(f"Expected a bias and {outputs} equal outputs that fit width {width}.")
    check_alike(weight, *inputs, weight if bias is None else bias)
    results = _linear(weight, bias, relu, outputs, *inputs)
    return results[0] if outputs == 1 else results


@Op
def _linear(
    weight: Tensor, bias: Tensor | None, relu: bool, outputs: int, *inputs: Tensor
) -> tuple[Tensor, ...]:
    y = torch.cat(inputs, 1) @ weight
    y = y if bias is None else y + bias
    return (y.relu() if relu else y).chunk(outputs, 1)


@Op
def segment_matmul(x: Tensor, matrices: Tensor, segments: Segments) -> Tensor:
    """Multiply each row by its segment's matrix, head by head.

    ``[rows, heads, k], [segments, heads, k, m] -> [rows, heads, m]``
    """
    blocks = zip(x.split(segments.sizes.tolist()), matrices, strict=True)
    return torch.cat([torch.einsum("nhk,hkm->nhm", rows, matrix) for rows, matrix in blocks])


@Op
def segment_gram(a: Tensor, b: Tensor, segments: Segments) -> Tensor:
    """Return ``a.T @ b`` over each segment's rows, head by head.

    ``[rows, heads, k], [rows, heads, m] -> [segments, heads, k, m]``
    """
    sizes = segments.sizes.tolist()
    blocks = zip(a.split(sizes), b.split(sizes), strict=True)
    return torch.stack([torch.einsum("nhk,nhm->hkm", left, right) for left, right in blocks])


def _repeated(row: NDArray, count: int) -> NDArray:
    """View one row ``count`` times. Numba would type a `numpy.broadcast_to` as read-only."""
    return np.ndarray((count, len(row)), row.dtype, row, strides=(0, row.itemsize))


def _padded(blocks: list[NDArray]) -> list[NDArray]:
    """Lengthen a list to a multiple of four, as each length is a kernel to compile."""
    return blocks + blocks[:1] * (-len(blocks) % 4)


def _products(
    inputs: list[NDArray], weight: Tensor, bias: Tensor | None, floor: float, spans: list[range]
) -> list[Tensor]:
    """Return the columns ``spans`` of ``maximum(hstack(inputs) @ weight + bias, floor)``."""
    rows, matrix = len(inputs[0]), as_array(weight)
    start = np.zeros(matrix.shape[1], matrix.dtype) if bias is None else as_array(bias)
    results = [weight.new_empty(rows, len(span)) for span in spans]
    block_products(
        parts_for(rows * matrix.size // 16),
        product_lanes(max(map(len, spans)), matrix.itemsize),
        *(len(inputs), np.array([span.start for span in spans]), matrix),
        *(_repeated(start, rows) if start.ndim == 1 else start, floor),
        *_padded(inputs + [result.numpy() for result in results]),
    )
    return results


def _grams(offsets: NDArray, a: NDArray, b: NDArray, like: Tensor) -> Tensor:
    count, width = len(offsets) - 1, b.shape[2]
    parts = parts_for(a.size * width // 16)
    sums = like.new_zeros(count + parts - 1, *a.shape[1:], width)
    add_grams(parts, product_lanes(width, b.itemsize), offsets, a, b, sums)
    if parts == 1:
        return sums
    if count == 1:
        return sums.sum(0, keepdim=True)
    # Thread p starts in the segment that holds its first row, at slot p + that segment.
    later = np.arange(1, parts)
    firsts = later + np.searchsorted(offsets, len(a) * later // parts, side="right") - 1
    slots = np.arange(len(sums))
    owners = np.minimum(slots - np.searchsorted(firsts, slots, side="right"), count - 1)
    return like.new_zeros(count, *sums.shape[1:]).index_add_(0, torch.from_numpy(owners), sums)


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, weight: Tensor, bias: Tensor | None, relu: bool, outputs: int, *inputs: Tensor
    ) -> tuple[Tensor, ...]:
        width, floor = weight.shape[1] // outputs, 0.0 if relu else -math.inf
        spans = [range(n * width, (n + 1) * width) for n in range(outputs)]
        results = _products(list(map(as_array, inputs)), weight, bias, floor, spans)
        ctx.count, ctx.shared_bias = len(inputs), bias is not None and bias.ndim == 1
        ctx.save_for_backward(weight, *inputs, *(results if relu else ()))
        return tuple(results)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        (weight, *saved), needed = ctx.saved_tensors, ctx.needs_input_grad[4:]
        inputs, results = saved[: ctx.count], saved[ctx.count :]
        if results:
            relu_backward = torch.ops.aten.threshold_backward.default
            gradients = tuple(map(relu_backward, gradients, results, itertools.repeat(0)))
        incoming = list(map(as_array, gradients))
        blocks, (rows, width) = [*map(as_array, inputs), *incoming], incoming[0].shape
        parts, lanes = (
            parts_for(rows * weight.numel() // 16),
            product_lanes(width, blocks[0].itemsize),
        )
        sums = weight.new_zeros(parts, weight.shape[0] + 1, weight.shape[1])
        block_grams(parts, lanes, ctx.count, len(blocks), sums, *_padded(blocks))
        sums, for_bias = sums[0] if parts == 1 else sums.sum(0), None
        if ctx.shared_bias:
            for_bias = sums[-1]
        elif ctx.needs_input_grad[1]:
            for_bias = gradients[0] if len(gradients) == 1 else torch.cat(gradients, 1)
        ends = itertools.pairwise([0, *itertools.accumulate(x.shape[1] for x in inputs)])
        spans = list(itertools.compress(itertools.starmap(range, ends), needed))
        found = iter(
            _products(incoming, weight.t().contiguous(), None, -math.inf, spans) if spans else ()
        )
        return (
            sums[:-1],
            for_bias,
            None,
            None,
            *(next(found) if wanted else None for wanted in needed),
        )


class _SegmentMatmul(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, matrices: Tensor, segments: Segments) -> Tensor:
        ctx.segments = segments
        ctx.save_for_backward(x, matrices)
        out = x.new_empty(*x.shape[:2], matrices.shape[3])
        width, a = out.shape[2], as_array(x)
        parts, lanes = parts_for(a.size * width // 16), product_lanes(width, a.itemsize)
        zeros = _repeated(np.zeros(width, a.dtype), len(a))
        rows_times(parts, lanes, segments.offsets, a, matrices, zeros, out)
        return out

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        x, matrices = ctx.saved_tensors
        for_x = _SegmentMatmul.apply(gradient, matrices.mT, ctx.segments)
        return for_x, _SegmentGram.apply(x, gradient, ctx.segments), None


class _SegmentGram(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, a: Tensor, b: Tensor, segments: Segments) -> Tensor:
        ctx.segments = segments
        ctx.save_for_backward(a, b)
        return _grams(segments.offsets, as_array(a), as_array(b), a)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        a, b = ctx.saved_tensors
        for_a = _SegmentMatmul.apply(b, gradient.mT, ctx.segments)
        return for_a, _SegmentMatmul.apply(a, gradient, ctx.segments), None


@_linear.kernel("cpu")
def _(
    weight: Tensor, bias: Tensor | None, relu: bool, outputs: int, *inputs: Tensor
) -> tuple[Tensor, ...]:
    return _Linear.apply(weight, bias, relu, outputs, *inputs)


def _check_blocks(x: Tensor, other: Tensor, leading: tuple[int, ...], segments: Segments) -> None:
    if x.ndim != 3 or x.shape[0] != segments.num_rows or other.shape[:-1] != leading:
        raise ValueError(
            f"Expected shapes ({segments.num_rows}, heads, k) and {(*leading, 'm')}, "
            f"got {tuple(x.shape)} and {tuple(other.shape)}."
        )
    check_alike(x, other)


@segment_matmul.kernel("cpu")
def _(x: Tensor, matrices: Tensor, segments: Segments) -> Tensor:
    _check_blocks(x, matrices, (len(segments), *x.shape[1:]), segments)
    return _SegmentMatmul.apply(x, matrices, segments)


@segment_gram.kernel("cpu")
def _(a: Tensor, b: Tensor, segments: Segments) -> Tensor:
    _check_blocks(a, b, tuple(a.shape[:2]), segments)
    return _SegmentGram.apply(a, b, segments)
