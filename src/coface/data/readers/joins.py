"""Join tables of edges, nodes and graphs by their ids."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from coface.columns import GAPS, Categories, Column
from coface.data.graphs import Graphs
from coface.data.readers.numbers import typed_columns
from coface.data.readers.sheets import Sheet, to_numpy

ENDS = ("source", "target")
_TOTALS = ("total", "totals", "grand total", "sum")
#: Joins a graph's id to a node's. It is ASCII's unit separator, which no id holds.
_WITHIN = "\x1f"


def stacked(columns: Sequence[pa.ChunkedArray]) -> pa.ChunkedArray:
    """Return columns of text, one below the other."""
    return pa.chunked_array([chunk for column in columns for chunk in column.chunks], pa.string())


def _full_ids(sheet: Sheet, role: str) -> pa.ChunkedArray:
    """Return ids that differ from graph to graph."""
    if "graph" not in sheet.keys:
        return sheet.keys[role]
    return pc.binary_join_element_wise(sheet.keys["graph"], sheet.keys[role], _WITHIN)


def _first_repeat(values: pa.Array | pa.ChunkedArray) -> tuple[int, int] | None:
    """Return the two rows of the first value that comes again, if one does."""
    if len(pc.unique(values)) == len(values):
        return None
    firsts = to_numpy(pc.index_in(values, values))
    second = int((firsts != np.arange(len(values))).argmax())
    return int(firsts[second]), second


def _check_distinct(sheet: Sheet, role: str, ids: pa.ChunkedArray) -> None:
    if rows := _first_repeat(ids):
        row = rows[1]
        raise ValueError(
            f"{sheet.place(row)}: the {role} {sheet.keys[role][row].as_py()!r} is listed twice."
        )


def _check_unrounded(sheet: Sheet, ids: pa.ChunkedArray) -> None:
    """Refuse long ids that a spreadsheet has rounded to six digits, which merges nodes."""
    if pc.any(pc.match_substring(ids, "E+")).as_py():
        is_rounded = pc.match_substring_regex(ids, r"^\d(\.\d{1,5})?E\+[1-9]\d$")
        if pc.any(is_rounded).as_py():
            raise ValueError(
                f"{sheet.first(is_rounded)}: the id {ids.filter(is_rounded)[0].as_py()!r} has lost "
                "its last digits. Export that column as text."
            )


def respell_float_ids(columns: Sequence[tuple[Sheet, str]]) -> None:
    """Write 1.0 as 1 where a whole column of ids has passed through floats, and another has not."""

    def is_float(ids: pa.ChunkedArray) -> bool:
        pattern = r"^-?\d+\.0+$|^\d(\.\d+)?[eE]\+\d\d?$"
        parts = ids[:1], ids  # The first id nearly always settles it.
        return all(pc.all(pc.match_substring_regex(part, pattern)).as_py() for part in parts)

    for sheet, role in columns:
        _check_unrounded(sheet, sheet.keys[role])
    floats = [(sheet, role) for sheet, role in columns if is_float(sheet.keys[role])]
    for sheet, role in floats:
        if len(floats) < len(columns) or "+" in sheet.keys[role][0].as_py():
            values = to_numpy(sheet.keys[role].cast(pa.float64()))
            if (values == values.round()).all() and np.abs(values).max() < 2**53:
                sheet.keys[role] = pa.chunked_array([values.astype(np.int64)]).cast(pa.string())


def _natural_order(*columns: pa.Array) -> NDArray:
    """Sort by each column in turn: numbers by their value, and before any other text."""
    keys: dict[str, pa.Array] = {}
    for place, text in enumerate(columns):
        numbers = pc.if_else(pc.match_substring_regex(text, r"^[+-]?\d{1,18}(\.0*)?$"), text, None)
        numbers = pc.replace_substring_regex(numbers, r"^\+|\.0*$", "")
        keys |= {f"number {place}": numbers.cast(pa.int64()), f"text {place}": text}
    return to_numpy(pc.sort_indices(pa.table(keys), [(key, "ascending") for key in keys]))


def _counted_nodes(ends: pa.ChunkedArray) -> tuple[NDArray, NDArray] | None:
    """Return the ids and each end's node if all ids are small counting numbers. That is quick."""
    try:
        numbers = ends.cast(pa.int32())
    except pa.ArrowInvalid:
        return None
    # With a sign or a leading zero, an id is text that only resembles a number.
    if not pc.all(pc.equal(numbers.cast(pa.string()), ends)).as_py():
        return None
    values = to_numpy(numbers)
    if values.min() < 0 or values.max() > 8 * len(values):
        return None
    used = np.zeros(values.max() + 1, bool)
    used[values] = True
    ids = to_numpy(pa.array(np.flatnonzero(used)).cast(pa.string()))
    return ids, (used.cumsum(dtype=np.int32) - 1)[values]


