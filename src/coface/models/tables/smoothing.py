"""Describe a node by the direction of its many inputs, alone and mixed with its neighbours'."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from coface import ops
from coface.complexes import Domain

#: Further columns share these, with random signs, which about keeps the angles between rows.
MOST_COLUMNS = 2048
_STEPS, _RESTART = 10, 0.1


def _unit(x: NDArray) -> NDArray:
    return x / np.maximum(np.linalg.norm(x, axis=1, keepdims=True), 1e-12)


@dataclass(frozen=True)
class Smoothing:
    """Weights for the columns, and the way in which neighbours count.

    Attributes
    ----------
    rarity : float32 array, shape (columns,)
        For sparse inputs such as words, their inverse document frequency.
    is_apart : bool
        The neighbours' mean stands beside a node's own inputs, which suits neighbours that differ.
        Otherwise personalised PageRank mixes them.
    """

    rarity: NDArray
    is_apart: bool

    @classmethod
    def fit(cls, x: Any, *, is_apart: bool) -> Smoothing:
        """Choose the weights for the nodes' dense or sparse inputs."""
        if not isinstance(x, ops.Sparse):
            return cls(np.ones(x.shape[1], np.float32), is_apart)
        mentions = np.bincount(x.index, minlength=x.shape[1])
        return cls(np.log(1 + x.shape[0] / (1 + mentions), dtype=np.float32), is_apart)

    def _narrow(self, x: Any) -> NDArray:
        from scipy.sparse import csr_array

        columns = np.arange(len(self.rarity))
        signs = np.random.RandomState(0).choice(np.array([-1, 1], np.float32), len(columns))
        weights = csr_array((signs * self.rarity, (columns, columns % MOST_COLUMNS)))
        if isinstance(x, ops.Sparse):
            return (x.to_scipy() @ weights).astype(np.float32).toarray()
        return x @ weights

    def table(self, domain: Domain, x: Any, nodes: NDArray) -> NDArray:
        """Return a row of unit length for each of some nodes."""
        own = torch.from_numpy(_unit(self._narrow(x)))
        if self.is_apart:
            near = ops.shift(own, domain.neighbour_mean).numpy()[nodes]
            return _unit(np.hstack([own.numpy()[nodes], 0.5 * _unit(near)]))
        return _unit(ops.page_rank(own, domain.closed_neighbours, _RESTART, _STEPS).numpy()[nodes])
