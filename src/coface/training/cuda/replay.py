"""An epoch's steps as replays of CUDA graphs, with no work on the host between them."""

import warnings
from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from coface import ops
from coface.data import Dataset, Part, Split
from coface.data.padding import Padding
from coface.ops.draws import draw_seeds, supplying
from coface.training.cuda import capture
from coface.training.cuda.rehearsal import CannotCapture, rehearse
from coface.training.cuda.sharing import aside
from coface.training.learner import Learner
from coface.training.scoring import Outputs
from coface.training.settings import TrainConfig
from coface.training.steps import Steps


def steps_for(learner: Learner, data: Dataset, split: Split, config: TrainConfig) -> Steps:
    """Return the fastest steps that give the right result."""
    model = learner.model
    fixed_inputs = data.paddable and config.has_fixed_inputs
    if model.capturable and fixed_inputs and ops.kernels_for(next(model.parameters())) == "triton":
        try:
            return ReplayedSteps(learner, data, split, config)
        except CannotCapture as error:
            warnings.warn(f"Training without CUDA graphs: {error}", stacklevel=2)
    return Steps(learner, data, split, config)


class ReplayedSteps(Steps):
    """The same batches, draws and `Learner.step` as in `Steps`, on padded batches.

    The host writes a plan for the epoch: a row for each step, with its graphs, its seeds and its
    learning rate. A step reads the next row itself, so replaying it is all that remains.
    """

    def __init__(self, learner: Learner, data: Dataset, split: Split, config: TrainConfig) -> None:
        super().__init__(learner, data, split, config)
        self._padding, self._record = Padding(data, config.batch_size), capture.Recorder()
        self._replays: dict[tuple[bool, int], Callable[[], None]] = {}
        self._held_out = config.groups(data, split.validation.graphs)
        # Validation outputs arrive in the order in which `Steps` lists them.
        self._items = [data.items(group, split.validation.items) for group in self._held_out]
        order = np.concatenate(self._items)
        self._places = {True: split.train.items.astype(np.int32)}
        self._places[False] = np.zeros_like(self._places[True])
        self._places[False][order] = 1 + np.arange(len(order))
        first = Part(config.groups(data, split.train.graphs)[0], split.train.items)
        self._seeds = {
            training: rehearse(learner, self._padding, first, training=training)
            for training in (True, False)
        }
        zeros = partial(torch.zeros, device=learner.device)
        most_steps, columns = data.num_graphs, 2 * max(self._seeds.values())
        self._plan = zeros(most_steps, self._padding.size + 1 + columns, dtype=torch.int32)
        self._rates, self._row, self._loss = (
            zeros(most_steps),
            zeros(1, dtype=torch.int64),
            zeros(()),
        )
        self._outputs = zeros(1 + len(order), data.task.outputs)

    def _step(self, training: bool, shape: int) -> None:
        learner, slots = self.learner, self._padding.size + 1
        row = self._plan.index_select(0, self._row)[0]
        learner.rate.copy_(self._rates.index_select(0, self._row)[0])
        self._row += 1
        batch = self._padding.cut(row[:slots], shape, self._places[training])
        with supplying(row[slots:].view(-1, 2)), torch.set_grad_enabled(training):
            if training:
                learner.model.train()
                self._loss += learner.step(batch)
            else:
                self._outputs.index_copy_(0, batch.places.long(), learner.average.eval()(batch))

    def _run(self, training: bool, groups: list[NDArray], result: Tensor) -> Tensor:
        """Take a step on each group, and return a copy of ``result`` when all have ended."""
        graphs, shapes = self._padding.plan(groups)
        seeds = draw_seeds(len(groups), self._seeds[training]).flatten(1)
        plan = torch.cat([torch.from_numpy(graphs), seeds], 1)
        self._plan[: len(plan), : plan.shape[1]] = plan
        self._row.zero_()
        waiting: list[Callable[[], None]] = []
        for shape in shapes:
            if (training, shape) in self._replays:
                waiting.append(self._replays[training, shape])
                continue
            while waiting:
                waiting.pop(0)()
            # A shape's first step runs from Python, which compiles its kernels.
            self._step(training, shape)
            self._replays[training, shape] = self._record(partial(self._step, training, shape))
        with aside():
            for replay in waiting:
                replay()
            return result.to("cpu", copy=True)

    def train(self, part: Part, epoch: int) -> float:
        """See `Steps`."""
        groups = self.config.groups(self.data, part.graphs)
        self._rates[: len(groups)] = torch.tensor(self.config.rates(epoch, len(groups)))
        self._loss.zero_()
        return self._run(True, groups, self._loss).item() / len(groups)

    def validate(self) -> Outputs:
        """See `Steps`."""
        self.learner.candidate()
        outputs = self._run(False, self._held_out, self._outputs)[1:]
        return list(zip(outputs.split(list(map(len, self._items))), self._items, strict=True))

    def close(self) -> None:
        """See `Steps`."""
        self._replays.clear()
