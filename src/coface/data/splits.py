"""Divide labelled items into training, validation and test parts."""

import warnings
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from coface.data.graphs import Graphs, StoredSplit
from coface.data.hyperedges import set_keys
from coface.data.items import Items, items_of, pair_keys, places_of
from coface.data.molecules.splits import HELD_OUT, by_scaffold, numbered, without_repeats
from coface.tasks import Task

#: With at least this many labelled graphs, whole graphs are held out.
GRAPHS_TO_HOLD_OUT = 7
#: The folds of `refolded`.
INNER_FOLDS = 5


class Part(NamedTuple):
    """Some graphs, in order, and a mask over all items that marks those that count."""

    graphs: NDArray
    items: NDArray


class Split(NamedTuple):
    """The three parts of a data set."""

    train: Part
    validation: Part
    test: Part


def part_of(items: NDArray, owners: NDArray) -> Part:
    """Return the part that holds the items marked in ``items``, given each item's graph."""
    return Part(np.unique(owners[items]), items)


def _check_number(number: int, folds: int | None) -> None:
    if number < 0 or (folds is not None and (folds < 2 or number >= folds)):
        raise ValueError(f"Expected 0 <= split < folds and folds >= 2, got {number} and {folds}.")


def deal(
    strata: NDArray, number: int, folds: int | None, held: tuple[float, float] = (0.15, 0.15)
) -> tuple[NDArray, NDArray, NDArray]:
    """Split positions so that each part gets its share of every stratum.

    Without ``folds``, ``number`` seeds a split with the validation and test shares ``held``.
    With them it is the test fold, and a tenth of the rest is for validation.
    """
    _check_number(number, folds)
    shuffled = np.random.RandomState(0 if folds else number).permutation(len(strata))
    ordered = shuffled[strata[shuffled].argsort(kind="stable")]

    def share(count: int, fraction: float) -> NDArray:
        """Mark evenly spaced positions, one at least."""
        taken = max(1, round(count * fraction))
        evenly_spaced = (np.arange(taken) + 0.5) * count // taken
        return np.isin(np.arange(count), evenly_spaced)

    test = np.arange(len(ordered)) % folds == number if folds else share(len(ordered), held[1])
    rest = ordered[~test]
    validation = share(len(rest), 0.1 if folds else held[0] / (1 - held[1]))
    return np.sort(rest[~validation]), np.sort(rest[validation]), np.sort(ordered[test])


def stored_split(graphs: Graphs, number: int, *, by_row: bool = False) -> StoredSplit:
    """Return a stored split, with any empty part filled. Edges replace rows, unless ``by_row``.

    Rows in no part are left out, unless none is marked for training. A missing validation or test
    part is taken from the training part: other labels may be mere placeholders.
    """
    if not 0 <= number < len(graphs.splits):
        raise ValueError(
            f"{graphs.name} stores splits 0 to {len(graphs.splits) - 1}, not {number}."
        )
    unit, train, validation, test = graphs.splits[number]
    if not len(train):
        train = np.setdiff1d(np.arange(graphs.count(unit)), np.r_[validation, test])
    if unit == "edge" and not by_row:
        train, validation, test = (_edges(graphs, rows) for rows in (train, validation, test))
    if len(validation) and len(test):
        return StoredSplit(unit, train, validation, test)
    kept, for_validation, for_test = (train[rows] for rows in deal(np.zeros(len(train)), 0, None))
    if len(test):
        return StoredSplit(unit, np.r_[kept, for_test], for_validation, test)
    warnings.warn(
        f"{graphs.name} marks no test part (test_mask), so 15% of its training part serves as one.",
        stacklevel=2,
    )
    if len(validation):
        return StoredSplit(unit, np.r_[kept, for_validation], validation, for_test)
    return StoredSplit(unit, kept, for_validation, for_test)


def _edges(graphs: Graphs, rows: NDArray) -> NDArray:
    """Return the edges that some rows name, each once and in their order. A self-loop is -1."""
    edges = graphs.edge_of_row[rows]
    return edges[np.union1d(np.unique(edges, return_index=True)[1], np.flatnonzero(edges < 0))]


