"""Find the two sides of a graph, such as users and items, whose links all cross between them."""

import numpy as np
from numpy.typing import NDArray

from coface.data.graphs import Graphs

#: With this many independent cycles and none of odd length, a graph is not two-sided by chance.
_TELLING_CYCLES = 20
#: Fewer nodes than this are hubs, and no side.
_SMALLEST_SIDE = 3


def _by_colouring(graphs: Graphs) -> tuple[NDArray | None, int]:
    """Return sides that no edge stays within, if there are any, and the independent cycles."""
    from scipy import sparse

    count, (u, v) = graphs.count("node"), graphs.complex.edges.T
    # Take two copies of each node, and let every edge change the copy. An odd cycle joins them.
    ends = np.r_[u, u + count], np.r_[v + count, v]
    double = sparse.coo_array((np.ones(2 * len(u), bool), ends), (2 * count, 2 * count))
    components, colours = sparse.csgraph.connected_components(double, directed=False)
    first, second = colours.reshape(2, count)
    if (first == second).any():
        return None, 0
    sides = np.where(graphs.complex.neighbours.counts > 0, first > second, -1).astype(np.int8)
    return sides, len(u) - count + components // 2


def sides_of(graphs: Graphs, *, required: bool = False) -> NDArray | None:
    """Return 0 or 1 for each node of a two-sided graph, or -1 where it is not known.

    The sides are those that the source declares. Failing that, they are the sources and the targets
    if no node is both, or else what a graph with many cycles, all of even length, implies.
    """
    wanted = required or graphs.layout.two_sided
    if wanted is False:
        return None
    if graphs.sides is not None:
        return graphs.sides
    sides, is_telling = graphs.sides_by_direction(), True
    if sides is None:
        sides, cycles = _by_colouring(graphs)
        is_telling = cycles >= _TELLING_CYCLES
    if wanted and sides is None:
        raise ValueError(
            f"Expected two sides, but {graphs.name} has edges within a side. See --one-sided."
        )
    if wanted or sides is None:
        return sides
    sizes = np.bincount(sides + 1, minlength=3)[1:]
    has_room = sizes.min() >= _SMALLEST_SIDE and sizes.prod() > graphs.complex.num_cells[1]
    return sides if is_telling and has_room and graphs.complex.num_graphs == 1 else None
