"""The AirTNN paper's experiment: find the community that a diffused signal started in."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import torch
from torch import Tensor, nn

from coface import ops
from coface.complexes import Batch, Complex
from coface.data.datasets.diffusion import CLASSES, diffused_sources
from coface.models import AirTNN
from coface.nn import Channel, Linear, Predictor, Problem, checks
from coface.reports.findings import Measurement
from coface.studies.base import Measurements, Study, Trial, among
from coface.studies.scores import percent
from coface.training import TrainConfig, fit, scoring
from coface.training.seeding import EVALUATION, INITIALISATION, seeded

_BY_DELTA, _BY_SNR = "Accuracy in % by fading, at 20 dB", "Accuracy in % by SNR, with δ = 1"
_DELTAS, _SNRS = (0.25, 0.5, 1, 1.5, 2), (0, 10, 20, 30, 40)
#: Read from the figures in the authors' repository: by fading, then by SNR.
_PUBLISHED = {
    "AirTNN": (55.1, 72.1, 80.1, 84.4, 84.4, 41.7, 70.9, 80.1, 83.6, 84.8),
    "AirGNN": (34.7, 53.9, 67.4, 74.4, 68.4, 34.1, 62.6, 67.4, 71.3, 70.5),
    "TNN": (9.2, 9.3, 21.6, 13.7, 9.3, 12.9, 20.6, 21.5, 21.6, 21.4),
    "GNN": (9.5, 9.2, 9.7, 10.3, 10.3, 10.7, 9.7, 9.7, 9.6, 9.6),
}
#: A batch shares its gains, so testing takes small batches, which meet many.
_TEST_BATCH = 20


class Design(NamedTuple):
    """A network of the experiment, and whether it trains on the channel."""

    width: int
    order: int
    upper: bool
    on_channel: bool
    tuned: bool = False


DESIGNS = {
    "AirTNN": Design(16, 4, upper=True, on_channel=True),
    "AirTNN-tuned": Design(16, 4, upper=True, on_channel=True, tuned=True),
    "AirGNN": Design(64, 6, upper=False, on_channel=True),
    "TNN": Design(16, 4, upper=True, on_channel=False),
    "GNN": Design(64, 6, upper=False, on_channel=False),
}


class Localiser(Predictor):
    r"""Two `AirFilter` layers with ReLU, the maximum over the edges, and a two-layer head.

    The shifts are the 0/1 patterns divided by their top eigenvalues. The tuned design transmits
    as many numbers, and changes only what an edge does on its own. Its last layer, which is never
    sent, is twice as wide, and is multiplied by a learned function of its numbers of neighbours.
    """

    degrees: Tensor

    def __init__(self, design: Design, complex: Complex, channel: Channel) -> None:
        super().__init__(Problem(features=1, outputs=CLASSES, level="graph"))
        last = design.width * (1 + design.tuned)
        shape: Any = {"order": design.order, "upper": design.upper, "channel": channel}
        self.filters = AirTNN(design.width, in_channels=1, out_channels=last, **shape)
        patterns = [complex.adjacency(1, side).to_dense() for side in self.filters.sides]
        scaled = (matrix / torch.linalg.eigvalsh(matrix)[-1] for matrix in patterns)
        self.shifts = [ops.as_operator(matrix, len(matrix)) for matrix in scaled]
        self.head = nn.Sequential(Linear(last, 1024, relu=True), Linear(1024, CLASSES))
        degrees = torch.stack(patterns, 2).sum(1).float().log1p()
        self.register_buffer("degrees", (degrees - degrees.mean(0)) / degrees.std(0))
        self.gate = None
        if design.tuned:
            self.gate = nn.Sequential(Linear(len(patterns), 32, relu=True), Linear(32, last))

    def predict(self, batch: Batch) -> Tensor:
        """Map signals, ``[edges, signals, 1]``, to logits, ``[signals, classes]``."""
        y = self.filters.filter(batch.inputs[1], self.shifts, batch.domain.segments(1))
        if self.gate is not None:
            y = y * (8 * self.gate(self.degrees))[:, None]
        # Pooling an image one pixel wide finds the top edges far sooner than `argmax(0)`.
        image = y.detach().view(1, len(y), 1, -1).permute(0, 3, 1, 2)
        _, top = nn.functional.max_pool2d(image, (len(y), 1), return_indices=True)
        return self.head(y.gather(0, top.view(1, *y.shape[1:]))[0].relu())


@dataclass(frozen=True, kw_only=True)
class SourceLocalization(Study):
    """Train ``models`` at δ = 1 and 20 dB, and those in ``swept`` on each other channel too."""

    quick: ClassVar[dict[str, Any]] = {"seeds": (0, 1), "samples": 600, "epochs": 2, "swept": ()}
    axes: ClassVar[dict[str, str]] = {_BY_DELTA: "δ", _BY_SNR: "SNR in dB"}

    seeds: tuple[int, ...] = tuple(range(5))
    models: tuple[str, ...] = tuple(DESIGNS)
    swept: tuple[str, ...] = tuple(name for name in DESIGNS if DESIGNS[name].on_channel)
    samples: int = 15_000
    epochs: int = 80

    def trials(self) -> Iterator[Trial]:
        """Yield a run for each model, training channel and seed."""
        among(tuple(DESIGNS), models=self.models, swept=self.swept)
        checks.at_least(12, samples=self.samples)
        checks.at_least(1, epochs=self.epochs)
        noisy = [(delta, 20) for delta in _DELTAS] + [(1, snr_db) for snr_db in _SNRS]
        for name, seed in itertools.product(self.models, self.seeds):
            channels: Any = dict.fromkeys(noisy) if name in self.swept else [(1, 20)]
            for level in channels if DESIGNS[name].on_channel else [None]:
                label = "ideal" if level is None else "delta{}_{}dB".format(*level)
                tested = [level] if level else [None, *dict.fromkeys(noisy)]
                yield Trial(f"{name}__{label}", seed, partial(self._measure, name, tested, seed))

    def _measure(
        self, name: str, levels: list[Any], seed: int, folder: Path, device: torch.device
    ) -> Measurements:
        """Train on the first of ``levels``, and test on each."""
        (data, split), design = diffused_sources(self.samples), DESIGNS[name]
        assert data.targets is not None
        channels = [Channel(delta=x[0], snr_db=x[1]) if x else Channel(ideal=True) for x in levels]
        with seeded(device, seed, INITIALISATION):
            model = Localiser(design, data.complex, channels[0]).to(device)
        config = TrainConfig(
            epochs=self.epochs, patience=self.epochs, batch_size=128, halve_every=None
        )
        options: Any = {
            "averaging": 0.99 * design.tuned,
            "checkpoint": folder / "state.safetensors",
        }
        fit(model, data, split, config, seed=seed, **options)
        for level, model.filters.channel in zip(levels, channels, strict=True):
            with seeded(device, seed, EVALUATION):
                batches = data.batches(split.test, _TEST_BATCH, None, device)
                accuracy = scoring.scores(scoring.outputs_on(model, batches), data)["accuracy"]
            score = percent(accuracy, len(split.test.graphs))
            if level is None:
                yield Measurement(_BY_SNR, name, "ideal", *score)
            if level and level[1] == 20:
                yield Measurement(_BY_DELTA, name, str(level[0]), *score)
            if level and level[0] == 1:
                yield Measurement(_BY_SNR, name, str(level[1]), *score)

    def published(self) -> dict[tuple[str, str, str], float]:
        """Return the paper's accuracies."""
        places = [(_BY_DELTA, delta) for delta in _DELTAS] + [(_BY_SNR, snr) for snr in _SNRS]
        return {(_BY_SNR, "TNN", "ideal"): 96.0} | {
            (panel, name, str(x)): score
            for name, scores in _PUBLISHED.items()
            for (panel, x), score in zip(places, scores, strict=True)
        }