def _seeded(
    graphs: Graphs, task: Task, items: Items, targets: NDArray, number: int, folds: int | None
) -> tuple[StoredSplit, NDArray]:
    """Deal out groups of items that must stay together. Also return each item's group."""
    labelled, unit, groups = task.is_labelled(targets), task.unit, np.arange(len(targets))
    strata = task.strata(targets)
    if task.splits_by_place:
        groups = places_of(graphs, task.rank)
    elif unit != "graph" and len(np.unique(items.owners[labelled])) >= GRAPHS_TO_HOLD_OUT:
        unit, groups, strata = "graph", items.owners, np.zeros(len(targets))
    elif task.level == "row":  # A row may be a copy, or the mirror image, of another.
        assert items.pairs is not None
        groups = pair_keys(items.pairs)
    elif task.level == "hyperedge":  # So may a hyperedge.
        groups = set_keys(graphs.domain.coboundary(1))
    # A group goes by its rarest label.
    _, kinds, counts = np.unique(strata[labelled], return_inverse=True, return_counts=True)
    order = np.flatnonzero(labelled)[counts[kinds].argsort(kind="stable")]
    distinct, firsts = np.unique(groups[order], return_index=True)
    parts = (distinct[places] for places in deal(strata[order[firsts]], number, folds))
    return StoredSplit(unit, *parts), groups


def _of_molecules(
    graphs: Graphs, task: Task, targets: NDArray, number: int, folds: int | None
) -> StoredSplit:
    """Split molecules so that all rows of one, or of one scaffold, lie in one part."""
    assert graphs.molecules is not None
    if graphs.splits and not folds and graphs.layout.split_by is None:
        return without_repeats(graphs, stored_split(graphs, number))
    rows = np.flatnonzero(task.is_labelled(targets))
    strata = task.strata(targets)[rows]
    if len(rows) and graphs.layout.split_by != "random":
        _check_number(number, folds)
        scaffolds = numbered([graphs.molecules.scaffolds[row] for row in rows.tolist()])
        if (parts := by_scaffold(scaffolds, strata, number, folds)) is not None:
            return StoredSplit("graph", *(rows[parts == part] for part in range(3)))
        warnings.warn(
            f"{graphs.name} has too few different scaffolds to hold some out, so its molecules are "
            "split at random. The scores will flatter the model on new scaffolds.",
            stacklevel=2,
        )
    names = numbered(graphs.molecules.canonical)[rows]
    distinct, firsts = np.unique(names, return_index=True)
    dealt = deal(strata[firsts], number, folds, (HELD_OUT, HELD_OUT))
    return StoredSplit("graph", *(rows[np.isin(names, distinct[places])] for places in dealt))


def split_items(
    graphs: Graphs, task: Task, targets: NDArray, number: int, folds: int | None
) -> Split:
    """Return stored split ``number``, or one from `deal` if none is stored or ``folds`` is set."""
    items, labelled = items_of(graphs, task.level, task.rank), task.is_labelled(targets)
    owners = items.owners
    if graphs.molecules is not None:
        chosen, members = _of_molecules(graphs, task, targets, number, folds), owners
    elif graphs.splits and not folds:
        chosen = stored_split(graphs, number, by_row=task.level == "row")
        if chosen.unit not in (task.unit, "graph"):
            raise ValueError(
                f"{graphs.name} stores splits of {chosen.unit}s, but has {task.unit} labels."
            )
        members = items.rows if task.level == "row" else np.arange(len(targets))
        members = owners if chosen.unit == "graph" else members
    else:
        chosen, members = _seeded(graphs, task, items, targets, number, folds)
    masks = [np.isin(members, rows) & labelled for rows in chosen[1:]]
    if (np.sum(masks, 0) > 1).any():
        raise ValueError(f"{graphs.name}: a {chosen.unit} is in more than one part of the split.")
    for purpose, mask in zip(Split._fields, masks, strict=True):
        if not mask.any():
            raise ValueError(
                f"{graphs.name} has too few labels: none is left for the {purpose} part."
            )
    if chosen.unit != "graph":
        return Split(*(part_of(mask, owners) for mask in masks))
    kept = (rows[np.isin(rows, owners[labelled])] for rows in chosen[1:])
    return Split(*map(Part, kept, masks))


def refolded(split: Split, strata: NDArray, groups: NDArray, owners: NDArray, fold: int) -> Split:
    """Deal the training and validation items into `INNER_FOLDS`, and validate on one of them.

    ``strata``, ``groups`` and ``owners`` have a number for each item. A group stays together.
    """
    labelled = split.train.items | split.validation.items
    distinct, firsts = np.unique(groups[labelled], return_index=True)
    chosen = deal(strata[labelled][firsts], fold, INNER_FOLDS)[2]
    is_held = labelled & np.isin(groups, distinct[chosen])
    return Split(part_of(labelled & ~is_held, owners), part_of(is_held, owners), split.test)
