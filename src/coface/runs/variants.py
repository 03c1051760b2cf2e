"""The surroundings of one item, and copies of them that each lack one cell or one input."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from coface import ops
from coface.complexes import Domain, Faces, Hypergraph, find_edges, from_hyperedges
from coface.data import Dataset
from coface.data.matrices import Matrix, take

#: Of a larger graph, the nodes nearest to the item are kept until they and their edges are so many.
_MOST_CELLS = 10_000
_DONORS = 500


def _stacked(blocks: Sequence[Any]) -> Matrix:
    """Put dense arrays, or SciPy's rows, one below the other."""
    if isinstance(blocks[0], np.ndarray):
        return np.vstack(blocks)
    from scipy import sparse

    return ops.Sparse.from_scipy(sparse.vstack(blocks))


def _replaced(x: Matrix, donors: NDArray, rows: NDArray, columns: NDArray, turn: float) -> Any:
    """Give some rows and columns the values of other rows, or zeros if the matrix is sparse.

    As ``turn`` goes from 0 to 1, each row takes each donor once, from the lowest to the highest.
    """
    if isinstance(x, ops.Sparse):
        return x.with_weight(x.weight * ~(rows[x.rows.array] & columns[x.index])).to_scipy()
    x, random = x.copy(), np.random.default_rng(0)
    if rows.any() and columns.any():
        donors = donors[:, columns]
        donors = donors[(donors @ random.random(columns.sum())).argsort()]
        places = (random.random(rows.sum()) + turn) % 1 * len(donors)
        x[np.ix_(rows, columns)] = donors[places.astype(int)]
    return x


@dataclass(frozen=True)
class Omission:
    """What one copy lacks.

    Attributes
    ----------
    edge : int, optional
        The edge or hyperedge that goes, with every cell that it bounds.
    cell : pair of int, optional
        The rank and the number of a cell whose inputs are replaced by other cells'.
    columns : mapping, optional
        The columns that are replaced in every row, by the key of their matrix: see `Scene`.
    turn : float
        From 0 to 1: which other cells give their values.
    """

    edge: int | None = None
    cell: tuple[int, int] | None = None
    columns: dict[tuple[str, int], range] | None = None
    turn: float = 0.0


