"""Turn a candidate into the jobs that train its copies."""

import contextlib
import math
import shutil
import time
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import astuple, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from coface.data import Graphs, Split
from coface.jobs import Job
from coface.liftings import Lifting
from coface.models import find_entry
from coface.models.config import LIFTING_SETTINGS
from coface.models.settings import field_names
from coface.runs.ensemble import member_folder
from coface.runs.folders import earlier
from coface.runs.members import TABLE_MODELS, TableModel
from coface.runs.planning import Options, Plan, plan
from coface.runs.question import Question, own_cells
from coface.runs.trained import WEIGHTS
from coface.runs.trainer import train_run
from coface.search.portfolio import TABLE_ROWS, Candidate
from coface.training import TrainConfig


def _quietly() -> contextlib.AbstractContextManager[Any]:
    """Keep a member from repeating the warnings about the data that the user has had."""
    return warnings.catch_warnings(action="ignore", category=UserWarning)


def _train_network(planned: Plan, start_by: float, end: float, folder: Path, device: Any) -> None:
    if time.time() <= start_by:
        with _quietly():
            train_run(planned, folder, device, deadline=end)


def _train_table(arguments: tuple, start_by: float, folder: Path, device: torch.device) -> None:
    if time.time() <= start_by and not (folder / WEIGHTS).exists():
        with _quietly():
            TableModel.fit(*arguments).save(folder)


def settings_of(model: str) -> set[str]:
    """Return the names of the settings that a network takes."""
    entry = find_entry(model)
    return {*entry.config.names(entry.fixed), *field_names(TrainConfig), "params"}


def refuse_unknown(
    settings: Mapping[str, Any], candidates: Iterable[Candidate], *, of_values: bool
) -> None:
    """Refuse a setting that no network among the candidates has."""
    models = {candidate.model for candidate in candidates} - TABLE_MODELS.keys()
    known = set().union(*map(settings_of, models)) - (set() if of_values else {"label_inputs"})
    if unknown := settings.keys() - known:
        raise ValueError(f"Unknown setting {min(unknown)!r}. auto has: {', '.join(sorted(known))}.")


@dataclass(frozen=True)
class Entrants:
    """What all members of one ensemble share.

    Attributes
    ----------
    graphs : Graphs
        As they were read.
    options : Options
    question : Question
    split : Split
    lifting : Lifting, optional
        For the members that read 2-cells.
    has_folds : bool
        Each copy has another fold for validation. Otherwise only their seeds differ.
    folder : Path
    """

    graphs: Graphs
    options: Options
    question: Question
    split: Split
    lifting: Lifting | None
    has_folds: bool
    folder: Path

    def split_of(self, copy: int) -> Split:
        """Return the parts that a copy has."""
        return self.question.data.refolded(self.split, copy if self.has_folds else None)

    def _seed(self, candidate: Candidate, copy: int) -> int:
        words = [self.options.seed, copy, *candidate.name.encode()]
        return int(np.random.SeedSequence(words).generate_state(1)[0])

    def _cell_settings(self, candidate: Candidate) -> dict[str, Any]:
        """Return the settings that give a network the 2-cells, or keep them from it."""
        if candidate.reads_cells and self.graphs.complex.max_rank == 1:
            assert self.lifting is not None
            return dict(zip(LIFTING_SETTINGS, astuple(self.lifting), strict=True))
        if candidate.reads_cells:
            return {k: v for k, v in self.options.settings.items() if k in LIFTING_SETTINGS}
        problem = self.question.data.problem()
        return {} if problem.cell_features or problem.level == "cell" else {"max_rank": 1}

    def plan(self, candidate: Candidate, copy: int = 0) -> Plan:
        """Return how a copy of a network is trained. The user's ``epochs`` is only a cap."""
        given = dict(self.options.settings)
        cap, own = given.pop("epochs", None), settings_of(candidate.model) - {*LIFTING_SETTINGS}
        settings = {**candidate.settings, **{k: v for k, v in given.items() if k in own}}
        options = replace(self.options, model=candidate.model, seed=self._seed(candidate, copy))
        options = replace(options, settings=settings | self._cell_settings(candidate))
        with _quietly():
            planned = plan(self.graphs, options, None)
        training = planned.experiment.training
        training.check(planned.task)
        if cap is not None:
            training = replace(training, epochs=min(training.epochs, cap))
        fold = copy if self.has_folds else None
        experiment = replace(planned.experiment.accepted(), training=training, inner_fold=fold)
        return planned._replace(experiment=experiment)

    def seconds(self, candidate: Candidate) -> float:
        """Estimate the training of one copy."""
        if candidate.model in TABLE_MODELS:
            return candidate.seconds
        training = self.plan(candidate).experiment.training
        return candidate.seconds * min(training.epochs, 4 * training.patience)

    def job(self, candidate: Candidate, copy: int, deadline: float, *, is_needed: bool) -> Job:
        """Return the job of one copy. Past the deadline, only one that ``is_needed`` starts."""
        folder = member_folder(self.folder, candidate.name, copy)
        start_by = math.inf if is_needed else deadline
        if candidate.model not in TABLE_MODELS:
            planned = self.plan(candidate, copy)
            _clear_shorter_decay(folder, planned.experiment.training)
            return Job(partial(_train_network, planned, start_by, deadline), folder)
        split, seed = self.split_of(copy), self._seed(candidate, copy)
        items = np.random.default_rng(seed).permutation(np.flatnonzero(split.train.items))
        rule = self.lifting if candidate.reads_cells else None
        training = self.question.about(np.sort(items[:TABLE_ROWS]))
        held_out = np.flatnonzero(split.validation.items)
        arguments = candidate.model, rule or self._least_lifting(), training, held_out, seed
        return Job(partial(_train_table, arguments, start_by), folder)

    def _least_lifting(self) -> Lifting:
        has_signals = bool(self.question.data.problem().cell_features)
        is_own = has_signals or self.graphs.hyperedges is not None
        return own_cells(self.graphs) if is_own else Lifting(max_rank=1)


def _clear_shorter_decay(folder: Path, training: TrainConfig) -> None:
    """Start a member anew if its epochs were capped before: a decay cannot be lengthened."""
    before = earlier(folder).get("experiment", {}).get("training", {}).get("epochs", math.inf)
    if training.schedule == "decay" and before < training.epochs:
        shutil.rmtree(folder)
