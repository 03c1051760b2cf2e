"""One class for a complex, a batch of them and a whole packed data set."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self, get_args

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from coface import ops
from coface.complexes import indexing
from coface.complexes.domain import Domain, Faces, remembered
from coface.ops import Index, Operator, Product, Sparse

Side = Literal["lower", "upper"]


@dataclass(eq=False, repr=False)
class Complex(Domain):
    """A disjoint union of complexes, with the cells of each rank numbered graph by graph.

    Build one with `coface.lift`. Edges are the pairs ``u < v`` in lexicographic order, directed
    from ``u`` to ``v``. Operators are built at first use. Apply them with `coface.ops.shift`.

    Attributes
    ----------
    offsets : int32 array, shape (max_rank + 1, graphs + 1)
        Graph ``g`` owns the cells ``offsets[r, g]:offsets[r, g + 1]`` of rank ``r``.
    faces : tuple of Faces
        One per rank from 1 up.
    simplicial : bool
        Whether every cell is a simplex.
    """

    simplicial: bool = True

    @property
    def edges(self) -> NDArray:
        """The two nodes of each edge, ``[edges, 2]``."""
        return self.faces[0].index.reshape(-1, 2)

    @property
    def edge_index(self) -> Tensor:
        """Both directions of each edge, ``[2, 2 * edges]``, as in PyG."""
        return torch.from_numpy(np.concatenate([self.edges, self.edges[:, ::-1]]).T).long()

    def cells(self, rank: int) -> NDArray | list[NDArray]:
        """Return each cell's nodes: ``[cells, rank + 1]`` for simplices, a list for polygons."""
        self._check(rank)
        if rank == 0:
            return np.arange(self.num_cells[0], dtype=np.int32)[:, None]
        if rank == 2 and not self.simplicial:
            ptr, index, sign = self.faces[1]
            return np.split(self.edges[index, (sign < 0).astype(int)], ptr[1:])[:-1]
        if rank == 1:
            return self.edges.copy()
        cells = self.faces[0].index
        for size, (ptr, index, _) in enumerate(self.faces[1:rank], 3):
            below, cells = cells.ravel(), np.empty((len(ptr) - 1, size), np.int32)
            indexing.vertices(below, index, cells)
        return cells

    @functools.cached_property
    def ends(self) -> tuple[Index, ...]:
        """The first node of each edge, and the second."""
        return tuple(Index(end.copy(), self.num_cells[0]) for end in self.edges.T)

    @remembered
    def laplacian(
        self, rank: int, side: Side, *, signed: bool = True, normalised: bool = False
    ) -> Operator:
        r"""Return :math:`B_r^\top B_r` (lower) or :math:`B_{r+1} B_{r+1}^\top` (upper).

        Parameters
        ----------
        rank : int
        side : {"lower", "upper"}
            The two add up to the Hodge Laplacian. Past the lowest or highest rank, a side is zero.
        signed : bool
            If false, take each entry's absolute value, after the product.
        normalised : bool
            Scale rows and columns by the inverse root of their absolute sums.
        """
        if normalised:
            return ops.normalised(self.laplacian(rank, side, signed=signed))
        if signed or self._neighbours_meet_once(rank, side):
            return self._product(rank, side, signed, hollow=False)
        pairs = self._product(rank, side, True, hollow=False).pairs()
        return pairs.with_weight(np.abs(pairs.weight), symmetric=True)

    @remembered
    def hodge_laplacian(
        self, rank: int, *, signed: bool = True, normalised: bool = False
    ) -> Operator:
        """Return the sum of both sides of `laplacian`, with any absolute values taken last.

        Where a rank has both sides, this stores an entry for each pair of neighbours.
        """
        if rank in (0, self.max_rank):
            side: Side = "lower" if rank else "upper"
            return self.laplacian(rank, side, signed=signed, normalised=normalised)
        outer = self.coboundary(rank).beside(self.boundary(rank + 1))
        pairs = Product(outer, outer.T, symmetric=True).pairs()
        pairs = pairs if signed else pairs.with_weight(np.abs(pairs.weight), symmetric=True)
        return ops.normalised(pairs) if normalised else pairs

    @remembered
    def adjacency(
        self, rank: int, side: Side, *, signed: bool = False, normalised: bool = False
    ) -> Operator:
        """Return the 0/1 pattern of a `laplacian` without its diagonal; if signed, its signs."""
        if normalised:
            return ops.normalised(self.adjacency(rank, side, signed=signed))
        if self._neighbours_meet_once(rank, side):
            return self._product(rank, side, signed, hollow=True)
        pairs = self._product(rank, side, True, hollow=True).pairs()
        weight = np.sign(pairs.weight) if signed else np.ones_like(pairs.weight)
        return pairs.with_weight(weight, symmetric=True)

    @functools.cached_property
    def neighbours(self) -> Sparse:
        """The adjacency matrix ``A`` of the nodes. Each row's columns ascend."""
        return self._node_links(loops=False)

    @functools.cached_property
    def looped_neighbours(self) -> Sparse:
        """``A + I``."""
        return self._node_links(loops=True)

    @functools.cached_property
    def closed_neighbours(self) -> Operator:
        """``A + I``, normalised."""
        return ops.normalised(self._node_links(loops=True))

    @functools.cached_property
    def neighbour_mean(self) -> Operator:
        """``A``, with each row divided by its sum."""
        return self._node_links(loops=False).averaged

    @property
    def linked_pairs(self) -> NDArray:
        """The `edges`."""
        return self.edges

    def meetings(self, rank: int) -> tuple[Sparse, Sparse]:
        """Return each cell's faces and its cofaces, unsigned: where it meets its neighbours."""
        lower, upper = (self._product(rank, side, False, hollow=False) for side in get_args(Side))
        return lower.outer, upper.outer

    @remembered
    def links(self, *, loops: bool) -> tuple[NDArray, NDArray]:
        """Return the ``ptr`` and the ``index`` of ``A``, or of ``A + I``, without any weights."""
        return indexing.link_nodes(self.edges, self.num_cells[0], int(loops))

    def _node_links(self, loops: bool) -> Sparse:
        ptr, index = self.links(loops=loops)
        return Sparse(ptr, index, np.ones(len(index)), self.num_cells[0], symmetric=True)

    def _neighbours_meet_once(self, rank: int, side: Side) -> bool:
        """Say whether each entry has a single term, so that absolute values factor too."""
        return self.simplicial or rank + (side == "upper") != 2

    def _product(self, rank: int, side: Side, signed: bool, hollow: bool) -> Product:
        self._check(rank)
        if side not in ("lower", "upper"):
            raise ValueError(f"Expected the side 'lower' or 'upper', got {side!r}.")
        if side == "lower" and rank > 0:
            outer = self.coboundary(rank, signed=signed)
        elif side == "upper" and rank < self.max_rank:
            outer = self.boundary(rank + 1, signed=signed)
        else:
            ptr = np.zeros(self.num_cells[rank] + 1, np.int32)
            outer = Sparse(ptr, np.empty(0, np.int32), np.empty(0), 0)
        diagonal = outer.counts.astype(np.float64) if hollow else None
        return Product(outer, outer.T, diagonal, symmetric=True)

    def skeleton(self, rank: int) -> Complex:
        """Return the complex up to ``rank``, with empty ranks added if it ends below that."""
        if rank > self.max_rank:
            return self.with_simplices(np.empty((0, self.max_rank + 2), np.int32)).skeleton(rank)
        self._check(rank, lowest=1)
        return Complex(self.offsets[: rank + 1], self.faces[:rank], self.simplicial or rank == 1)

    def with_rank(self, faces: Faces, *, simplicial: bool = True) -> Complex:
        """Return the complex with one more rank, whose cells come graph by graph."""
        offsets = np.empty((len(self.faces) + 2, self.offsets.shape[1]), np.int32)
        indexing.add_borders(self.offsets, faces.ptr, faces.index, offsets)
        return Complex(offsets, (*self.faces, faces), self.simplicial and simplicial)

    def with_simplices(self, faces: NDArray) -> Complex:
        """Like `with_rank`, given ``[cells, rank + 1]`` faces. Ascending vertices orient a cell."""
        added = Faces(np.empty(len(faces) + 1, np.int32), faces.ravel(), np.empty(faces.size, "i1"))
        offsets = np.empty((len(self.faces) + 2, self.offsets.shape[1]), np.int32)
        indexing.add_simplices(self.offsets, *added, offsets)
        return Complex(offsets, (*self.faces, added), self.simplicial)

    @classmethod
    def batch(cls, parts: Sequence[Self]) -> Self:
        """Return the disjoint union of complexes that have the same ``max_rank``."""
        return replace(super().batch(parts), simplicial=all(part.simplicial for part in parts))

    def to_arrays(self) -> dict[str, NDArray]:
        """Return the arrays from which `from_arrays` rebuilds the complex."""
        kind = {"offsets": self.offsets, "simplicial": np.array([self.simplicial])}
        return kind | super().to_arrays()

    @staticmethod
    def from_arrays(arrays: Mapping[str, NDArray]) -> Complex:
        """Invert `to_arrays`."""
        faces = tuple(
            Faces(*(arrays[f"{name}{rank}"] for name in Faces._fields))
            for rank in range(1, len(arrays["offsets"]))
        )
        return Complex(arrays["offsets"], faces, bool(arrays["simplicial"][0]))
