"""A shift whose every link has its own random gain."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray
from torch import Tensor

from coface.ops import draws
from coface.ops.backends import Op
from coface.ops.jit import Kernel, lanes_for, load, parts_for, share, store, zeros
from coface.ops.jit.values import INT32, Memory, Value
from coface.ops.jit.vectors import Vector, emit
from coface.ops.shifts import check_signal, constant, shift
from coface.ops.sparse import Operator, Sparse

#: Gains drawn at a time.
_DRAWS = 16


@Op
def faded_shift(x: Tensor, operator: Operator, scale: float, seed: Tensor) -> Tensor:
    """Return ``(G * operator) @ x``, with an independent Rayleigh gain in each entry of ``G``.

    Parameters
    ----------
    x : Tensor, shape (cells, channels)
        All channels share the gains.
    operator : Operator, shape (cells, cells)
        The kernels walk the links of a factored operator, and never store them.
    scale : float
        The gains' root mean square.
    seed : Tensor
        From `coface.ops.new_seed`. A gain depends on the seed, its receiver and its sender.
    """
    links = operator.pairs()
    receivers, senders = links.rows.on(x.device), links.columns.on(x.device)
    first, second = seed.to(x.device)
    gains = scale * draws.rayleigh(draws.bits(first, second, receivers, senders), x.dtype)
    sent = shift(x, Sparse.select(links.columns)) * gains[:, None] * constant(links.weight, x)
    return x.new_zeros(links.shape[0], x.shape[1]).index_add(0, receivers, sent)


@faded_shift.guard
def _(x: Tensor, operator: Operator, scale: float, seed: Tensor) -> None:
    check_signal(x, operator.shape[1])


class FadedShift(torch.autograd.Function):
    """The gradient of a faded shift draws the same gains again, and sends the other way."""

    @staticmethod
    def forward(ctx: Any, kernel: Callable[..., Tensor], x: Tensor, *arguments: Any) -> Tensor:
        """Return ``kernel(x, operator, scale, seed, back)``."""
        ctx.kernel, ctx.arguments = kernel, arguments
        return kernel(x, *arguments)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        """Send the gradient back."""
        operator, scale, seed, back = ctx.arguments
        for_x = FadedShift.apply(ctx.kernel, gradient, operator.T, scale, seed, not back)
        return None, for_x, *[None] * 4


@intrinsic
def _gains(context: Any, like: Any, seed: Any, row: Any, index: Any, start: Any, back: Any) -> Any:
    """Draw the gains from the cells ``index[start:]`` to ``row``, or the other way if ``back``."""

    def draw(
        like: Memory, seed: Memory, row: Value, index: Memory, start: Value, back: Value
    ) -> Value:
        one, many = row.to(INT32), index.load([start], _DRAWS)
        receivers, senders = many.where(back, one), one.where(back, many)
        word = draws.bits(seed.load([0]), seed.load([1]), receivers, senders)
        return draws.rayleigh(word, like.element)

    return Vector(like.dtype, _DRAWS)(like, seed, types.intp, index, types.intp, back), emit(draw)


@Kernel
def _walk(
    part: int,
    parts: int,
    lanes: int,
    outer_ptr: NDArray,
    outer_index: NDArray,
    outer_weight: NDArray,
    ptr: NDArray,
    index: NDArray,
    weight: NDArray,
    hollow: bool,
    back: bool,
    scale: float,
    seed: NDArray,
    x: NDArray,
    out: NDArray,
) -> None:
    for row in share(len(out), part, parts):
        for column in range(0, out.shape[1], lanes):
            result = zeros(x, lanes)
            for step in range(outer_ptr[row], outer_ptr[row + 1]):
                via, factor = outer_index[step], scale * outer_weight[step]
                for start in range(ptr[via], ptr[via + 1], _DRAWS):
                    gains = _gains(x, seed, row, index, start, back) * factor
                    for lane in range(min(_DRAWS, ptr[via + 1] - start)):
                        link = np.uintp(start + lane)
                        strength = weight[link] * (index[link] != row or not hollow)
                        result += strength * gains[lane] * load(x, index[link], column, lanes)
            store(out, row, column, result)


def _transmit(x: Tensor, operator: Operator, scale: float, seed: Tensor, back: bool) -> Tensor:
    rows, width = operator.shape[0], x.shape[1]
    if isinstance(operator, Sparse):
        a, b, hollow, links = Sparse.identity(rows), operator, False, len(operator.index)
    else:
        a, b = operator.outer, operator.inner
        hollow, links = operator.diagonal is not None, operator.num_paths
    out = x.new_empty(rows, width)
    factors = a.ptr, a.index, a.weight, b.ptr, b.index, b.weight
    parts, lanes = parts_for(links * width), lanes_for(width, 128)
    _walk(parts, lanes, *factors, hollow, back, float(scale), seed, x, out)
    return out


@faded_shift.kernel("numba")
def _(x: Tensor, operator: Operator, scale: float, seed: Tensor) -> Tensor:
    return FadedShift.apply(_transmit, x, operator, scale, seed, False)
