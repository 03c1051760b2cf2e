"""Data that is ready for a model, with that model: what `coface.train`, or your own loop, needs."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from coface.complexes import Batch, Complex
from coface.data import Coding, Dataset, Graphs, Part, Split, split_and_code
from coface.data.leaks import warn_of_leaks
from coface.nn import Predictor, Problem, checks
from coface.runs import briefing, outcome, transfer
from coface.runs.experiment import Experiment
from coface.runs.folders import claim
from coface.runs.planning import Options, Plan, plan
from coface.runs.run import Run
from coface.runs.trained import OWN_FILES
from coface.tasks import Task
from coface.training import TrainConfig
from coface.training.runtime import check_memory, find_device
from coface.training.seeding import INITIALISATION, seeded_steps

#: A pass without gradients keeps no activations, and so many take the memory of a step.
_PREDICTIONS_PER_STEP = 4


@dataclass(frozen=True, repr=False)
class Prepared:
    """Split, lifted and coded data, and a new model for it. `coface.prepare` returns this.

    Attributes
    ----------
    model : Predictor
        A `torch.nn.Module` that maps a `Batch` to a row for each of its targets.
    data : Dataset
    split : Split
    graphs : Graphs
    experiment : Experiment
    coding : Coding
    digest : str
        Identifies the data.
    inherited : int
        How many of the model's weights come from another run.
    """

    model: Predictor
    data: Dataset
    split: Split
    graphs: Graphs
    experiment: Experiment
    coding: Coding
    digest: str
    inherited: int = 0

    def __repr__(self) -> str:
        return f"Prepared({self.experiment.model}, {self.task.name}, {self.data.complex})"

    @classmethod
    def of(cls, plan: Plan, device: torch.device, digest: str, coding: Coding | None) -> Prepared:
        """Carry out a plan up to the first step. ``coding`` is that of a run being continued."""
        graphs, task, experiment, start = plan
        experiment.training.check(task)
        if coding is not None:
            task, graphs = coding.task, replace(graphs, layout=coding.layout)
        where = experiment.lifting, experiment.split, experiment.folds
        data, split, fitted = split_and_code(graphs, task, *where, coding)
        if start is not None:
            transfer.refuse_leak(start, graphs, data, split)
            if coding is None and (inherited := transfer.coding_from(start, fitted)) != fitted:
                data, split, fitted = split_and_code(graphs, inherited.task, *where, inherited)
        split = data.refolded(split, experiment.inner_fold)
        problem = _problem(data, fitted, experiment.training)
        experiment = experiment.sized(problem)
        _check_steps(data, split, experiment, problem, device)
        model = experiment.build(problem, experiment.seed).to(device)
        assert data.targets is not None
        # The mask lists the targets by graph number, and so must the sizes.
        sizes = data.complex.sizes[np.sort(split.train.graphs)]
        model.calibrate(data.targets[split.train.items], sizes)
        if data.task.fills_blanks:
            sampler = experiment.training
            epochs = (sampler.shuffled(split.train) for _ in itertools.count())
            batches = (sampler.training_batches(data, part, device) for part in epochs)
            with seeded_steps(model, experiment.seed, INITIALISATION):
                model.adapt(itertools.chain.from_iterable(batches))
        taken = 0 if start is None else transfer.take_weights(start, model, task)
        return cls(model, data, split, graphs, experiment, fitted, digest, taken)

    @property
    def task(self) -> Task:
        """What is predicted: see `coface.tasks.Task`."""
        return self.coding.task

    def _part(self, name: str) -> tuple[Part, NDArray]:
        """Return a part, and the labels that may be inputs beside it."""
        checks.one_of(Split._fields, part=name)
        known = self.data.known_at_test(self.split) if name == "test" else self.split.train.items
        return getattr(self.split, name), known

    def batches(self, part: str = "train") -> Iterator[Batch]:
        """Yield the batches of "train", in a new order each time, "validation" or "test"."""
        device, sampler = next(self.model.parameters()).device, self.experiment.training
        if part == "train":
            return sampler.training_batches(self.data, sampler.shuffled(self.split.train), device)
        return sampler.batches(self.data, *self._part(part), device)

    def loss(self, batch: Batch) -> Tensor:
        """Apply the model to a batch, and return the loss that `coface.train` would minimise."""
        assert batch.targets is not None
        name, unit = self.experiment.training.loss_on(self.task), self.model.target_deviation
        return self.task.loss(self.model(batch), batch.targets, name, unit)

    def score(self, part: str = "validation") -> dict[str, float]:
        """Score the model as it is now on "train", "validation" or "test"."""
        was_training = self.model.training
        scores = self.as_run(Path()).score(self.data, *self._part(part))
        self.model.train(was_training)
        return scores

    def as_run(self, folder: Path) -> Run:
        """Return the run that has this model and lives in ``folder``. Nothing is written."""
        return Run(folder, self.experiment, self.coding, self.model, self.digest)

    def introduce(self, progress: bool) -> None:
        """Warn of a leak or of a lack of cells and, with ``progress``, print the inputs."""
        graphs, data, config = self.graphs, self.data, self.experiment.config
        assert data.targets is not None
        if progress:
            briefing.brief(graphs, data, self.split, self.coding, config.rule, self.inherited)
        briefing.warn_of_sampling(graphs, data, self.experiment)
        briefing.warn_of_no_cells(graphs, data, config)
        warn_of_leaks(graphs, self.task, self.coding.features, data.targets, self.split.train.items)

    def save(self, out: str | Path) -> Run:
        """Test the model as it is now, and store it as a run in the folder ``out``.

        Saving there again replaces the weights. A folder with another experiment is refused.
        """
        experiment = replace(self.experiment, own_loop=True)
        model = experiment.build(self.model.problem).to(next(self.model.parameters()).device)
        try:
            model.load_state_dict(self.model.state_dict())
        except RuntimeError as error:
            raise ValueError(
                f"The model's layers are no longer those of its recipe: {error}"
            ) from None
        run = replace(self.as_run(Path(out)), experiment=experiment, model=model.eval())
        with claim(run.folder, run.description(), {}, OWN_FILES):
            outcome.store_split(run.folder, self.graphs, self.data, self.split)
            outcome.store(run, self.graphs, self.data, self.split, None)
        return run


def _problem(data: Dataset, coding: Coding, training: TrainConfig) -> Problem:
    """Return the model's shapes, after refusing label inputs where they cannot work."""
    problem = data.problem(directed=coding.directed)
    if not training.label_inputs:
        return problem
    if data.task.fills_blanks:
        if not isinstance(data.complex, Complex):
            raise ValueError("Expected another lifting than khop with known values as inputs.")
        return data.showing_labels(np.zeros(len(data.owners), bool)).problem(
            directed=coding.directed
        )
    if not problem.has_node_classes or data.num_graphs > 1:
        raise ValueError(
            "label_inputs needs node classes in a single graph, or values on the nodes, edges or "
            "cells of graphs."
        )
    return replace(problem, features=problem.features + problem.outputs)


