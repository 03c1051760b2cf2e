"""Smooth a signal by many steps along one operator."""

from functools import partial

import numpy as np
from torch import Tensor

from coface.ops.backends import Op
from coface.ops.pointwise import lerp
from coface.ops.shifts import Shift, check_signal, product_less, shift
from coface.ops.sparse import Operator, Sparse


@Op
def page_rank(x: Tensor, operator: Operator, restart: float, steps: int) -> Tensor:
    r"""Take steps of personalised PageRank from ``x``: ``[cells, width] -> [cells, width]``.

    .. math:: Z \leftarrow (1 - \mathrm{restart}) S Z + \mathrm{restart} X
    """
    smoothed = x
    for _ in range(steps):
        smoothed = lerp(shift(smoothed, operator), x, restart)
    return smoothed


@page_rank.guard
def _(x: Tensor, operator: Operator, restart: float, steps: int) -> None:
    for cells in operator.shape:
        check_signal(x, cells)


def _all_steps(restart: float, steps: int, x: Tensor, operator: Sparse) -> Tensor:
    """Together the steps are one polynomial in the operator, so the gradient needs none of them."""
    smoothed, back = x.clone(), np.full(len(x), -restart)
    for _ in range(steps):
        smoothed = product_less(smoothed.mul_(1 - restart), operator, back, x)
    return smoothed


@page_rank.kernel("numba")
def _(x: Tensor, operator: Operator, restart: float, steps: int) -> Tensor:
    if not isinstance(operator, Sparse):
        return page_rank.plain(x, operator, restart, steps)
    return Shift.apply(partial(_all_steps, float(restart), steps), x, operator)
