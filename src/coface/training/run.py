"""A trained model, with all that it needs to read new data."""

from __future__ import annotations

import copy
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from coface.data import Coding, Dataset, Graphs, Part, prepare
from coface.data.labels import is_labelled
from coface.data.links import candidate_pairs
from coface.data.readers import read
from coface.data.splits import part_of
from coface.data.storage import read_json
from coface.models.airtnn import AirTNNConfig
from coface.models.custom import CustomConfig
from coface.nn import Predictor, Problem
from coface.training import loop, metrics, steps
from coface.training.checkpoints import load_weights
from coface.training.experiment import Experiment
from coface.training.folders import DESCRIPTION, describe
from coface.training.predictions import Predictions
from coface.training.runtime import find_device, seeded

METRICS, WEIGHTS = "metrics.json", "model.safetensors"
#: Prediction keeps no activations, so its batches can be large.
_PREDICTION_BATCH = 1024, 30_000


@dataclass(repr=False)
class Run:
    """A trained model. `coface.train` returns one, and `coface.load` reads one from its folder.

    Attributes
    ----------
    folder : Path
    experiment : Experiment
    coding : Coding
    model : Predictor
    data_digest : str
        Identifies the training data.
    """

    folder: Path
    experiment: Experiment
    coding: Coding
    model: Predictor
    data_digest: str

    def __repr__(self) -> str:
        return f"Run({self.experiment.model}, {self.coding.target.task}, in {self.folder})"

    def description(self) -> dict[str, Any]:
        """Return what `load` rebuilds the run from."""
        return {
            "kind": "run",
            "data": self.data_digest,
            "experiment": self.experiment.to_json(),
            "coding": self.coding,
            "problem": self.model.problem,
        }

    @classmethod
    def load(cls, folder: str | Path, device: str | torch.device | None = None) -> Run:
        """Read a run from its folder, on ``device``: by default the GPU if there is one."""
        folder = Path(folder)
        stored = describe(folder)
        if stored.get("kind") != "run":
            inner = next(iter(sorted(folder.glob(f"*/**/{WEIGHTS}"))), folder / "NAME" / WEIGHTS)
            raise ValueError(f"{folder} holds several runs. Name one, such as {inner.parent}.")
        if not (folder / WEIGHTS).exists():
            raise ValueError(
                f"{folder} has no {WEIGHTS}. Repeat its training command to finish it."
            )
        try:
            experiment, digest = Experiment.from_json(stored["experiment"]), stored["data"]
            coding = msgspec.convert(stored["coding"], Coding)
            problem = msgspec.convert(stored["problem"], Problem)
        except (KeyError, TypeError, ValueError) as error:
            raise ValueError(f"{folder / DESCRIPTION} is damaged: {error}") from None
        config = experiment.config
        if isinstance(config, CustomConfig):
            config.check_source(outside=folder)
        device = find_device(device)
        with seeded(device, 0):
            model = config.build(problem).to(device).eval()
        load_weights(folder / WEIGHTS, model)
        return cls(folder, experiment, coding, model, digest)

    @property
    def metrics(self) -> dict[str, Any]:
        """The contents of ``metrics.json``."""
        return read_json(self.folder / METRICS)

    @property
    def device(self) -> torch.device:
        """Where the model lives."""
        return next(self.model.parameters()).device

    def with_channel(self, **settings: Any) -> Run:
        """Return this AirTNN on another channel, such as ``snr_db=0`` or ``ideal=True``.

        Any setting of `coface.Channel` but ``ideal`` switches fading and noise on.
        """
        config = self.experiment.config
        if not settings:
            return self
        if not isinstance(config, AirTNNConfig):
            raise ValueError(f"Only an AirTNN has a channel, and this is {self.experiment.model}.")
        config, model = config.with_channel(**settings), copy.deepcopy(self.model)
        model.backbone.channel = config.channel  # type: ignore[union-attr]
        return replace(self, experiment=replace(self.experiment, config=config), model=model)

    def read(self, data: Any, graphs: int | None = None) -> Graphs:
        """Call `coface.read` with this run's label column and task."""
        target = self.coding.target
        return read(data, label=target.column, task=target.task, graphs=graphs)

    @torch.no_grad()
    def outputs(self, data: Dataset, part: Part, known: NDArray) -> list[tuple[Tensor, NDArray]]:
        """Return the outputs and the items of each batch in one part of coded data.

        ``known`` marks the labels that may serve as inputs.
        """
        training, model = self.experiment.training, self.model.eval()
        if training.label_inputs:
            data = steps.showing_labels(data, known, self.coding.target.outputs)
        batches = data.batches(part, training.batch_size, training.batch_cells, self.device)
        with seeded(self.device, self.experiment.seed, loop.EVALUATION):
            return [(steps.apply(model, batch), batch.items) for batch in batches]

    def score(self, data: Dataset, part: Part, known: NDArray) -> dict[str, float]:
        """Score those `outputs`."""
        assert data.targets is not None
        return metrics.scores(self.outputs(data, part, known), data.targets)

    def evaluate(self, data: Any) -> dict[str, Any]:
        """Score the model on labelled data.

        On the training data, on data with a stored split and for links, only the test part counts.
        On any other data all labels count. The entry "part" says which, and "items" how many.
        """
        graphs, experiment, target = self.read(data), self.experiment, self.coding.target
        rule, same = experiment.config.rule, graphs.digest == self.data_digest
        if held_out := bool(same or graphs.splits or target.level == "link"):
            number = experiment.split if same or experiment.split < len(graphs.splits) else 0
            folds = experiment.folds if same else None
            coded, split, _ = prepare(graphs, target, rule, number, folds, self.coding.features)
            part, known = split.test, split.train.items
        else:
            targets = target.encode(graphs)
            coded = self.coding.encode(graphs, rule, targets)
            part, known = part_of(is_labelled(targets), coded.owners), np.zeros(len(targets), bool)
            if not part.items.any():
                raise ValueError(f"{graphs.name} has no label to compare with.")
        extent = {"part": "test" if held_out else "all", "items": int(part.items.sum())}
        return self.score(coded, part, known) | extent

    def predict(self, data: Any, pairs: Any = None) -> Predictions:
        """Predict for every node, edge or graph of ``data``, in its order and under its ids.

        Parameters
        ----------
        data : path, name or object
            Anything that `coface.read` reads. Its columns are matched by name.
        pairs : path, or sequence of ``(source, target)`` or ``(graph, source, target)``, optional
            For link prediction: the pairs to score, by their ids. By default, all unlinked pairs
            that have a neighbour in common.
        """
        graphs, target, config = self.read(data), self.coding.target, self.experiment.config
        if pairs is not None and target.level != "link":
            raise ValueError(f"Pairs are for link prediction, and this run does {target.task}.")
        asked = candidate_pairs(graphs, pairs) if target.level == "link" else None
        order = slice(None) if asked is None else asked[0].argsort(kind="stable")
        coded = self.coding.encode(
            graphs, config.rule, None, None if asked is None else asked[:, order]
        )
        if self.experiment.training.label_inputs:
            labelled = target.column in graphs.tables["node"]
            coded.targets = target.encode(graphs) if labelled else np.full(len(coded.x), -1)
            coded = steps.showing_labels(coded, coded.targets >= 0, target.outputs)
        outputs = np.empty((len(coded.owners), target.outputs), np.float32)
        outputs[order] = self._predicted(coded)
        return Predictions.of(graphs, target, outputs, asked)

    @torch.no_grad()
    def _predicted(self, data: Dataset) -> NDArray:
        everything = part_of(np.ones(len(data.owners), bool), data.owners)
        model: Any = self.model.eval()
        if isinstance(self.experiment.config, AirTNNConfig) and not model.backbone.channel.ideal:
            # Each batch has the same seed, so a prediction repeats whatever else the file holds.
            model = copy.deepcopy(model)
            model.backbone.channel = replace(model.backbone.channel, apart=True)
        outputs = [np.empty((0, self.coding.target.outputs), np.float32)]
        for batch in data.batches(everything, *_PREDICTION_BATCH, self.device):
            with seeded(self.device, self.experiment.seed, loop.EVALUATION):
                outputs.append(steps.apply(model, batch).cpu().numpy())
        return np.concatenate(outputs)
