"""The labels of a task, as one row of targets for each item."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from coface.data.graphs import Graphs
from coface.data.items import items_of
from coface.tasks import Task


def row_targets(graphs: Graphs, task: Task) -> NDArray:
    """Return `Task.encode` for each row of the table that holds the labels."""

    def where(label: str) -> str:
        return f"{graphs.name}: the {task.unit} column {label!r}"

    def locate(label: str, row: int, value: Any) -> str:
        return f"{where(label)} has {value} for {graphs.describe(task.unit, row)}"

    graphs.refuse_unreadable(*task.labels)
    table = graphs.tables.get(task.unit, {})
    if missing := [label for label in task.labels if label not in table]:
        raise ValueError(f"{where(missing[0])}, which holds the labels, is missing.")
    return task.encode([table[label] for label in task.labels], locate)


def merged_by_edge(graphs: Graphs, task: Task, targets: NDArray) -> tuple[NDArray, NDArray]:
    """Give each edge the labels of its rows. Also return the rows that disagree with another."""
    targets = task.turned(targets, graphs.directions)
    entries = targets.reshape(len(targets), task.entries)
    rows, columns = np.nonzero(task.has_label(entries) & (graphs.edge_of_row >= 0)[:, None])
    merged, places = entries[graphs.first_rows], (graphs.edge_of_row[rows], columns)
    merged[places] = entries[rows, columns]
    agree = np.isclose(merged[places], entries[rows, columns], 1e-7, 0)
    return merged.reshape(-1, *targets.shape[1:]), rows[~agree]


def encode_labels(graphs: Graphs, task: Task) -> NDArray:
    """Return the targets of each item: see `coface.data.items.Items`."""
    targets = row_targets(graphs, task)
    if task.level == "row":
        return targets[items_of(graphs, "row").rows]
    if task.unit != "edge":
        return targets
    merged, disagreeing = merged_by_edge(graphs, task, targets)
    if len(disagreeing):
        advice = " To predict for each row, train with --directed."
        if task.level == "flow":
            advice = (
                " If the rows are snapshots, name the column that tells which with --graph-column."
            )
        edge = graphs.describe("edge", disagreeing[0])
        raise ValueError(f"{graphs.name}: {edge} is listed with different labels.{advice}")
    return merged
