"""Find the one node, pair, cell or graph that a user names."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from coface.data.candidates import named_pairs
from coface.data.graphs import Graphs, rank_of, unit_of
from coface.data.ids import find, find_nodes
from coface.data.items import items_of, pair_keys
from coface.data.molecules import smiles
from coface.tasks import Level


class Named(NamedTuple):
    """An item's number, its nodes, and what to call it. A link has the number 0."""

    item: int
    nodes: NDArray
    title: str


def _graph(graphs: Graphs, name: str) -> int:
    """Find a graph by its id, and a molecule by its id or by any spelling."""
    if (molecules := graphs.molecules) is None:
        return int(find(graphs, {"graph": [name]})[0])
    for column in (molecules.names, molecules.written):
        if column is not None and name in (known := list(map(str, column[molecules.rows]))):
            return known.index(name)
    with smiles.quietly():
        is_valid = smiles.parse(name) is not None
        return int(find(graphs, {"smiles": [smiles.canonical(name)]})[0]) if is_valid else -1


def _pair(graphs: Graphs, level: Level, words: list[str]) -> Named:
    nodes = named_pairs(graphs, [words])
    title = f"the pair {' - '.join(words[-2:])}"
    if level == "link":
        return Named(0, nodes[:, 0], title)
    pairs = items_of(graphs, level).pairs
    assert pairs is not None
    # The first row in the direction that was asked for, or else in the other.
    found = [
        *np.flatnonzero((pairs == nodes).all(0)),
        *np.flatnonzero(pair_keys(pairs) == pair_keys(nodes)),
    ]
    if not found:
        raise ValueError(f"{graphs.name} has no edge between {' and '.join(words[-2:])}.")
    return Named(int(found[0]), nodes[:, 0], title)


def item_named(
    graphs: Graphs, level: Level, ids: Sequence[Any], graph: Any = None, rank: int = 2
) -> Named:
    """Return the item with some ids: that of a node or a graph, or those of its nodes.

    Among several graphs, ``graph`` names the one that holds it.
    """
    words = list(map(str, ids))
    has_id = level in ("node", "hyperedge", "graph")
    if len(words) == 1 and not has_id:
        words = words[0].replace(",", " ").split()
    fewest = {"cell": 3, "hyperlink": 2}.get(level)
    wanted = 1 if has_id else 2 if fewest is None else max(fewest, len(words))
    if len(words) != wanted:
        raise ValueError(f"Expected {wanted} id(s) for a model of {level}s, got {len(words)}.")
    owner = {} if level == "graph" or graphs.complex.num_graphs == 1 else {"graph": [str(graph)]}
    if owner and graph is None:
        raise ValueError(f"{graphs.name} has several graphs. Name one with --graph.")
    if level == "hyperlink":
        nodes = find_nodes(graphs, words, owner["graph"] * wanted if owner else None)
        if (nodes < 0).any():
            raise ValueError(f"{graphs.name} has no node {words[nodes.argmin()]!r}.")
        return Named(0, np.unique(nodes), f"the set {', '.join(words)}")
    if wanted == 2:
        return _pair(graphs, level, owner.get("graph", []) + words)
    name, unit = " ".join(sorted(words)), unit_of(rank) if level == "cell" else level
    column = {"cell": "nodes", "hyperedge": "hyperedge"}.get(level, "id")
    item = (
        _graph(graphs, name)
        if level == "graph"
        else int(find(graphs, owner | {column: [name]}, unit)[0])
    )
    if item < 0:
        where = f" in the graph {graph!r}" if owner else ""
        raise ValueError(f"{graphs.name} has no {level} {name!r}{where}.")
    if level == "graph":
        return Named(item, graphs.complex.rows(0, np.array([item])), graphs.describe(level, item))
    nodes = graphs.domain.cells(rank_of(unit) or 0)[item]
    return Named(item, nodes, graphs.describe(unit, item))
