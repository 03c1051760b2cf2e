"""Turn a column into model inputs, in a way that a run can store and repeat on new data."""

from __future__ import annotations

import warnings
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from coface.columns import Categories, Column, is_matrix, is_sparse, number, quantities, width_of
from coface.data import categories
from coface.data.dates import Calendar, are_dates, read_dates
from coface.data.graphs import FLOW, Graphs, Unit
from coface.data.matrices import is_mostly_zero
from coface.data.scaling import Scale, SparseScale, scaled
from coface.storage import mapped

#: The scales of a matrix come from evenly spaced rows, with about this many values in all.
_SAMPLE = 20_000_000


@dataclass(frozen=True, kw_only=True)
class Feature:
    """How one column becomes a signal.

    Attributes
    ----------
    unit, name : str
        The table and the column.
    width : int, optional
        For a matrix: its number of columns.
    part : int, optional
        For a matrix with codes: the one column of it that this feature reads.
    categories : list of str, optional
        For text and codes: the values that get an embedding each.
    scales : list of Scale, optional
        For numbers and dates: one per column. A matrix without any scale is used as it is.
    sparse : SparseScale, optional
        For a matrix that is mostly zero.
    calendar : Calendar, optional
        For dates.
    missing : float
        The share of the training rows that had no value to use.
    """

    unit: Unit
    name: str
    width: int | None = None
    part: int | None = None
    categories: list[str] | None = None
    scales: list[Scale] | None = None
    sparse: SparseScale | None = None
    calendar: Calendar | None = None
    missing: float = 0.0

    @property
    def title(self) -> str:
        """The name of the signal."""
        return self.name if self.part is None or self.width == 1 else f"{self.name}[{self.part}]"

    @property
    def is_flow(self) -> bool:
        """Whether the column changes sign with the direction of its edge."""
        is_number = self.categories is None and self.calendar is None
        return (self.unit, self.name) == ("edge", FLOW) and is_number

    @property
    def columns(self) -> int:
        """The number of categories, or of numbers in a row."""
        if self.categories is not None:
            return len(self.categories)
        return self.width if self.width is not None and self.part is None else 1

    @property
    def form(self) -> Literal["dense", "sparse", "codes"]:
        """The kind of `coface.complexes.Signal`."""
        return "codes" if self.categories is not None else "sparse" if self.sparse else "dense"

    @property
    def kind(self) -> str:
        """What the column holds, in a few words."""
        if self.categories is not None:
            return f"{self.columns} categories"
        if self.width is not None and self.part is None:
            return f"{self.width} numbers"
        return "number" if self.calendar is None else "date"

    def fitted(self, graphs: Graphs, rows: NDArray) -> Feature:
        """Choose the coding of the column, or of its `part`, from its training ``rows``."""
        column: Any = self._column(graphs)
        title, calendar = f"The {self.unit} column {self.title!r}", None
        if is_matrix(column):
            return replace(self, **_matrix_scales(graphs, column, rows))
        if not isinstance(column, Categories):
            may = categories.may_hold_codes(graphs, self.unit, self.name)
            are_codes = may and categories.holds_codes(graphs, self.name, column[rows])
        elif self.name in (graphs.layout.categories or ()):
            are_codes = True
        elif are_dates(column):
            locate = partial(self._locate, graphs)
            column, day_first = read_dates(column, graphs.layout.day_first, locate)
            calendar, are_codes = Calendar.fit(column[rows], day_first), False
        else:
            values = quantities(column)
            column, are_codes = (column, True) if values is None else (values, False)
        if are_codes:
            names, missing = categories.frequent(column[rows], title)
            return replace(self, categories=names, missing=missing)
        scale = Scale.fit(column[rows], signed=self.is_flow)
        return replace(
            self, scales=[scale], calendar=calendar, missing=_share(np.isnan(column[rows]))
        )

    def _column(self, graphs: Graphs) -> Column:
        where, column = self._where(graphs), graphs.tables.get(self.unit, {}).get(self.name)
        if column is None:
            graphs.refuse_unreadable(self.name)
            raise ValueError(f"{where}, which the model was trained with, is missing.")
        if (width := width_of(column)) != (self.width or 1):
            raise ValueError(f"{where} has {width} values per row, not {self.width or 1}.")
        if self.part is None or not is_matrix(column):
            return column
        matrix: Any = column
        return (matrix.toarray() if is_sparse(matrix) else matrix)[:, self.part]

    def values(self, graphs: Graphs) -> Any:
        """Return ``[rows, columns]`` numbers, with NaN for none. Text gives its category."""
        column, locate = self._column(graphs), partial(self._locate, graphs)
        if self.categories is not None:
            column = categories.places(column, self.categories)
        elif self.calendar is not None:
            if isinstance(column, Categories):
                day_first = graphs.layout.day_first
                day_first = self.calendar.day_first if day_first is None else day_first
                column = read_dates(column, day_first, locate)[0]
            elif not np.isnan(column).all():
                raise ValueError(
                    f"{self._where(graphs)} held dates in training, and holds numbers here."
                )
        elif isinstance(column, Categories):
            if (values := quantities(column)) is None:
                values = column.lookup(map(number, column.names), np.nan)
                if (is_text := np.isnan(values) & (column.codes >= 0)).any():
                    names = np.arange(len(column.names)) == column.codes[is_text.argmax()]
                    raise ValueError(f"{locate(names)}, but held numbers in training.")
            column = values
        return column if is_matrix(column) else np.asarray(column)[:, None]

    def encode(self, graphs: Graphs) -> Any:
        """Return the inputs for each row of this column, in float32, from NumPy or SciPy."""
        if self.categories == []:
            return np.zeros((graphs.count(self.unit), 0), np.float32)
        values = self.values(graphs)
        if self.sparse is not None:
            return self.sparse.scaled(self._compressed(graphs, values))
        values = values.toarray() if is_sparse(values) else values
        if self.categories is not None or self.scales is not None:
            self._warn_of_gaps(values, self._where(graphs))
        if self.categories is not None:
            return categories.one_hot(values[:, 0], self.columns)
        if self.scales is None:
            with np.errstate(over="ignore"):
                inputs = values.astype(np.float32, copy=False)
        else:
            inputs, outliers = scaled(values, self.scales)
            if outliers.max(initial=0) > max(2, 0.2 * len(values)) and self.calendar is None:
                message = f"{outliers.max():,} values far outside those of training"
                warnings.warn(
                    f"{self._where(graphs)} has {message}. Is it in other units?", stacklevel=2
                )
        if not (is_finite := np.isfinite(inputs).all(1) & ~np.isinf(values).any(1)).all():
            raise self._not_finite(graphs, int(is_finite.argmin()))
        mapped.release()
        if self.calendar is not None:
            return np.hstack([inputs, self.calendar.phases(values[:, 0])])
        return inputs

    def _compressed(self, graphs: Graphs, values: Any) -> Any:
        from scipy import sparse

        matrix = sparse.csr_array(values)
        if not (is_finite := np.isfinite(matrix.data)).all():
            row = np.searchsorted(matrix.indptr, is_finite.argmin(), side="right") - 1
            raise self._not_finite(graphs, int(row))
        return matrix

    def _where(self, graphs: Graphs) -> str:
        return f"{graphs.name}: the {self.unit} column {self.title!r}"

    def _not_finite(self, graphs: Graphs, row: int) -> ValueError:
        place = graphs.describe(self.unit, row)
        return ValueError(f"{self._where(graphs)} is not finite for {place}.")

    def _locate(self, graphs: Graphs, marked: NDArray) -> str:
        """Quote the first row of a text column whose value is among the ``marked`` names."""
        column = self._column(graphs)
        assert isinstance(column, Categories)
        row = int(np.r_[marked, False][column.codes].argmax())
        value = column.names[column.codes[row]]
        return f"{self._where(graphs)} has {value!r} for {graphs.describe(self.unit, row)}"

    def _warn_of_gaps(self, values: NDArray, where: str) -> None:
        """Name a column that has clearly more rows without a usable value than in training."""
        gaps = np.isnan(values)
        if self.scales is not None and self.width is not None:
            gaps = gaps[:, [not scale.gaps for scale in self.scales]]
        gaps = gaps.any(1)
        if _share(gaps) > min(2 * self.missing + 0.01, (1 + self.missing) / 2):
            cause = "blank" if self.categories is None else "blank, or did not repeat in training"
            warnings.warn(
                f"{where} has {gaps.sum():,} values of {len(gaps):,} that are {cause}. They count "
                f"as missing, as {self.missing:.0%} did in training.",
                stacklevel=2,
            )


