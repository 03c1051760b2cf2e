"""The items that a task predicts for: nodes, edges, rows, hyperedges, cells or graphs."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from coface.data.graphs import Graphs, unit_of
from coface.tasks import Level


class Items(NamedTuple):
    """Where each item comes from.

    Attributes
    ----------
    rows : integer array, shape (items,)
        Its row in the table of its labels. An edge has the first row that names it.
    owners : integer array, shape (items,)
        Its graph.
    listed : integer array, shape (items,)
        The items in the order that the source lists them.
    pairs : integer array, shape (2, items), optional
        The nodes of an edge, the lower first, or the source and the target of a row.
    """

    rows: NDArray
    owners: NDArray
    listed: NDArray
    pairs: NDArray | None = None


def items_of(graphs: Graphs, level: Level, rank: int = 2) -> Items:
    """List the items of any level but links, which are chosen. ``rank`` is that of cells."""
    if level == "row":
        rows = graphs.owners("edge").argsort(kind="stable")
        return Items(rows, graphs.owners("edge")[rows], rows.argsort(), graphs.edge_rows[:, rows])
    if level in ("edge", "flow"):
        rows = graphs.first_rows
        return Items(rows, graphs.owners("edge")[rows], rows.argsort(), graphs.complex.edges.T)
    if level == "cell" and graphs.complex.max_rank < rank:
        raise ValueError(f"The model predicts for {rank}-cells, and {graphs.name} lists none.")
    unit = unit_of(rank) if level == "cell" else level
    rows = np.arange(graphs.count(unit))
    order = {"node": graphs.node_order, "cell": graphs.cell_order}.get(unit)
    if level == "hyperedge" and graphs.hyperedges is not None:
        order = graphs.hyperedges.listed
    return Items(rows, graphs.owners(unit), rows if order is None else order)


def places_of(graphs: Graphs, rank: int) -> NDArray:
    """Return a number for each cell of a rank, the same for equal ids in whichever graph."""
    ids = graphs.ids(np.arange(graphs.count("node"))).astype(str)
    names, numbers = np.unique(ids, return_inverse=True)
    # Sums of these whole numbers are exact, and so ignore the order of the nodes.
    keys = np.random.default_rng(0).integers(2**44, size=len(names)).astype(np.float64)[numbers]
    for above in range(1, rank + 1):
        keys = graphs.complex.coboundary(above).magnitudes(keys)
    return np.unique(keys, return_inverse=True)[1]


def pair_keys(pairs: NDArray) -> NDArray:
    """Return one number for each pair of nodes, ``[2, count]``, whichever way it runs."""
    low, high = np.sort(pairs, 0).astype(np.int64)
    return low << 32 | high
