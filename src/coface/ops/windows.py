"""Structure of a padded batch, cut on the device from that of a whole data set.

Every operator of a disjoint union is block diagonal. So the host derives it once for all graphs,
and a batch copies its graphs' blocks into arrays of a fixed size. Real rows come first. Padding
rows have no entries and lie in no segment: they reach no real row, and their gradient is zero.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from coface.ops.backends import Op, backend
from coface.ops.resident import resident
from coface.ops.segments import Segments
from coface.ops.sparse import Index, Operator, Product, Sparse


@Op
def cut(source: Tensor, graphs: Tensor, offsets: Tensor, into: Tensor | None, rows: int) -> Tensor:
    """Join the rows ``offsets[g]:offsets[g + 1]`` of ``graphs``, and pad them to ``rows``.

    Padding is zero. If ``source`` holds row numbers of the kind that ``into`` divides, they become
    those of the batch, and the padding names its first padding row.
    """
    blocks, moved = [], 0
    for g in graphs.tolist():
        blocks.append(source[offsets[g] : offsets[g + 1]])
        if into is not None:
            blocks[-1] = blocks[-1] - into[g] + moved
            moved += int(into[g + 1] - into[g])
    padding = source.new_full((rows - sum(map(len, blocks)), *source.shape[1:]), moved)
    return torch.cat([*blocks, padding])


def _cut(*args: Any) -> Tensor:
    # A backward pass may cut too, and its thread does not see the caller's choice of backend.
    with backend("triton"):
        return cut(*args)


@dataclass(eq=False)
class Axis:
    """One kind of row, such as edges: graph ``g`` has the rows ``offsets[g]:offsets[g + 1]``.

    The offsets end with one empty graph more, which stands in a batch's unused places.
    """

    offsets: NDArray
    _derived: dict[int, tuple[NDArray, Axis]] = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, offsets: NDArray) -> Axis:
        """Add the empty graph."""
        return cls(np.append(offsets, offsets[-1]).astype(np.int32))

    def entries(self, ptr: NDArray) -> Axis:
        """Return the axis of the entries of a matrix with these rows."""
        if id(ptr) not in self._derived:
            self._derived[id(ptr)] = ptr, Axis(ptr[self.offsets])
        return self._derived[id(ptr)][1]

    @cached_property
    def most(self) -> NDArray:
        """``most[n]`` is the most rows that ``n`` graphs can have."""
        return np.r_[0, np.sort(np.diff(self.offsets))[::-1].cumsum()]


@dataclass(eq=False)
class Window:
    """The choice of one batch.

    Attributes
    ----------
    graphs : int32 Tensor
        Its graphs, followed by the empty graph at least once.
    capacities : dict
        The padded length of some axes, which exceeds the batch's. The others fit any batch.
    """

    graphs: Tensor
    capacities: dict[Axis, int]
    _cuts: dict[Any, tuple[NDArray, Tensor]] = field(default_factory=dict, init=False)

    def capacity(self, axis: Axis) -> int:
        """Return the padded length of an axis."""
        return self.capacities.get(axis) or int(axis.most[: len(self.graphs)][-1]) + 1

    def cut(self, array: NDArray, axis: Axis, into: Axis | None = None, extra: int = 0) -> Any:
        """Return the batch's part of a constant array: see `cut`."""
        if (key := (id(array), axis, into)) not in self._cuts:
            source, offsets = (resident(a, self.graphs.device) for a in (array, axis.offsets))
            targets = None if into is None else resident(into.offsets, source.device)
            rows = self.capacity(axis) + extra
            self._cuts[key] = array, _cut(source, self.graphs, offsets, targets, rows)
        return self._cuts[key][1]

    def square(self, operator: Operator, axis: Axis, via: Axis) -> Operator:
        """Return the batch's part of an operator on one axis, whose factors meet in ``via``."""
        if isinstance(operator, Sparse):
            return SparseWindow(self, operator, axis, axis)
        return Product(
            SparseWindow(self, operator.outer, axis, via),
            SparseWindow(self, operator.inner, via, axis),
            None if operator.diagonal is None else self.cut(operator.diagonal, axis),
            operator.symmetric,
        )


