"""The members of an ensemble: networks, and models of a table."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray

from coface.data.molecules.descriptors import FRAGMENTS
from coface.liftings import Lifting
from coface.models.tables.forest import Forest
from coface.models.tables.kernel import CosineRidge, KernelRidge
from coface.models.tables.ridge import SparseRidge
from coface.runs.folders import DESCRIPTION, describe
from coface.runs.question import Question
from coface.runs.repeats import training_seconds
from coface.runs.run import Run
from coface.runs.tables import (
    DescriptorTable,
    LabelTable,
    NeighbourhoodTable,
    SideBySideTable,
    SmoothedTable,
    SubtreeTable,
)
from coface.runs.trained import WEIGHTS
from coface.storage import read_parts, write_parts
from coface.tasks import AnyTask

Table = TypeVar("Table")
Learner = TypeVar("Learner")
#: The least probability that a `TableModel` gives a class, before its calibration.
_DOUBT = 0.003
#: If known values are inputs, a training row is described without those of its fold.
_FOLDS = 10
#: The one kind of member that has known labels as inputs.
LABEL_TREES = "label trees"
#: Each kind of `TableModel`: its table, and what learns from that.
TABLE_MODELS: dict[str, tuple[Any, Any]] = {
    "descriptor trees": (DescriptorTable, Forest),
    "descriptor kernel": (DescriptorTable, KernelRidge),
    "neighbourhood trees": (NeighbourhoodTable, Forest),
    LABEL_TREES: (LabelTable, Forest),
    "subtree kernel": (SubtreeTable, SparseRidge),
    "smoothed kernel": (SmoothedTable, CosineRidge),
    "side-by-side kernel": (SideBySideTable, CosineRidge),
}


def _outputs(task: AnyTask, values: NDArray) -> NDArray:
    """Turn a learner's values into outputs. Trees that all agree must not count as certain."""
    return task.from_expected(values if task.is_regression else _DOUBT + (1 - 2 * _DOUBT) * values)


class Member(Protocol):
    """Anything that an `Ensemble` can average."""

    @property
    def seconds(self) -> float:
        """How long it was trained."""

    def expected(self, question: Question) -> NDArray:
        """Return `coface.tasks.Task.expected` for each of the items, after its calibration."""


@dataclass(frozen=True)
class NetworkMember:
    """A run as a member."""

    run: Run

    @property
    def seconds(self) -> float:
        """See `Member`."""
        return training_seconds(self.run.metrics)

    def expected(self, question: Question) -> NDArray:
        """See `Member`."""
        outputs = self.run.applied(question.coded(self.run.experiment.lifting), question.items)
        return self.run.task.expected(self.run.task.adjusted(outputs))


@dataclass(frozen=True)
class Copies:
    """The mean of members that differ in their seed or their fold."""

    members: Sequence[Member]

    @property
    def seconds(self) -> float:
        """See `Member`."""
        return sum(member.seconds for member in self.members)

    def expected(self, question: Question) -> NDArray:
        """See `Member`."""
        return np.mean([member.expected(question) for member in self.members], 0)


@dataclass(frozen=True)
class TableModel(Generic[Table, Learner]):
    """Trees, or a kernel, on one of the tables of `coface.runs.tables`."""

    kind: str
    task: AnyTask
    seconds: float
    table: Table
    learner: Learner

    @classmethod
    def fit(
        cls, kind: str, rule: Lifting, training: Question, validation: NDArray, seed: int
    ) -> TableModel:
        """Learn from the items of ``training``, and calibrate on those of ``validation``."""
        task, targets, start = training.coding.task, training.data.targets, time.perf_counter()
        assert targets is not None
        if task.fills_blanks:
            known = training.data.part(training.items).items
            table = TABLE_MODELS[kind][0].fit(replace(training, shown=known), rule)
            x = training.joined(
                table.rows, training.data.hidden_in_turns(training.items, known, _FOLDS)
            )
        else:
            known, table = np.zeros(0), TABLE_MODELS[kind][0].fit(training, rule)
            x = table.rows(training)
        y, held_out = task.as_values(targets[training.items]), training.data.part(validation)
        options = {"are_shares": not task.is_regression, "seed": seed}
        if kind == "descriptor kernel":
            options["measurements"] = x.shape[1] - FRAGMENTS
        learner = TABLE_MODELS[kind][1].fit(x, y, **options)
        validated = training.scoring(held_out, known).in_turns(table.rows)
        outputs = _outputs(task, learner.predict(validated))
        task = task.calibrated(outputs, targets[validation], None, None)
        return cls(kind, task, time.perf_counter() - start, table, learner)

    def expected(self: TableModel[Any, Any], question: Question) -> NDArray:
        """See `Member`."""
        outputs = _outputs(self.task, self.learner.predict(self.table.rows(question)))
        return self.task.expected(self.task.adjusted(outputs))

    def save(self, folder: Path) -> None:
        """Write the model. Its arrays come last, and so show that it is whole."""
        write_parts(folder / DESCRIPTION, folder / WEIGHTS, self)


def load_member(folder: Path, device: str | torch.device | None) -> Member:
    """Read a member from its folder."""
    if (kind := describe(folder).get("kind")) not in TABLE_MODELS:
        return NetworkMember(Run.load(folder, device))
    table, learner = TABLE_MODELS[kind]
    return read_parts(folder / DESCRIPTION, folder / WEIGHTS, TableModel[table, learner])  # type: ignore[valid-type]
