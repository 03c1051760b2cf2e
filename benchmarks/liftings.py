"""The clique lifting to triangles on every real file, against GUDHI, igraph and NetworKit.

Each starts from an array of edges and ends with the triangles' nodes as an array, on one thread.
coface also finds each triangle's edges. NetworKit cannot list triangles: it is timed counting them
per edge. The peers are not among coface's dependencies.
"""

import itertools
from functools import partial

import gudhi
import igraph
import networkit
import numpy as np
import torch
from common import record_each, seconds
from numpy.typing import NDArray

import coface

DATA = (
    *("MUTAG", "PROTEINS", "NCI1", "IMDB-BINARY", "cora", "minesweeper", "tolokers", "as20"),
    *("wiki-Vote", "foodweb-baydry", "grateful-dead", "germany50", "chesapeake", "sr351899"),
)
#: GUDHI hands over its simplices one Python object at a time, which would take minutes here.
TOO_MANY_FOR_GUDHI = 1_000_000


def with_coface(edges: NDArray, nodes: int) -> NDArray:
    """List the triangles."""
    return coface.lift(edges, nodes).cells(2)


def with_igraph(edges: NDArray, nodes: int) -> NDArray:
    """List the triangles."""
    found = igraph.Graph(nodes, edges.T).list_triangles()
    return np.fromiter(itertools.chain.from_iterable(found), np.int32).reshape(-1, 3)


def with_gudhi(edges: NDArray, nodes: int) -> NDArray:
    """List the triangles."""
    tree = gudhi.SimplexTree()
    tree.insert_batch(edges, np.zeros(edges.shape[1]))
    tree.expansion(2)
    return np.array([cell for cell, _ in tree.get_simplices() if len(cell) == 3]).reshape(-1, 3)


def with_networkit(edges: NDArray, nodes: int) -> int:
    """Count the triangles."""
    graph = networkit.GraphFromCoo(tuple(np.ascontiguousarray(edges, np.uint64)), n=nodes)
    graph.indexEdges()
    return int(sum(networkit.sparsification.TriangleEdgeScore(graph).run().scores())) // 3


def measure(name: str) -> dict[str, float]:
    """Time each library on one data set, whose graphs are joined into one."""
    graphs = coface.read(name).complex
    arguments = np.ascontiguousarray(graphs.edges.T), graphs.num_cells[0]
    triangles = len(with_coface(*arguments))
    peers = {"coface": with_coface, "igraph": with_igraph, "NetworKit": with_networkit}
    peers |= {"GUDHI": with_gudhi} if triangles < TOO_MANY_FOR_GUDHI else {}
    found = {"triangles": triangles}
    for peer, function in peers.items():
        counts = set()

        def work(function: partial = partial(function, *arguments), counts: set = counts) -> None:  # noqa: B008
            result = function()
            counts.add(result if isinstance(result, int) else len(result))

        found[peer] = seconds(work, 1, 0.15)
        assert counts == {triangles}, (peer, counts)
    return found


if __name__ == "__main__":
    torch.set_num_threads(1)
    networkit.setNumberOfThreads(1)
    record_each("liftings", DATA, measure)
