"""Check operators and indices that come from outside, before any kernel reads them."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from coface.ops.sparse import Index, Operator, Product, Sparse


def as_indices(values: Any, bound: int | None, name: str) -> NDArray:
    """Return ``values`` as an integer array, after checking that they lie in ``range(bound)``."""
    array = np.asarray(values.detach().cpu() if isinstance(values, Tensor) else values)
    if not array.size:
        return array.astype(np.int32)
    if array.dtype.kind not in "iu":
        raise ValueError(f"Expected integers in `{name}`, got {array.dtype}.")
    bound = 2**31 - 1 if bound is None else bound
    flat = array.ravel()
    for value in (flat.item(flat.argmin()), flat.item(flat.argmax())):  # Quicker than min and max.
        if not 0 <= value < bound:
            raise ValueError(f"Expected numbers from 0 to {bound - 1} in `{name}`, got {value}.")
    return np.ascontiguousarray(array, dtype=np.int32)


def as_edge_index(values: Any, bound: int | None, name: str = "edge_index") -> NDArray:
    """Return a checked ``[2, edges]`` int32 array."""
    array = as_indices(values, bound, name)
    if array.size and (array.ndim != 2 or len(array) != 2):
        raise ValueError(f"Expected `{name}` of shape (2, edges), got {array.shape}.")
    return array if array.size else array.reshape(2, 0)


def as_operator(operator: Any, cells: int, name: str = "operator") -> Operator:
    """Convert a square operator on ``cells`` cells to the form that ops read.

    Parameters
    ----------
    operator : Operator or Tensor
        A sparse tensor of any layout or a dense floating-point matrix, with a row per receiver;
        or an integer edge index, ``[2, links]``, with the senders first, as in PyG.
    cells : int
    name : str
        What to call the operator in error messages.
    """
    if not isinstance(operator, Tensor | Sparse | Product):
        raise TypeError(
            f"Expected `{name}` to be a sparse or dense matrix or an edge index, as a tensor; "
            f"got {type(operator).__name__}."
        )
    dense = isinstance(operator, Tensor) and operator.layout == torch.strided
    if dense and not operator.is_floating_point():  # type: ignore[union-attr]
        senders, receivers = as_edge_index(operator, cells, name)
        return _compress(receivers, senders, np.ones(len(senders)), cells)
    if tuple(operator.shape) != (cells, cells):
        raise ValueError(
            f"Expected `{name}` of shape ({cells}, {cells}), as the signal has {cells} rows; "
            f"got {tuple(operator.shape)}."
        )
    if not isinstance(operator, Tensor):
        return operator
    if operator.requires_grad and torch.is_grad_enabled():
        raise ValueError(f"Expected a constant `{name}`, got one that requires a gradient.")
    entries = operator.detach().cpu().to_sparse_coo().coalesce()
    weight = entries.values().double().numpy()
    if weight.ndim != 1 or not np.isfinite(weight).all():
        raise ValueError(f"Expected one finite number in each entry of `{name}`.")
    receivers, senders = as_edge_index(entries.indices(), cells, name)[:, weight != 0]
    return _compress(receivers, senders, weight[weight != 0], cells)


def _compress(receivers: NDArray, senders: NDArray, weight: NDArray, cells: int) -> Sparse:
    grouped = Sparse.select(Index(np.ascontiguousarray(receivers), cells)).T
    return Sparse(grouped.ptr, senders[grouped.index], weight[grouped.index], cells)
