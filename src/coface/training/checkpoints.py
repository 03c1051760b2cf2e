"""Weights, stored as safetensors."""

from collections.abc import Mapping
from pathlib import Path

import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from coface.storage import read_arrays, write_arrays


def to_arrays(tensors: Mapping[str, Tensor], prefix: str = "") -> dict[str, NDArray]:
    """Return named tensors as arrays, with a prefix on each name."""
    return {prefix + name: x.detach().cpu().numpy() for name, x in tensors.items()}


def under(prefix: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Return the tensors whose names start with ``prefix``, without it."""
    return {name.removeprefix(prefix): x for name, x in tensors.items() if name.startswith(prefix)}


def read_tensors(path: Path) -> dict[str, Tensor]:
    """Read a file of arrays into tensors that own their memory."""
    return {name: torch.tensor(array) for name, array in read_arrays(path).items()}


def save_weights(path: Path, model: nn.Module) -> None:
    """Write a model's weights."""
    write_arrays(path, to_arrays(model.state_dict()))


def load_weights(path: Path, model: nn.Module) -> None:
    """Read weights from `save_weights` into ``model``."""
    try:
        model.load_state_dict(read_tensors(path))
    except RuntimeError as error:
        raise ValueError(f"{path} holds the weights of another model: {error}") from None
