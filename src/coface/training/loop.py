"""The one training loop."""

import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from coface.data import Batch, Dataset, Part, Split
from coface.nn import Predictor
from coface.training import metrics
from coface.training.history import Epoch, History
from coface.training.learner import Learner
from coface.training.runtime import reuse_freed_memory, seeded
from coface.training.settings import TrainConfig

#: At most this much work is lost to an interruption, beyond the epoch under way.
SECONDS_BETWEEN_CHECKPOINTS = 2.0
#: With label inputs, the share of the training labels that a training epoch shows.
_SHOWN = 0.7
#: Names the stream of random numbers, next to a run's seed.
INITIALISATION, TRAINING, EVALUATION = range(3)


def apply(model: Predictor, batch: Batch) -> Tensor:
    """Return the model's outputs for the items of a batch that count."""
    outputs = model(batch.x, batch.complex, batch.edge_x, batch.pairs)
    return outputs if batch.rows is None else outputs.index_select(0, batch.rows)


@torch.no_grad()
def evaluate(model: Predictor, batches: Iterable[Batch], targets: NDArray) -> dict[str, float]:
    """Score the model in evaluation mode."""
    model.eval()
    return metrics.scores([(apply(model, batch), targets[batch.items]) for batch in batches])


def showing_labels(data: Dataset, shown: NDArray, classes: int) -> Dataset:
    """Append the classes of the nodes marked in ``shown`` to the inputs, one column per class."""
    assert data.targets is not None
    labels = np.where(shown, data.targets, -1)[:, None] == np.arange(classes)
    return replace(data, x=np.hstack([data.x, labels], dtype=np.float32))


def fit(
    model: Predictor,
    data: Dataset,
    split: Split,
    config: TrainConfig,
    *,
    averaging: float = 0.0,
    seed: int = 0,
    checkpoint: Path | None = None,
    on_epoch: Callable[[History], None] | None = None,
) -> History:
    """Train until the validation score stalls, and leave the best epoch's weights in ``model``.

    Parameters
    ----------
    model : Predictor
        Training runs on its device.
    data, split, config
    averaging : float
        If positive, validate and keep a moving average of the weights, with this decay per step.
    seed : int
        Drives the shuffling, dropout and the channel.
    checkpoint : Path, optional
        A file to continue from, if it exists, and to save progress in.
    on_epoch : callable, optional
        Called with the history after each epoch.
    """
    assert data.targets is not None
    targets, device = data.targets, next(model.parameters()).device
    reuse_freed_memory()
    history = History(config.monitor or ("accuracy" if targets.ndim == 1 else "mse"))
    learner, saved_at = Learner(model, config.weight_decay, averaging), time.monotonic()
    if checkpoint is not None and checkpoint.exists():
        history.epochs = learner.load(checkpoint)

    def batches(part: Part, shown: NDArray) -> Iterable[Batch]:
        source = showing_labels(data, shown, model.problem.outputs) if config.label_inputs else data
        return source.batches(part, config.batch_size, config.batch_cells, device)

    def train_one_epoch() -> float:
        graphs, items = split.train
        shown = items
        if config.label_inputs:  # The loss asks only about labels that the model cannot see.
            shown = items & (torch.rand(len(items)) < _SHOWN).numpy()
            shown[items.nonzero()[0][torch.randint(int(items.sum()), ())]] = False
            items = items & ~shown
        model.train()
        losses = []
        for batch in batches(Part(graphs[torch.randperm(len(graphs)).numpy()], items), shown):
            loss = metrics.loss(apply(model, batch), targets[batch.items], model.target_deviation)
            learner.step(loss)
            losses.append(loss.detach())
        return torch.stack(losses).mean().item()

    validation = list(batches(split.validation, split.train.items))
    while not history.stopped(config):
        epoch, start = len(history.epochs), time.perf_counter()
        learner.optimiser.param_groups[0]["lr"] = config.rate(epoch)
        with seeded(device, seed, TRAINING, epoch):
            train_loss, trained = train_one_epoch(), time.perf_counter()
            scores = evaluate(learner.candidate(), validation, targets)
        times = trained - start, time.perf_counter() - start
        history.epochs.append(Epoch(train_loss, scores["loss"], scores[history.monitor], *times))
        if history.best == epoch:
            learner.keep_candidate()
        due = time.monotonic() - saved_at > SECONDS_BETWEEN_CHECKPOINTS or history.stopped(config)
        if checkpoint is not None and due:
            learner.save(checkpoint, history.epochs)
            saved_at = time.monotonic()
        if on_epoch is not None:
            on_epoch(history)
    if history.best is None:
        raise FloatingPointError(
            f"Training diverged: the first validation {history.monitor} is not finite. "
            "Lower learning_rate, or scale the features."
        )
    model.load_state_dict(learner.best)
    return history
