"""A trained model, with all that it needs to read new data."""

from __future__ import annotations

import copy
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import msgspec
import numpy as np
import torch
from numpy.typing import NDArray

from coface.data import Coding, Dataset, Graphs, Part
from coface.liftings import Lifting
from coface.models.cell.airtnn import AirTNNConfig
from coface.nn import Predictor, Problem
from coface.runs.experiment import Experiment
from coface.runs.folders import DESCRIPTION, describe
from coface.runs.held_out import Scored
from coface.runs.question import Question
from coface.runs.trained import WEIGHTS, Estimates, Trained, stored_calibration
from coface.tasks import AnyTask
from coface.training import scoring
from coface.training.checkpoints import load_weights
from coface.training.runtime import find_device, sparing_memory
from coface.training.seeding import EVALUATION, seeded_steps

STATE = "state.safetensors"
#: Prediction keeps no activations, so its batches can be large.
_PREDICTION_BATCH = 1024, 30_000


@dataclass(repr=False)
class Run(Trained):
    """A trained model. `coface.train` returns one, and `coface.load` reads one from its folder.

    Attributes
    ----------
    folder : Path
    experiment : Experiment
    coding : Coding
    model : Predictor
    data_digest : str
        Identifies the training data.
    calibration : Task, optional
    """

    folder: Path
    experiment: Experiment
    coding: Coding
    model: Predictor
    data_digest: str
    calibration: AnyTask | None = None

    def __repr__(self) -> str:
        return f"Run({self.experiment.model}, {self.coding.task.name}, in {self.folder})"

    def description(self) -> dict[str, Any]:
        """Return what `load` rebuilds the run from."""
        return {
            "kind": "run",
            "data": self.data_digest,
            "experiment": self.experiment,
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
        experiment.config.check_source(outside=folder)
        model = experiment.build(problem).to(find_device(device)).eval()
        load_weights(folder / WEIGHTS, model)
        return cls(folder, experiment, coding, model, digest, stored_calibration(folder))

    @property
    def device(self) -> torch.device:
        """Where the model lives."""
        return next(self.model.parameters()).device

    def with_channel(self, **settings: Any) -> Self:
        """Return this AirTNN on another channel, such as ``snr_db=0`` or ``ideal=True``.

        Any setting of `coface.Channel` but ``ideal`` switches fading and noise on.
        """
        config = self.experiment.config
        if not (settings and isinstance(config, AirTNNConfig)):
            return super().with_channel(**settings)
        config, model = config.with_channel(**settings), copy.deepcopy(self.model)
        model.backbone.channel = config.channel  # type: ignore[union-attr]
        return replace(self, experiment=replace(self.experiment, config=config), model=model)

    def outputs(self, data: Dataset, part: Part, known: NDArray) -> scoring.Outputs:
        """Return the outputs and the items of each batch in one part of coded data.

        ``known`` marks the labels that may serve as inputs.
        """
        batches = self.experiment.training.batches(data, part, known, self.device)
        with seeded_steps(self.model, self.experiment.seed, EVALUATION):
            return scoring.outputs_on(self.model, batches)

    def score(self, data: Dataset, part: Part, known: NDArray) -> dict[str, float]:
        """Score those `outputs`."""
        return self.score_outputs(self.outputs(data, part, known), data)

    def _outputs_to_score(self, graphs: Graphs, scored: Scored) -> scoring.Outputs:
        return self.outputs(scored.data, scored.part, scored.known)

    def _lifting(self, graphs: Graphs) -> Lifting:
        return self.experiment.lifting

    @property
    def cell_lifting(self) -> Lifting:
        """See `Trained`."""
        return self.experiment.lifting

    def answer(self, question: Question) -> Estimates:
        """See `Trained`."""
        return Estimates(self.applied(question.coded(self.experiment.lifting), question.items))

    def _embedded(self, graphs: Graphs, asked: Any) -> NDArray:
        return self.applied(self.coded(graphs, self.experiment.lifting, asked), embed=True)

    @torch.no_grad()
    def applied(
        self, data: Dataset, items: NDArray | None = None, *, embed: bool = False
    ) -> NDArray:
        """Return the outputs, or the embeddings, of coded data: all, or ascending ``items``."""
        model: Any = self.model.eval() if self.model.training else self.model
        if not data.num_graphs:  # RDKit has rejected every molecule.
            return np.zeros((0, 0 if embed else data.task.outputs), np.float32)
        if isinstance(self.experiment.config, AirTNNConfig) and not model.backbone.channel.ideal:
            # Each batch has the same seed, so a prediction repeats whatever else the file holds.
            model = copy.deepcopy(model)
            model.backbone.channel = replace(model.backbone.channel, apart=True)
        results = []
        for batch in data.batches(data.part(items), *_PREDICTION_BATCH, self.device):
            with seeded_steps(model, self.experiment.seed, EVALUATION), sparing_memory(model):
                results.append((model.embed(batch) if embed else model(batch)).cpu().numpy())
        return np.concatenate(results)