def _check_ids(edges: Sheet, roles: Sequence[str], full_ids: pa.Array, ids: pa.Array) -> None:
    """Notice what no table of nodes can: a gap among numbered nodes, or an id in two spellings."""
    others = ids.filter(pc.invert(pc.ascii_is_decimal(ids)))
    if not len(others):
        return
    if len(ids) > 5 and len(pc.unique(others)) == 1 and (word := others[0].as_py()).lower() in GAPS:
        marked = reduce(pc.or_, (pc.equal(edges.keys[role], word) for role in roles))
        raise ValueError(
            f"{edges.first(marked)}: {word!r} is no node, where all others are numbers."
        )
    words = pc.utf8_rtrim(pc.utf8_lower(pc.utf8_normalize(full_ids, "NFKC")), ".")
    if rows := _first_repeat(words):
        twins = [ids[row].as_py() for row in rows]
        message = f"{edges.file} has the ids {twins[0]!r} and {twins[1]!r}: they are two nodes."
        warnings.warn(message, stacklevel=2)


def _nodes_of_edges(edges: Sheet, roles: Sequence[str]) -> tuple[NDArray | None, NDArray, NDArray]:
    ends = stacked([_full_ids(edges, role) for role in roles])
    several = "graph" in edges.keys
    if not several and len(ends) and (counted := _counted_nodes(ends)):
        return None, *counted
    coded = pc.dictionary_encode(ends.combine_chunks())
    names = [coded.dictionary]
    if several:
        halves = pc.split_pattern(coded.dictionary, _WITHIN, max_splits=1)
        names = [pc.list_element(halves, place) for place in range(2)]
    _check_ids(edges, roles, coded.dictionary, names[-1])
    # In their natural order, so that every format gives the same node numbers.
    order = _natural_order(*names)
    owners = to_numpy(names[0])[order] if several else None
    return owners, to_numpy(names[-1])[order], order.argsort()[to_numpy(coded.indices)]


def _listed_nodes(
    edges: Sheet, roles: Sequence[str], nodes: Sheet, key: str
) -> tuple[NDArray | None, NDArray, NDArray]:
    known, several = _full_ids(nodes, key), "graph" in nodes.keys
    _check_distinct(nodes, key, known)
    ends, noun = stacked([_full_ids(edges, role) for role in roles]), key.replace("id", "node")
    found = to_numpy(pc.index_in(ends, known).fill_null(-1))
    if (unknown := np.argwhere(found.reshape(len(roles), -1).T < 0)).size:
        record, side = unknown[0]
        node, within = edges.keys[roles[side]][record].as_py(), " for that graph" * several
        raise ValueError(
            f"{edges.place(record)}: the {noun} {node!r} is not in {nodes.file}{within}."
        )
    ids, last = to_numpy(nodes.keys[key]), len(known) - 1
    if last > 0 and ids[last].lower() in _TOTALS and last not in found:
        raise ValueError(
            f"{nodes.place(last)} looks like a row of totals, not a {noun}. Delete it."
        )
    return to_numpy(nodes.keys["graph"]) if several else None, ids, found


def numbered(
    rows: Sheet, roles: Sequence[str], listed: Sheet | None, key: str = "id"
) -> tuple[NDArray | None, NDArray, NDArray]:
    """Give numbers to the nodes, or the hyperedges, that some columns of ``rows`` name.

    A table that has them ``listed``, under ``key``, gives their order.

    Returns
    -------
    owners, ids : array
        The id of each one's graph, if there are several, and its own.
    numbers : integer array, shape (roles, rows)
    """
    respell_float_ids([(rows, role) for role in roles] + ([(listed, key)] if listed else []))
    found = _listed_nodes(rows, roles, listed, key) if listed else _nodes_of_edges(rows, roles)
    return found[0], found[1], found[2].reshape(len(roles), -1)


