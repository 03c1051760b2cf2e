"""Move a signal along a sparse operator."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from coface.ops._compiler import (
    Kernel,
    Narrow,
    entries_of,
    lanes_for,
    load,
    parts_for,
    share_entries,
    store,
    zeros,
)
from coface.ops._compiler.values import longest_vector
from coface.ops.backends import Function, Op, is_ordinary
from coface.ops.resident import resident
from coface.ops.sparse import Operator, Product, Sparse

_NO_DIAGONAL = np.empty(0)


def check_signal(x: Tensor, cells: int) -> None:
    """Refuse a signal that does not have one row for each of ``cells`` cells."""
    if x.ndim != 2 or x.shape[0] != cells:
        raise ValueError(
            f"Expected a signal of shape ({cells}, channels), one row per cell that the operator "
            f"reads, got {tuple(x.shape)}. To carry node features onto edges, use `lift_features`."
        )


def constant(array: NDArray, like: Tensor) -> Tensor:
    """Return a 1-D array as a ``[rows, 1]`` tensor with the dtype and device of ``like``."""
    if like.is_cuda and like.dtype is torch.float32 and is_ordinary(like):  # Copy it only once.
        return resident(array, like.device)[:, None]
    return torch.from_numpy(array).to(like)[:, None]


@Op
def shift(x: Tensor, operator: Operator) -> Tensor:
    """Return ``operator @ x``: ``[columns, channels] -> [rows, channels]``."""
    if isinstance(operator, Sparse):
        messages = x.index_select(0, operator.columns.on(x.device)) * constant(operator.weight, x)
        result = x.new_zeros(operator.shape[0], x.shape[1])
        return result.index_add(0, operator.rows.on(x.device), messages)
    result = shift(shift(x, operator.inner), operator.outer)
    return result if operator.diagonal is None else result - constant(operator.diagonal, x) * x


@shift.guard
def _(x: Tensor, operator: Operator) -> None:
    check_signal(x, operator.shape[1])


class Shift(Function):
    """A linear map with a kernel: its gradient is the same kernel on the transposed operator."""

    @staticmethod
    def forward(ctx: Any, kernel: Callable[..., Tensor], x: Tensor, operator: Operator) -> Tensor:
        """Return ``kernel(x, operator)``."""
        ctx.kernel, ctx.operator = kernel, operator
        return kernel(x, operator)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[None, Tensor, None]:
        """Shift the gradient back."""
        kernel = partial(Shift.apply, ctx.kernel) if torch.is_grad_enabled() else ctx.kernel
        return None, kernel(gradient, ctx.operator.T), None


@Kernel
def _product(
    part: int,
    parts: int,
    lanes: int,
    ptr: NDArray,
    index: NDArray,
    weight: NDArray,
    x: Narrow,
    diagonal: NDArray,
    own: NDArray,
    out: Narrow,
) -> None:
    for row in share_entries(ptr, part, parts):
        for column in range(0, out.shape[1], lanes):
            result = zeros(x, lanes)
            for entry in entries_of(ptr, row):
                result += weight[entry] * load(x, index[entry], column, lanes)
            if len(diagonal):
                result -= diagonal[row] * load(own, row, column, lanes)
            store(out, row, column, result)


@Kernel
def _there_and_back(
    part: int,
    parts: int,
    lanes: int,
    ptr: NDArray,
    index: NDArray,
    weight: NDArray,
    x: Narrow,
    out: Narrow,
) -> None:
    """Add ``B.T @ B @ x`` to ``out[part]``, one row of ``B`` at a time."""
    mine = out[part]
    for row in share_entries(ptr, part, parts):
        entries = entries_of(ptr, row)
        for column in range(0, x.shape[1], lanes):
            total = zeros(x, lanes)
            for entry in entries:
                total += weight[entry] * load(x, index[entry], column, lanes)
            for entry in entries:
                sums = load(mine, index[entry], column, lanes)
                store(mine, index[entry], column, sums + weight[entry] * total)


def _through_many(x: Tensor, operator: Product, parts: int) -> Tensor:
    """Apply a Laplacian whose factors meet in more cells than all threads' results have rows."""
    inner = operator.inner
    sums, arrays = x.new_zeros(parts, *x.shape), (inner.ptr, inner.index, inner.weight)
    _there_and_back(parts, lanes_for(x.shape[1]), *arrays, x.contiguous(), sums)
    out = sums.sum(0) if parts > 1 else sums[0].detach()  # A view could not be changed in place.
    return out if operator.diagonal is None else out - constant(operator.diagonal, x) * x


def _apply(x: Tensor, operator: Operator) -> Tensor:
    if isinstance(operator, Sparse):
        return product_less(x, operator, _NO_DIAGONAL, x)
    parts = parts_for(len(operator.inner.index) * x.shape[1])
    if operator.symmetric and operator.inner.shape[0] > parts * len(x):
        return _through_many(x, operator, parts)
    diagonal = _NO_DIAGONAL if operator.diagonal is None else operator.diagonal
    return product_less(_apply(x, operator.inner), operator.outer, diagonal, x)


def product_less(x: Tensor, operator: Sparse, diagonal: NDArray, own: Tensor) -> Tensor:
    """Return ``operator @ x - diagonal[:, None] * own`` on the CPU, without a gradient."""
    ptr, width = operator.ptr, x.shape[1]
    parts = parts_for(len(operator.index) * width)
    # A few long rows, such as the nodes of one graph, are each cut into a piece per thread.
    if pieces := parts > 1 and len(ptr) <= 4 * parts and not len(diagonal):
        ptr = np.r_[np.linspace(ptr[:-1], ptr[1:], parts, False, dtype=np.int32).T.flat, ptr[-1]]
    out, arrays = x.new_empty(len(ptr) - 1, width), (ptr, operator.index, operator.weight)
    lanes = lanes_for(width, longest_vector())  # One sum at a time may fill the registers.
    _product(parts, lanes, *arrays, x.contiguous(), diagonal, own, out)
    return out.view(-1, parts, width).sum(1) if pieces else out


shift.kernel("numba")(partial(Shift.apply, _apply))
