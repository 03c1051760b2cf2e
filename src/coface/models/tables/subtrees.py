"""Describe a graph by the subtrees around its nodes (Shervashidze et al., 2011)."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from coface import ops
from coface.complexes import Domain
from coface.complexes.hashing import scrambled

#: A column with more different values is a quantity, and does not colour a node or an edge.
_MOST_VALUES = 16
_MOST_KEYS = 1_000_000


def _mixed(keys: NDArray) -> NDArray:
    """Scatter uint64 numbers. `scrambled` alone would leave a zero as it is."""
    return scrambled(keys) + np.uint64(1)


def _discrete(inputs: Sequence[Any], rank: int) -> NDArray:
    """Mark the columns of a rank's inputs that have few values."""
    if (x := [*inputs, None][rank]) is None:
        return np.zeros(0, bool)
    if isinstance(x, ops.Sparse):
        return np.full(x.shape[1], len(np.unique(x.weight)) <= _MOST_VALUES)
    return np.array([len(np.unique(column)) <= _MOST_VALUES for column in x.T], bool)


def _first_colours(x: Any, is_used: NDArray, rows: int) -> NDArray:
    """Hash each row of a dense or sparse matrix, by the columns that are used."""
    colours = np.zeros(rows, np.uint64)
    if is_used.any():
        from scipy.sparse import coo_array

        entries = coo_array(x.to_scipy() if isinstance(x, ops.Sparse) else x)
        values = np.rint(1000 * entries.data.astype(np.float32)).astype(np.int64).view(np.uint64)
        hashes = _mixed(_mixed(entries.col.astype(np.uint64) + np.uint64(1)) + values)
        np.add.at(colours, entries.row, hashes * is_used[entries.col])
    return colours


def _refined(domain: Domain, colours: NDArray, bonds: NDArray) -> NDArray:
    """Hash each node's colour with what its edges, or its hyperedges, join it to."""
    members, sums = domain.coboundary(1), _mixed(~colours)
    nodes, cells = members.index, members.rows.array
    # The sum of a hyperedge's other members, which for an edge is its other end.
    np.add.at(totals := bonds.copy(), cells, colours[nodes])
    np.add.at(sums, nodes, _mixed(totals[cells] - colours[nodes]))
    return _mixed(sums)


@dataclass(frozen=True)
class Subtrees:
    """The subtrees that recur in the training graphs, each known by a hash.

    Attributes
    ----------
    node_columns, edge_columns : bool array
        The inputs that give nodes and edges their first colour.
    depth : integer array, shape ()
    numbered : bool array, shape ()
        Each further copy of a subtree in a graph has a key of its own. The dot product of two rows
        is then the optimal assignment kernel (Kriege et al., 2016).
    keys : uint64 array
        One for each column of the table, in ascending order.
    """

    node_columns: NDArray
    edge_columns: NDArray
    depth: NDArray
    numbered: NDArray
    keys: NDArray

    @classmethod
    def fit(
        cls,
        complex: Domain,
        inputs: Sequence[Any],
        training: NDArray,
        *,
        depth: int,
        numbered: bool,
        most: int = _MOST_KEYS,
    ) -> Subtrees:
        """Keep the commonest subtrees of the graphs numbered in ``training``."""
        rules = _discrete(inputs, 0), _discrete(inputs, 1), np.array(depth), np.array(numbered)
        keys, owners = cls(*rules, np.zeros(0, np.uint64))._found(complex, inputs)
        keys, counts = np.unique(keys[np.isin(owners, training)], return_counts=True)
        commonest = np.argsort(-counts, kind="stable")[: min(most, max(1, (counts > 1).sum()))]
        return cls(*rules, np.sort(keys[commonest]))

    def _found(self, complex: Domain, inputs: Sequence[Any]) -> tuple[NDArray, NDArray]:
        """Return the key and the graph of the subtree at each node, for each depth."""
        nodes, edges, *_ = complex.num_cells
        colours = [_mixed(_first_colours(inputs[0], self.node_columns, nodes))]
        bonds = _first_colours([*inputs, None][1], self.edge_columns, edges)
        for _ in range(int(self.depth)):
            colours.append(_refined(complex, colours[-1], bonds))
        keys = np.concatenate(colours)
        owners = np.tile(complex.segments(0).index.array, len(colours))
        if not self.numbered:
            return keys, owners
        in_graph = _mixed(keys + owners.astype(np.uint64))
        order = in_graph.argsort()
        copies = np.arange(len(keys)) - np.searchsorted(in_graph[order], in_graph[order])
        return _mixed(keys[order] + copies.astype(np.uint64)), owners[order]

    def counts(self, complex: Domain, inputs: Sequence[Any]) -> Any:
        """Return SciPy's rows, ``[graphs, keys]``."""
        from scipy.sparse import csr_array

        keys, owners = self._found(complex, inputs)
        is_kept = np.isin(keys, self.keys)
        places = owners[is_kept], np.searchsorted(self.keys, keys[is_kept])
        return csr_array((np.ones(is_kept.sum()), places), (complex.num_graphs, len(self.keys)))

    def unit_rows(self, complex: Domain, inputs: Sequence[Any]) -> Any:
        """Return `counts`, divided by the length that each row would have with all its keys."""
        lengths = np.sqrt((1 + self.depth) * np.maximum(complex.sizes[:, :1], 1))
        return self.counts(complex, inputs).multiply(1 / lengths).tocsr()
