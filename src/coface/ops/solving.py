"""Solve sparse symmetric systems by factorising them, with SciPy."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from coface.ops.backends import Function, first_order

#: Factors hold a dense square of about `front` rows, whose cost grows as the cube.
_SMALL_FRONT = 1500
#: A drawing in the plane has a front of at most about so many roots of its size.
_PLANAR_FRONT = 10


def front(matrix: Any) -> int:
    """Estimate how many rows it takes to cut a symmetric SciPy matrix in two."""
    from scipy.sparse import csgraph

    if not matrix.nnz:
        return 0
    places = csgraph.reverse_cuthill_mckee(matrix.tocsr(), symmetric_mode=True).argsort()
    rows, columns = matrix.nonzero()
    pieces = csgraph.connected_components(matrix, directed=False)[0]
    cycles = np.count_nonzero(rows < columns) - len(places) + pieces  # A tree's band may be wide.
    return int(min(np.abs(places[rows] - places[columns]).max(initial=0), cycles))


def has_sparse_factors(matrix: Any) -> bool:
    """Say whether a symmetric matrix is small, or laid out in space as pipes and roads are."""
    return front(matrix) <= max(_SMALL_FRONT, _PLANAR_FRONT * matrix.shape[0] ** 0.5)


def factorised(matrix: Any) -> Any:
    """Return SciPy's factors of a symmetric matrix that needs no pivots.

    That holds if it is definite, or has a positive and a negative definite block (Vanderbei, 1995).
    """
    from scipy.sparse.linalg import splu

    return splu(matrix.tocsc(), "MMD_AT_PLUS_A", 0.0, options={"SymmetricMode": True})


class _Solve(Function):
    @staticmethod
    def forward(ctx: Any, values: Tensor, right: Tensor, rows: NDArray, columns: NDArray) -> Tensor:
        from scipy.sparse import csc_array

        ctx.places, shape = (rows, columns), (len(right), len(right))
        ctx.factors = factorised(csc_array((values.numpy(), ctx.places), shape))
        solution = torch.from_numpy(ctx.factors.solve(right.numpy()))
        ctx.save_for_backward(solution)
        return solution

    @staticmethod
    @first_order
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (solution,), (rows, columns) = ctx.saved_tensors, ctx.places
        for_right = ctx.factors.solve(gradient.numpy())
        for_values = -for_right[rows] * solution.numpy()[columns]
        return torch.from_numpy(for_values), torch.from_numpy(for_right), None, None


def solve(rows: NDArray, columns: NDArray, values: Tensor, right: Tensor) -> Tensor:
    """Return ``z`` with ``K z = right``, and gradients for both tensors. It runs on the CPU.

    Parameters
    ----------
    rows, columns : integer array, shape (entries,)
    values : float64 Tensor, shape (entries,)
        Those in one place add up to the entry of ``K``, which must suit `factorised`.
    right : float64 Tensor, shape (size,)
    """
    return _Solve.apply(values.cpu(), right.cpu(), rows, columns).to(right.device)
