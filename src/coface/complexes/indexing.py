"""The compiled loops over a complex's arrays.

Results that may be large come from the caller: NumPy asks for huge pages, and Numba does not.
"""

import numpy as np
from numpy.typing import NDArray

from coface.ops.loops import compiled


@compiled
def add_simplices(
    offsets: NDArray, ptr: NDArray, index: NDArray, signs: NDArray, result: NDArray
) -> None:
    """Fill in the `Faces.ptr` and `Faces.sign` of the next rank's simplices, and `add_borders`."""
    size = len(result)
    for cell in range(len(ptr)):
        ptr[cell] = cell * size
    done = min(size, len(signs))
    for face in range(done):
        signs[face] = 1 if (size - face) % 2 else -1
    while done < len(signs):  # Doubling the pattern copies whole vectors.
        rest = signs[done : 2 * done]
        for face in range(len(rest)):
            rest[face] = signs[face]
        done *= 2
    add_borders(offsets, ptr, index, result)


@compiled
def vertices(below: NDArray, index: NDArray, cells: NDArray) -> None:
    """Fill ``cells`` with each simplex's first face and the last vertex of its second."""
    size = cells.shape[1] - 1
    for cell in range(len(cells)):
        first, second = np.uintp(index[cell * (size + 1)]), np.uintp(index[cell * (size + 1) + 1])
        for vertex in range(size):
            cells[cell, vertex] = below[first * np.uintp(size) + np.uintp(vertex)]
        cells[cell, size] = below[second * np.uintp(size) + np.uintp(size - 1)]


@compiled
def add_borders(offsets: NDArray, ptr: NDArray, index: NDArray, result: NDArray) -> None:
    """Copy offsets, and add a row: a cell lies in the graph of its first face."""
    cell = 0
    for graph in range(offsets.shape[1]):
        for rank in range(len(offsets)):
            result[rank, graph] = offsets[rank, graph]
        stop = len(ptr) - 1
        while cell < stop:
            if index[ptr[(cell + stop) // 2]] < offsets[-1, graph]:
                cell = (cell + stop) // 2 + 1
            else:
                stop = (cell + stop) // 2
        result[-1, graph] = cell


@compiled
def link_nodes(edges: NDArray, nodes: int, loops: int) -> tuple[NDArray, NDArray]:
    """Return the compressed rows of the adjacency matrix, with its diagonal if ``loops`` is 1."""
    ptr, index = np.zeros(nodes + 2, np.int32), np.empty(edges.size + loops * nodes, np.int32)
    for node in edges.flat:
        ptr[node + 2] += 1
    for node in range(nodes):
        ptr[node + 2] += ptr[node + 1] + loops
    for edge in range(len(edges)):
        u, v = edges[edge, 0], edges[edge, 1]
        index[ptr[u + 1]], index[ptr[v + 1]] = v, u
        ptr[u + 1] += 1
        ptr[v + 1] += 1
    for node in range(nodes * loops):
        index[ptr[node + 1]] = node
        ptr[node + 1] += 1
    return ptr[:-1], index


@compiled
def ranges(offsets: NDArray, graphs: NDArray) -> NDArray:
    """Return the rows ``offsets[g]:offsets[g + 1]`` of each of ``graphs``."""
    count = 0
    for graph in graphs:
        if not 0 <= graph < len(offsets) - 1:  # Compiled code would read past the end.
            raise IndexError("There is no graph of this number.")
        count += offsets[graph + 1] - offsets[graph]
    rows, count = np.empty(count, np.int64), 0
    for graph in graphs:
        for row in range(offsets[graph], offsets[graph + 1]):
            rows[count] = row
            count += 1
    return rows


@compiled
def take_offsets(offsets: NDArray, graphs: NDArray) -> NDArray:
    """Return the offsets of the batch that holds ``graphs``."""
    result = np.zeros((len(offsets), len(graphs) + 1), np.int32)
    for rank, borders in enumerate(offsets):
        for place, graph in enumerate(graphs):
            result[rank, place + 1] = result[rank, place] + borders[graph + 1] - borders[graph]
    return result


@compiled
def take(
    ptr: NDArray, index: NDArray, sign: NDArray, old: NDArray, new: NDArray, graphs: NDArray
) -> tuple[NDArray, NDArray, NDArray]:
    """Copy slices. ``old`` and ``new`` hold the offsets of the faces and of the cells."""
    count = 0
    for graph in graphs:
        count += ptr[old[1, graph + 1]] - ptr[old[1, graph]]
    new_ptr = np.zeros(new[1, -1] + 1, np.int32)
    new_index, new_sign = np.empty(count, np.int32), np.empty(count, np.int8)
    for place, graph in enumerate(graphs):
        ends = ptr[old[1, graph] : old[1, graph + 1] + 1]
        new_ends = new_ptr[new[1, place] :]
        start = new_ends[0]
        for cell in range(len(ends)):
            new_ends[cell] = ends[cell] - ends[0] + start
        faces, signs = index[ends[0] : ends[-1]], sign[ends[0] : ends[-1]]
        new_faces, new_signs = new_index[start:], new_sign[start:]
        moved = new[0, place] - old[0, graph]
        for entry in range(len(faces)):
            new_faces[entry], new_signs[entry] = faces[entry] + moved, signs[entry]
    return new_ptr, new_index, new_sign
