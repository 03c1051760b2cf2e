"""A batch of a fixed shape on a device, which a CUDA graph can cut anew in each replay."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from coface.complexes.complex import Complex, Side
from coface.complexes.domain import remembered
from coface.ops import Index, Operator, Segments, Sparse
from coface.ops.windows import Axis, IndexWindow, SegmentsWindow, SparseWindow, Window


class PaddedComplex(Complex):
    """The operators, segments and tables of ``whole.take(graphs)``: see `coface.ops.windows`.

    It has no arrays on the host, such as `edges` or `offsets`.

    Parameters
    ----------
    whole : Complex
    graphs : int32 Tensor
        The batch's graphs, followed by ``whole.num_graphs`` at least once.
    capacities : sequence of int
        The rows of each rank, which exceed the batch's cells.
    """

    def __init__(self, whole: Complex, graphs: Tensor, capacities: Sequence[int]) -> None:
        self.whole, self.simplicial, self._memory = whole, whole.simplicial, {}
        self._capacities = tuple(capacities)
        self.window = Window(graphs, {self.axis(r): rows for r, rows in enumerate(capacities)})
        self.window.capacities[self.axis(None)] = len(graphs)

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"A padded batch lives on the device, and has no `{name}`.")

    def axis(self, rank: int | None) -> Axis:
        """Return the axis of a rank's cells, which is empty past either end, or of the graphs."""
        return _axis(self.whole, rank, 1)

    @property
    def num_cells(self) -> tuple[int, ...]:
        """The rows of each rank, padding included."""
        return self._capacities

    @property
    def num_graphs(self) -> int:
        """The graphs, padding included."""
        return len(self.window.graphs)

    @property
    def max_rank(self) -> int:
        """See `Complex`."""
        return self.whole.max_rank

    @remembered
    def segments(self, rank: int) -> Segments:
        """See `Complex`."""
        return SegmentsWindow(self.window, self.whole.segments(rank), *map(self.axis, (None, rank)))

    @remembered
    def per_graph(self, rows: int) -> Segments:
        """See `Complex`."""
        axis = _axis(self.whole, None, rows)
        self.window.capacities[axis] = rows * self.num_graphs
        return SegmentsWindow(self.window, self.whole.per_graph(rows), self.axis(None), axis)

    def table(
        self, function: Callable[[Complex], NDArray], rank: int | None, like: Tensor
    ) -> Tensor:
        """See `Complex`. Padding rows are zero."""
        return self.window.cut(self.whole.derived(function), self.axis(rank)).to(like)

    @cached_property
    def ends(self) -> tuple[Index, ...]:
        """See `Complex`."""
        axes = self.axis(1), self.axis(0)
        return tuple(IndexWindow(self.window, end, *axes) for end in self.whole.ends)

    def coboundary(self, rank: int, *, signed: bool = True) -> Sparse:
        """See `Complex`."""
        whole = self.whole.coboundary(rank, signed=signed)
        return SparseWindow(self.window, whole, self.axis(rank), self.axis(rank - 1))

    def _square(self, whole: Operator, rank: int = 0, side: Side = "upper") -> Any:
        via = self.axis(rank + (1 if side == "upper" else -1))
        return self.window.square(whole, self.axis(rank), via)

    def laplacian(self, rank: int, side: Side, **options: bool) -> Operator:
        """See `Complex`."""
        return self._square(self.whole.laplacian(rank, side, **options), rank, side)

    def hodge_laplacian(self, rank: int, **options: bool) -> Operator:
        """See `Complex`."""
        whole = self.whole.hodge_laplacian(rank, **options)
        return self._square(whole, rank, "lower" if rank else "upper")

    def operator(self, function: Callable[..., Operator], rank: int, *options: Any) -> Any:
        """See `Complex`."""
        return self._square(self.whole.operator(function, rank, *options), rank)

    def adjacency(self, rank: int, side: Side, **options: bool) -> Operator:
        """See `Complex`."""
        return self._square(self.whole.adjacency(rank, side, **options), rank, side)

    @cached_property
    def neighbours(self) -> Sparse:
        """See `Complex`."""
        return self._square(self.whole.neighbours)

    @property
    def neighbour_mean(self) -> Operator:
        """See `Complex`."""
        return self.neighbours.averaged

    @cached_property
    def looped_neighbours(self) -> Sparse:
        """See `Complex`."""
        return self._square(self.whole.looped_neighbours)

    @cached_property
    def closed_neighbours(self) -> Operator:
        """See `Complex`."""
        return self._square(self.whole.closed_neighbours)


@remembered
def _axis(whole: Complex, rank: int | None, rows: int) -> Axis:
    if rank is None:
        return Axis.of(whole.per_graph(rows).offsets)
    exists = 0 <= rank <= whole.max_rank
    return Axis.of(whole.offsets[rank] if exists else np.zeros_like(whole.offsets[0]))
