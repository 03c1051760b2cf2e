"""The record of a run's epochs, and the stopping rule that follows from it."""

import math
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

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
    #: Once training is past this many epochs, they no longer compete for the best.
    warm_up: int = 0

    @property
    def best(self) -> int | None:
        """The earliest epoch with the best finite score, counted from 0."""
        first = self.warm_up if len(self.epochs) > self.warm_up else 0
        scores = np.array([epoch.score for epoch in self.epochs[first:]])
        if not np.isfinite(scores).any():
            return None
        costs = -scores if self.monitor in ("accuracy", "roc_auc") else scores
        return first + int(np.where(np.isfinite(costs), costs, np.inf).argmin())

    def stopped(self, config: TrainConfig) -> Literal["diverged", "patience", "epochs"] | None:
        """Return why training is over, if it is."""
        if self.epochs and not math.isfinite(self.epochs[-1].score):
            return "diverged"
        stalled = len(self.epochs) - 1 - (self.best or 0)
        if len(self.epochs) > self.warm_up and stalled >= config.patience:
            return "patience"
        return "epochs" if len(self.epochs) >= config.epochs else None
