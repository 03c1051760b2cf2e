"""Weights, stored as safetensors."""

from collections.abc import Mapping
from pathlib import Path

import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from coface.data.storage import read_arrays, write_arrays


def to_arrays(tensors: Mapping[str, Tensor], prefix: str = "") -> dict[str, NDArray]:
    """Return named tensors as arrays, with a prefix on each name."""
    return {prefix + name: x.detach().cpu().numpy() for name, x in tensors.items()}


def to_tensors(arrays: Mapping[str, NDArray], prefix: str = "") -> dict[str, Tensor]:
    """Invert `to_arrays`, leaving out the arrays that lack the prefix."""
    names = [name for name in arrays if name.startswith(prefix)]
    return {name.removeprefix(prefix): torch.tensor(arrays[name]) for name in names}


def save_weights(path: Path, model: nn.Module) -> None:
    """Write a model's weights."""
    write_arrays(path, to_arrays(model.state_dict()))


def load_weights(path: Path, model: nn.Module) -> None:
    """Read weights from `save_weights` into ``model``."""
    try:
        model.load_state_dict(to_tensors(read_arrays(path)))
    except RuntimeError as error:
        raise ValueError(f"{path} holds the weights of another model: {error}") from None
