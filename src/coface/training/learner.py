"""All that changes during training: the weights, their average, the best so far, and Adam."""

import copy
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.optim.adam import adam

from coface.nn import Predictor
from coface.storage import write_arrays
from coface.training.checkpoints import read_tensors, to_arrays, under
from coface.training.history import Epoch

_ADAM: Any = {"beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "amsgrad": False, "maximize": False}
_MOMENTS = "exp_avg", "exp_avg_sq", "step"


class Learner:
    """A model under Adam. If ``averaging`` is positive, a copy follows it with that decay."""

    def __init__(self, model: Predictor, weight_decay: float, averaging: float) -> None:
        self.model, self.averaging, self.weight_decay = model, averaging, weight_decay
        self.average = copy.deepcopy(model) if averaging else model
        self._weights: list[Tensor] = list(model.parameters())
        self._means: list[Tensor] = list(self.average.parameters())
        self.device = self._weights[0].device
        # The rate and the counts are tensors, because a CUDA graph would freeze a number.
        self.rate = torch.zeros((), device=self.device)
        self._steps = torch.zeros((), dtype=torch.int64, device=self.device)
        self._moments = [
            (torch.zeros_like(weight), torch.zeros_like(weight), torch.zeros_like(self.rate))
            for weight in self._weights
        ]
        self._fused = self.rate.is_cuda or (self.rate.is_cpu and torch.__version__ >= "2.4")
        #: The best epoch's weights and, during a warm-up, all of its state.
        self.best: dict[str, Tensor] = {}
        self._turning_point: dict[str, Tensor] = {}

    def step(self, loss: Tensor) -> None:
        """Take one step down the gradient of ``loss``."""
        loss.backward()
        used = [(w, w.grad, *m) for w, m in zip(self._weights, self._moments, strict=True)]
        weights, gradients, first, second, counts = map(
            list, zip(*(row for row in used if row[1] is not None), strict=True)
        )
        with torch.no_grad():
            # The function, since `torch.optim.Adam` takes over a second to load its compiler.
            adam(
                *(weights, gradients, first, second, [], counts),
                fused=self._fused,
                capturable=self.rate.is_cuda,
                lr=self.rate,
                weight_decay=self.weight_decay,
                **_ADAM,
            )
            for weight in weights:
                weight.grad = None
            if self.averaging:
                # At first the average spans a tenth of the steps, so that it forgets its start.
                self._steps += 1
                moves = torch._foreach_sub(self._weights, self._means)
                torch._foreach_mul_(moves, (10 / (self._steps + 9)).clamp(min=1 - self.averaging))
                torch._foreach_add_(self._means, moves)

    def candidate(self) -> Predictor:
        """Return the model to validate."""
        for mean, buffer in zip(self.average.buffers(), self.model.buffers(), strict=True):
            mean.copy_(buffer)
        return self.average

    def keep_candidate(self, *, warming_up: bool = False) -> None:
        """Note that model's weights as the best so far."""
        self.best = _copied(self.average.state_dict())
        if warming_up:
            self._turning_point = _copied(self._state())

    def end_warm_up(self) -> None:
        """Put the weights and Adam back to the best epoch so far, and switch on the whole model."""
        self._restore(self._turning_point)
        for head in filter(None, (self.model.warm_up, self.average.warm_up)):
            head.active = False

    def _state(self) -> dict[str, Tensor]:
        state = {"steps": self._steps}
        for prefix, model in (("model", self.model), ("average", self.average)):
            state |= {f"{prefix}/{name}": x for name, x in model.state_dict().items()}
        for index, moments in enumerate(self._moments):
            state |= {f"adam/{index}/{n}": x for n, x in zip(_MOMENTS, moments, strict=True)}
        return state

    def _restore(self, state: dict[str, Tensor]) -> None:
        for prefix, model in (("model/", self.model), ("average/", self.average)):
            model.load_state_dict(under(prefix, state))
        for name, x in self._state().items():
            if name.startswith(("adam/", "steps")):  # A weight that never moved may have none.
                x.copy_(state.get(name, torch.zeros(())))

    def save(self, path: Path, epochs: list[Epoch]) -> None:
        """Write all that training needs to continue. The epoch's number seeds its draws."""
        arrays = {"epochs": np.array(epochs)} | to_arrays(self._state())
        arrays |= to_arrays(self.best, "best/") | to_arrays(self._turning_point, "rewind/")
        write_arrays(path, arrays)

    def load(self, path: Path) -> list[Epoch]:
        """Continue from a file that `save` wrote, and return its epochs."""
        try:
            self._restore(state := read_tensors(path))
        except (ValueError, RuntimeError) as error:
            raise ValueError(f"{error} Delete {path} to train this run from its start.") from None
        self.best, self._turning_point = under("best/", state), under("rewind/", state)
        return [Epoch(*row) for row in state["epochs"].tolist()]


def _copied(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    return {name: x.detach().clone() for name, x in tensors.items()}
