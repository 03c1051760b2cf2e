"""Bring columns of numbers to one scale, which their units, outliers and tails cannot upset."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import NDArray

from coface.storage import mapped

#: An outlier lies this many times as far from the median as nine values in ten do.
_FAR = 20
#: Up to this many spreads from the centre, no value is bent.
_LEAST_LIMIT = 5.0
#: A column is crowded if its spread is this many typical gaps between its quantiles. For a normal
#: distribution it is 10.
_CROWDED = 30
_QUANTILES = 33
#: Values are scaled in blocks of about this many, since they pass through float64.
_BLOCK = 2**20


@dataclass(frozen=True, kw_only=True)
class Scale:
    r"""How one column of numbers becomes inputs.

    The first input is :math:`z = (x - \mathrm{centre}) / \mathrm{spread}`. Past ``limit`` it grows
    as a double logarithm, so that one wild value cannot drown its neighbours. A gap is 0.

    Attributes
    ----------
    centre, spread : float
        The mean and the deviation, without outliers. A column that is mostly 0 is not centred.
    limit : float, optional
    gaps : bool
        A further input marks missing values.
    quantiles : list of float, optional
        A further input is the normal score of the value's rank. It tells apart values that a heavy
        tail has crowded together.
    """

    centre: float = 0.0
    spread: float = 1.0
    limit: float | None = None
    gaps: bool = False
    quantiles: list[float] | None = None

    @classmethod
    def fit(cls, values: NDArray, *, signed: bool = False) -> Scale:
        """Choose the scale of ``[rows]`` values. That of ``signed`` ones is odd in x."""
        known = np.sort(values[np.isfinite(values)].astype(np.float64))
        gaps, nonzero = len(known) < len(values), known[known != 0]
        if not len(nonzero) or nonzero[0] == nonzero[-1]:  # A flag, or a constant.
            size = float(abs(nonzero[0])) if len(nonzero) else 1.0
            return cls(spread=size, limit=_LEAST_LIMIT, gaps=gaps)
        is_centred = not signed and 2 * len(nonzero) > len(known)
        median = known[len(known) // 2] if is_centred else 0.0
        offsets = (known if is_centred else nonzero) / 2 - median / 2  # Halves cannot overflow.
        distances = np.sort(np.abs(offsets[offsets != 0]))
        offsets = offsets[np.abs(offsets) / _FAR <= distances[(len(distances) - 1) * 9 // 10]]
        unit = np.abs(offsets).max()  # In this unit, no square overflows or vanishes.
        mean = (offsets / unit).mean() if is_centred else 0.0
        deviations = offsets / unit - mean
        deviation = np.sqrt(np.square(deviations).mean())
        centre, spread = float(median + 2 * mean * unit), float(2 * deviation * unit)
        if spread <= 1e-14 * abs(centre):  # A constant, but for rounding errors.
            return cls(spread=abs(centre), limit=_LEAST_LIMIT, gaps=gaps)
        return cls(
            centre=centre,
            spread=spread,
            limit=max(_LEAST_LIMIT, float(np.abs(deviations).max() / deviation)),
            gaps=gaps,
            quantiles=None if signed else _quantiles_if_crowded(known, spread),
        )


def _quantiles_if_crowded(ascending: NDArray, spread: float) -> list[float] | None:
    distinct = ascending[np.r_[True, ascending[1:] > ascending[:-1]]]
    count = min(_QUANTILES, len(distinct))
    quantiles = distinct[(2 * np.arange(count) + 1) * len(distinct) // (2 * count)]
    typical_gap = np.sort(np.diff(quantiles / 2))[(count - 2) // 2] * 2
    return quantiles.tolist() if spread / _CROWDED > typical_gap else None


def _normal_scores(values: NDArray, quantiles: list[float]) -> NDArray:
    shares = (np.arange(len(quantiles)) + 0.5) / len(quantiles)
    return np.nan_to_num(np.interp(values, quantiles, [NormalDist().inv_cdf(p) for p in shares]))


def _drawn_in(z: NDArray, limits: Any) -> NDArray:
    """Bend standard scores that lie past their limits."""
    return np.sign(z) * (limits + np.log1p(np.log1p(np.abs(z) - limits)))


def scaled(values: NDArray, scales: Sequence[Scale]) -> tuple[NDArray, NDArray]:
    """Scale each column of ``values``, ``[rows, columns]``.

    Returns
    -------
    inputs : float32 array, shape (rows, columns + further inputs)
    outliers : integer array, shape (columns,)
        How many values of each column lie past its limit.
    """
    centres, spreads, limits = (
        np.array([(scale.centre, scale.spread, scale.limit or np.inf) for scale in scales])
        .reshape(-1, 3)
        .T
    )
    further = [np.isnan(values[:, n]) for n, scale in enumerate(scales) if scale.gaps]
    further += [
        _normal_scores(values[:, n], s.quantiles) for n, s in enumerate(scales) if s.quantiles
    ]
    inputs = mapped.empty((len(values), len(scales) + len(further)), np.float32)
    outliers, rows = np.zeros(len(scales), int), max(1, _BLOCK // max(1, len(scales)))
    with np.errstate(over="ignore"):
        for start in range(0, len(values), rows):
            z = np.nan_to_num((values[start : start + rows] / 2 - centres / 2) / spreads * 2)
            row, column = np.nonzero(np.abs(z) > limits * (1 + 1e-9))
            z[row, column] = _drawn_in(z[row, column], limits[column])
            inputs[start : start + rows, : len(scales)] = z
            outliers += np.bincount(column, minlength=len(scales))
    for place, column in enumerate(further, len(scales)):
        inputs[:, place] = column
    return inputs, outliers


@dataclass(frozen=True, kw_only=True)
class SparseScale:
    """How a matrix that is mostly zero becomes inputs that are mostly zero.

    Attributes
    ----------
    spreads : list of float
        What each column is divided by: the geometric mean of its nonzero sizes, which one outlier
        hardly moves.
    full : list of int
        The columns that are mostly nonzero. They are left empty, and follow the others.
    scales : list of Scale
        One for each of those.
    """

    spreads: list[float]
    full: list[int]
    scales: list[Scale]

    @classmethod
    def fit(cls, matrix: Any) -> SparseScale:
        """Choose the scale of SciPy's compressed rows."""
        (rows, width), is_nonzero = matrix.shape, matrix.data != 0
        columns, sizes = matrix.indices[is_nonzero], np.abs(matrix.data[is_nonzero], dtype=float)
        counts = np.bincount(columns, minlength=width)
        sums = np.bincount(columns, np.log(sizes), width)
        # A column that training never saw gets the spread of the whole matrix.
        logs = np.where(counts, sums / np.maximum(counts, 1), sums.sum() / max(1, len(sizes)))
        full = np.flatnonzero(2 * counts > rows)
        scales = [Scale.fit(column) for column in matrix[:, full].toarray().T]
        return cls(spreads=np.exp(logs).tolist(), full=full.tolist(), scales=scales)

    def scaled(self, matrix: Any) -> Any:
        """Return the inputs, as SciPy's compressed rows in float32."""
        from scipy import sparse

        with np.errstate(over="ignore"):
            z = np.nan_to_num(matrix.data / np.array(self.spreads)[matrix.indices])
        is_far = np.abs(z) > _LEAST_LIMIT
        z[is_far] = _drawn_in(z[is_far], _LEAST_LIMIT)
        z[np.isin(matrix.indices, self.full)] = 0
        rest = sparse.csr_array((z, matrix.indices, matrix.indptr), matrix.shape, np.float32)
        full = scaled(matrix[:, self.full].toarray(), self.scales)[0]
        return sparse.csr_array(sparse.hstack([rest, sparse.csr_array(full)], "csr"))