def _check_first_rows(edges: Sheet, nodes: Sheet | None, ids: NDArray, edge_index: NDArray) -> None:
    """Refuse a first row, such as one of units, that only adds an unlinked node named by dashes."""
    firsts = range(min(1, len(ids))) if nodes else edge_index[0, :1]
    for node in (node for node in firsts if not ids[node].strip("-")):
        if node not in edge_index[:, edge_index[0] != edge_index[1]]:
            raise ValueError(f"{(nodes or edges).place(0)} looks like a row of units. Delete it.")


def _extended(column: Column, rows: int) -> Column:
    """Add missing values for the graphs that the table of graphs does not list."""
    added = rows - len(column)
    if isinstance(column, Categories):
        return Categories(np.r_[column.codes, np.full(added, -1)], column.names, column.guessed)
    return np.concatenate([column, np.full((added, *column.shape[1:]), np.nan)])


def align_graph_ids(*given: Sheet | None) -> None:
    """Require all tables or none to name graphs, and spell those ids alike."""
    sheets = list(filter(None, given))
    if any("graph" in sheet.keys for sheet in sheets):
        for sheet in sheets:
            if "graph" not in sheet.keys:
                raise ValueError(f"{sheet.file} has no column 'graph', and another table has one.")
        respell_float_ids([(sheet, "graph") for sheet in sheets])


def _for_each_snapshot(nodes: Sheet, edges: Sheet) -> Sheet:
    """Repeat one table of nodes for each graph, if the edges of all join the same nodes."""
    graphs = pc.unique(edges.keys["graph"])
    ids = pc.unique(stacked([edges.keys[role] for role in ENDS]))
    if len(pc.unique(stacked([_full_ids(edges, role) for role in ENDS]))) < len(graphs) * len(ids):
        return nodes
    graph, rows = np.divmod(np.arange(len(graphs) * len(nodes.keys["id"])), len(nodes.keys["id"]))
    columns, keys = (
        {k: v.take(rows) for k, v in own.items()} for own in (nodes.columns, nodes.keys)
    )
    keys["graph"] = pa.chunked_array([graphs.take(graph)])
    return replace(nodes, columns=columns, keys=keys, unnamed=[x.take(rows) for x in nodes.unnamed])


def join(edges: Sheet, nodes: Sheet | None, graphs: Sheet | None, label: str) -> Graphs:
    """Resolve the ids in tables whose keys are set aside, and type their other columns."""
    if nodes is not None and "graph" in edges.keys.keys() - nodes.keys.keys():
        nodes = _for_each_snapshot(nodes, edges)
    align_graph_ids(edges, nodes, graphs)
    owner_ids, ids, edge_index = numbered(edges, ENDS, nodes)
    _check_first_rows(edges, nodes, ids, edge_index)
    ids = ids.astype(np.int64) if (nodes or edges).whole_ids else ids
    return built(
        edge_index, owner_ids, ids, {"edges": edges, "nodes": nodes, "graphs": graphs}, label
    )


def built(
    edge_index: Any,
    owner_ids: NDArray | None,
    ids: NDArray,
    sheets: Mapping[str, Sheet | None],
    label: str,
) -> Graphs:
    """Pack `numbered` nodes, with the columns of the tables "edges", "nodes" and "graphs"."""
    graphs = sheets.get("graphs")
    tables: dict[str, Any] = {
        role: typed_columns(sheet, label) for role, sheet in sheets.items() if sheet is not None
    }
    if owner_ids is None:
        return Graphs.build(edge_index, len(ids), node_ids=ids, **tables)
    listed = []
    if graphs:
        _check_distinct(graphs, "graph", graphs.keys["graph"])
        listed = graphs.keys["graph"].to_pylist()
    named = Categories.of([*listed, *owner_ids])
    owners, names = named.codes[len(listed) :], np.array(named.names, object)
    if graphs and (empty := np.setdiff1d(np.arange(len(names)), owners)).size:
        raise ValueError(f"{graphs.place(empty[0])}: graph {names[empty[0]]!r} has no nodes.")
    tables["graphs"] = {n: _extended(c, len(names)) for n, c in tables.get("graphs", {}).items()}
    return Graphs.build(edge_index, owners, node_ids=ids, graph_ids=names, **tables)
