"""The loss, and the scores of a model's outputs."""

import math

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from coface import ops


@ops.rowwise
def _surprise(logits: Tensor, classes: Tensor, label: Tensor) -> Tensor:
    chosen = (classes - label).abs() < 0.5
    return -(logits.log_softmax(-1) * chosen).sum(-1, keepdim=True)


def losses(outputs: Tensor, targets: NDArray | Tensor, deviation: Tensor | float = 1.0) -> Tensor:
    """Return each row's cross-entropy, or squared error in units of ``deviation``, as a column."""
    wanted = torch.as_tensor(targets).to(outputs)
    if wanted.ndim > 1:
        return ((outputs - wanted) / deviation).square().mean(1, keepdim=True)
    classes = torch.arange(outputs.shape[1], dtype=outputs.dtype, device=outputs.device)
    return _surprise(outputs, classes, wanted[:, None])


def roc_auc(scores: NDArray, positive: NDArray) -> float:
    """Return the chance that a positive outscores a negative, ties counting half; NaN if none."""
    _, groups, counts = np.unique(scores, return_inverse=True, return_counts=True)
    ranks = (counts.cumsum() - (counts - 1) / 2)[groups]
    hits, misses = int(positive.sum()), int((~positive).sum())
    if not hits or not misses:
        return math.nan
    return float((ranks[positive].sum() - hits * (hits + 1) / 2) / (hits * misses))


def scores(batches: list[tuple[Tensor, NDArray]], targets: NDArray) -> dict[str, float]:
    """Score batches of outputs and their items, pooled. Outputs that are not finite score NaN.

    "loss" is the exception: as in the challenge, it is the plain mean of the batches' losses.
    """
    means = [losses(output, targets[items]).mean().item() for output, items in batches]
    outputs, items = zip(*batches, strict=True)
    output, target = torch.cat(outputs).cpu().numpy(), targets[np.concatenate(items)]
    if target.ndim > 1:
        errors = output.astype(np.float64) - target
        found = {"mse": np.square(errors).mean(), "mae": np.abs(errors).mean()}
    else:
        found = {"accuracy": (output.argmax(1) == target).mean()}
        if output.shape[1] == 2:
            found["roc_auc"] = roc_auc(output[:, 1] - output[:, 0], target == 1)
    found["loss"] = np.mean(means)
    finite = np.isfinite(output).all()
    return {name: float(value) if finite else math.nan for name, value in found.items()}