def _check_steps(
    data: Dataset, split: Split, experiment: Experiment, problem: Problem, device: torch.device
) -> None:
    """Refuse samples where they cannot work, and batches that cannot fit in memory."""
    training, complex = experiment.training, data.complex
    sizes, groups = complex.sizes, training.groups(data, split.train.graphs)
    cells = max((sizes[group].sum(0).tolist() for group in groups), key=sum)
    needed = experiment.config.working_memory(cells, problem)
    if training.part_nodes is None:
        check_memory(needed, f"A batch of {cells} cells", device)
        return
    is_one_graph = isinstance(complex, Complex) and complex.num_graphs == 1
    if problem.level != "node" or not is_one_graph or training.label_inputs:
        raise ValueError(
            "part_nodes needs node labels in a single graph, without hyperedges or label_inputs."
        )
    check_memory(needed // _PREDICTIONS_PER_STEP, f"A prediction on {cells} cells", device)


def prepare(
    data: Any, model: str | None = None, *, device: str | None = None, **options: Any
) -> Prepared:
    """Do all that `coface.train` does before its first step, for a training loop of your own.

    Parameters
    ----------
    data, model, device, **options
        As in `coface.train`, with one seed. ``start_from`` gives the model another run's weights.
    """
    chosen = Options.of(options | {"model": model})
    planned = plan(chosen.read(data, None), chosen, None)
    prepared = Prepared.of(planned, find_device(device), planned.graphs.digest, None)
    prepared.introduce(progress=False)
    return prepared
