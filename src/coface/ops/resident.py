"""Copies of constant arrays that stay on a device."""

import weakref

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

_copies: dict[tuple[int, torch.device], Tensor] = {}


def resident(array: NDArray | Tensor, device: torch.device) -> Tensor:
    """Return a constant array's copy on ``device``, in 32 bits. It lasts as long as the array."""
    if isinstance(array, Tensor):
        return array
    if (key := (id(array), device)) not in _copies:
        dtype = np.int32 if array.dtype.kind in "iu" else np.float32
        _copies[key] = torch.from_numpy(array.astype(dtype, order="C")).to(device)
        weakref.finalize(array, _copies.pop, key)
    return _copies[key]
