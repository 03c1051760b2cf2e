"""What to predict: find the label column, infer the task, and code the labels as numbers."""

from __future__ import annotations

import warnings
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from coface.data.columns import GAPS, Categories, Column, column_name, number, quantities
from coface.data.graphs import Graphs, Unit
from coface.data.sides import sides_of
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
#: Up to so many different whole numbers are classes.
_FEW = 20
#: The square of a larger error would overflow.
_LARGEST = 1e150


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
    """Return labels as text. Numbers may be classes or quantities, as they may in a table."""
    if isinstance(column, Categories):
        return column
    if column.ndim > 1:
        raise ValueError("Expected one class per row, got several label columns.")
    is_known = ~np.isnan(column)
    distinct, places = np.unique(column[is_known], return_inverse=True)
    codes = np.full(len(column), -1)
    codes[is_known] = places
    return Categories(codes, [str(value) for value in distinct.tolist()], guessed=True)


def _without(column: Column, no_label: str | None) -> Column:
    """Return the labels with a gap in place of the value that stands for none."""
    if not no_label:
        return column
    if not isinstance(column, Categories):
        return np.where(column == number(no_label), np.nan, column)
    is_gap = [_class_name(name).lower() == _class_name(no_label).lower() for name in column.names]
    return replace(column, codes=np.where(column.lookup(is_gap, False), -1, column.codes))


def _is_quantity(column: Column) -> bool:
    """Guess whether labels are quantities: fractions, or many whole numbers that rarely repeat."""
    if not isinstance(column, Categories):
        if column.ndim > 1:
            return True
        values, count = np.unique(column[~np.isnan(column)]), np.count_nonzero(~np.isnan(column))
    elif column.guessed:
        values, count = np.array([number(name) for name in column.names]), (column.codes >= 0).sum()
    else:
        return quantities(column) is not None and len(column.names) > _FEW
    if not len(values) or np.isnan(values).any():
        return False
    # One value, such as -1 or -100, may stand for no label.
    counted = np.sort(values)[int((values < 0).sum() == 1) :]
    consecutive = len(counted) and np.ptp(counted) < len(values) <= count / 3
    return bool((values != values.round()).any() or (len(values) > _FEW and not consecutive))


def _are_captions(column: Column) -> bool:
    """Say whether labels are words of which none repeats, as in a drawing."""
    if not isinstance(column, Categories) or len(column.names) < 3 or _is_quantity(column):
        return False
    is_text = any(np.isnan(number(name)) for name in column.names)
    return is_text and np.bincount(column.codes + 1)[1:].max(initial=0) == 1


def _stand_in(names: list[str], where: str) -> str | None:
    """Return the class name that plainly stands for no label, such as -1 beside 0, 1 and 2."""
    values = np.array([number(name) for name in names])
    others = np.sort(values[values >= 0])
    is_counted = len(others) == len(names) - 1 >= 2 and np.array_equal(
        np.diff(others), np.ones(len(others) - 1)
    )
    if is_counted and others[0] <= 1 and (values < 0).any():
        name = names[int(values.argmin())]
        if len(others) > 2 or others[0] == 1 or name != "-1":  # -1, 0 and 1 may be a scale.
            warnings.warn(
                f"{where} has {name} beside {others[0]:g} to {others[-1]:g}, so {name} counts as "
                "no label. If it is a class, pass --no-label ''.",
                stacklevel=2,
            )
            return name
    doubtful = [
        name
        for name in names
        if name.lower() in (*GAPS[:4], "?", "unknown", "unlabelled", "unlabeled")
    ]
    if doubtful or (is_counted and "-1" in names):
        name = doubtful[0] if doubtful else "-1"
        message = f"{where} has the class {name!r}. If that means no label, pass --no-label={name}."
        warnings.warn(message, stacklevel=2)
    return None


