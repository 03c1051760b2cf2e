"""An epoch's steps, with each batch cut on the host and each op launched from Python."""

import torch

from coface.complexes import Batch
from coface.data import Dataset, Part, Split
from coface.training.learner import Learner
from coface.training.scoring import Outputs, outputs_on
from coface.training.settings import TrainConfig

#: Each epoch pays for the turns in which known values are hidden, so it gets only so many.
_VALIDATION_TURNS = 4


class Steps:
    """Feeds a learner for `coface.training.fit`, on any device and with any model."""

    def __init__(self, learner: Learner, data: Dataset, split: Split, config: TrainConfig) -> None:
        self.learner, self.data, self.split, self.config = learner, data, split, config
        self._training: list[Batch] = []
        self._validation: list[Batch] = []

    def train(self, part: Part, epoch: int) -> float:
        """Take a step on each batch of ``part``, and return the mean loss."""
        learner, config, losses = self.learner, self.config, []
        rates = config.rates(epoch, config.steps(self.data, part))
        batches = self._training or config.training_batches(self.data, part, learner.device)
        if self.data.num_graphs == len(part.graphs) == 1 and config.has_fixed_inputs:
            batches = self._training = list(batches)  # Every epoch has the same one.
        learner.model.train()
        for batch, rate in zip(batches, rates, strict=True):
            learner.rate.fill_(rate)
            losses.append(learner.step(batch))
        return torch.stack(losses).mean().item()

    def validate(self) -> Outputs:
        """Return the outputs of the learner's candidate on the validation part."""
        if not self._validation:
            known, device = self.split.train.items, self.learner.device
            part, turns = self.split.validation, 1
            if not known[self.data.items(part.graphs)].any():  # Only its own labels can be shown.
                turns = _VALIDATION_TURNS
            self._validation += self.config.batches(self.data, part, known, device, turns)
        return outputs_on(self.learner.candidate(), self._validation)

    def close(self) -> None:
        """Free what the steps hold on the device."""
        self._training.clear()
        self._validation.clear()
