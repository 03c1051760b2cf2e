"""A model that gives cells a state, and predicts from those states."""

from typing import Literal

import torch
from numpy.typing import NDArray
from torch import Tensor

from coface.complexes import Batch
from coface.nn.predictor import Predictor
from coface.nn.readouts import PooledReadout, Readout, readout_for
from coface.nn.targets import TargetScale

Pooling = Literal["sum", "mixed"]


class StatePredictor(Predictor):
    """A `Predictor` for any task. A subclass defines `states`, and calls `add_head` once."""

    capturable = True
    head: Readout
    scale: TargetScale | None

    def add_head(self, width: int, ranks: int, pooling: Pooling, dropout: float) -> None:
        """Add the readout for states of so many ranks. The last two are for graph labels."""
        problem = self.problem
        if problem.level == "graph":
            self.head = PooledReadout(width, problem.outputs, ranks, pooling == "mixed", dropout)
        else:
            self.head = readout_for(problem, width, ranks, None)
        self.scale = TargetScale(problem.outputs, 0) if problem.regression else None

    def states(self, batch: Batch) -> list[Tensor]:
        """Return what the readout receives: one ``[cells, width]`` tensor per rank."""
        raise NotImplementedError

    def calibrate(self, targets: NDArray, sizes: NDArray) -> None:
        """See `Predictor`."""
        if isinstance(self.head, PooledReadout):
            self.head.calibrate(sizes[:, 0].mean())
        if self.scale is not None:
            self.scale.calibrate(targets, sizes, signed=self.problem.level == "flow")

    @property
    def target_deviation(self) -> Tensor | float:
        """See `Predictor`."""
        return 1.0 if self.scale is None else self.scale.unit

    def embed(self, batch: Batch) -> Tensor:
        """See `Predictor`."""
        return torch.cat(self.head.describe(self.states(batch), batch), 1)

    def unscaled(self, batch: Batch) -> Tensor:
        """Return the readout's result, before any scale of the targets."""
        return self.head.predict(self.states(batch), batch)

    def predict(self, batch: Batch) -> Tensor:
        """See `Predictor`."""
        output = self.unscaled(batch)
        return output if self.scale is None else self.scale(output, batch.domain)
