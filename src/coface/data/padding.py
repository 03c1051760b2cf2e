"""A data set that lives on a device, and is cut into batches of a few fixed shapes."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from coface import ops
from coface.complexes import Batch
from coface.complexes.padded import PaddedComplex
from coface.data.dataset import Dataset
from coface.data.graphs import rank_of
from coface.data.matrices import Matrix
from coface.ops.windows import SparseWindow

#: Each shape is this much larger than the one before. Closer ones waste less, but each is captured.
_GROWTH = 1.3
#: Spare rows, so that a rank with few cells does not call for a larger shape.
_SPARE = 64


@dataclass(eq=False, kw_only=True)
class PaddedBatch(Batch):
    """A batch whose outputs keep all their rows. Those that do not count have gaps as targets.

    Attributes
    ----------
    places : int32 Tensor
        Each row's place among the items, from 1 up; 0 if it does not count, as padding does not.
    """

    places: Tensor

    def select(self, outputs: Tensor) -> Tensor:
        """Zero the rows that do not count, whatever the model has made of the padding."""
        return outputs.where(self.places[:, None] > 0, 0)


def _rows(complex: PaddedComplex, rank: int, matrix: Matrix | None) -> Any:
    if not isinstance(matrix, ops.Sparse):
        return None if matrix is None else complex.window.cut(matrix, complex.axis(rank))
    pattern = SparseWindow(complex.window, matrix, complex.axis(rank), None)
    return ops.SparseRows(pattern, pattern.weight[:, None])


class Padding:
    """Cuts batches of at most ``size`` graphs from data with labels on nodes, cells or graphs."""

    def __init__(self, data: Dataset, size: int) -> None:
        self.data, self.size = data, min(size, data.num_graphs)
        self._sizes = data.complex.sizes
        self._typical = self.size * self._sizes.mean(0) + _SPARE

    def plan(self, groups: list[NDArray]) -> tuple[NDArray, list[int]]:
        """Return the batches' graphs, ``[batches, size + 1]``, and the number of each shape."""
        graphs = np.full((len(groups), self.size + 1), len(self._sizes), np.int32)
        for row, group in zip(graphs, groups, strict=True):
            row[: len(group)] = group
        starts = np.cumsum([0, *map(len, groups[:-1])])
        cells = np.add.reduceat(self._sizes[np.concatenate(groups)], starts)
        need = np.maximum(((cells + 2) / self._typical).max(1), 1)
        return graphs, np.ceil(np.log(need) / math.log(_GROWTH)).astype(int).tolist()

    def cut(self, graphs: Tensor, shape: int, places: NDArray) -> PaddedBatch:
        """Return the batch of one row of a `plan`. ``places`` has an entry for every item."""
        capacities = (16 * np.ceil(self._typical * _GROWTH**shape / 16)).astype(int).tolist()
        data, complex = self.data, PaddedComplex(self.data.complex, graphs, capacities)
        assert data.targets is not None
        items = complex.axis(rank_of(data.task.unit))
        own_places, targets = (complex.window.cut(array, items) for array in (places, data.targets))
        counts = own_places.view(-1, *[1] * (targets.ndim - 1)) > 0
        return PaddedBatch(
            domain=complex,
            inputs=[_rows(complex, rank, matrix) for rank, matrix in enumerate(data.inputs)],
            signed=[_rows(complex, rank, matrix) for rank, matrix in enumerate(data.signed)],
            legend=data.legend,
            targets=targets.where(counts, data.task.gap),
            places=own_places,
        )
