"""What to predict: find the label columns, and infer the task from them."""

import warnings
from collections.abc import Sequence

import msgspec
import numpy as np

from coface.columns import (
    Categories,
    Column,
    as_categories,
    class_name,
    column_name,
    number,
    single_columns,
    width_of,
    without_value,
)
from coface.data.graphs import FLOW, Graphs, rank_of
from coface.data.label_rules import (
    LABELLED_UNITS,
    are_captions,
    fitting_rows,
    is_quantity,
    labelled_unit,
    stand_in,
)
from coface.data.listing import listing_of
from coface.data.sides import sides_of
from coface.data.targets import merged_by_edge, row_targets
from coface.tasks import AnyTask, Classes, Flows, Labels, Level, Links, Values

_KINDS = ("classification", "multilabel", "regression")
TASKS = (
    *_KINDS,
    *(f"{unit}-{kind}" for unit in LABELLED_UNITS for kind in _KINDS),
    "flow-regression",
    "link-prediction",
    "hyperedge-prediction",
)
_CHALLENGE_TASKS = {
    "community-detection": "node-classification",
    "triangle-counting": "graph-regression",
}
MAX_CLASSES = 10_000


def task_name(task: str | None) -> str | None:
    """Return a task's name in `TASKS`. The challenge's two names are understood too."""
    task = task and task.replace("_", "-")
    task = _CHALLENGE_TASKS.get(task or "", task)
    if task not in (None, *TASKS):
        raise ValueError(f"Expected a task among {', '.join(TASKS)}; got {task!r}.")
    return task


def label_names(label: str | Sequence[str]) -> list[str]:
    """Return the names of one or more label columns, each once."""
    names = list(dict.fromkeys(map(column_name, [label] if isinstance(label, str) else label)))
    if not names:
        raise ValueError("Expected at least one label column.")
    return names


def infer_task(
    graphs: Graphs,
    task: str | None = None,
    label: str | Sequence[str] = "label",
    split: int | None = 0,
) -> AnyTask:
    """Work out the task from the label columns, unless ``task`` names it.

    The test labels of the stored ``split``, if there is one, play no part in that.
    """
    task, labels = task_name(task), label_names(label)
    if task == "hyperedge-prediction" and graphs.hyperedges is None:
        raise ValueError(f"{graphs.name} has no hyperedges. For its edges, use link-prediction.")
    if task in ("link-prediction", "hyperedge-prediction"):
        return _of_links(graphs, labels, split)
    wanted, _, kind = (task or "").rpartition("-")
    units = {labelled_unit(graphs, name, "edge" if wanted == "flow" else wanted) for name in labels}
    if len(units) > 1:
        raise ValueError(f"Expected labels in one table, got {' and '.join(sorted(units))} labels.")
    (unit,) = units
    rows, given = fitting_rows(graphs, unit, split), [graphs.tables[unit][n] for n in labels]
    if len(labels) > 1 and max(map(width_of, given)) > 1:
        raise ValueError("Expected a column of vectors to be the only label.")
    columns = [without_value(y, graphs.layout.no_label)[rows] for y in single_columns(given)]
    if not graphs.has_protocol:
        columns = [y.compacted() if isinstance(y, Categories) else y for y in columns]
    names = labels if len(columns) == len(labels) else list(map(str, range(len(columns))))
    level: Level = "flow" if wanted == "flow" or (unit, labels) == ("edge", [FLOW]) else unit  # type: ignore[assignment]
    level = "cell" if unit.endswith("cell") else level
    found: AnyTask
    if kind == "regression" or (
        not kind and (level == "flow" or _are_values(graphs, columns, names))
    ):
        values = Flows if level == "flow" else Values
        found = values(level=level, labels=labels, names=names, no_label=graphs.layout.no_label)
    else:
        found = _of_classes(
            graphs,
            "edge" if level == "flow" else level,
            labels,
            dict(zip(names, columns, strict=True)),
        )
    if level == "cell":
        return msgspec.structs.replace(found, cell_rank=rank_of(unit))
    if found.level == "edge" and _rows_have_own_labels(graphs, found, rows):
        return msgspec.structs.replace(found, level="row")
    return found


