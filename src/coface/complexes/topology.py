"""The shape of a complex: how many holes it has, and the lowest modes of its Laplacians."""

import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from coface.complexes.complex import Complex, Side
from coface.ops.solving import factorised, has_sparse_factors

#: Homology is counted modulo a prime. That agrees with the reals unless the torsion has this order.
_PRIME = 1009
#: Up to so many cells, all eigenvalues are quicker to find than a few.
_DENSE = 1000
#: An iteration finds its last eigenvalues late, so it looks for so many more.
_SPARE = 4
#: The error that an eigenvalue may have, as a share of the largest one.
_TOLERANCE = 1e-8


def _simplices(complex: Complex) -> Iterator[Any]:
    """Yield ``[count, vertices]`` simplices. A polygon gives a triangle for each of its sides."""
    for rank in range(complex.max_rank + 1):
        if rank == 2 and not complex.simplicial:
            sides = complex.coboundary(2)
            centres = complex.num_cells[0] + sides.rows.array
            yield np.column_stack([complex.edges[sides.index], centres])
        else:
            yield complex.cells(rank)


def betti_numbers(complex: Complex) -> list[int]:
    """Count the connected pieces, the holes, the cavities and so on: one number for each rank.

    Examples
    --------
    >>> import coface
    >>> betti_numbers(coface.from_cells([[0, 1, 2], [2, 3], [3, 0]], 4))
    [1, 1, 0]
    """
    import gudhi

    tree = gudhi.SimplexTree()
    for simplices in filter(len, _simplices(complex)):
        tree.insert_batch(simplices.T, np.zeros(len(simplices)))
    tree.compute_persistence(_PRIME, persistence_dim_max=True)
    found = tree.betti_numbers()
    return found + [0] * (complex.max_rank + 1 - len(found))


class Spectrum(NamedTuple):
    """Ascending eigenvalues, ``[count]``, and their orthonormal vectors, ``[cells, count]``."""

    values: NDArray
    vectors: NDArray


def _lowest(matrix: Any, count: int) -> Spectrum:
    """Iterate on a block of vectors. One vector at a time would miss repeated eigenvalues."""
    from scipy import sparse
    from scipy.sparse.linalg import lobpcg

    shifted = matrix + sparse.eye_array(matrix.shape[0]) / matrix.shape[0]
    if has_sparse_factors(matrix):
        inverse = factorised(shifted).solve
    else:
        inverse = sparse.diags_array(1 / (1 + matrix.diagonal()))
    start = np.random.default_rng(0).normal(size=(matrix.shape[0], count + _SPARE))
    allowed = _TOLERANCE * max(1, abs(matrix).sum(1).max())
    with warnings.catch_warnings(action="ignore"):  # It warns of the spare vectors too.
        values, vectors = lobpcg(matrix, start, M=inverse, tol=allowed, maxiter=1000, largest=False)
    kept = values.argsort()[:count]
    values, vectors = values[kept], vectors[:, kept]
    if np.linalg.norm(matrix @ vectors - vectors * values, axis=0).max() > 100 * allowed:
        raise FloatingPointError("The lowest eigenvalues have not converged.")
    return Spectrum(values, vectors)


def spectrum(complex: Complex, rank: int, count: int = 6, side: Side | None = None) -> Spectrum:
    """Return the lowest eigenvalues of a rank's Hodge Laplacian, with their vectors.

    As many are zero as the rank's Betti number says. Those of rank 1 circle the holes.

    Parameters
    ----------
    complex : Complex
    rank, count : int
        A rank with fewer cells gives as many values as it has cells.
    side : {"lower", "upper"}, optional
        Take only that `Complex.laplacian`.
    """
    if count < 1:
        raise ValueError(f"Expected a count of at least 1, got {count}.")
    operator = complex.hodge_laplacian(rank) if side is None else complex.laplacian(rank, side)
    matrix = operator.to_scipy()
    if matrix.shape[0] <= max(_DENSE, 5 * (count + _SPARE)):
        values, vectors = np.linalg.eigh(matrix.toarray())
    else:
        values, vectors = _lowest(matrix, count)
    return Spectrum(values[:count].clip(0), vectors[:, :count])
