"""Describe a node, pair, set, cell or graph by statistics of its surroundings, for trees."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from coface import ops
from coface.complexes import Batch, Complex, Domain, Hypergraph, find_edges
from coface.models.tables.paths import overlap_statistics, path_statistics
from coface.nn import Problem
from coface.nn.inputs import node_signals

#: Inputs with more columns are reduced to this many principal directions.
_MOST_COLUMNS = 48
_SAMPLED_ROWS = 20_000
#: The steps of smoothing that give a node's wider surroundings.
_FAR = 5


def _directions(x: Any) -> NDArray:
    """Return a matrix that keeps a narrow signal, and gives a wide one's principal directions."""
    if x is None or x.shape[1] <= _MOST_COLUMNS or not x.shape[0]:
        return np.eye(0 if x is None else x.shape[1], dtype=np.float32)[:, :_MOST_COLUMNS]
    from sklearn.utils.extmath import randomized_svd

    rows = (x.to_scipy() if isinstance(x, ops.Sparse) else x)[:: 1 + x.shape[0] // _SAMPLED_ROWS]
    return randomized_svd(rows, _MOST_COLUMNS, random_state=0)[2].T.astype(np.float32)


def _structure(complex: Any) -> NDArray:
    """Return each node's degree, and what its hyperedges or its 2-cells are like."""
    degree = complex.cells_at_nodes(1)
    columns = [np.log1p(degree), degree == 1]
    if isinstance(complex, Hypergraph):
        sizes = np.log1p(complex.members.counts)
        columns += [degree == 0, complex.members.T.averaged.magnitudes(sizes)]
    if complex.max_rank > 1:
        cells = complex.cells_at_nodes(2)
        columns += [np.log1p(cells), 2 * cells / np.maximum(degree * (degree - 1), 1)]
        if not complex.simplicial:
            sides = np.diff(complex.faces[1].ptr)
            at_edges = np.bincount(complex.faces[1].index, sides.repeat(sides), len(complex.edges))
            total = np.bincount(complex.faces[0].index, at_edges.repeat(2) / 2, len(degree))
        columns.append(3 * (cells > 0) if complex.simplicial else total / np.maximum(cells, 1))
    return np.column_stack(columns).astype(np.float32)


def _peaks(x: Tensor, domain: Domain) -> Tensor:
    """Return the maximum over each node's neighbours. In a hypergraph, it counts among them."""
    if isinstance(domain, Complex):
        return ops.neighbour_max(x, domain.neighbours)
    return ops.neighbour_max(ops.neighbour_max(x, domain.coboundary(1)), domain.boundary(1))


def _cosines(first: Tensor, second: Tensor) -> Tensor:
    return torch.cosine_similarity(first, second)[:, None]


@dataclass(frozen=True)
class Neighbourhoods:
    """The fixed maps that make the inputs narrow.

    Attributes
    ----------
    projection : float32 array, shape (inputs of all ranks, any)
    row_projection : float32 array, shape (inputs of a row, any)
    """

    projection: NDArray
    row_projection: NDArray

    @classmethod
    def fit(cls, inputs: Sequence[Any], item_inputs: Any) -> Neighbourhoods:
        """Choose the maps for a data set's dense or sparse matrices. They see no label."""
        from scipy.linalg import block_diag

        blocks = [_directions(x) for x in inputs if x is not None]
        return cls(block_diag(*blocks).astype(np.float32), _directions(item_inputs))

    @torch.no_grad()
    def table(self, batch: Batch, problem: Problem) -> NDArray:
        """Return a row for each of the items of a batch on the CPU."""
        hops = self._hops(batch)
        if problem.level == "node":
            blocks = [*hops, batch.domain.segments(0).spread(batch.domain.counts(hops[0]))]
        elif problem.level == "graph":
            graphs, x = batch.domain.segments(0), torch.cat(hops[:3], 1)
            blocks = [graphs.sum(x), graphs.mean(x), graphs.max(x), batch.domain.counts(x)]
            blocks.append(graphs.mean((x - graphs.spread(blocks[1])).square()))
        elif problem.level == "cell":
            blocks = self._of_cells(batch, torch.cat(hops[:2], 1), problem)
        elif batch.sets is not None:
            blocks = self._of_sets(batch, batch.sets, hops)
        else:
            blocks = self._of_pairs(batch, hops, problem)
        if batch.item_inputs is not None:
            blocks.append(batch.item_inputs @ torch.tensor(self.row_projection))
        return torch.cat([batch.select(block) for block in blocks], 1).numpy()

    def _hops(self, batch: Batch) -> list[Tensor]:
        """Return the nodes' own columns, their means at one and two steps, and some more."""
        own, complex = ops.linear(node_signals(batch), torch.tensor(self.projection)), batch.domain
        shape = complex.table(_structure, 0, own)
        hops = [torch.cat([own, shape], 1)]
        for _ in range(2):
            hops.append(ops.shift(hops[-1], complex.neighbour_mean))
        far = hops[0]
        for _ in range(_FAR):
            far = ops.shift(far, complex.closed_neighbours)
        return [*hops, far, _peaks(hops[0], complex), _peaks(-shape, complex)]

    def _own(self, batch: Batch, rank: int, problem: Problem) -> list[Tensor]:
        """Return the inputs of a rank's cells, if they have any."""
        start = sum(map(problem.features_on, range(rank)))
        weight = self.projection[start : start + problem.features_on(rank)]
        return [x @ torch.tensor(weight) for x in batch.on(rank)]

    def _of_cells(self, batch: Batch, x: Tensor, problem: Problem) -> list[Tensor]:
        means, peaks = x, [x, -x]
        for rank in range(1, problem.rank + 1):
            faces = batch.domain.coboundary(rank, signed=False)
            means, peaks = (
                ops.shift(means, faces.averaged),
                [ops.neighbour_max(y, faces) for y in peaks],
            )
        return [
            means,
            *peaks,
            x.new_tensor(faces.counts[:, None]),
            *self._own(batch, rank, problem),
        ]

    def _of_sets(self, batch: Batch, sets: ops.Sparse, hops: list[Tensor]) -> list[Tensor]:
        columns, x = self.projection.shape[1], torch.cat(hops[:2], 1)
        blocks = [torch.from_numpy(overlap_statistics(batch.domain, sets))]
        for y in (hops[0], hops[1], hops[3]):  # How well the members' directions agree.
            directions = torch.nn.functional.normalize(y[:, :columns])
            blocks.append(ops.shift(directions, sets.averaged).norm(dim=1, keepdim=True))
        # The peak of one direction among many says little.
        peaked = hops[0][:, columns:] if columns >= _MOST_COLUMNS else x
        peaks = (ops.neighbour_max(y, sets) for y in (peaked, -peaked))
        return [*blocks, ops.shift(x, sets.averaged), *peaks]

    def _of_pairs(self, batch: Batch, hops: list[Tensor], problem: Problem) -> list[Tensor]:
        assert batch.pairs is not None
        u, v = torch.from_numpy(batch.pairs).long()
        own, near, _, far = (x[:, : self.projection.shape[1]] for x in hops[:4])
        blocks = [torch.from_numpy(path_statistics(batch.complex, batch.pairs))]
        blocks += [_cosines(x[u], x[v]) for x in (own, near, far)]
        blocks += [(x[u] - x[v]).norm(dim=1, keepdim=True) for x in (own, far)]
        crossed = _cosines(own[u], far[v]), _cosines(far[u], own[v])
        ends = [torch.cat(hops[:2], 1)[end] for end in (u, v)]
        if problem.level == "link" and own.shape[1] >= _MOST_COLUMNS:
            # One direction of many says little of a link, and would crowd out the paths.
            ends = [torch.cat([x[:, own.shape[1] :] for x in hops[:3]], 1)[end] for end in (u, v)]
        first, second = (torch.cat(pair, 1) for pair in zip(ends, crossed, strict=True))
        blocks += [first, second] if problem.directed else [first.fmin(second), first.fmax(second)]
        if problem.level != "link":
            # The last row, of zeros, serves a self-loop.
            edges = torch.from_numpy(find_edges(batch.complex, batch.pairs)).long()
            padded = (
                torch.cat([x, x.new_zeros(1, x.shape[1])]) for x in self._own(batch, 1, problem)
            )
            blocks += [x[edges] for x in padded]
        return blocks