class SparseWindow(Sparse):
    """A batch's blocks of a `Sparse`. Its arrays are tensors, each cut at its first use.

    With None for ``columns``, all graphs share them, as they share the columns of features.
    """

    def __init__(self, window: Window, whole: Sparse, rows: Axis, columns: Any) -> None:
        self._window, self._whole, self._axes = window, whole, (rows, columns)
        self._entries, self.symmetric = rows.entries(whole.ptr), whole.symmetric
        self.num_columns = whole.num_columns if columns is None else window.capacity(columns)

    @cached_property
    def ptr(self) -> Any:  # type: ignore[override]
        """See `Sparse`."""
        return self._window.cut(self._whole.ptr, self._axes[0], self._entries, extra=1)

    @cached_property
    def index(self) -> Any:  # type: ignore[override]
        """See `Sparse`."""
        return self._window.cut(self._whole.index, self._entries, self._axes[1])

    @cached_property
    def weight(self) -> Any:  # type: ignore[override]
        """See `Sparse`."""
        return self._window.cut(self._whole.weight, self._entries)

    @property
    def shape(self) -> tuple[int, int]:
        """The padded numbers of rows and columns."""
        return self._window.capacity(self._axes[0]), self.num_columns

    @cached_property
    def rows(self) -> Index:
        """See `Sparse`."""
        return IndexWindow(self._window, self._whole.rows, self._entries, self._axes[0])

    @cached_property
    def columns(self) -> Index:
        """See `Sparse`."""
        return IndexWindow(self._window, self._whole.columns, self._entries, self._axes[1])

    @property
    def mean_count(self) -> float:
        """That of the whole matrix."""
        return self._whole.mean_count

    @property
    def T(self) -> Sparse:
        """See `Sparse`."""
        return SparseWindow(self._window, self._whole.T, *self._axes[::-1])

    @cached_property
    def averaged(self) -> Sparse:
        """See `Sparse`."""
        return SparseWindow(self._window, self._whole.averaged, *self._axes)

    def compacted(self) -> tuple[Sparse, None]:
        """Return the matrix as it is: the number of empty rows differs from batch to batch."""
        return self, None


class IndexWindow(Index):
    """A batch's part of an `Index`, whose numbers are rows of the axis ``into``."""

    def __init__(self, window: Window, whole: Index, axis: Axis, into: Any) -> None:
        self._window, self._whole, self._axes = window, whole, (axis, into)
        self.array = window.cut(whole.array, axis, into)
        self.bound = whole.bound if into is None else window.capacity(into)

    def on(self, device: torch.device) -> Tensor:
        """See `Index`."""
        return resident(self.array, device).long()

    @cached_property
    def select(self) -> Sparse:
        """See `Index`."""
        return SparseWindow(self._window, self._whole.select, *self._axes)

    @cached_property
    def collect(self) -> Sparse:
        """See `Index`."""
        return SparseWindow(self._window, self._whole.collect, *self._axes[::-1])


class SegmentsWindow(Segments):
    """A batch's part of `Segments` that divide ``axis`` into graphs."""

    def __init__(self, window: Window, whole: Segments, graphs: Axis, axis: Axis) -> None:
        self._window, self._whole, self._axes = window, whole, (axis, graphs)
        self.members = SparseWindow(window, whole.members, graphs, axis)

    @cached_property
    def offsets(self) -> Any:  # type: ignore[override]
        """See `Segments`."""
        return self.members.ptr

    def __len__(self) -> int:
        return self.members.shape[0]

    @property
    def num_rows(self) -> int:
        """The rows, with their padding."""
        return self.members.shape[1]

    @property
    def index(self) -> Index:
        """See `Segments`."""
        return IndexWindow(self._window, self._whole.index, *self._axes)

    def count(self, like: Tensor) -> Tensor:
        """See `Segments`."""
        return self.offsets[-1].to(like.dtype)

    def overall_mean(self, x: Tensor) -> Tensor:
        """See `Segments`."""
        return (self.sum(x).sum(0) / self.count(x).clamp(min=1)).expand(len(self), -1)
