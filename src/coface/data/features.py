"""Turn columns into model inputs, in a way that a run can store and repeat on new data."""

from __future__ import annotations

import warnings
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from coface.complexes import Complex
from coface.data.columns import Categories, Column, number
from coface.data.graphs import Graphs, Unit

#: The most frequent values of a text column that get an input each.
MAX_CATEGORIES = 256
#: The edge column whose values run from source to target.
FLOW = "flow"


@dataclass(frozen=True, kw_only=True)
class Feature:
    """How one column becomes inputs.

    Text becomes one 0/1 input per name in ``categories``. A column of numbers is standardised, and
    has a second input that marks missing values if ``gaps`` is set. A matrix of ``width`` columns
    is used as it is.
    """

    unit: Unit
    name: str
    categories: list[str] | None = None
    width: int | None = None
    mean: float = 0.0
    deviation: float = 1.0
    gaps: bool = False

    @property
    def is_flow(self) -> bool:
        """Whether the column changes sign with the direction of its edge."""
        return (self.unit, self.name) == ("edge", FLOW) and self.categories is None

    @classmethod
    def fit(cls, unit: Unit, name: str, column: Column) -> Feature:
        """Choose the coding from the training rows of a column."""
        if isinstance(column, Categories):
            counts = np.bincount(column.codes + 1, minlength=len(column.names) + 1)[1:]
            ranked = sorted((-n, text) for n, text in zip(counts, column.names, strict=True) if n)
            names = [text for count, text in ranked[:MAX_CATEGORIES] if count < -1]
            if len(ranked) > MAX_CATEGORIES or (ranked and not names):
                warnings.warn(
                    f"The {unit} column {name!r} has {len(ranked):,} different values. The "
                    f"{len(names)} most frequent of those that repeat are used as features.",
                    stacklevel=2,
                )
            column.warn_of_twins(f"The {unit} column {name!r}")
            return cls(unit=unit, name=name, categories=sorted(names))
        if column.ndim == 2:
            return cls(unit=unit, name=name, width=column.shape[1])
        known = column[np.isfinite(column)].astype(np.float64)
        gaps = len(known) < len(column)
        if np.isin(known, (0, 1)).all():
            return cls(unit=unit, name=name, gaps=gaps)
        mean = 0.0 if (unit, name) == ("edge", FLOW) else float(known.mean())
        deviation = float(np.sqrt(np.square(known - mean).mean()))
        deviation = deviation if deviation > 1e-12 * abs(mean) else 1.0
        return cls(unit=unit, name=name, mean=mean, deviation=deviation, gaps=gaps)

    def encode(self, graphs: Graphs) -> NDArray:
        """Return the inputs for each row of this column in ``graphs``, as float32."""
        where = f"{graphs.name}: the {self.unit} column {self.name!r}"
        column = graphs.tables[self.unit].get(self.name)
        if column is None:
            if self.categories == []:
                return np.zeros((graphs.count(self.unit), 0), np.float32)
            raise ValueError(f"{where}, which the model was trained with, is missing.")
        width = None if isinstance(column, Categories) or column.ndim == 1 else column.shape[1]
        if width != self.width:
            raise ValueError(f"{where} has {width or 1} values per row, not {self.width or 1}.")
        if self.categories is not None:
            return _one_hot(column, self.categories, where)
        if isinstance(column, Categories):
            values = column.lookup(map(number, column.names), np.nan)
            if (text := np.isnan(values) & (column.codes >= 0)).any():
                row = int(text.argmax())
                raise ValueError(
                    f"{where} held numbers in training, but {graphs.describe(self.unit, row)} has "
                    f"{column.names[column.codes[row]]!r}."
                )
            column = values
        with np.errstate(over="ignore"):
            if width is None:
                missing = np.isnan(column)
                scaled = np.where(missing, 0, (column - self.mean) / self.deviation)
                column = np.column_stack([scaled, missing][: 1 + self.gaps])
            inputs = np.asarray(column, np.float32)
        if not np.isfinite(inputs).all():
            row = int(np.isfinite(inputs).all(1).argmin())
            raise ValueError(f"{where} is not finite for {graphs.describe(self.unit, row)}.")
        return inputs


