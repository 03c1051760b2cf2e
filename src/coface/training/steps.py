"""An epoch's steps, with each batch cut on the host and each op launched from Python."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from coface.data import Batch, Dataset, Part, Split
from coface.nn import Predictor
from coface.ops.draws import current_generator
from coface.training import metrics
from coface.training.learner import Learner
from coface.training.settings import TrainConfig

#: With label inputs, the share of the training labels that a training epoch shows.
_SHOWN = 0.7


def apply(model: Predictor, batch: Batch) -> Tensor:
    """Return the model's outputs for the items of a batch that count."""
    outputs = model(batch.x, batch.complex, batch.edge_x, batch.pairs)
    return outputs if batch.rows is None else outputs.index_select(0, batch.rows)


@torch.no_grad()
def evaluate(model: Predictor, batches: Iterable[Batch], data: Dataset) -> dict[str, float]:
    """Score the model in evaluation mode."""
    assert data.targets is not None
    model.eval()
    outputs = [(apply(model, batch), batch.items) for batch in batches]
    return metrics.scores(outputs, data.targets, data.step)


def showing_labels(data: Dataset, shown: NDArray, classes: int) -> Dataset:
    """Append the classes of the nodes marked in ``shown`` to the inputs, one column per class."""
    assert data.targets is not None
    labels = np.where(shown, data.targets, -1)[:, None] == np.arange(classes)
    return replace(data, x=np.hstack([data.x, labels], dtype=np.float32))


class Steps:
    """Trains and validates for `coface.training.fit`, on any device and with any model."""

    def __init__(self, learner: Learner, data: Dataset, split: Split, config: TrainConfig) -> None:
        assert data.targets is not None
        self.learner, self.data, self.targets = learner, data, data.targets
        self.split, self.config = split, config
        self._validation: list[Batch] = []

    def _batches(self, part: Part, shown: NDArray) -> Iterable[Batch]:
        data, config = self.data, self.config
        if config.label_inputs:
            data = showing_labels(data, shown, self.learner.model.problem.outputs)
        return data.batches(part, config.batch_size, config.batch_cells, self.learner.device)

    def train(self, graphs: NDArray) -> float:
        """Take a step on each batch of ``graphs``, and return the mean loss."""
        shown = items = self.split.train.items
        if self.config.label_inputs:  # The loss asks only about labels that the model cannot see.
            generator = current_generator()
            shown = items & (torch.rand(len(items), generator=generator) < _SHOWN).numpy()
            always_hidden = torch.randint(int(items.sum()), (), generator=generator)
            shown[items.nonzero()[0][always_hidden]] = False
            items = items & ~shown
        model, losses = self.learner.model.train(), []
        for batch in self._batches(Part(graphs, items), shown):
            outputs, targets = apply(model, batch), self.targets[batch.items]
            loss = metrics.losses(outputs, targets, model.target_deviation).mean()
            self.learner.step(loss)
            losses.append(loss.detach())
        return torch.stack(losses).mean().item()

    def validate(self) -> dict[str, float]:
        """Score the learner's candidate on the validation part."""
        if not self._validation:
            self._validation += self._batches(self.split.validation, self.split.train.items)
        return evaluate(self.learner.candidate(), self._validation, self.data)

    def close(self) -> None:
        """Free what the steps hold on the device."""
        self._validation.clear()
