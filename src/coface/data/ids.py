"""From the numbers of nodes, pairs and graphs to the source's ids, and back."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from coface.data.graphs import Graphs

#: Columns of ids: "graph", if there are several, and "id", or "source" and "target", or neither.
Ids = dict[str, list[Any]]


def _plain(ids: NDArray) -> list[Any]:
    return ids.tolist() if ids.dtype.kind in "iu" else list(map(str, ids))


def _places(known: Sequence[Any], wanted: Sequence[Any]) -> NDArray:
    places = {key: place for place, key in enumerate(known)}
    return np.array([places.get(key, -1) for key in wanted], np.int64)


def find_nodes(graphs: Graphs, ids: Sequence[Any], owners: Sequence[Any] | None = None) -> NDArray:
    """Return the node with each id, in the graph with each of ``owners``, or -1."""
    known: Any = map(str, graphs.ids(np.arange(graphs.count("node"))).tolist())
    wanted: Any = map(str, ids)
    if owners is not None:
        known = zip(
            map(str, graphs.graph_names(graphs.owners("node")).tolist()), known, strict=True
        )
        wanted = zip(map(str, owners), wanted, strict=True)
    return _places(known, wanted)


def ids_of(graphs: Graphs, items: NDArray, are_graphs: bool = False) -> Ids:
    """Name graphs or nodes, ``[count]``, or pairs of nodes, ``[2, count]``."""
    if are_graphs:
        return {"graph": _plain(graphs.graph_names(items))}
    ends = {"id": items} if items.ndim == 1 else {"source": items[0], "target": items[1]}
    columns = {name: _plain(graphs.ids(nodes)) for name, nodes in ends.items()}
    if graphs.complex.num_graphs == 1:
        return columns
    owners = graphs.owners("node")[next(iter(ends.values()))]
    return {"graph": _plain(graphs.graph_names(owners))} | columns


def find(graphs: Graphs, ids: Ids) -> NDArray:
    """Invert `ids_of`, with -1 for a node or graph that is not there."""
    if "id" in ids:
        return find_nodes(graphs, ids["id"], ids.get("graph"))
    if "source" in ids:
        owners = ids["graph"] * 2 if "graph" in ids else None
        return find_nodes(graphs, ids["source"] + ids["target"], owners).reshape(2, -1)
    names = graphs.graph_names(graphs.owners("graph")).tolist()
    return _places(list(map(str, names)), list(map(str, ids["graph"])))