def _share(marked: NDArray) -> float:
    return float(marked.mean()) if len(marked) else 0.0


def _matrix_scales(graphs: Graphs, matrix: Any, rows: NDArray) -> dict[str, Any]:
    """Return the scales of a matrix. One of flags needs none, and nor does the challenge's."""
    if graphs.has_protocol:
        return {}
    if is_mostly_zero(matrix):
        from scipy import sparse

        compressed = sparse.csr_array(matrix)
        if np.isfinite(compressed.data).all():
            return {"sparse": SparseScale.fit(compressed[rows])}
    matrix = matrix.toarray() if is_sparse(matrix) else matrix
    if np.count_nonzero(matrix) == np.count_nonzero(matrix == 1):
        return {}
    sample = matrix[rows[:: max(1, len(rows) * matrix.shape[1] // _SAMPLE)]]
    return {"scales": [Scale.fit(column) for column in np.ascontiguousarray(sample.T)]}


def _features_of(graphs: Graphs, unit: Unit, name: str, rows: NDArray) -> Iterator[Feature]:
    """Yield a column's feature, or one for each column of a matrix that holds codes."""
    column: Any = graphs.tables[unit][name]
    whole = Feature(unit=unit, name=name, width=column.shape[1] if is_matrix(column) else None)
    if is_matrix(column) and categories.may_hold_codes(graphs, unit, name):
        parts = [replace(whole, part=part).fitted(graphs, rows) for part in range(whole.columns)]
        if any(part.categories is not None for part in parts):
            yield from parts
            return
    yield whole.fitted(graphs, rows)


def fit_features(graphs: Graphs, training: NDArray, labels: Collection[str]) -> list[Feature]:
    """Choose codings for all columns but the labels, from the graphs numbered in ``training``."""
    chosen = np.isin(np.arange(graphs.complex.num_graphs), training)
    features: list[Feature] = []
    for unit, table in graphs.tables.items():
        if names := sorted(table.keys() - set(labels)):
            rows = np.flatnonzero(chosen[graphs.owners(unit)])
            for name in names:
                features += _features_of(graphs, unit, name, rows)
    return features
