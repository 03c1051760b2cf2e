"""All that changes during training: the weights, their average, the best so far, and Adam."""

import copy
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from coface.data.storage import read_arrays, write_arrays
from coface.nn import Predictor
from coface.training.checkpoints import to_arrays, to_tensors
from coface.training.history import Epoch


class Learner:
    """A model under Adam. If ``averaging`` is positive, a copy follows it with that decay."""

    def __init__(self, model: Predictor, weight_decay: float, averaging: float) -> None:
        self.model, self.averaging, self.steps = model, averaging, 0
        self.average = copy.deepcopy(model) if averaging else model
        self._weights: list[Tensor] = list(model.parameters())
        self._means: list[Tensor] = list(self.average.parameters())
        fused = self._weights[0].is_cuda or torch.__version__ >= "2.4"
        self.optimiser = torch.optim.Adam(self._weights, weight_decay=weight_decay, fused=fused)
        self.best: dict[str, Tensor] = {}

    def step(self, loss: Tensor) -> None:
        """Take one step down the gradient of ``loss``."""
        loss.backward()
        self.optimiser.step()
        self.optimiser.zero_grad()
        self.steps += 1
        if self.averaging:
            # At first the average spans a tenth of the steps, so that it forgets the random start.
            share = max(1 - self.averaging, 10 / (self.steps + 9))
            with torch.no_grad():
                torch._foreach_lerp_(self._means, self._weights, share)

    def candidate(self) -> Predictor:
        """Return the model to validate."""
        for mean, buffer in zip(self.average.buffers(), self.model.buffers(), strict=True):
            mean.copy_(buffer)
        return self.average

    def keep_candidate(self) -> None:
        """Note that model's weights as the best so far."""
        self.best = {name: x.detach().clone() for name, x in self.average.state_dict().items()}

    def save(self, path: Path, epochs: list[Epoch]) -> None:
        """Write all that training needs to continue. The epoch's number seeds its draws."""
        arrays = {"epochs": np.array(epochs), "steps": np.array(self.steps)}
        arrays |= to_arrays(self.model.state_dict(), "model/") | to_arrays(self.best, "best/")
        arrays |= to_arrays(self.average.state_dict(), "average/")
        for index, moments in self.optimiser.state_dict()["state"].items():
            arrays |= to_arrays(moments, f"adam/{index}/")
        write_arrays(path, arrays)

    def load(self, path: Path) -> list[Epoch]:
        """Continue from a file that `save` wrote, and return its epochs."""
        try:
            arrays = read_arrays(path)
            self.model.load_state_dict(to_tensors(arrays, "model/"))
        except (ValueError, RuntimeError) as error:
            raise ValueError(f"{error} Delete {path} to train this run from its start.") from None
        self.average.load_state_dict(to_tensors(arrays, "average/"))
        indices = {int(name.split("/")[1]) for name in arrays if name.startswith("adam/")}
        moments = {index: to_tensors(arrays, f"adam/{index}/") for index in indices}
        self.optimiser.load_state_dict(self.optimiser.state_dict() | {"state": moments})
        self.best, self.steps = to_tensors(arrays, "best/"), int(arrays["steps"])
        return [Epoch(*row) for row in arrays["epochs"].tolist()]
