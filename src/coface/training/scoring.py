"""Score a model's outputs on batches."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from coface.complexes import Batch
from coface.data import Dataset
from coface.nn import Predictor
from coface.tasks import Loss, Metric
from coface.training.runtime import sparing_memory

#: The outputs and the items of each batch.
Outputs = list[tuple[Tensor, NDArray]]


@torch.no_grad()
def outputs_on(model: Predictor, batches: Iterable[Batch]) -> Outputs:
    """Apply the model in evaluation mode."""
    with sparing_memory(model.eval()):
        return [(model(batch), batch.items) for batch in batches]


class Pooled(NamedTuple):
    """The outputs and the targets of several batches, and the number of items in each."""

    outputs: NDArray
    targets: NDArray
    sizes: list[int]

    @classmethod
    def of(cls, batches: Outputs, data: Dataset) -> "Pooled":
        """Join the batches on the host, and apply any calibration of the task."""
        assert data.targets is not None
        outputs, items = zip(*batches, strict=True)
        joined = data.task.adjusted(torch.cat(outputs).cpu().numpy())
        return cls(joined, data.targets[np.concatenate(items)], list(map(len, items)))


def scores(
    batches: Outputs, data: Dataset, loss: Loss | None = None, only: Metric | None = None
) -> dict[str, float]:
    """Return the task's scores, or ``only`` one, and the loss. Outputs that are not finite get NaN.

    Scores pool all items. "loss", as in the challenge, is the plain mean of the batches' losses.
    """
    (outputs, targets, sizes), task = Pooled.of(batches, data), data.task
    with np.errstate(over="ignore", invalid="ignore"):
        if only is None:
            found = task.scores(outputs, targets)
        else:
            found = {} if only == "loss" else {only: task.measure(only, outputs, targets)}
        found["loss"] = task.reported_loss(outputs, targets, sizes, loss)
    return found if np.isfinite(outputs).all() else dict.fromkeys(found, math.nan)
