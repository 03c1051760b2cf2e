"""Build complexes from lists of edges, polygons or simplices."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from coface import ops
from coface.complexes.complex import Complex
from coface.complexes.domain import Faces
from coface.ops.loops import compiled, helper

#: A larger node number is more likely an id than a position, and would cost gigabytes.
MAX_NODES = 200_000_000
#: A simplex of n nodes has 2**n - 1 faces.
MAX_SIMPLEX = 16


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
    offsets = ops.as_indices(node_offsets, MAX_NODES + 1, "num_nodes")
    ends = ops.as_edge_index(edge_index, offsets.item(-1))
    keys, edges = np.empty(ends.shape[1], np.int64), np.empty((ends.shape[1], 2), np.int32)
    _number(ends, keys)
    keys.sort()
    count = _distinct(keys, offsets, edges)
    if count < 0:
        u, v = edges[~count]
        raise ValueError(f"An edge joins nodes {u} and {v}, which lie in different graphs.")
    return Complex(offsets[None], ()).with_simplices(edges[:count])


@compiled
def _number(ends: NDArray, keys: NDArray) -> None:
    """Give each edge a number, which sorts as its lower and then its higher node do."""
    for i in range(len(keys)):
        keys[i] = np.int64(min(ends[0, i], ends[1, i])) << 32 | max(ends[0, i], ends[1, i])


@compiled
def _distinct(keys: NDArray, offsets: NDArray, edges: NDArray) -> int:
    """List and count sorted edges without repeats and loops. If row r joins two graphs, give ~r."""
    count = graph = 0
    for i in range(len(keys)):
        u, v = keys[i] >> 32, keys[i] & 0xFFFFFFFF
        if u != v and (i == 0 or keys[i] != keys[i - 1]):
            edges[count, 0], edges[count, 1] = u, v
            while offsets[graph + 1] <= u:
                graph += 1
            if offsets[graph + 1] <= v:
                return ~count
            count += 1
    return count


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
def _find(starts: NDArray, edges: NDArray, u: NDArray, v: NDArray) -> NDArray:
    found, ends = np.empty(len(u), np.int32), edges[:, 1]
    for i in range(len(u)):
        low, high = min(u[i], v[i]), max(u[i], v[i])
        found[i] = search(ends, np.intp(starts[low]), np.intp(starts[low + 1]), np.intp(high))
    return found


@compiled
def children(index: NDArray, size: int, parents: int) -> NDArray:
    """Return where the simplices of ``size`` faces start that extend each lower one."""
    starts = np.zeros(parents + 1, np.int32)
    for first in range(0, len(index), size):
        starts[index[first] + 1] += 1
    for parent in range(parents):
        starts[parent + 1] += starts[parent]
    return starts


def find_edges(complex: Complex, edge_index: Any) -> NDArray:
    """Return the number of the edge between each pair of nodes, or -1 where there is none."""
    u, v = ops.as_edge_index(edge_index, complex.num_cells[0])
    return _find(complex.derived(_first_edges), complex.edges, u, v)


def _first_edges(complex: Complex) -> NDArray:
    return children(complex.faces[0].index, 2, complex.num_cells[0])


def chosen_cells(cells: Any, places: NDArray) -> NDArray:
    """Return some listed cells, all of one size, as a matrix of their nodes."""
    if isinstance(cells, np.ndarray):
        return cells[places]
    return np.array([cells[place] for place in places.tolist()])


def find_cells(complex: Complex, rank: int, cells: Sequence[Any]) -> NDArray:
    """Return the number of each listed cell of a rank from 2 up, or -1 where there is none.

    A simplex lists its nodes in any order, and a polygon in the order of a walk around it.
    """
    sizes, found = np.fromiter(map(len, cells), int, len(cells)), np.full(len(cells), -1)
    ptr, faces, _ = complex.faces[rank - 1]
    for size in np.unique(sizes):
        places, own = np.flatnonzero(sizes == size), np.flatnonzero(np.diff(ptr) == size)
        if not len(own):
            continue
        wanted = chosen_cells(cells, places)
        if complex.simplicial:
            known = np.asarray(complex.cells(rank))
        else:  # Two polygons on the same nodes may differ in their sides.
            known = faces[ptr[own, None] + np.arange(size)]
            sides = np.stack([wanted, np.roll(wanted, -1, 1)]).reshape(2, -1)
            wanted = find_edges(complex, sides).reshape(-1, size)
        keys = np.unique(np.sort(np.vstack([known, wanted])), axis=0, return_inverse=True)[
            1
        ].ravel()
        cell_of_key = np.full(len(keys), -1)
        cell_of_key[keys[: len(own)]] = own
        found[places] = cell_of_key[keys[len(own) :]]
    return found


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


def from_cells(
    cells: Iterable[Any], num_nodes: int | None = None, *, polygons: bool = False
) -> Complex:
    """Return the complex that consists of some cells and all of their faces.

    Parameters
    ----------
    cells : iterable of sequences of int, or an array of shape (cells, nodes per cell)
        Each cell's nodes, such as the faces of a mesh. Repeated cells merge.
    num_nodes : int, optional
        By default, one more than the highest node number.
    polygons : bool
        Read a cell of three or more nodes as a 2-cell that walks them in order, not as a simplex.

    Examples
    --------
    >>> from_cells([[0, 1, 2, 3], [3, 4]]).num_cells
    (5, 7, 4, 1)
    >>> from_cells([[0, 1, 2, 3], [3, 4]], polygons=True).num_cells
    (5, 5, 1)
    """
    grouped: dict[int, Any] = defaultdict(list)
    if getattr(cells, "ndim", None) == 2:
        grouped[cells.shape[1]] = cells  # type: ignore[attr-defined]
    else:
        for cell in cells:
            grouped[len(cell)].append(cell)
    by_size = {n: ops.as_indices(group, num_nodes, "cells") for n, group in grouped.items() if n}
    for group in by_size.values():
        if (repeats := (np.diff(np.sort(group)) == 0).any(1)).any():
            raise ValueError(f"The cell {group[repeats.argmax()].tolist()} repeats a node.")
    if num_nodes is None:
        num_nodes = max((int(group.max(initial=-1)) + 1 for group in by_size.values()), default=0)
    by_size.setdefault(2, np.empty((0, 2), np.int32))
    return (
        _from_polygons(by_size, num_nodes) if polygons else from_simplices(by_size, [0, num_nodes])
    )


def _from_polygons(by_size: dict[int, NDArray], num_nodes: int) -> Complex:
    walks, lengths = [np.empty(0, np.int32)], [0]
    for size, group in sorted(by_size.items()):
        if size > 2:
            # Two polygons are the same if they have the same sides.
            ends = np.sort([group, np.roll(group, -1, 1)], 0).astype(np.int64)
            firsts = np.unique(np.sort(ends[0] << 32 | ends[1]), axis=0, return_index=True)[1]
            walks.append(group[np.sort(firsts)].ravel())
            lengths += [size] * len(firsts)
    ptr, nodes = np.cumsum(lengths), np.concatenate(walks)
    graph = from_edges(np.hstack([by_size[2].T, around(ptr, nodes)]), [0, num_nodes])
    return with_polygons(graph, ptr, nodes)


def from_simplices(by_size: dict[int, NDArray], node_offsets: Any) -> Complex:
    """Do as `from_cells` for several graphs, given a matrix of the simplices of each size."""
    if max(by_size) > MAX_SIMPLEX:
        raise ValueError(
            f"A simplex of {max(by_size)} nodes has too many faces: the limit is {MAX_SIMPLEX} "
            "nodes. If the cells are polygons, say so with polygons=True."
        )
    ranks: list[NDArray] = []
    needed = np.empty((0, max(by_size)), np.int32)  # The faces of the rank above.
    for size in range(max(by_size), 1, -1):
        listed = np.vstack([needed, np.sort(by_size.get(size, needed[:0]))])
        cells, numbers = np.unique(listed, axis=0, return_inverse=True)
        ranks.append(numbers.ravel()[: len(needed)].reshape(-1, size + 1).astype(np.int32))
        faces = [np.delete(cells, vertex, 1) for vertex in reversed(range(size))]
        needed = np.stack(faces, 1).reshape(-1, size - 1)
    complex = from_edges(cells.T, node_offsets)
    for numbers in reversed(ranks[1:]):
        complex = complex.with_simplices(numbers)
    return complex
