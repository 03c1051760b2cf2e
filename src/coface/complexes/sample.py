"""A sample of one large complex around some nodes, which stands in for it during a step."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from coface.complexes.building import find_edges, from_edges
from coface.complexes.complex import Complex
from coface.complexes.domain import Domain, Faces, Hop, remembered
from coface.ops import Index, Operator, Sparse
from coface.ops.sparse import inverse_root


@dataclass(eq=False, repr=False, kw_only=True)
class Sample(Complex):
    """Some cells of a complex, in their old order. Build one with `sample_around`.

    Degrees, and all else that `table` gives, are those of the whole. A node's sampled neighbours
    weigh as much as all of its neighbours would.

    Attributes
    ----------
    whole : Complex
    nodes : integer array
        Their numbers in the whole, ascending.
    seeds : integer array
        The places, among those, of the nodes to predict.
    higher : tuple of integer arrays
        The numbers in the whole for each rank from 1 up, if the whole has 2-cells.
    """

    whole: Complex
    nodes: NDArray
    seeds: NDArray
    higher: tuple[NDArray, ...] = ()

    @remembered
    def origins(self, rank: int) -> NDArray:
        """Return the number that each cell of a rank has in the whole."""
        if rank == 0:
            return self.nodes
        if self.higher:
            return self.higher[rank - 1]
        return find_edges(self.whole, self.nodes[self.edges.T])

    def table(self, function: Callable[[Any], NDArray], rank: int | None, like: Tensor) -> Tensor:
        """See `Domain`."""
        rows = self.whole.derived(function)
        return torch.from_numpy(rows if rank is None else rows[self.origins(rank)]).to(like)

    @cached_property
    def looped_neighbours(self) -> Sparse:
        """An estimate of the whole's ``A + I``."""
        links = self._node_links(loops=True)
        rows, degree = links.rows.array, self.whole.cells_at_nodes(1)[self.nodes]
        stands_for = degree / np.maximum(links.counts - 1, 1)
        return links.with_weight(np.where(rows == links.index, 1.0, stands_for[rows]))

    @cached_property
    def closed_neighbours(self) -> Operator:
        """An estimate of the whole's."""
        scale = inverse_root(self.whole.cells_at_nodes(1)[self.nodes] + 1.0)
        return self.looped_neighbours.scaled(scale, scale)

    def hops(self, links: Any, layers: int) -> list[Hop]:
        """See `Domain`. Each layer gives only the rows that reach a seed through the later ones."""
        hops, wanted = [], self.seeds
        for before in reversed(range(layers)):
            rows = links.take(wanted.astype(np.int64))
            is_heard = np.full(len(self.nodes), not before)  # The first layer gets every node.
            is_heard[rows.index] = is_heard[wanted] = True
            places, heard = is_heard.cumsum(dtype=np.int32) - 1, np.flatnonzero(is_heard)
            narrowed = Sparse(rows.ptr, places[rows.index], rows.weight, len(heard))
            hops.append(Hop(narrowed, Index(places[wanted], len(heard)).select))
            wanted = heard
        return hops[::-1]


def sample_around(
    whole: Complex, seeds: NDArray, neighbours: int, hops: int, random: np.random.Generator
) -> Sample:
    """Draw ``neighbours`` of each of the ascending ``seeds``, then of each of those, and so on.

    A graph keeps the edges that were drawn. A complex with 2-cells keeps all cells among the nodes
    that were reached, since drawn edges seldom close a cell.
    """
    is_reached = np.zeros(whole.num_cells[0], bool)
    is_reached[seeds] = True
    drawn, frontier = [], seeds
    for _ in range(hops):
        drawn.append(_edges_from(whole, frontier, neighbours, random))
        frontier = _distinct(drawn[-1][1][~is_reached[drawn[-1][1]]])
        is_reached[frontier] = True
    nodes, places = np.flatnonzero(is_reached), np.empty(len(is_reached), np.int32)
    places[nodes] = np.arange(len(nodes))
    sample = partial(Sample, whole=whole, nodes=nodes, seeds=places[seeds])
    if whole.max_rank == 1:
        graph = from_edges(places[np.hstack(drawn)], [0, len(nodes)])
        return sample(graph.offsets, graph.faces)
    origins, faces = [nodes], []
    for rank in range(1, whole.max_rank + 1):
        cells, own = _cells_on(whole, rank, origins[-1])
        origins.append(cells)
        faces.append(own)
    offsets = np.array([[0, len(cells)] for cells in origins], np.int32)
    return sample(offsets, tuple(faces), whole.simplicial, higher=tuple(origins[1:]))


def _distinct(values: NDArray) -> NDArray:
    ascending = np.sort(values)  # Several times as fast as `numpy.unique`, which hashes.
    return ascending[np.diff(ascending, prepend=-1) > 0]


def _edges_from(whole: Complex, nodes: NDArray, most: int, random: np.random.Generator) -> NDArray:
    """Draw ``most`` edges of each node, or all that it has, as ``[2, count]`` with repeats."""
    ptr, index = whole.links(loops=False)
    nodes = nodes[ptr[nodes + 1] > ptr[nodes]]
    first = ptr[nodes, None]
    degree = ptr[nodes + 1, None] - first
    # One draw from each of `most` runs of neighbours. A random start makes all equally likely.
    borders = np.arange(most + 1) * degree // most
    steps = borders[:, :-1] + (random.random((len(nodes), most)) * np.diff(borders)).astype(int)
    chosen = first + (random.integers(degree) + steps) % degree
    return np.stack([nodes.repeat(most), index[chosen.ravel()]])


@remembered
def _by_first_face(whole: Domain, rank: int) -> Sparse:
    ptr, index, _ = whole.faces[rank - 1]
    return Index(index[ptr[:-1]], whole.num_cells[rank - 1]).collect


def _cells_on(whole: Complex, rank: int, below: NDArray) -> tuple[NDArray, Faces]:
    """Return the cells whose faces are all among ``below``, and those faces by their places."""
    candidates = np.sort(_by_first_face(whole, rank).take(below).index).astype(np.int64)
    faces = whole.coboundary(rank).take(candidates)
    places = np.full(whole.num_cells[rank - 1], -1, np.int32)
    places[below] = np.arange(len(below))
    is_lost = np.zeros(len(candidates), bool)
    is_lost[faces.rows.array[places[faces.index] < 0]] = True
    faces = faces.take(np.flatnonzero(~is_lost))
    return candidates[~is_lost], Faces(faces.ptr, places[faces.index], faces.weight.astype("i1"))
