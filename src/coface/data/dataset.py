"""A data set ready for a model: packed cells, inputs and targets, and batches cut from them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from coface.complexes import Complex, indexing
from coface.data.splits import Part
from coface.nn import Level


class Batch(NamedTuple):
    """A model's arguments, and which rows of its output count.

    Attributes
    ----------
    x, complex, edge_x, pairs
        See `coface.nn.Predictor.forward`.
    items : integer array
        The data set's numbers for the rows that count.
    rows : Tensor, optional
        Those rows of the output, unless all count.
    """

    x: Tensor
    complex: Complex
    edge_x: Tensor | None
    pairs: NDArray | None
    items: NDArray
    rows: Tensor | None


@dataclass(eq=False, kw_only=True)
class Dataset:
    """Lifted graphs with numeric inputs. An item is a node, a pair or a graph, by ``level``.

    Attributes
    ----------
    complex : Complex
    x : float32 array, shape (nodes, features)
    edge_x : float32 array, shape (edges, edge features), optional
    level : {"node", "edge", "flow", "link", "graph"}
    targets : array, shape (items,) or (items, outputs), optional
    step : list of float, optional
        What an error of 1 in each output is worth in the labels' own units.
    pairs : int32 array, shape (2, items), optional
        For edge, flow and link items, graph by graph.
    """

    complex: Complex
    x: NDArray
    edge_x: NDArray | None = None
    level: Level
    targets: NDArray | None = None
    step: list[float] | None = None
    pairs: NDArray | None = None

    @cached_property
    def owners(self) -> NDArray:
        """The graph of each item."""
        if self.level == "graph":
            return np.arange(self.complex.num_graphs)
        nodes = self.complex.segments(0).index.array
        return nodes if self.pairs is None else nodes[self.pairs[0]]

    @cached_property
    def _offsets(self) -> NDArray:
        return np.searchsorted(self.owners, np.arange(self.complex.num_graphs + 1))

    @cached_property
    def paddable(self) -> bool:
        """Whether `coface.data.padding` can cut the batches."""
        return self.pairs is None

    def items(self, graphs: NDArray, counts: NDArray | None = None) -> NDArray:
        """Return the items of some graphs in order, or those of them that ``counts`` marks."""
        items = indexing.ranges(self._offsets, graphs.astype(np.int64, copy=False))
        return items if counts is None else items[counts[items]]

    def groups(self, graphs: NDArray, size: int, max_cells: int | None = None) -> list[NDArray]:
        """Cut ``graphs`` into runs of at most ``size`` graphs and ``max_cells`` cells.

        A graph that exceeds ``max_cells`` goes alone.
        """
        if max_cells is None:
            return [graphs[start : start + size] for start in range(0, len(graphs), size)]
        ends, groups, start = np.r_[0, self.complex.sizes[graphs].sum(1).cumsum()], [], 0
        while start < len(graphs):
            fitting = int(np.searchsorted(ends, ends[start] + max_cells, side="right")) - 1
            groups.append(graphs[start : max(start + 1, min(start + size, fitting))])
            start += len(groups[-1])
        return groups

    def batches(
        self, part: Part, size: int, max_cells: int | None, device: torch.device
    ) -> Iterator[Batch]:
        """Yield the batches of a part, in the order of its graphs."""
        for graphs in self.groups(part.graphs, size, max_cells):
            yield self._batch(graphs, part.items, device)

    def _batch(self, graphs: NDArray, counts: NDArray, device: torch.device) -> Batch:
        # A single graph is its own batch, and so keeps its operators from epoch to epoch.
        whole = self.complex.num_graphs == 1
        complex = self.complex if whole else self.complex.take(graphs)

        def inputs(array: NDArray, rank: int) -> Tensor:
            rows = array if whole else array.take(self.complex.rows(rank, graphs), 0)
            return torch.from_numpy(rows).to(device)

        items = self.items(graphs)
        kept, pairs, rows = counts[items], None, None
        if self.pairs is not None:
            sizes = self._offsets[graphs + 1] - self._offsets[graphs]
            moved = complex.offsets[0, :-1] - self.complex.offsets[0, graphs]
            pairs = (self.pairs[:, items] + moved.repeat(sizes))[:, kept]
        elif not kept.all():
            rows = torch.from_numpy(np.flatnonzero(kept)).to(device)
        edge_x = None if self.edge_x is None else inputs(self.edge_x, 1)
        return Batch(inputs(self.x, 0), complex, edge_x, pairs, items[kept], rows)
