"""The clique lifting, rank by rank and in lexicographic order.

In that order the simplices form a tree: the children of a simplex, which add one later vertex,
are consecutive. A simplex ``(a, ..., v)`` extends by ``w`` exactly when both its parent and its
tail ``(..., v)`` do, so each rank comes from intersecting two lists of children.
"""

import numpy as np
from numpy.typing import NDArray

from coface.complexes import Complex, Faces
from coface.complexes.building import children, search
from coface.ops.jit import compiled


def with_cliques(graphs: Complex, max_rank: int, max_size: int) -> Complex:
    """Add every clique of up to ``max_rank + 1`` nodes, or refuse if they exceed ``max_size``."""
    complex, last = graphs, graphs.edges[:, 1].copy()
    for rank in range(2, max_rank + 1):
        room = (max_size - sum(len(faces.index) for faces in complex.faces)) // (rank + 1)
        below = complex.faces[-1].index.reshape(-1, rank)
        tree = below, last, children(complex, rank - 1), graphs.num_cells[0]
        # Pages that stay unused cost nothing, so a generous guess mostly saves a second pass.
        faces = np.empty((max(0, min(room, 8 * len(below))), rank + 1), np.int32)
        count = _extend(*tree, max(room, 0), faces)
        if count > room:
            raise ValueError(
                f"The clique lifting is too large: after {complex.num_cells} cells it has over "
                f"{max(room, 0):,} of rank {rank}, which passes the limit of {max_size:,} faces "
                f"in all. Lower max_rank to {rank - 1}, or raise max_size."
            )
        if count > len(faces):
            faces = np.empty((count, rank + 1), np.int32)
            _extend(*tree, count, faces)
        faces.resize((count, rank + 1), refcheck=False)
        complex = complex.with_rank(Faces.of_simplices(faces))
        if rank < max_rank:
            last = last[faces[:, 1]]
    return complex


@compiled
def _extend(
    below: NDArray, last: NDArray, starts: NDArray, nodes: int, room: int, faces: NDArray
) -> int:
    """Count the next rank's simplices up to just past ``room``, and list those that fit."""
    size, count = below.shape[1], 0
    sibling = np.full(nodes, -1, np.int32)  # The latest simplex seen to end in each vertex.
    hits = np.empty(nodes + 1, np.int32)
    for parent in range(len(starts) - 1):
        stop = np.intp(starts[parent + 1])
        for simplex in range(starts[parent], stop):
            sibling[last[simplex]] = simplex
        for simplex in range(starts[parent], stop - 1):
            tail = below[simplex, size - 1]
            begin, end, found = np.intp(starts[tail]), np.intp(starts[tail + 1]), 0
            if end - begin > 32 * (stop - simplex):  # The tail is a hub: search, do not scan.
                for other in range(simplex + 1, stop):
                    hits[found] = search(last, begin, end, np.intp(last[other]))
                    found += hits[found] >= 0
            else:
                for child in range(np.uintp(begin), np.uintp(end)):
                    hits[np.uintp(found)] = child
                    found += sibling[np.uintp(last[child])] > simplex
            for hit in range(found if count + found <= len(faces) else 0):
                row, vertex = count + hit, np.intp(last[hits[hit]])
                faces[row, 0], faces[row, 1], faces[row, size] = simplex, sibling[vertex], hits[hit]
                for i in range(1, size - 1):
                    face = below[simplex, i]
                    begin, end = np.intp(starts[face]), np.intp(starts[face + 1])
                    faces[row, i + 1] = search(last, begin, end, vertex)
            count += found
        if count > room:
            break
    return count
