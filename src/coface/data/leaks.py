"""Notice an input that nearly gives the label by itself, as a copy or a consequence of it does."""

import warnings
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from coface.data.features import Feature
from coface.data.graphs import Graphs
from coface.data.labels import Target

#: The share of the labels' variation that one column must explain.
_NEARLY = 0.8
#: With fewer training labels, chance explains too much. More than the most are not needed.
_FEWEST, _MOST = 20, 3000


def explained(column: NDArray, labels: NDArray) -> float:
    """Return how much more alike two labels are if their rows are next in the column's order.

    That is 1 if the column decides the label, and about 0 if it says nothing. Rows must come in
    random order. ``labels`` is ``[rows]`` classes or ``[rows, outputs]`` values.
    """
    ordered = labels[column.argsort(kind="stable")]
    if labels.ndim == 1:
        shares = np.bincount(labels) / len(labels)
        between, by_chance = (ordered[1:] != ordered[:-1]).mean(), 1 - np.square(shares).sum()
        return float(1 - between / by_chance) if by_chance > 0 else 0.0
    between, by_chance = np.square(np.diff(ordered, axis=0)).mean(0), 2 * ordered.var(0)
    return float((1 - between[by_chance > 0] / by_chance[by_chance > 0]).max(initial=0))


def _ranks(values: NDArray) -> NDArray:
    """Replace each column's values by their ranks, so that no outlier decides."""
    return np.column_stack([np.searchsorted(np.sort(column), column) for column in values.T]) * 1.0


def _rows(graphs: Graphs, target: Target, feature: Feature, items: NDArray) -> NDArray | None:
    """Return a row of the feature's table for each item: its own, or one in its graph."""
    owners = graphs.owners("node")
    if target.unit == "edge":
        rows = graphs.first_rows[items]
        nodes = graphs.edge_rows[0, rows]
        return {"edge": rows, "node": nodes, "graph": owners[nodes]}[feature.unit]
    if feature.unit == target.unit:
        return items
    if feature.unit == "edge" or not graphs.complex.sizes[:, 0].all():
        return None
    return owners[items] if feature.unit == "graph" else graphs.complex.offsets[0, items]


def warn_of_leaks(
    graphs: Graphs, target: Target, features: Sequence[Feature], targets: NDArray, training: NDArray
) -> None:
    """Name the columns that nearly give the labels of the items that ``training`` marks."""
    if target.level == "link" or graphs.has_protocol or np.count_nonzero(training) < _FEWEST:
        return
    items = np.random.default_rng(0).permutation(np.flatnonzero(training))[:_MOST]
    labels = targets[items]
    if target.level == "flow":  # As the rows have it.
        labels = labels * graphs.directions[graphs.first_rows[items], None]
    if not target.classes:
        labels = _ranks(labels)
    leaks = []
    for feature in (feature for feature in features if feature.categories != []):
        if (rows := _rows(graphs, target, feature, items)) is not None:
            shares = [explained(column, labels) for column in feature.values(graphs)[rows].T]
            if max(shares, default=0) > _NEARLY:
                place = f" (its column {np.argmax(shares)})" if len(shares) > 1 else ""
                leaks.append(f"{feature.name!r}{place}")
    if leaks:
        warnings.warn(
            f"The column {' and the column '.join(leaks[:10])} alone nearly gives the label "
            f"{target.column!r}. If it will not be known when you predict, leave it out with "
            "--exclude.",
            stacklevel=2,
        )
