"""What signals live on: cells of several ranks, their incidences, and their graphs."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self, TypeVar, cast

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from coface import ops
from coface.complexes import indexing
from coface.ops import Operator, Segments, Sparse

Method = TypeVar("Method", bound=Callable[..., Any])


class Faces(NamedTuple):
    """The faces of one rank's cells: cell ``c`` has ``index[ptr[c]:ptr[c + 1]]``.

    A simplex lists the face without its last vertex first. A polygon lists its edges as it walks
    them. ``ptr`` and ``index`` are int32, ``sign`` is int8.
    """

    ptr: NDArray
    index: NDArray  # type: ignore[assignment]
    sign: NDArray


class Hop(NamedTuple):
    """What one layer needs of an operator on the nodes: see `Domain.hops`.

    Attributes
    ----------
    links : Operator
        From the rows that the layer gets to those that it gives.
    kept : Sparse, optional
        Selects the second from the first, unless they are the same.
    """

    links: Operator
    kept: Sparse | None = None

    def own(self, x: Tensor) -> Tensor:
        """Return the rows of ``x`` that the layer gives."""
        return x if self.kept is None else ops.shift(x, self.kept)


def offsets_of(sizes: NDArray) -> NDArray:
    """Return the `Domain.offsets` that go with `Domain.sizes`."""
    return np.pad(sizes.cumsum(0, dtype=np.int32), ((1, 0), (0, 0))).T.copy()


def remembered(method: Method) -> Method:
    """Keep a method's results with the domain."""

    @functools.wraps(method)
    def remembering(self: Domain, *args: Any, **options: Any) -> Any:
        key = (method.__name__, *args, *options.items())
        if key not in self._memory:
            self._memory[key] = method(self, *args, **options)
        return self._memory[key]

    return cast(Method, remembering)


