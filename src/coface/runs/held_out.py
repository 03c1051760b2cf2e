"""Which labels of some data a trained model may be scored on, and which it may see."""

import warnings
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from coface.data import Coding, Dataset, Graphs, Part, encode_labels, split_and_code
from coface.data.items import items_of
from coface.data.membership import Membership
from coface.data.splits import part_of, stored_split
from coface.liftings import Lifting
from coface.runs.experiment import Experiment
from coface.tasks import Links, Task


class Scored(NamedTuple):
    """Coded data, the part to score, the labels that may be inputs, and the part's name."""

    data: Dataset
    part: Part
    known: NDArray
    name: str = "test"


def split_number(graphs: Graphs, experiment: Experiment) -> int:
    """Return the run's number among the stored splits of some data, or 0 if it has fewer."""
    return experiment.split if experiment.split < len(graphs.splits) else 0


def _test_part(
    graphs: Graphs, coding: Coding, rule: Lifting, number: int, folds: int | None = None
) -> Scored:
    data, split, _ = split_and_code(graphs, coding.task, rule, number, folds, coding)
    return Scored(data, split.test, data.known_at_test(split))


def _links(
    graphs: Graphs,
    coding: Coding,
    experiment: Experiment,
    rule: Lifting,
    membership: Membership | None,
) -> Scored:
    if membership is None:
        raise ValueError(
            f"{graphs.name} is not exactly the training data, and the run has no split.json to "
            "tell which links it has seen. Repeat its training command once to store that."
        )
    if not membership.is_of(graphs, coding.task):
        return _test_part(graphs, coding, rule, split_number(graphs, experiment))
    visible, asked, linked, split = membership.links(graphs)
    data = coding.encode(visible, rule, linked, asked)
    return Scored(data, split.test, split.train.items)


def to_score(
    graphs: Graphs,
    coding: Coding,
    experiment: Experiment,
    rule: Lifting,
    is_same: bool,
    membership: Membership | None,
) -> Scored:
    """Return what `coface.Run.evaluate` scores. ``is_same`` marks exactly the training data."""
    task = coding.task
    if is_same:
        return _test_part(graphs, coding, rule, experiment.split, experiment.folds)
    if isinstance(task, Links):
        return _links(graphs, coding, experiment, rule, membership)
    targets = encode_labels(graphs, task)
    if graphs.splits:
        data, part, known, name = _test_part(graphs, coding, rule, split_number(graphs, experiment))
    else:
        data, name = coding.encode(graphs, rule, targets), "all"
        part, known = part_of(task.is_labelled(targets), data.owners), np.zeros(len(targets), bool)
    if membership is None and not graphs.has_protocol:
        warnings.warn(
            f"{graphs.name} is not exactly the training data, and the run has no split.json to "
            "tell whether it was trained on some of these labels.",
            stacklevel=2,
        )
    if membership is not None and membership.is_of(graphs, task, targets):
        seen = membership.marks(graphs, task, membership.train, membership.validation)
        part, name = part_of(part.items & ~seen, data.owners), "test"
        if not graphs.splits:
            known = seen if task.fills_blanks else membership.marks(graphs, task, membership.train)
        if not part.items.any():
            raise ValueError(f"The run was trained on every label that {graphs.name} has to score.")
    if not part.items.any():
        raise ValueError(f"{graphs.name} has no label to compare with.")
    scored = targets[part.items]
    if task.is_new(scored)[task.has_label(scored)].all():
        raise ValueError(f"{graphs.name} has none of the classes of training.")
    return Scored(data, part, known, name)


def values_to_show(graphs: Graphs, task: Task, experiment: Experiment) -> tuple[NDArray, NDArray]:
    """Return the items' values as outputs, and mark those that are inputs.

    Those are all that the data has, but for the test part of a stored split of cells.
    """
    targets = np.full((len(items_of(graphs, task.level, task.rank).rows), task.outputs), np.nan)
    if graphs.tables.get(task.unit, {}).keys() & task.labels:
        targets = task.to_outputs(encode_labels(graphs, task))
    shown = task.is_labelled(targets)
    if graphs.splits and graphs.splits[0].unit == task.unit and not experiment.folds:
        shown &= ~np.isin(
            np.arange(len(shown)), stored_split(graphs, split_number(graphs, experiment)).test
        )
    return targets, shown


def labels_to_show(
    graphs: Graphs, task: Task, experiment: Experiment, membership: Membership | None
) -> tuple[NDArray, NDArray]:
    """Return the nodes' classes, and mark those that are inputs: none of a held-out part is."""
    nodes = np.arange(graphs.count("node"))
    if task.labels[0] not in graphs.tables["node"]:
        return np.full(len(nodes), -1), np.zeros(len(nodes), bool)
    targets = encode_labels(graphs, task)
    shown = targets >= 0
    if graphs.splits and graphs.splits[0].unit == "node" and not experiment.folds:
        shown &= np.isin(nodes, stored_split(graphs, split_number(graphs, experiment)).train)
    if membership is not None and membership.is_of(graphs, task, targets):
        shown &= ~membership.marks(graphs, task, membership.validation, membership.test)
    return targets, shown
