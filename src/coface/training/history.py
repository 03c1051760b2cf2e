"""The record of a run's epochs, and the stopping rule that follows from it."""

import math
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from coface.training.settings import Metric, TrainConfig


class Epoch(NamedTuple):
    """One epoch. ``score`` is the monitored validation score; ``seconds`` includes validation."""

    train_loss: float
    validation_loss: float
    score: float
    train_seconds: float
    seconds: float


@dataclass
class History:
    """The epochs so far."""

    monitor: Metric
    epochs: list[Epoch] = field(default_factory=list)

    @property
    def best(self) -> int | None:
        """The earliest epoch with the best finite score, counted from 0."""
        sign = -1 if self.monitor in ("accuracy", "roc_auc") else 1
        finite = [(sign * e.score, i) for i, e in enumerate(self.epochs) if math.isfinite(e.score)]
        return min(finite)[1] if finite else None

    def stopped(self, config: TrainConfig) -> Literal["diverged", "patience", "epochs"] | None:
        """Return why training is over, if it is."""
        if self.epochs and not math.isfinite(self.epochs[-1].score):
            return "diverged"
        if len(self.epochs) - 1 - (self.best or 0) >= config.patience:
            return "patience"
        return "epochs" if len(self.epochs) >= config.epochs else None
