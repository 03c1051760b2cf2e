"""Link prediction: hold edges out before lifting, and pair them with as many non-edges."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from coface.complexes import Complex, find_edges
from coface.data.graphs import Graphs
from coface.data.readers.folder import read_pairs
from coface.data.splits import Split, deal, part_of
from coface.ops import Product

#: The share of the training edges that the loss asks about. The rest carry the messages.
_ASKED = 0.2


class LinkProblem(NamedTuple):
    """The graphs that the model sees, and the pairs that it is asked about, graph by graph."""

    visible: Graphs
    pairs: NDArray
    linked: NDArray
    split: Split


def _non_edges(complex: Complex, edges: NDArray, random: np.random.RandomState) -> NDArray:
    """Draw distinct unlinked pairs, as many as ``edges`` and from their graphs where possible."""
    owners = complex.segments(1).index.array[edges]
    first, size = complex.offsets[0][owners], complex.sizes[owners, 0]
    found = np.empty(0, np.int64)
    for _ in range(100):
        u, v = np.sort(first + random.randint(size, size=(2, len(edges))), 0).astype(np.int64)
        free = (u != v) & (find_edges(complex, [u, v]) < 0)
        found = np.union1d(found, (u << 32 | v)[free])
        if len(found) >= len(edges):
            break
    found = random.permutation(found)[: len(edges)]
    return np.stack([found >> 32, found & 0xFFFFFFFF])


def hold_out_links(graphs: Graphs, number: int, folds: int | None) -> LinkProblem:
    """Split the edges. No asked edge is visible, so none can leak through a cell or a degree."""
    complex, random = graphs.complex, np.random.RandomState(number)
    train, *held = deal(np.zeros(complex.num_cells[1]), number, folds, held=(0.05, 0.1))
    parts = [random.permutation(train)[: round(_ASKED * len(train))], *held]
    edges = np.concatenate(parts)
    purpose = np.arange(3).repeat([len(part) for part in parts])
    others = _non_edges(complex, edges, random)
    other_purpose = purpose[np.arange(others.shape[1]) * len(edges) // max(others.shape[1], 1)]
    if len(set(other_purpose)) < 3:
        raise ValueError(f"{graphs.name} has too few edges or non-edges for link prediction.")
    pairs = np.hstack([complex.edges[edges].T, others])
    order = np.lexsort(pairs[::-1])
    pairs, purpose = pairs[:, order].astype(np.int32), np.r_[purpose, other_purpose][order]
    owners = complex.segments(0).index.array[pairs[0]]
    split = Split(*(part_of(purpose == part, owners) for part in range(3)))
    linked = (order < len(edges)).astype(np.int64)
    return LinkProblem(graphs.without_edges(complex.edges[edges].T), pairs, linked, split)


def candidate_pairs(graphs: Graphs, pairs: Any = None) -> NDArray:
    """Return the nodes of the pairs to score, ``[2, count]``: see `coface.Run.predict`."""
    complex = graphs.complex
    if pairs is None:
        links = complex.neighbours
        near = Product(links, links).pairs()
        found = np.stack([near.rows.array, near.index])
        found = found[:, (found[0] < found[1]) & (find_edges(complex, found) < 0)]
        return found[:, np.lexsort(found[::-1])]
    nodes = np.arange(complex.num_cells[0])
    owners = graphs.graph_names(complex.segments(0).index.array).astype(str)
    places = dict(zip(zip(owners, graphs.ids(nodes).astype(str), strict=True), nodes, strict=True))
    ends = []
    for row in read_pairs(Path(pairs)) if isinstance(pairs, str | Path) else pairs:
        *graph, source, target = map(str, row)
        if not graph and complex.num_graphs > 1:
            raise ValueError(f"{graphs.name} has several graphs, so each pair must name its graph.")
        for node in (source, target):
            if (key := (graph[0] if graph else owners[0], node)) not in places:
                raise ValueError(f"The pair {tuple(row)} names {node!r}, which is not a node.")
            ends.append(places[key])
    return np.array(ends, np.int32).reshape(-1, 2).T
