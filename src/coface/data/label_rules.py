"""What a column of labels holds: classes, quantities or captions, and a value that means none."""

import warnings

import numpy as np
from numpy.typing import NDArray

from coface.columns import Categories, Column, number, quantities
from coface.data.graphs import Graphs, Unit

#: The tables that can hold labels.
LABELLED_UNITS = "node", "edge", "hyperedge", "cell", "graph"
#: Up to so many different whole numbers are classes.
_FEW = 20
#: Class names that may mean that the class is not known.
_DOUBTFUL = ("na", "n/a", "#n/a", "nan", "?", "unknown", "unlabelled", "unlabeled")


def is_quantity(column: Column) -> bool:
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


def are_captions(column: Column) -> bool:
    """Say whether labels are words of which none repeats, as in a drawing."""
    if not isinstance(column, Categories) or len(column.names) < 3 or is_quantity(column):
        return False
    is_text = any(np.isnan(number(name)) for name in column.names)
    return is_text and column.counts().max() == 1


def stand_in(names: list[str], where: str) -> str | None:
    """Return the class name that plainly stands for no label, such as -1 beside 0, 1 and 2.

    ``names`` are sorted, and numbers by their value. A doubtful name only gets a warning.
    """
    first, *others = map(number, names or [""])
    counts_up = len(others) >= 2 and others[0] in (0, 1) and (np.diff(others) == 1).all()
    is_scale = [first, *others] == [-1, 0, 1]
    if first < 0 and counts_up and not is_scale:
        warnings.warn(
            f"{where} has {names[0]} beside {names[1]} to {names[-1]}, so {names[0]} counts as no "
            "label. If it is a class, pass --no-label ''.",
            stacklevel=2,
        )
        return names[0]
    if doubtful := names[:1] if is_scale else [n for n in names if n.lower() in _DOUBTFUL]:
        warnings.warn(
            f"{where} has the class {doubtful[0]!r}. If that means no label, pass "
            f"--no-label={doubtful[0]}.",
            stacklevel=2,
        )
    return None


def labelled_unit(graphs: Graphs, label: str, wanted: str) -> Unit:
    """Return the table that holds the labels. ``wanted`` is its name, or empty for any."""
    candidates = [wanted] if wanted else [*LABELLED_UNITS]
    if "cell" in candidates:
        candidates += [unit for unit in graphs.tables if unit.endswith("-cell")]
    units = [unit for unit in candidates if label in graphs.tables.get(unit, {})]
    if not units:
        columns = [f"{unit} {name!r}" for unit, table in graphs.tables.items() for name in table]
        raise ValueError(
            f"{graphs.name} has no {f'{wanted} column'.strip()} {label!r} to predict "
            f"(its columns: {', '.join(columns[:30]) or 'none'}). Name one with --label, or use "
            "--task link-prediction."
        )
    if len(units) > 1:
        columns_of = {unit: graphs.tables[unit][label] for unit in units}
        usable = [
            u for u, c in columns_of.items() if getattr(c, "names", True) and not are_captions(c)
        ]
        units = usable or units[:1]
    if len(units) > 1:
        raise ValueError(
            f"{graphs.name} has {' and '.join(units)} labels. Choose with --task, such as "
            f"{units[-1]}-classification."
        )
    return units[0]


def fitting_rows(graphs: Graphs, unit: Unit, split: int | None) -> NDArray:
    """Mark the rows whose labels training may see: not those of a stored split's test part."""
    if not graphs.has_protocol and split is not None and 0 <= split < len(graphs.splits):
        stored = graphs.splits[split]
        if stored.unit in (unit, "graph"):
            members = np.arange(graphs.count(unit)) if stored.unit == unit else graphs.owners(unit)
            if len(stored.train):
                return np.isin(members, np.r_[stored.train, stored.validation])
            return ~np.isin(members, stored.test)
    return np.ones(graphs.count(unit), bool)
