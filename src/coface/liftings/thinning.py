"""Sample the edges of a graph whose lifting would be too rich to train on."""

import numpy as np
from numpy.typing import NDArray

from coface.complexes import Complex
from coface.complexes.hashing import scrambled


def _edge_keys(graphs: Complex) -> NDArray:
    """Give each edge a pseudo-random number from the degrees around it, and not from its ids."""
    (u, v), degree = graphs.edges.T, graphs.cells_at_nodes(1).astype(np.uint64)
    own = scrambled(degree)
    around = degree.copy()
    np.add.at(around, u, own[v])
    np.add.at(around, v, own[u])
    colours = scrambled(around)
    return scrambled(colours[u] + colours[v])


def thinned(graphs: Complex, edges_per_node: int) -> Complex:
    """Return the graphs in which each node has chosen so many of its edges, or all that it has.

    An edge stays if either end chooses it. The choice repeats, and follows a relabelling of the
    nodes, except among nodes whose neighbours have the same degrees.
    """
    by_key = _edge_keys(graphs).argsort(kind="stable")
    ends = graphs.edges[by_key].ravel()
    by_node = ends.argsort(kind="stable")
    degree = graphs.cells_at_nodes(1)
    turn = np.arange(len(ends)) - (degree.cumsum() - degree).repeat(degree)
    is_gone = np.ones(len(by_key), bool)
    is_gone[by_key[by_node[turn < edges_per_node] // 2]] = False
    return graphs.without(1, is_gone)