@dataclass(eq=False, repr=False)
class Domain:
    """Incidences between ranks, and each rank's partition into graphs.

    A layer that needs no more than these runs on a `Complex` and on a `Hypergraph`. `Complex` adds
    the operators that rest on ``B1 B2 = 0``, and describes the attributes.
    """

    offsets: NDArray
    faces: tuple[Faces, ...]
    _memory: dict[Any, Any] = field(default_factory=dict, init=False)

    def __repr__(self) -> str:
        return f"{type(self).__name__}(graphs={self.num_graphs}, cells={self.num_cells})"

    @property
    def num_cells(self) -> tuple[int, ...]:
        """The number of cells of each rank."""
        return tuple(self.offsets[:, -1].tolist())

    @property
    def num_graphs(self) -> int:
        """The number of graphs in the union."""
        return self.offsets.shape[1] - 1

    @property
    def max_rank(self) -> int:
        """The highest rank, which may have no cells."""
        return len(self.faces)

    @property
    def sizes(self) -> NDArray:
        """The cell counts of each graph, ``[graphs, max_rank + 1]``."""
        return np.diff(self.offsets).T

    def _check(self, rank: int, lowest: int = 0) -> None:
        if not lowest <= rank <= self.max_rank:
            raise ValueError(f"Expected a rank from {lowest} to {self.max_rank}, got {rank}.")

    @remembered
    def segments(self, rank: int) -> Segments:
        """Return the partition of one rank's cells into graphs."""
        self._check(rank)
        return Segments(self.offsets[rank])

    @remembered
    def per_graph(self, rows: int) -> Segments:
        """Return the partition of a table that has ``rows`` rows for each graph."""
        return Segments(rows * np.arange(self.num_graphs + 1, dtype=np.int32))

    @remembered
    def derived(self, function: Callable[[Any], NDArray]) -> NDArray:
        """Return ``function(self)``, computed once."""
        return function(self)

    def table(self, function: Callable[[Any], NDArray], rank: int | None, like: Tensor) -> Tensor:
        """Return constants of the structure, with the dtype and device of ``like``.

        ``function`` computes a row for each cell of ``rank``, or for each graph if that is None,
        from its own graph alone. On a GPU it then runs once per data set, and not per batch.
        """
        return torch.from_numpy(self.derived(function)).to(like)

    @remembered
    def operator(self, function: Callable[..., Operator], rank: int, *options: Any) -> Any:
        """Return ``function(self, *options)``, a square operator on one rank, computed once.

        It must link no two graphs. If it is a `coface.ops.Product`, its factors meet a rank above.
        """
        return function(self, *options)

    def counts(self, like: Tensor) -> Tensor:
        """Return `sizes` with the dtype and device of ``like``."""
        return self.table(_sizes, None, like)

    @remembered
    def coboundary(self, rank: int, *, signed: bool = True) -> Sparse:
        """Return the transposed `boundary`, which carries faces' values up to ``rank``."""
        self._check(rank, lowest=1)
        ptr, index, sign = self.faces[rank - 1]
        weight = sign.astype(np.float64) if signed else np.ones(len(index))
        return Sparse(ptr, index, weight, self.num_cells[rank - 1])

    def boundary(self, rank: int, *, signed: bool = True) -> Sparse:
        """Return the incidence matrix ``B_rank``, ``[cells of rank - 1, cells of rank]``."""
        return self.coboundary(rank, signed=signed).T

    @remembered
    def cells_at_nodes(self, rank: int) -> NDArray:
        """Count the edges or hyperedges (rank 1), or the 2-cells, that each node lies in."""
        if rank not in range(1, min(2, self.max_rank) + 1):
            raise ValueError(f"Expected the rank 1 or 2, up to {self.max_rank}; got {rank}.")
        weights = None
        if rank == 2:  # A 2-cell meets each of its nodes through two edges.
            weights = np.bincount(self.faces[1].index, minlength=self.num_cells[1]).repeat(2) / 2
        return np.bincount(self.faces[0].index, weights, self.num_cells[0])

    @property
    def closed_neighbours(self) -> Operator:
        """A symmetric, normalised operator that smooths a signal over neighbouring nodes."""
        raise NotImplementedError

    @property
    def neighbour_mean(self) -> Operator:
        """The operator that gives each node the mean of its neighbours."""
        raise NotImplementedError

    def hops(self, links: Operator, layers: int) -> list[Hop]:
        """Return an operator on the nodes for each of so many layers in turn.

        On a sample of a large graph, the layers then give ever fewer rows, and at last only those
        to predict. Anywhere else, each gets ``links`` itself.
        """
        return [Hop(links)] * layers

    @property
    def linked_pairs(self) -> NDArray:
        """Pairs of neighbours, ``[count, 2]``: enough to connect all that is connected."""
        raise NotImplementedError

    def cells(self, rank: int) -> Any:
        """Return the nodes of each cell."""
        raise NotImplementedError

    def bounded_by(self, rank: int, marked: NDArray) -> list[NDArray]:
        """Mark, for each rank from ``rank`` up, the marked cells and every cell that they bound."""
        self._check(rank, lowest=1)
        marks = [marked]
        for above in range(rank + 1, self.max_rank + 1):
            marks.append(self.coboundary(above).magnitudes(marks[-1].astype(np.float64)) > 0)
        return marks

    def without(self, rank: int, gone: NDArray) -> Self:
        """Remove the cells of one rank where ``gone`` is true, and every cell that they bound."""
        offsets, faces = self.offsets.copy(), list(self.faces)
        renumbered = np.arange(self.num_cells[rank - 1], dtype=np.int32)
        for above, removed in enumerate(self.bounded_by(rank, gone), rank):
            ptr, index, sign = self.faces[above - 1]
            lengths = np.diff(ptr)
            kept = (~removed).repeat(lengths)
            ptr = np.r_[0, lengths[~removed].cumsum()].astype(np.int32)
            faces[above - 1] = Faces(ptr, renumbered[index[kept]], sign[kept])
            renumbered = np.r_[0, (~removed).cumsum()].astype(np.int32)
            offsets[above] = renumbered[offsets[above]]
        return replace(self, offsets=offsets, faces=tuple(faces))

    @classmethod
    def batch(cls, parts: Sequence[Self]) -> Self:
        """Return the disjoint union of domains that have the same ``max_rank``."""
        if len(ranks := {part.max_rank for part in parts}) != 1:
            raise ValueError(f"Expected complexes of one max_rank, got {sorted(ranks)}.")
        faces = []
        for r in range(ranks.pop()):
            ptrs, indices, signs = zip(*(part.faces[r] for part in parts), strict=True)
            starts = np.cumsum([0, *(part.num_cells[r] for part in parts)]).tolist()
            ptr = np.concatenate([[0], *map(np.diff, ptrs)]).cumsum(dtype=np.int32)
            index = np.concatenate([i + start for i, start in zip(indices, starts, strict=False)])
            faces.append(Faces(ptr, index, np.concatenate(signs)))
        return cls(offsets_of(np.concatenate([part.sizes for part in parts])), tuple(faces))

    def to_arrays(self) -> dict[str, NDArray]:
        """Return the offsets and the faces by name."""
        arrays = {"offsets": self.offsets}
        for rank, faces in enumerate(self.faces, 1):
            arrays |= {f"{name}{rank}": array for name, array in faces._asdict().items()}
        return arrays

    def rows(self, rank: int, graphs: NDArray) -> NDArray:
        """Return the numbers of the cells that ``take(graphs)`` keeps at one rank."""
        return indexing.ranges(self.offsets[rank], graphs.astype(np.int64, copy=False))

    def take(self, graphs: Sequence[int] | NDArray) -> Self:
        """Return the batch that holds ``graphs``, in that order."""
        chosen = ops.as_indices(graphs, self.num_graphs, "graphs").astype(np.int64)
        offsets = indexing.take_offsets(self.offsets, chosen)
        faces = tuple(
            Faces(*indexing.take(*faces, self.offsets[r : r + 2], offsets[r : r + 2], chosen))
            for r, faces in enumerate(self.faces)
        )
        return replace(self, offsets=offsets, faces=faces)


def _sizes(domain: Domain) -> NDArray:
    return domain.sizes
