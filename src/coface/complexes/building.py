"""Build complexes from lists of edges and of polygons."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from coface import ops
from coface.complexes.complex import Complex, Faces
from coface.ops.jit import compiled, helper


def from_edges(edge_index: Any, node_offsets: Any) -> Complex:
    """Return the rank-1 complex of one or more simple, undirected graphs.

    Both directions and repeats of an edge merge into one, and self-loops are left out.

    Parameters
    ----------
    edge_index : integer array, shape (2, edges)
        Node numbers run through all graphs.
    node_offsets : integer array, shape (graphs + 1,)
        Where each graph's nodes start, and the total.
    """
    offsets = ops.as_indices(node_offsets, None, "num_nodes")
    u, v = ops.as_edge_index(edge_index, int(offsets[-1]))
    keys = (np.minimum(u, v).astype(np.int64) << 32 | np.maximum(u, v))[u != v]
    keys.sort()
    keys = keys[np.diff(keys, prepend=-1) != 0]
    edges = np.empty((len(keys), 2), np.int32)
    edges[:, 0], edges[:, 1] = keys >> 32, keys & 0xFFFFFFFF
    graphs = Complex(offsets[None], ()).with_rank(Faces.of_simplices(edges))
    crossing = edges[:, 1] >= offsets[1:].repeat(graphs.sizes[:, 1])
    if crossing.any():
        u, v = edges[crossing.argmax()]
        raise ValueError(f"An edge joins nodes {u} and {v}, which lie in different graphs.")
    return graphs


@helper
def search(values: NDArray, start: int, stop: int, wanted: int) -> int:
    """Return the position of ``wanted`` in the ascending ``values[start:stop]``, or -1."""
    count = stop - start
    while count > 1:
        half = count >> 1
        start += half * (values[np.uintp(start + half)] <= wanted)
        count -= half
    return start if count == 1 and values[start] == wanted else -1


@compiled
def _find(starts: NDArray, ends: NDArray, u: NDArray, v: NDArray) -> NDArray:
    found = np.empty(len(u), np.int32)
    for i in range(len(u)):
        low, high = min(u[i], v[i]), max(u[i], v[i])
        found[i] = search(ends, np.intp(starts[low]), np.intp(starts[low + 1]), np.intp(high))
    return found


def children(complex: Complex, rank: int) -> NDArray:
    """Return offsets into ``rank``: where the simplices that extend each lower one start."""
    prefixes = complex.faces[rank - 1].index[:: rank + 1]
    starts = np.zeros(complex.num_cells[rank - 1] + 1, np.int32)
    np.bincount(prefixes, minlength=len(starts) - 1).cumsum(out=starts[1:])
    return starts


def find_edges(complex: Complex, edge_index: Any) -> NDArray:
    """Return the number of the edge between each pair of nodes, or -1 where there is none."""
    u, v = ops.as_edge_index(edge_index, complex.num_cells[0])
    return _find(children(complex, 1), complex.edges[:, 1].copy(), u, v)


def around(ptr: NDArray, nodes: NDArray) -> NDArray:
    """Return the sides of the polygons ``nodes[ptr[c]:ptr[c + 1]]``, ``[2, sides]``."""
    following = np.roll(nodes, -1)
    following[ptr[1:] - 1] = nodes[ptr[:-1]]
    return np.stack([nodes, following])


def with_polygons(graphs: Complex, ptr: NDArray, nodes: NDArray) -> Complex:
    """Attach the 2-cells that walk ``nodes[ptr[c]:ptr[c + 1]]`` along edges, graph by graph."""
    sides = around(ptr, nodes)
    sign = np.where(sides[0] < sides[1], np.int8(1), np.int8(-1))
    faces = Faces(ptr.astype(np.int32), find_edges(graphs, sides), sign)
    return graphs.with_rank(faces, simplicial=False)
