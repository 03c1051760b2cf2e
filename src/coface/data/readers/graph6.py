"""Brendan McKay's graph6 and sparse6, which hold one graph per line."""

import re

import numpy as np
from numpy.typing import NDArray

from coface.data.graphs import Graphs, check_node_count
from coface.data.readers.files import Source, read_bytes
from coface.data.readers.request import Request

#: A character holds six bits, counted from this code.
_FIRST_CODE = 63


def _size(line: bytes) -> tuple[int, bytes]:
    """Split a line into its number of nodes, which takes 1, 3 or 6 characters, and the rest."""
    if not (found := re.fullmatch(rb"(?:~~([?-~]{6})|~([?-~]{3})|([?-}]))([?-~]*)", line)):
        raise ValueError("it has a line that is not in graph6, whose characters are ? to ~.")
    count = 0
    for code in found[1] or found[2] or found[3]:
        count = 64 * count + code - _FIRST_CODE
    return count, found[4]


def _dense_edges(count: int, body: bytes) -> NDArray:
    """Read a bit for each pair: (0, 1), (0, 2), (1, 2), (0, 3) and so on."""
    pairs = count * (count - 1) // 2
    if len(body) != -(-pairs // 6):
        raise ValueError(f"a graph of {count} nodes needs {pairs} bits, and has {6 * len(body)}.")
    bits = np.unpackbits(np.frombuffer(body, np.uint8)[:, None] - _FIRST_CODE, axis=1)[:, 2:]
    places, firsts = bits.ravel()[:pairs].nonzero()[0], np.arange(count).cumsum()
    larger = firsts.searchsorted(places, side="right")
    edges = np.stack([places - firsts[larger - 1], larger])
    return edges[:, edges[0].argsort(kind="stable")]


def _sparse_edges(line: bytes) -> NDArray:
    import networkx as nx

    return np.array(list(nx.from_sparse6_bytes(line).edges()), np.int64).reshape(-1, 2).T


def read_graph6(file: Source, request: Request) -> Graphs:
    """Read one graph per line, in graph6 or sparse6."""
    content, nodes, sizes, edges = read_bytes(file), 0, [], [np.empty((2, 0), np.int64)]
    for line in re.sub(rb">>(graph|sparse)6<<", b"", content).split():
        if line.startswith((b"&", b">>")):
            raise ValueError("it is in digraph6, and coface reads graph6 and sparse6.")
        is_sparse = line.startswith(b":")
        count, body = _size(line.removeprefix(b":"))
        if is_sparse:  # A few characters can state billions of nodes.
            check_node_count(nodes + count, len(content))
        edges.append(nodes + (_sparse_edges(line) if is_sparse else _dense_edges(count, body)))
        sizes.append(count)
        nodes += count
    numbers = np.arange(len(sizes))
    found = Graphs.build(
        np.concatenate(edges, 1),
        numbers.repeat(sizes),
        graph_ids=numbers if len(sizes) > 1 else None,
    )
    found.directed = False
    return found
