"""How to train: the optimiser, the batches and when to stop."""

import math
from dataclasses import dataclass
from typing import Literal

from coface.nn import checks

Metric = Literal["accuracy", "roc_auc", "mse", "loss"]


@dataclass(frozen=True, kw_only=True)
class TrainConfig:
    """Settings of the training loop. The defaults are the challenge's protocol.

    Parameters
    ----------
    epochs : int
        The most epochs.
    patience : int
        Stop after this many epochs in a row without a better validation score.
    monitor : {"accuracy", "roc_auc", "mse", "loss"}, optional
        That score. By default accuracy, or the mean squared error for regression.
    loss_weight : float, optional
        Compare epochs by that score less ``loss_weight * loss / sqrt(items)``, with the lowest
        validation loss so far, and settle ties by their own loss. On few items, a score alone
        favours a lucky early epoch. With None, the earliest best score wins.
    batch_size : int
        Graphs per batch.
    batch_cells : int, optional
        The most cells per batch. A graph with more goes alone.
    part_nodes : int, optional
        For node labels in a single graph: train on parts of at most this many nodes, one per step.
    learning_rate, weight_decay : float
        For Adam.
    halve_every : int, optional
        Halve the learning rate after each period of this many epochs.
    label_inputs : bool
        For node classes in a single graph: give the model the training labels as inputs. Such
        scores are not comparable with those from features alone, and are marked.
    """

    epochs: int = 500
    patience: int = 10
    monitor: Metric | None = None
    loss_weight: float | None = None
    batch_size: int = 16
    batch_cells: int | None = None
    part_nodes: int | None = None
    learning_rate: float = 1e-3
    weight_decay: float = 0.0
    halve_every: int | None = 50
    label_inputs: bool = False

    def __post_init__(self) -> None:
        checks.at_least(1, epochs=self.epochs, patience=self.patience, batch_size=self.batch_size)
        optional = {"batch_cells": self.batch_cells, "halve_every": self.halve_every}
        optional["part_nodes"] = self.part_nodes
        checks.at_least(1, **{key: value for key, value in optional.items() if value is not None})
        checks.within(0, math.inf, learning_rate=self.learning_rate, weight_decay=self.weight_decay)
        checks.within(0, math.inf, loss_weight=self.loss_weight or 0)

    def rate(self, epoch: int) -> float:
        """Return the learning rate of an epoch, counted from 0."""
        return self.learning_rate * 0.5 ** (epoch // self.halve_every if self.halve_every else 0)
