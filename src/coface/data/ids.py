"""From the numbers of nodes, pairs, cells and graphs to the source's ids, and back."""

from collections.abc import Iterable, Sequence
from itertools import chain, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from coface.complexes import Hypergraph
from coface.data.graphs import Graphs, Unit, rank_of
from coface.ops import Sparse

#: Columns of ids: "graph", if there are several; and "id", "source" and "target", "nodes",
#: "hyperedge", or "members" with a list for each set of nodes. Molecules have "smiles" alone.
Ids = dict[str, list[Any]]


def _plain(ids: NDArray) -> list[Any]:
    return ids.tolist() if ids.dtype.kind in "iu" else list(map(str, ids))


def _places(known: Iterable[Any], wanted: Iterable[Any]) -> NDArray:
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


def _cell_names(graphs: Graphs, rank: Any) -> list[str]:
    """Name each cell by the ids of its nodes, in an order that no numbering changes."""
    ids = list(map(str, graphs.ids(np.arange(graphs.count("node"))).tolist()))
    return [" ".join(sorted(ids[node] for node in cell)) for cell in graphs.complex.cells(rank)]


def id_columns(graphs: Graphs, unit: Unit, items: NDArray) -> dict[str, NDArray]:
    """Name graphs, nodes, hyperedges or 2-cells, ``[count]``, or pairs of nodes, ``[2, count]``."""
    if unit == "graph":
        return {"graph": graphs.graph_names(items)}
    if unit == "edge":
        columns = {"source": graphs.ids(items[0]), "target": graphs.ids(items[1])}
    elif unit.endswith("cell"):
        columns = {"nodes": np.array(_cell_names(graphs, rank_of(unit)), object)[items]}
    elif unit == "hyperedge" and graphs.hyperedges is not None:
        columns = {"hyperedge": graphs.hyperedges.names(items)}
    else:
        columns = {"id": graphs.ids(items)}
    owners = graphs.owners("node")[items[0]] if unit == "edge" else graphs.owners(unit)[items]
    return {"graph": graphs.graph_names(owners)} | columns


def ids_of(graphs: Graphs, unit: Unit, items: NDArray) -> Ids:
    """Return `id_columns` as plain values. Within a single graph, its name is left out.

    A molecule goes by its canonical SMILES.
    """
    if graphs.molecules is not None:
        return {"smiles": [graphs.molecules.canonical[item] for item in items.tolist()]}
    columns = id_columns(graphs, unit, items)
    if unit != "graph" and graphs.complex.num_graphs == 1:
        del columns["graph"]
    return {name: _plain(column) for name, column in columns.items()}


def ids_of_sets(graphs: Graphs, sets: Hypergraph, items: NDArray) -> Ids:
    """Name some sets by their members, which stay the same however a source numbers its sets."""
    chosen = sets.members.take(items)
    members = _plain(graphs.ids(chosen.index))
    ids = {"members": [members[start:stop] for start, stop in pairwise(chosen.ptr.tolist())]}
    owners = _plain(graphs.graph_names(sets.segments(1).index.array[items]))
    return ids if graphs.complex.num_graphs == 1 else {"graph": owners} | ids


def find_sets(graphs: Graphs, ids: Ids) -> tuple[Sparse, NDArray]:
    """Invert `ids_of_sets`. Also mark the sets that are whole: others have the node 0 for a gap."""
    sizes = list(map(len, ids["members"]))
    owners = np.array(ids["graph"], object).repeat(sizes).tolist() if "graph" in ids else None
    nodes = find_nodes(graphs, list(chain(*ids["members"])), owners)
    ptr, index = np.cumsum([0, *sizes], dtype=np.int32), np.maximum(nodes, 0).astype(np.int32)
    sets = Sparse(ptr, index, np.ones(len(index)), graphs.count("node"))
    return sets, np.bincount(sets.rows.array[nodes < 0], minlength=len(sizes)) == 0


def find(graphs: Graphs, ids: Ids, cells: Unit = "cell") -> NDArray:
    """Invert `ids_of`, with -1 for a node, cell or graph that is not there.

    ``cells`` is the table that any cells are from.
    """
    if "smiles" in ids:
        return _places(graphs.molecules.canonical if graphs.molecules else (), ids["smiles"])
    if "id" in ids:
        return find_nodes(graphs, ids["id"], ids.get("graph"))
    if "source" in ids:
        owners = ids["graph"] * 2 if "graph" in ids else None
        return find_nodes(graphs, ids["source"] + ids["target"], owners).reshape(2, -1)
    unit = cells if "nodes" in ids else "hyperedge" if "hyperedge" in ids else "graph"
    known = id_columns(graphs, unit, np.arange(graphs.count(unit)))
    rows = (zip(*(map(str, table[name]) for name in ids), strict=True) for table in (known, ids))
    return _places(*rows)