def _labelled_unit(graphs: Graphs, label: str, wanted: str) -> Unit:
    """Return the table that holds the labels. ``wanted`` is its name, or empty for any."""
    units = [
        unit for unit, table in graphs.tables.items() if label in table and wanted in ("", unit)
    ]
    if not units:
        columns = [f"{unit} {name!r}" for unit, table in graphs.tables.items() for name in table]
        raise ValueError(
            f"{graphs.name} has no {wanted + ' ' * bool(wanted)}column {label!r} to predict "
            f"(its columns: {', '.join(columns[:30]) or 'none'}). Name one with --label, or use "
            "--task link-prediction."
        )
    if len(units) > 1:
        columns_of = {unit: graphs.tables[unit][label] for unit in units}
        usable = [
            u for u, c in columns_of.items() if getattr(c, "names", True) and not _are_captions(c)
        ]
        units = usable or units[:1]
    if len(units) > 1:
        raise ValueError(
            f"{graphs.name} has {' and '.join(units)} labels. Choose with --task, such as "
            f"{units[-1]}-classification."
        )
    return units[0]


def _for_fitting(graphs: Graphs, unit: Unit, column: Column, split: int | None) -> Column:
    """Return the labels that training may see: those of a stored split's test part are not."""
    if graphs.has_protocol:
        return column
    if split is not None and 0 <= split < len(graphs.splits):
        stored = graphs.splits[split]
        if stored.unit in (unit, "graph"):
            members = np.arange(len(column)) if stored.unit == unit else graphs.owners(unit)
            seen = np.isin(members, np.r_[stored.train, stored.validation])
            column = column[seen if len(stored.train) else ~np.isin(members, stored.test)]
    return column.compacted() if isinstance(column, Categories) else column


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
    no_label : str, optional
        The value that stands for a missing label.
    centre, step : list of float, optional
        For values that float32 cannot carry: the model predicts ``(value - centre) / step``.
    two_sided : bool
        For links: they join two sides, and so must every pair that the model is asked about.
    stored_split : bool
        For links: the data says which are for training, validation and testing.
    """

    level: Level
    column: str
    classes: list[str] | None
    outputs: int
    no_label: str | None = None
    centre: list[float] | None = None
    step: list[float] | None = None
    two_sided: bool = False
    stored_split: bool = False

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
    def infer(
        cls, graphs: Graphs, task: str | None = None, label: str = "label", split: int | None = 0
    ) -> Target:
        """Work out the task from the column ``label``, unless ``task`` names it.

        The test labels of the stored ``split``, if there is one, play no part in that.
        """
        task, label = task_name(task), column_name(label)
        if task == "link-prediction":
            return cls._of_links(graphs, label, split)
        level, _, kind = (task or "").rpartition("-")
        unit = _labelled_unit(graphs, label, "edge" if level == "flow" else level)
        no_label = graphs.layout.no_label
        column = _for_fitting(graphs, unit, _without(graphs.tables[unit][label], no_label), split)
        is_flow = level == "flow" or (unit, label) == ("edge", "flow")
        is_count = graphs.has_protocol and not isinstance(column, Categories)
        if kind == "regression" or (not kind and (is_flow or is_count or _is_quantity(column))):
            width = 1 if isinstance(column, Categories) or column.ndim == 1 else column.shape[1]
            found: Level = "flow" if is_flow else unit
            return cls(level=found, column=label, classes=None, outputs=width, no_label=no_label)
        column, where = _as_categories(column), f"{graphs.name}: the {unit} column {label!r}"
        if _are_captions(column):
            raise ValueError(f"{where} has another text in each row, and so holds no classes.")
        if not graphs.has_protocol:
            column = column.respelled(where)
        names = sorted({_class_name(name) for name in column.names})
        if not any(np.isnan(number(name)) for name in names):
            names.sort(key=number)
        if no_label is None and (no_label := _stand_in(names, where)):
            names.remove(no_label)
        if not 2 <= len(names) <= MAX_CLASSES:
            raise ValueError(
                f"{where} has {len(names):,} class(es), {names[:3]}. Classification needs from 2 "
                f"to {MAX_CLASSES:,}."
            )
        return cls(level=unit, column=label, classes=names, outputs=len(names), no_label=no_label)

    @classmethod
    def _of_links(cls, graphs: Graphs, label: str, split: int | None) -> Target:
        stored = graphs.splits[0] if graphs.splits and split is not None else None
        is_stored = stored is not None and stored.unit != "node"
        if stored is not None and not is_stored:
            warnings.warn(
                "The stored split is of nodes: links get a split of their own.", stacklevel=2
            )
        marks = graphs.tables["edge"].get(label)
        if marks is not None and not _is_quantity(marks):
            message = f"Every listed edge counts as a link, whatever its {label!r}"
            warnings.warn(
                f"{message}. To predict that, use --task edge-classification.", stacklevel=2
            )
        return cls(
            level="link",
            column=label,
            classes=["0", "1"],
            outputs=2,
            two_sided=sides_of(graphs.without_held_out_edges(split)) is not None,
            stored_split=is_stored,
        )

    def encode(self, graphs: Graphs) -> NDArray:
        """Return a label per node, edge or graph.

        Classes come as ``[items]`` int64, with -1 for none and `outputs` for a class that training
        has not seen. Values come as ``[items, outputs]`` float64 with NaN for none. A flow runs
        from its edge's lower node to the higher.
        """
        where = f"{graphs.name}: the {self.unit} column {self.column!r}"
        if (column := graphs.tables[self.unit].get(self.column)) is None:
            raise ValueError(f"{where}, which holds the labels, is missing.")
        column = _without(column, self.no_label)
        if self.classes is not None:
            column = _as_categories(column)
            column = replace(column, names=list(map(_class_name, column.names)))
            values = column.places(self.classes, self.outputs, -1).astype(np.int64)
        else:
            values = self._values(graphs, column, where)
        return self._per_edge(graphs, values) if self.unit == "edge" else values

    def _values(self, graphs: Graphs, column: Column, where: str) -> NDArray:
        if isinstance(column, Categories):
            amounts = quantities(column)
            values = (
                column.lookup(map(number, column.names), np.nan) if amounts is None else amounts
            )
            is_given = ~column.lookup([name.lower() in GAPS for name in column.names], True)
            values, wrong = values[:, None], np.isnan(values) & is_given
        else:
            values, wrong = column.reshape(len(column), self.outputs), np.zeros(len(column), bool)
        if (wrong := wrong | (np.abs(values) > _LARGEST).any(1)).any():
            row = int(wrong.argmax())
            got = column.names[column.codes[row]] if isinstance(column, Categories) else column[row]
            raise ValueError(
                f"{where} has {got} for {graphs.describe(self.unit, row)}: not a number of at most "
                f"{_LARGEST:g}."
            )
        return values.astype(np.float64)

    def _per_edge(self, graphs: Graphs, values: NDArray) -> NDArray:
        if self.level == "flow":
            values = values * graphs.directions[:, None]
        rows = np.flatnonzero(is_labelled(values) & (graphs.edge_of_row >= 0))
        merged = values[graphs.first_rows]
        merged[graphs.edge_of_row[rows]] = values[rows]
        differs = ~np.isclose(merged[graphs.edge_of_row[rows]], values[rows], 1e-7, 0)
        if differs.any():
            edge = graphs.describe("edge", rows[differs.nonzero()[0][0]])
            raise ValueError(f"{graphs.name}: {edge} is listed with different labels.")
        return merged

    def fitted_to(self, training: NDArray) -> Target:
        """Return the target with a `centre` and a `step`, if the training values need them."""
        if self.classes is not None:
            return self
        centre = np.zeros(self.outputs) if self.level == "flow" else training.mean(0)
        largest = np.abs(training - centre).max(0)
        largest[largest == 0] = 1
        deviation = largest * np.sqrt(np.square((training - centre) / largest).mean(0))
        is_ordinary = (np.abs(centre) <= 100 * deviation) & (deviation > 1e-4) & (deviation < 1e6)
        if is_ordinary.all():
            return self
        return replace(
            self, centre=centre.tolist(), step=np.where(deviation > 0, deviation, 1).tolist()
        )

    def to_outputs(self, targets: NDArray) -> NDArray:
        """Return what the model should give for the result of `encode`."""
        return targets if self.step is None else (targets - self.centre) / self.step

    def from_outputs(self, outputs: NDArray) -> NDArray:
        """Invert `to_outputs`, in float64."""
        values = outputs.astype(np.float64)
        return values if self.step is None else values * self.step + np.array(self.centre)


def is_labelled(targets: NDArray) -> NDArray:
    """Say which rows of `Target.encode`'s result hold a label."""
    return targets >= 0 if targets.ndim == 1 else ~np.isnan(targets).any(1)
