"""The Hodge decomposition: a flow as the sum of what runs downhill, swirls and circles holes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from coface.complexes.complex import Complex
from coface.ops.solving import factorised, has_sparse_factors

#: Where factors would be dense, cells are well connected, and LSQR needs far fewer steps than this.
_MOST_STEPS = 100_000
#: What LSQR returns when it has run out of steps.
_UNFINISHED = 7
#: A Laplacian is singular. With this on its diagonal it has factors, whose error is refined away.
_RIDGE, _REFINEMENTS = 1e-11, 100
#: A Laplacian with more entries than this for each incidence is never multiplied out.
_MOST_GROWTH = 30


@dataclass(frozen=True)
class Hodge:
    r"""The three orthogonal parts of a flow, each with the flow's shape, in float64.

    .. math:: f = B_1^\top p + B_2 w + h

    Attributes
    ----------
    gradient : array
        The part that has sources and sinks, and adds up to zero around every cycle.
    curl : array
        The part that circles the 2-cells.
    harmonic : array
        The rest, which circles the holes.
    node_potential : array, shape (nodes,) or (nodes, flows)
        :math:`p`, which rises along the gradient. Its mean is zero in each connected piece.
    cell_potential : array, shape (2-cells,) or (2-cells, flows)
        :math:`w`: how much circles each 2-cell.
    """

    gradient: NDArray
    curl: NDArray
    harmonic: NDArray
    node_potential: NDArray
    cell_potential: NDArray


def _by_iteration(operator: Any, flows: NDArray) -> NDArray:
    from scipy.sparse.linalg import lsqr

    potentials = np.empty((operator.shape[1], flows.shape[1]))
    for potential, flow in zip(potentials.T, flows.T, strict=True):
        potential[:], ending, *_ = lsqr(operator, flow, 0, 1e-15, 1e-15, 0, _MOST_STEPS)
        if ending == _UNFINISHED:
            raise FloatingPointError(
                f"The decomposition has not converged in {_MOST_STEPS:,} steps."
            )
    return potentials


def _by_factors(operator: Any, flows: NDArray) -> NDArray | None:
    from scipy import sparse

    if np.square(np.diff(operator.indptr), dtype=float).sum() > _MOST_GROWTH * operator.nnz:
        return None
    laplacian = operator.T @ operator
    if not has_sparse_factors(laplacian):
        return None
    factors = factorised(laplacian + sparse.diags_array(_RIDGE * (1 + laplacian.diagonal())))
    potentials, before = np.zeros((operator.shape[1], flows.shape[1])), np.inf
    for _ in range(_REFINEMENTS):
        change = factors.solve(operator.T @ (flows - operator @ potentials))
        if (
            size := float(np.linalg.norm(operator @ change))
        ) >= before:  # Only rounding errors are left.
            return potentials
        potentials, before = potentials + change, size
    return None


def _least_squares(operator: Any, flows: NDArray) -> NDArray:
    """Return potentials that bring ``operator @ potentials`` closest to ``[edges, any]`` flows."""
    if not operator.nnz:
        return np.zeros((operator.shape[1], flows.shape[1]))
    sizes = np.abs(flows).max(0, initial=np.finfo(float).tiny)
    flows = flows / sizes
    found = _by_factors(operator, flows)
    return sizes * (_by_iteration(operator, flows) if found is None else found)


def _centred(complex: Complex, potentials: NDArray) -> NDArray:
    from scipy.sparse import csgraph

    piece = csgraph.connected_components(complex.neighbours.to_scipy(), directed=False)[1]
    for column in potentials.T:
        column -= (np.bincount(piece, column) / np.bincount(piece))[piece]
    return potentials


def _checked(complex: Complex, flow: ArrayLike | Tensor) -> NDArray:
    if not isinstance(complex, Complex):
        raise TypeError(
            f"Expected a Complex, as `coface.lift` gives; got {type(complex).__name__}."
        )
    given = np.asarray(flow.detach().cpu() if isinstance(flow, Tensor) else flow, np.float64)
    if given.ndim not in (1, 2) or len(given) != (edges := complex.num_cells[1]):
        raise ValueError(
            f"Expected a flow of shape ({complex.num_cells[1]},), in the order and direction of "
            f"`complex.edges`, or a column for each of several; got {given.shape}."
        )
    if blanks := np.count_nonzero(~np.isfinite(given)):
        raise ValueError(
            f"Expected a finite flow on all {edges:,} edges; {blanks:,} values are not. To fill in "
            "blanks, train with --label flow."
        )
    return given


def hodge(complex: Complex, flow: ArrayLike | Tensor) -> Hodge:
    """Split a flow into its gradient, curl and harmonic parts (Lim, 2020).

    Parameters
    ----------
    complex : Complex
        A cycle that no 2-cells fill is a hole.
    flow : array or Tensor, shape (edges,) or (edges, flows)
        From the first node to the second, for each row of `Complex.edges`.

    Examples
    --------
    >>> import coface
    >>> triangle = coface.from_cells([[0, 1, 2]], 3)
    >>> hodge(triangle, [3.0, 0.0, 0.0]).curl.round(6)
    array([ 1., -1.,  1.])
    """
    given = _checked(complex, flow)
    flows = given[:, None] if given.ndim == 1 else given
    differences, sides = (
        complex.coboundary(1).to_scipy(),
        complex.skeleton(2).boundary(2).to_scipy(),
    )
    on_nodes = _centred(complex, _least_squares(differences, flows))
    on_cells = _least_squares(sides, flows)
    gradient, curl = differences @ on_nodes, sides @ on_cells
    parts = gradient, curl, flows - gradient - curl, on_nodes, on_cells
    return Hodge(*(part[:, 0] if given.ndim == 1 else part for part in parts))
