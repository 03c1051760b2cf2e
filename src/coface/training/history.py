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
    #: What a unit of validation loss costs an epoch's score. With None, the loss plays no part.
    loss_weight: float | None = None

    @property
    def best(self) -> int | None:
        """The epoch with the best finite score, counted from 0.

        With a `loss_weight`, the lowest loss so far counts against the score, which holds back
        epochs from before the model had learnt. The epoch's own loss then settles ties. Otherwise
        a tie goes to the earliest epoch.
        """
        first = self.warm_up if len(self.epochs) > self.warm_up else 0
        scores = np.array([epoch.score for epoch in self.epochs[first:]])
        if not np.isfinite(scores).any():
            return None
        costs = -scores if self.monitor in ("accuracy", "roc_auc") else scores
        losses = np.zeros(len(costs))
        if self.loss_weight is not None:
            losses = np.array([epoch.validation_loss for epoch in self.epochs[first:]])
            costs = costs + self.loss_weight * np.fmin.accumulate(losses)
        return first + int(np.lexsort((losses, np.where(np.isfinite(costs), costs, np.inf)))[0])

    def stopped(self, config: TrainConfig) -> Literal["diverged", "patience", "epochs"] | None:
        """Return why training is over, if it is."""
        if self.epochs and not math.isfinite(self.epochs[-1].score):
            return "diverged"
        stalled = len(self.epochs) - 1 - (self.best or 0)
        if len(self.epochs) > self.warm_up and stalled >= config.patience:
            return "patience"
        return "epochs" if len(self.epochs) >= config.epochs else None
