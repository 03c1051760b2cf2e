"""Dense products with one small matrix per graph and head."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from coface.ops._compiler import parts_for
from coface.ops._compiler.launch import as_array
from coface.ops._compiler.matmul import add_grams, product_lanes, rows_times
from coface.ops.backends import Function, Op, check_alike
from coface.ops.dense import zero_rows
from coface.ops.segments import Segments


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


def _check_blocks(x: Tensor, other: Tensor, leading: tuple[int, ...], segments: Segments) -> None:
    if x.ndim != 3 or x.shape[0] != segments.num_rows or other.shape[:-1] != leading:
        raise ValueError(
            f"Expected shapes ({segments.num_rows}, heads, k) and {(*leading, 'm')}, "
            f"got {tuple(x.shape)} and {tuple(other.shape)}."
        )
    check_alike(x, other)


@segment_matmul.guard
def _(x: Tensor, matrices: Tensor, segments: Segments) -> None:
    _check_blocks(x, matrices, (len(segments), *x.shape[1:]), segments)


@segment_gram.guard
def _(a: Tensor, b: Tensor, segments: Segments) -> None:
    _check_blocks(a, b, tuple(a.shape[:2]), segments)


class BlockKernels(NamedTuple):
    """One backend's kernels of the two products. Each gives the other's gradient."""

    matmul: Callable[[Tensor, Tensor, Segments], Tensor]
    gram: Callable[[Tensor, Tensor, Segments], Tensor]

    def register(self, kind: str) -> None:
        """Make these the kernels of `segment_matmul` and `segment_gram`."""
        segment_matmul.kernel(kind)(partial(_Matmul.apply, self))
        segment_gram.kernel(kind)(partial(_Gram.apply, self))


class _Matmul(Function):
    @staticmethod
    def forward(ctx: Any, kernels: Any, x: Tensor, matrices: Tensor, segments: Segments) -> Tensor:
        ctx.kernels, ctx.segments = kernels, segments
        ctx.save_for_backward(x, matrices)
        return kernels.matmul(x, matrices, segments)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[None, Tensor, Tensor, None]:
        x, matrices = ctx.saved_tensors
        for_x = _Matmul.apply(ctx.kernels, gradient, matrices.mT, ctx.segments)
        return None, for_x, _Gram.apply(ctx.kernels, x, gradient, ctx.segments), None


class _Gram(Function):
    @staticmethod
    def forward(ctx: Any, kernels: Any, a: Tensor, b: Tensor, segments: Segments) -> Tensor:
        ctx.kernels, ctx.segments = kernels, segments
        ctx.save_for_backward(a, b)
        return kernels.gram(a, b, segments)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[None, Tensor, Tensor, None]:
        a, b = ctx.saved_tensors
        for_a = _Matmul.apply(ctx.kernels, b, gradient.mT, ctx.segments)
        return None, for_a, _Matmul.apply(ctx.kernels, a, gradient, ctx.segments), None


def _matmul(x: Tensor, matrices: Tensor, segments: Segments) -> Tensor:
    out = x.new_empty(*x.shape[:2], matrices.shape[3])
    width, a = out.shape[2], as_array(x)
    parts, lanes = parts_for(a.size * width // 16), product_lanes(width, a.itemsize)
    rows_times(parts, lanes, segments.offsets, a, matrices, zero_rows(width, a.dtype), out)
    return out


def _gram(left: Tensor, right: Tensor, segments: Segments) -> Tensor:
    offsets, a, b = segments.offsets, as_array(left), as_array(right)
    count, width = len(offsets) - 1, b.shape[2]
    parts = parts_for(a.size * width // 16)
    sums = left.new_zeros(count + parts - 1, *a.shape[1:], width)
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
    return left.new_zeros(count, *sums.shape[1:]).index_add_(0, torch.from_numpy(owners), sums)


BlockKernels(_matmul, _gram).register("numba")