def _one_hot(column: Column, categories: list[str], where: str) -> NDArray:
    """Mark each row's category. A value that is none of them, in any letter case, marks nothing."""
    if isinstance(column, Categories):
        places = {
            key: n for fold in (str.lower, str) for n, key in enumerate(map(fold, categories))
        }
        found = [places.get(name, places.get(name.lower(), -1)) for name in column.names]
        marks, given = (
            column.lookup(found, -1)[:, None] == np.arange(len(categories)),
            column.codes >= 0,
        )
    else:  # In this file every value of the text column happens to be a number.
        marks = column[:, None] == np.array([number(name) for name in categories])
        given = ~np.isnan(column)
    unknown = np.count_nonzero(given & ~marks.any(1))
    if 0 < len(categories) < MAX_CATEGORIES and unknown > 0.01 * len(marks):
        message = f"{where} has {unknown:,} values that did not repeat in training"
        warnings.warn(f"{message}. They count as missing.", stacklevel=2)
    return marks.astype(np.float32)


def fit_features(graphs: Graphs, training: NDArray, label: str) -> list[Feature]:
    """Choose codings for all columns but the labels, from the graphs numbered in ``training``."""
    chosen = np.isin(np.arange(graphs.complex.num_graphs), training)
    nodes = chosen[graphs.complex.segments(0).index.array]
    features = []
    for unit, table in graphs.tables.items():
        for name in sorted(name for name in table if name != label):
            column = table[name]
            if isinstance(column, Categories) or column.ndim == 1:
                rows = {"node": nodes, "edge": nodes[graphs.edge_rows[0]], "graph": chosen}[unit]
                column = column[rows]
            features.append(Feature.fit(unit, name, column))
    return features


def _sums(index: NDArray, values: NDArray, count: int) -> NDArray:
    sums = np.zeros((count, values.shape[1]), np.float32)
    np.add.at(sums, index, values)
    return sums


def _per_edge(graphs: Graphs, values: NDArray) -> NDArray:
    """Average the rows that name each edge."""
    edges, count = graphs.edge_of_row + 1, graphs.complex.num_cells[1] + 1
    return _sums(edges, values, count)[1:] / np.bincount(edges, minlength=count)[1:, None]


def _with_flow(complex: Complex, x: NDArray, flow: NDArray) -> tuple[NDArray, NDArray]:
    """Describe a flow by inputs that do not depend on which way the edges point.

    An edge gets the flow's size and the flow times the change in its nodes' features. A node gets
    its net inflow.
    """
    u, v = complex.edges.T
    inflow = _sums(v, flow, len(x)) - _sums(u, flow, len(x))
    return np.hstack([x, inflow]), np.hstack([np.abs(flow), flow * (x[v] - x[u])])


def encode_features(graphs: Graphs, features: list[Feature]) -> tuple[NDArray, NDArray | None]:
    """Return the inputs of the nodes and of the edges, if they have any, as float32 matrices.

    A graph's columns go to each of its nodes. Nodes without any get ``log(1 + degree)``.
    """
    complex, nodes, edges, flow = graphs.complex, [], [], None
    for feature in features:
        inputs = feature.encode(graphs)
        if not inputs.shape[1]:
            continue
        if feature.is_flow:
            flow = _per_edge(graphs, inputs[:, :1] * graphs.directions[:, None])
            inputs = inputs[:, 1:]
        if feature.unit == "edge":
            edges.append(_per_edge(graphs, inputs))
        else:
            nodes.append(
                inputs[complex.segments(0).index.array] if feature.unit == "graph" else inputs
            )
    nodes = nodes or [np.log1p(complex.neighbours.counts)[:, None]]
    x = nodes[0] if len(nodes) == 1 else np.hstack(nodes)
    if flow is not None:
        x, along = _with_flow(complex, x, flow)
        edges.append(along)
    return np.asarray(x, np.float32), np.hstack(edges).astype(np.float32) if edges else None