def _are_values(graphs: Graphs, columns: Sequence[Column], names: Sequence[str]) -> bool:
    """Say whether any label is a quantity. The others must then be numbers too."""
    if graphs.has_protocol:
        return not isinstance(columns[0], Categories)
    are_quantities = list(map(is_quantity, columns))
    if not any(are_quantities):
        return False
    for name, column, is_one in zip(names, columns, are_quantities, strict=True):
        if not is_one and any(np.isnan(number(text)) for text in getattr(column, "names", ())):
            raise ValueError(
                f"The label {name!r} holds classes, and {names[are_quantities.index(True)]!r} "
                "holds quantities. Train a model for each kind."
            )
    return True


def _sorted_classes(names: set[str]) -> list[str]:
    are_numbers = not any(np.isnan(number(name)) for name in names)
    return sorted(sorted(names), key=number) if are_numbers else sorted(names)


def _of_classes(
    graphs: Graphs, level: Level, labels: list[str], columns: dict[str, Column]
) -> Classes | Labels:
    def where(name: str) -> str:
        place = f"{name!r}" if name in labels else f"{labels[0]!r} (its column {name})"
        return f"{graphs.name}: the {level} column {place}"

    seen = {}
    for name, given in columns.items():
        column = as_categories(given)
        if are_captions(column):
            raise ValueError(
                f"{where(name)} has another text in each row, and so holds no classes."
            )
        column = column if graphs.has_protocol else column.respelled(where(name))
        seen[name] = set(map(class_name, column.names))
    every, no_label = set.union(*seen.values()), graphs.layout.no_label
    if no_label is None:
        no_label = stand_in(_sorted_classes(every), where(labels[0]))
    every, parts = every - {no_label}, []
    for name, own in seen.items():
        # A rare label may show only one of the two classes that all labels share.
        classes = _sorted_classes(every if len(every) == 2 and own else own - {no_label})
        if not 2 <= len(classes) <= MAX_CLASSES:
            raise ValueError(
                f"{where(name)} has {len(classes):,} class(es), {classes[:3]}. Classification "
                f"needs from 2 to {MAX_CLASSES:,}."
            )
        parts.append(Classes(level=level, labels=[name], classes=classes, no_label=no_label))
    if len(parts) == 1:
        return parts[0]
    return Labels(level=level, labels=labels, parts=parts, no_label=no_label)


def _rows_have_own_labels(graphs: Graphs, task: AnyTask, fitting: np.ndarray) -> bool:
    """Say whether each row of the table of edges is an item, and not each pair of nodes."""
    listing = listing_of(graphs, task.labels)
    if listing.varied or (listing.directed and not listing.guessed):
        return True
    targets = row_targets(graphs, task)
    targets[~fitting] = task.gap
    return len(merged_by_edge(graphs, task, targets)[1]) > 0


def _of_links(graphs: Graphs, labels: list[str], split: int | None) -> Links:
    stored = graphs.splits[0] if graphs.splits and split is not None else None
    is_stored = stored is not None and stored.unit in ("edge", "hyperedge", "graph")
    if stored is not None and not is_stored:
        message = f"The stored split is of {stored.unit}s: links get a split of their own."
        warnings.warn(message, stacklevel=2)
    if graphs.hyperedges is not None:
        return Links(level="hyperlink", labels=labels, classes=["0", "1"], stored_split=is_stored)
    marks = graphs.tables["edge"].get(labels[0])
    if marks is not None and not is_quantity(marks):
        message = f"Every listed edge counts as a link, whatever its {labels[0]!r}"
        warnings.warn(f"{message}. To predict that, use --task edge-classification.", stacklevel=2)
    return Links(
        level="link",
        labels=labels,
        classes=["0", "1"],
        two_sided=sides_of(graphs.without_held_out_edges(split)) is not None,
        stored_split=is_stored,
    )
