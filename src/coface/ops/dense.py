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
from coface.ops.jit.matmul import add_grams, product_lanes, rows_times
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


def _repeated(start: NDArray, shape: tuple[int, ...]) -> NDArray:
    """View one row as an array of ``shape``. Numba types a `numpy.broadcast_to` as read-only."""
    return np.ndarray(shape, start.dtype, start, strides=(0, 0, start.itemsize))


def _multiply(
    offsets: NDArray, a: NDArray, b: NDArray, start: NDArray | None, floor: float, out: NDArray
) -> None:
    width = out.shape[2]
    start = np.zeros(width, out.dtype) if start is None else start
    start = _repeated(start, out.shape) if start.ndim == 1 else start
    parts, lanes = parts_for(a.size * width // 16), product_lanes(width, out.itemsize)
    rows_times(parts, lanes, offsets, a, b, start, floor, out)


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


def _spans(widths: Sequence[int]) -> list[slice]:
    return [slice(*ends) for ends in itertools.pairwise([0, *itertools.accumulate(widths)])]


def _sum_of_products(
    blocks: Sequence[NDArray], weight: NDArray, start: NDArray | None, relu: bool, like: Tensor
) -> Tensor:
    result = like.new_empty(len(blocks[0]), weight.shape[1])
    out, whole = result.numpy()[:, None], np.array([0, len(blocks[0])], np.int32)
    spans = _spans([block.shape[2] for block in blocks])
    for block, span in zip(blocks, spans, strict=True):
        floor = 0.0 if relu and span is spans[-1] else -math.inf
        _multiply(whole, block, weight[None, None, span], start, floor, out)
        start = out
    return result


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, weight: Tensor, bias: Tensor | None, relu: bool, outputs: int, *inputs: Tensor
    ) -> tuple[Tensor, ...]:
        blocks, matrix = [as_array(x)[:, None] for x in inputs], as_array(weight)
        start = None if bias is None else as_array(bias if bias.ndim == 1 else bias[:, None])
        results = tuple(
            _sum_of_products(
                blocks, matrix[:, span], None if start is None else start[..., span], relu, weight
            )
            for span in _spans([weight.shape[1] // outputs] * outputs)
        )
        ctx.count, ctx.shared_bias = len(inputs), bias is not None and bias.ndim == 1
        ctx.save_for_backward(weight, *inputs, *(results if relu else ()))
        return results

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        weight, *saved = ctx.saved_tensors
        inputs, results = saved[: ctx.count], saved[ctx.count :]
        if results:
            relu_backward = torch.ops.aten.threshold_backward
            gradients = tuple(map(relu_backward, gradients, results, itertools.repeat(0)))
        blocks = [as_array(gradient)[:, None] for gradient in gradients]
        for_weight = for_bias = None
        if ctx.needs_input_grad[0]:
            whole = np.array([0, len(blocks[0])], np.int32)
            grams = [
                _joined([_grams(whole, as_array(x)[:, None], g, weight) for g in blocks], 3)
                for x in inputs
            ]
            for_weight = _joined(grams, 2).view(weight.shape)
        if ctx.needs_input_grad[1]:
            for_bias = _joined([g.sum(0) if ctx.shared_bias else g for g in gradients], -1)
        needed, spans = ctx.needs_input_grad[4:], _spans([x.shape[1] for x in inputs])
        transposed = weight.t().contiguous().numpy() if any(needed) else None
        for_inputs = [
            _sum_of_products(blocks, transposed[:, span], None, False, weight) if needs else None  # type: ignore[index]
            for span, needs in zip(spans, needed, strict=True)
        ]
        return for_weight, for_bias, None, None, *for_inputs


def _joined(blocks: list[Tensor], dim: int) -> Tensor:
    return blocks[0] if len(blocks) == 1 else torch.cat(blocks, dim)


class _SegmentMatmul(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, matrices: Tensor, segments: Segments) -> Tensor:
        ctx.segments = segments
        ctx.save_for_backward(x, matrices)
        out = x.new_empty(*x.shape[:2], matrices.shape[3])
        _multiply(segments.offsets, as_array(x), as_array(matrices), None, -math.inf, out.numpy())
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
