"""A data set that lives on a device, and is cut into batches of a few fixed shapes."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from coface.complexes.padded import PaddedComplex
from coface.data.dataset import Batch, Dataset

#: Each shape is this much larger than the one before. Closer ones waste less, but each is captured.
_GROWTH = 1.3
#: Spare rows, so that a rank with few cells does not call for a larger shape.
_SPARE = 64


class PaddedBatch(NamedTuple):
    """A batch and, for each row of the output, its target and its place among the items.

    Places count from 1. Place 0 marks the rows that do not count, padding among them.
    """

    batch: Batch
    targets: Tensor
    places: Tensor


class Padding:
    """Cuts batches of at most ``size`` graphs from data that has node or graph labels."""

    def __init__(self, data: Dataset, size: int) -> None:
        assert data.targets is not None
        self.data, self.size = data, min(size, data.complex.num_graphs)
        self._targets, self._sizes = np.nan_to_num(data.targets), data.complex.sizes
        self._typical = self.size * self._sizes.mean(0) + _SPARE

    def plan(self, groups: list[NDArray]) -> tuple[NDArray, list[int]]:
        """Return the batches' graphs, ``[batches, size + 1]``, and the number of each shape."""
        graphs = np.full((len(groups), self.size + 1), len(self._sizes), np.int32)
        for row, group in zip(graphs, groups, strict=True):
            row[: len(group)] = group
        cells = np.add.reduceat(
            self._sizes[np.concatenate(groups)], np.cumsum([0, *map(len, groups[:-1])])
        )
        need = np.maximum(((cells + 2) / self._typical).max(1), 1)
        return graphs, np.ceil(np.log(need) / math.log(_GROWTH)).astype(int).tolist()

    def cut(self, graphs: Tensor, shape: int, places: NDArray) -> PaddedBatch:
        """Return the batch of one row of a `plan`. ``places`` has an entry for every item."""
        capacities = (16 * np.ceil(self._typical * _GROWTH**shape / 16)).astype(int).tolist()
        data, complex = self.data, PaddedComplex(self.data.complex, graphs, capacities)
        cut, items = complex.window.cut, complex.axis(0 if data.level == "node" else None)
        edge_x = None if data.edge_x is None else cut(data.edge_x, complex.axis(1))
        batch = Batch(cut(data.x, complex.axis(0)), complex, edge_x, None, places[:0], None)
        return PaddedBatch(batch, cut(self._targets, items), cut(places, items))
