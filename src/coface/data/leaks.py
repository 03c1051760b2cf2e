"""Notice an input that nearly gives the label by itself, as a copy or a consequence of it does."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from coface.columns import is_sparse
from coface.data.features import Feature
from coface.data.graphs import Graphs
from coface.data.items import items_of
from coface.tasks import Links, Task

#: The share of the labels' variation that one column must explain.
_NEARLY = 0.8
#: With fewer training labels, chance explains too much. More than the most are not needed.
_FEWEST, _MOST = 20, 3000
#: Of many labels, the first are checked. Of sparse columns, those with this share of nonzeros.
_MOST_LABELS, _SPARSE_SHARE = 32, 0.01


def explained(columns: NDArray, labels: NDArray, are_values: bool) -> NDArray:
    """Return how much more alike two labels are if their rows are next in a column's order.

    That is 1 if the column decides the label, and about 0 if it says nothing. ``columns`` is
    ``[rows, count]`` and ``labels`` is ``[rows]``, with the rows in random order.
    """
    if are_values:  # Ranks, so that no outlier decides.
        labels = np.searchsorted(np.sort(labels), labels).astype(float)
    ordered = labels[columns.T.argsort(kind="stable")]
    if are_values:
        between, by_chance = np.square(np.diff(ordered)).mean(1), 2 * labels.var()
    else:
        shares = np.bincount(labels) / len(labels)
        between, by_chance = (np.diff(ordered) != 0).mean(1), 1 - np.square(shares).sum()
    return 1 - between / by_chance if by_chance > 0 else np.zeros(len(ordered))


def _rows(graphs: Graphs, task: Task, unit: str, items: NDArray) -> NDArray | None:
    """Return a row of the table ``unit`` for each item: its own, or one in its graph."""
    found = items_of(graphs, task.level, task.rank)
    rows, owners = found.rows[items], found.owners[items]
    if unit == task.unit:
        return rows
    if unit == "node" and task.unit == "edge":
        return graphs.edge_rows[0, rows]
    if unit == "node" and task.unit == "graph" and graphs.complex.sizes[:, 0].all():
        return graphs.complex.offsets[0, owners]
    return owners if unit == "graph" else None


def _sampled(values: Any, rows: NDArray) -> tuple[NDArray, NDArray]:
    """Return some rows and the numbers of their columns: of sparse ones, only the fuller."""
    if not is_sparse(values):
        return values[rows], np.arange(values.shape[1])
    sample = values[rows]
    full = np.flatnonzero(np.bincount(sample.indices) > _SPARSE_SHARE * len(rows))
    return sample[:, full].toarray(), full


def warn_of_leaks(
    graphs: Graphs, task: Task, features: Sequence[Feature], targets: NDArray, training: NDArray
) -> None:
    """Name the columns that nearly give the labels of the items that ``training`` marks."""
    if isinstance(task, Links) or graphs.has_protocol or np.count_nonzero(training) < _FEWEST:
        return
    items = np.random.default_rng(0).permutation(np.flatnonzero(training))[:_MOST]
    labels = targets[items].reshape(len(items), -1)[:, :_MOST_LABELS]
    if task.splits_by_place:  # Any column that tells the places apart would seem to give the label.
        return
    if task.level == "flow":  # As the rows have it.
        labels = task.turned(labels, graphs.directions[graphs.first_rows[items]])
    places = {unit: _rows(graphs, task, unit, items) for unit in graphs.tables}
    leaks = []
    for feature in features:
        if feature.categories == [] or (rows := places[feature.unit]) is None:
            continue
        values, numbers = _sampled(feature.values(graphs), rows)
        shares = np.zeros(len(numbers))
        for label, given in zip(labels.T, task.has_label(labels).T, strict=True):
            if given.sum() >= _FEWEST:
                shares = np.maximum(
                    shares, explained(values[given], label[given], task.is_regression)
                )
        if shares.max(initial=0) > _NEARLY:
            is_matrix = feature.categories is None and feature.columns > 1
            place = f" (its column {numbers[shares.argmax()]})" if is_matrix else ""
            leaks.append(f"{feature.title!r}{place}")
    if leaks:
        warnings.warn(
            f"The column {' and the column '.join(leaks[:10])} alone nearly gives the label "
            f"{' or '.join(map(repr, task.labels))}. If it will not be known when you predict, "
            "leave it out with --exclude.",
            stacklevel=2,
        )
