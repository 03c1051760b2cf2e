"""Weights and unfinished training, stored as safetensors."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from coface.data.storage import read_arrays, write_arrays
from coface.training.history import Epoch

Weights = dict[str, Tensor]


def snapshot(model: nn.Module) -> Weights:
    """Return a copy of a model's weights, on the CPU."""
    return {name: x.detach().to("cpu", copy=True) for name, x in model.state_dict().items()}


def _arrays(prefix: str, tensors: Mapping[str, Tensor]) -> dict[str, NDArray]:
    return {prefix + name: x.detach().cpu().numpy() for name, x in tensors.items()}


def _tensors(prefix: str, arrays: Mapping[str, NDArray]) -> Weights:
    names = [name for name in arrays if name.startswith(prefix)]
    return {name.removeprefix(prefix): torch.tensor(arrays[name]) for name in names}


def _restore(model: nn.Module, weights: Weights, path: Path) -> None:
    try:
        model.load_state_dict(weights)
    except RuntimeError as error:
        raise ValueError(f"{path} holds the weights of another model: {error}") from None


def save_weights(path: Path, model: nn.Module) -> None:
    """Write a model's weights."""
    write_arrays(path, _arrays("", model.state_dict()))


def load_weights(path: Path, model: nn.Module) -> None:
    """Read weights from `save_weights` into ``model``."""
    _restore(model, _tensors("", read_arrays(path)), path)


def save_state(
    path: Path, model: nn.Module, optimiser: torch.optim.Optimizer, best: Weights, past: list[Epoch]
) -> None:
    """Write all that training needs to continue. Random draws follow from the epoch's number."""
    arrays = _arrays("model/", model.state_dict()) | _arrays("best/", best)
    for index, moments in optimiser.state_dict()["state"].items():
        arrays |= _arrays(f"adam/{index}/", moments)
    write_arrays(path, arrays | {"epochs": np.array(past)})


def load_state(
    path: Path, model: nn.Module, optimiser: torch.optim.Optimizer
) -> tuple[Weights, list[Epoch]]:
    """Restore the model and optimiser from `save_state`; return the best weights and the epochs."""
    try:
        arrays = read_arrays(path)
    except ValueError as error:
        raise ValueError(f"{error} Delete it to train this run from its start.") from None
    _restore(model, _tensors("model/", arrays), path)
    indices = {int(name.split("/")[1]) for name in arrays if name.startswith("adam/")}
    moments = {index: _tensors(f"adam/{index}/", arrays) for index in indices}
    optimiser.load_state_dict(optimiser.state_dict() | {"state": moments})
    return _tensors("best/", arrays), [Epoch(*row) for row in arrays["epochs"].tolist()]