@dataclass(frozen=True)
class Scene:
    """One item in its graph, or in the part of it that is nearest.

    Attributes
    ----------
    data : Dataset
        All the data.
    complex : Complex or Hypergraph
    nodes, edges : integer array
        The data's numbers for the nodes, and the edges or hyperedges, of ``complex``.
    own : integer array
        The item's nodes in ``complex``: one, a pair, those of a cell, or all.
    hops : array, shape (nodes,)
        The distance to those.
    item : int
        Its number among the nodes, the hyperedges or the 2-cells of ``complex``, or 0.
    matrices : dict
        The rows of each matrix, and a sample of those in all the data. A key is a field of
        `Dataset` and a rank.
    counts_degree : bool
        The nodes' first input is their degree, which an omitted edge changes.
    """

    data: Dataset
    complex: Any
    nodes: NDArray
    edges: NDArray
    own: NDArray
    hops: NDArray
    item: int
    matrices: dict[tuple[str, int], tuple[Matrix, NDArray]]
    counts_degree: bool

    @classmethod
    def around(cls, data: Dataset, item: int, own: NDArray, *, counts_degree: bool) -> Scene:
        """Cut out the surroundings of an item, whose nodes are ``own``."""
        whole, graph = data.complex, data.owners[item : item + 1]
        complex, own = whole.take(graph), own - int(whole.offsets[0, graph[0]])
        hops, degrees = _hops(complex, own), complex.cells_at_nodes(1)
        # The nearest go first, and among those the ones with few edges, which count the most.
        order, is_kept = np.lexsort((degrees, hops)), hops == 0
        is_kept[order[(1 + degrees[order] / 2).cumsum() <= _MOST_CELLS]] = True
        ends = complex.coboundary(1, signed=False)
        inside = ends.magnitudes(is_kept.astype(np.float64))
        is_outside = inside < np.minimum(ends.counts, 2)  # A hyperedge may lose some members.
        kept = [is_kept, *(~gone for gone in complex.bounded_by(1, is_outside))]
        rows = [whole.rows(rank, graph)[marks] for rank, marks in enumerate(kept)]
        matrices = {
            (name, rank): (take(x, rows[rank]), _donors(x))
            for name in ("inputs", "signed")
            for rank, x in enumerate(getattr(data, name))
            if x is not None
        }
        if (x := data.item_inputs) is not None:
            matrices["item_inputs", 0] = take(x, np.array([item])), _donors(x)
        rank = data.task.rank if data.task.level in ("node", "hyperedge", "cell") else None
        place = 0 if rank is None else int(np.searchsorted(rows[rank], item))
        inner, own = _on_nodes(complex.without(1, is_outside), is_kept), is_kept.cumsum()[own] - 1
        return cls(
            data, inner, rows[0], rows[1], own, hops[is_kept], place, matrices, counts_degree
        )

    @property
    def own_edges(self) -> NDArray:
        """The edges without which the item would not exist."""
        if self.data.task.level == "cell":
            cells = np.array([self.item])
            for rank in range(self.data.task.rank, 1, -1):
                cells = np.unique(self.complex.coboundary(rank).take(cells).index).astype(int)
            return cells
        if self.data.task.level == "hyperedge":
            return np.array([self.item])
        is_edge = self.data.pairs is not None and self.data.task.level != "link"
        return find_edges(self.complex, self.own[:, None]) if is_edge else np.zeros(0, int)

    def _copy(self, omission: Omission) -> tuple[Domain, dict[tuple[str, int], Any], int]:
        """Return the complex, the matrices and the number of the item in one copy."""
        is_gone = np.arange(self.complex.num_cells[1]) == omission.edge
        complex, matrices = self.complex.without(1, is_gone), {}
        gone = [np.zeros(len(self.nodes), bool), *self.complex.bounded_by(1, is_gone)]
        for (name, rank), (x, donors) in self.matrices.items():
            rows, columns = np.ones(x.shape[0], bool), np.zeros(x.shape[1], bool)
            columns[(omission.columns or {}).get((name, rank), range(0))] = True
            if omission.cell is not None and omission.cell[0] == rank and name != "item_inputs":
                rows, columns = np.arange(len(rows)) == omission.cell[1], ~columns
            changed = _replaced(x, donors, rows, columns, omission.turn)
            matrices[name, rank] = changed[~gone[rank]] if rank else changed
        if self.counts_degree and is_gone.any():
            ends, x = (
                self.complex.coboundary(1).take(np.flatnonzero(is_gone)).index,
                matrices["inputs", 0],
            )
            x[ends, 0] = np.log1p(np.expm1(x[ends, 0]).round() - 1)
        task = self.data.task
        moved = int(gone[task.rank][: self.item].sum()) if task.level == "cell" else 0
        return complex, matrices, self.item - moved

    def copies(self, omissions: Sequence[Omission]) -> tuple[Dataset, NDArray]:
        """Return a data set with a graph for each omission, and the item in each."""
        complexes, matrices, places = zip(*map(self._copy, omissions), strict=True)
        complex, data, sets = type(self.complex).batch(complexes), self.data, None
        if data.sets is not None:
            sets = Hypergraph.batch([from_hyperedges([self.own], len(self.nodes))] * len(omissions))
        joined = {key: _stacked([own[key] for own in matrices]) for key in self.matrices}
        starts = complex.offsets[:, :-1]
        copies = replace(
            data,
            complex=complex,
            inputs=[joined.get(("inputs", rank)) for rank in range(len(data.inputs))],
            signed=[joined.get(("signed", rank)) for rank in range(len(data.signed))],
            item_inputs=joined.get(("item_inputs", 0)),
            pairs=None if data.pairs is None else (self.own[:, None] + starts[0]).astype(np.int32),
            sets=sets,
            targets=None,
        )
        rank = data.task.rank if data.task.level in ("node", "cell") else None
        return copies, np.arange(len(omissions)) if rank is None else starts[rank] + places


def _donors(x: Matrix) -> NDArray:
    """Return a sample of the rows. For a sparse matrix, that is one row of zeros."""
    if isinstance(x, ops.Sparse) or not len(x):
        return np.zeros((1, x.shape[1]), np.float32)
    return x[np.random.default_rng(0).permutation(len(x))[:_DONORS]]


def _hops(domain: Domain, sources: NDArray) -> NDArray:
    """Return each node's distance from the nearest source, through edges or hyperedges."""
    from scipy import sparse

    ends = domain.boundary(1, signed=False).to_scipy()
    both = sparse.block_array([[None, ends], [ends.T, None]], format="csr")
    steps = sparse.csgraph.dijkstra(both, indices=sources, unweighted=True, min_only=True)
    return steps[: ends.shape[0]] / 2


def _on_nodes(domain: Domain, is_kept: NDArray) -> Domain:
    """Remove nodes from a single graph, where they have no edge, or from a single hypergraph."""
    (ptr, index, sign), offsets = domain.faces[0], domain.offsets.copy()
    offsets[0, 1], stays = is_kept.sum(), is_kept[index]
    ptr = np.r_[0, stays.cumsum()][ptr].astype(np.int32)
    members = Faces(ptr, (is_kept.cumsum(dtype=np.int32) - 1)[index[stays]], sign[stays])
    return replace(domain, offsets=offsets, faces=(members, *domain.faces[1:]))
