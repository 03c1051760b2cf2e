"""The loss, and the scores of a model's outputs."""

import math
from typing import Any, Literal

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from coface import ops

#: The k of each Hits@k.
HITS = (1, 10, 100)
_SIDES: tuple[Literal["left", "right"], ...] = ("right", "left")
#: The outputs and the items of each batch.
Batches = list[tuple[Tensor, NDArray]]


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


def ranking(scores: NDArray, positive: NDArray) -> dict[str, float]:
    """Rank each positive among all negatives. Return the mean reciprocal rank, and each Hits@k.

    A hit has fewer than k negatives at or above its score. For the reciprocal rank, a tie counts
    half. A k above the number of negatives is left out, since every positive would be a hit.
    """
    negatives = np.sort(scores[~positive])
    above, at_least = (
        len(negatives) - np.searchsorted(negatives, scores[positive], side) for side in _SIDES
    )
    hits = {f"hits@{k}": float((at_least < k).mean()) for k in HITS if k <= len(negatives)}
    return hits | {"mrr": float((1 / (1 + (above + at_least) / 2)).mean())}


def _of_values(batches: Batches, targets: NDArray, step: list[float] | None) -> dict[str, Any]:
    errors = [
        (output.cpu().double().numpy() - targets[items]) * (step or 1) for output, items in batches
    ]
    pooled, loss = np.concatenate(errors), np.mean([np.square(batch).mean() for batch in errors])
    return {"mse": np.square(pooled).mean(), "mae": np.abs(pooled).mean(), "loss": loss}


def _of_classes(batches: Batches, targets: NDArray, ranked: bool) -> dict[str, Any]:
    output = torch.cat([output for output, _ in batches]).cpu().numpy()
    target = targets[np.concatenate([items for _, items in batches])]
    found = {"accuracy": (output.argmax(1) == target).mean()}
    classes = output.shape[1]
    if classes == 2:
        margins, is_known = output[:, 1] - output[:, 0], target < classes
        found["roc_auc"] = roc_auc(margins[is_known], target[is_known] == 1)
        found |= ranking(margins, target == 1) if ranked else {}
    means = []
    for logits, items in batches:
        # A class that training has not seen is a miss. It has no loss, and is left out of the mean.
        if known_share := (targets[items] < classes).mean():
            means.append(losses(logits, targets[items]).mean().item() / known_share)
    return found | {"loss": np.mean(means) if means else math.nan}


def scores(
    batches: Batches, targets: NDArray, step: list[float] | None = None, *, ranked: bool = False
) -> dict[str, float]:
    """Score batches of outputs and their items, pooled. Outputs that are not finite score NaN.

    "loss" is the exception: as in the challenge, it is the plain mean of the batches' losses.

    Parameters
    ----------
    batches : list of (Tensor, integer array)
    targets, step
        See `coface.data.Dataset`.
    ranked : bool
        For two classes: add the scores of `ranking`.
    """
    with np.errstate(over="ignore", invalid="ignore"):
        if targets.ndim > 1:
            found = _of_values(batches, targets, step)
        else:
            found = _of_classes(batches, targets, ranked)
    finite = all(output.isfinite().all() for output, _ in batches)
    return {name: float(value) if finite else math.nan for name, value in found.items()}
