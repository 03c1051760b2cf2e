"""What to predict: find the label column, infer the task, and code the labels as numbers."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from coface.data.columns import Categories, Column, number
from coface.data.graphs import Graphs, Unit
from coface.nn import Level

_KINDS = ("classification", "regression")
TASKS = (
    *_KINDS,
    *(f"{level}-{kind}" for level in ("node", "edge", "graph") for kind in _KINDS),
    "flow-regression",
    "link-prediction",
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


def _class_name(text: str) -> str:
    """Spell a whole number one way, since spreadsheets and pandas write 1 as 1.0."""
    whole, _, fraction = text.partition(".")
    return whole if fraction and not fraction.strip("0") and np.isfinite(number(text)) else text


def _as_categories(column: Column) -> Categories:
    if isinstance(column, Categories):
        return column
    if column.ndim > 1:
        raise ValueError("Expected one class per row, got several label columns.")
    return Categories.of(None if np.isnan(value) else value for value in column.tolist())


def _is_quantity(column: Column) -> bool:
    """Guess whether labels are quantities: fractions, or many whole numbers that rarely repeat."""
    if not isinstance(column, Categories):
        return True
    values = np.array([number(name) for name in column.names])
    if not column.guessed or not len(values) or np.isnan(values).any():
        return False
    consecutive = np.ptp(values) < len(values) and (column.codes >= 0).sum() >= 3 * len(values)
    return bool((values != values.round()).any() or (len(values) > 20 and not consecutive))


@dataclass(frozen=True, kw_only=True)
class Target:
    """The task, and how its labels are coded.

    Attributes
    ----------
    level : {"node", "edge", "flow", "link", "graph"}
    column : str
    classes : list of str, optional
        The class names, or None for regression.
    outputs : int
    """

    level: Level
    column: str
    classes: list[str] | None
    outputs: int

    @property
    def unit(self) -> Unit:
        """The table that holds the labels."""
        return self.level if self.level in ("node", "graph") else "edge"

    @property
    def task(self) -> str:
        """The task's name in `TASKS`."""
        kind = "prediction" if self.level == "link" else _KINDS[self.classes is None]
        return f"{self.level}-{kind}"

    @classmethod
    def infer(cls, graphs: Graphs, task: str | None = None, label: str = "label") -> Target:
        """Work out the task from the column ``label``, unless ``task`` names it."""
        task, label = task_name(task), label.strip().lower()
        if task == "link-prediction":
            return cls(level="link", column=label, classes=["0", "1"], outputs=2)
        level, _, kind = (task or "").rpartition("-")
        wanted = "edge" if level == "flow" else level
        units = [u for u, table in graphs.tables.items() if label in table and wanted in ("", u)]
        units = [
            unit for unit in units if getattr(graphs.tables[unit][label], "names", True)
        ] or units[:1]
        if not units:
            columns = ", ".join(f"{u} {n!r}" for u, table in graphs.tables.items() for n in table)
            raise ValueError(
                f"{graphs.name} has no {wanted + ' ' * bool(wanted)}column {label!r} to predict "
                f"(its columns: {columns or 'none'}). Name one with --label, or use --task "
                "link-prediction."
            )
        if len(units) > 1:
            raise ValueError(
                f"{graphs.name} has {' and '.join(units)} labels. Choose with --task, such as "
                f"{units[-1]}-classification."
            )
        column = graphs.tables[units[0]][label]
        found: Level = (
            "flow" if level == "flow" or (units[0], label) == ("edge", "flow") else units[0]
        )
        if kind == "regression" or (not kind and (found == "flow" or _is_quantity(column))):
            width = 1 if isinstance(column, Categories) or column.ndim == 1 else column.shape[1]
            return cls(level=found, column=label, classes=None, outputs=width)
        column = _as_categories(column)
        column.warn_of_twins(f"The label column {label!r}")
        names = sorted({_class_name(name) for name in column.names})
        if not any(np.isnan(number(name)) for name in names):
            names.sort(key=number)
        if not 2 <= len(names) <= MAX_CLASSES:
            raise ValueError(
                f"{graphs.name}: the {units[0]} column {label!r} has {len(names):,} class(es), "
                f"{names[:3]}. Classification needs from 2 to {MAX_CLASSES:,}."
            )
        return cls(level=units[0], column=label, classes=names, outputs=len(names))

    def encode(self, graphs: Graphs) -> NDArray:
        """Return a label per node, edge or graph.

        Classes come as ``[items]`` int64 with -1 for none, values as ``[items, outputs]`` float32
        with NaN for none. A flow runs from its edge's lower node to the higher.
        """
        where = f"{graphs.name}: the {self.unit} column {self.column!r}"
        column = graphs.tables[self.unit].get(self.column)
        if column is None:
            raise ValueError(f"{where}, which holds the labels, is missing.")
        if self.classes is not None:
            column, places = _as_categories(column), {n: i for i, n in enumerate(self.classes)}
            values = column.lookup([places.get(_class_name(n), -1) for n in column.names], -1)
            wrong, expected = (values < 0) & (column.codes >= 0), "a class seen in training"
        else:
            expected = "a finite number"
            if isinstance(column, Categories):
                values = column.lookup(map(number, column.names), np.nan)[:, None]
                wrong = ~np.isfinite(values[:, 0]) & (column.codes >= 0)
            else:
                values = column.reshape(len(column), self.outputs)
                wrong = np.zeros(len(values), bool)
            wrong |= (np.abs(values) > np.finfo(np.float32).max).any(1)
        if wrong.any():
            row = int(wrong.argmax())
            got = column.names[column.codes[row]] if isinstance(column, Categories) else column[row]
            raise ValueError(
                f"{where} has {got} for {graphs.describe(self.unit, row)}: not {expected}."
            )
        values = values.astype(np.int64 if self.classes else np.float32)
        return self._per_edge(graphs, values) if self.unit == "edge" else values

    def _per_edge(self, graphs: Graphs, values: NDArray) -> NDArray:
        if self.level == "flow":
            values = values * graphs.directions[:, None].astype(np.float32)
        rows = np.flatnonzero(is_labelled(values) & (graphs.edge_of_row >= 0))
        merged = values[graphs.first_rows]
        merged[graphs.edge_of_row[rows]] = values[rows]
        differs = merged[graphs.edge_of_row[rows]] != values[rows]
        if differs.any():
            edge = graphs.describe("edge", rows[differs.nonzero()[0][0]])
            raise ValueError(f"{graphs.name}: {edge} is listed with different labels.")
        return merged


def is_labelled(targets: NDArray) -> NDArray:
    """Say which rows of `Target.encode`'s result hold a label."""
    return targets >= 0 if targets.ndim == 1 else ~np.isnan(targets).any(1)
