"""A folder of tables: ``edges``, and optionally ``nodes`` and ``graphs``, joined by their ids."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from coface.data.columns import Categories, Column
from coface.data.graphs import Graphs
from coface.data.readers.files import Source, suffix
from coface.data.readers.numbers import typed_columns
from coface.data.readers.sheets import Sheet, database

_KEYS = {"edges": ("source", "target"), "nodes": ("id",), "graphs": ("graph",)}

_TOTALS = ("total", "totals", "grand total", "sum")


def find_tables(entries: Sequence[Source]) -> dict[str, Source]:
    """Return a folder's tables by role, or nothing if it has no table of edges."""
    found: dict[str, Source] = {}
    for entry in entries:
        role = entry.name.lower().partition(".")[0]
        if role in _KEYS and suffix(entry) in (".csv", ".tsv", ".txt", ".parquet"):
            if role in found:
                raise ValueError(f"it has both {found[role].name} and {entry.name}. Keep one.")
            found[role] = entry
    return found if "edges" in found else {}


def read_tables(files: Mapping[str, Source], label: str) -> Graphs:
    """Read the tables that `find_tables` found."""
    with database() as (connection, scratch):
        sheets = {
            r: Sheet.load(connection, scratch, r, file, _KEYS[r]) for r, file in files.items()
        }
        return join(sheets, label)


def read_pairs(file: Path) -> list[tuple[str, ...]]:
    """Read a table's ``(source, target)`` or ``(graph, source, target)`` ids."""
    with database() as (connection, scratch):
        sheet = Sheet.load(connection, scratch, "edges", file, _KEYS["edges"])
        cells = [sheet.columns[key] for key in ("graph", *_KEYS["edges"]) if key in sheet.columns]
        return connection.execute(f"SELECT {', '.join(cells)} FROM edges ORDER BY rowid").fetchall()


def _check_keys(role: str, sheet: Sheet) -> None:
    keys = [key for key in dict.fromkeys((*_KEYS[role], "graph")) if key in sheet.columns]
    for key in keys:
        if found := sheet.first(f"{sheet.columns[key]} IS NULL", "0"):
            raise ValueError(f"{found[0]}: {key!r} is empty.")
    if role != "edges":
        cells = ", ".join(sheet.columns[key] for key in keys)
        repeated = f"rowid NOT IN (SELECT min(rowid) FROM {role} GROUP BY {cells})"
        if found := sheet.first(repeated, sheet.columns[keys[0]]):
            raise ValueError(f"{found[0]}: the {keys[0]} {found[1]!r} is listed twice.")


def _extended(column: Column, rows: int) -> Column:
    """Add missing values for the graphs that the table of graphs does not list."""
    values = column.codes if isinstance(column, Categories) else column
    gap = np.full((rows - len(values), *values.shape[1:]), -1 if values is not column else np.nan)
    values = np.concatenate([values, gap])
    return (
        Categories(values, column.names, column.guessed)
        if isinstance(column, Categories)
        else values
    )


def _cell(sheet: Sheet, key: str) -> str:
    return f"{sheet.table}.{sheet.columns[key]}" if key in sheet.columns else "''"


def _numbered(edges: Sheet, ends: list[str]) -> tuple[NDArray, NDArray] | None:
    """Return the ids and the edges if all ids are small counting numbers, which need no join."""
    # With a sign, a point or a leading zero, an id is text that only resembles a number.
    plain = "CASE WHEN try_cast({0} AS INT)::VARCHAR = {0} THEN try_cast({0} AS INT) ELSE -1 END"
    query = f"SELECT {plain.format(ends[0])} AS u, {plain.format(ends[1])} AS v FROM edges"
    numbers = np.stack(list(edges.connection.execute(query).fetchnumpy().values()))
    if not numbers.size or numbers.min() < 0 or numbers.max() > 8 * numbers.size:
        return None
    used = np.zeros(numbers.max() + 1, bool)
    used[numbers] = True
    ids = np.array(list(map(str, np.flatnonzero(used).tolist())), object)
    return ids, (used.cumsum(dtype=np.int32) - 1)[numbers]


def _number_nodes(edges: Sheet, nodes: Sheet | None) -> tuple[NDArray, NDArray, NDArray]:
    """Return each node's graph id and own id, and the edges' node numbers, ``[2, rows]``."""
    run, owner = edges.connection.execute, _cell(edges, "graph")
    ends = [_cell(edges, key) for key in _KEYS["edges"]]
    if nodes is None and "graph" not in edges.columns and (found := _numbered(edges, ends)):
        return np.empty(0), *found
    if nodes is None:
        listed = " UNION ".join(f"SELECT {owner} AS owner, {end} AS id FROM edges" for end in ends)
        # Numbers in their natural order, so that every format gives the same node numbers.
        order = "try_cast(owner AS BIGINT), owner, try_cast(id AS BIGINT), id"
        run(f"CREATE TABLE known AS FROM ({listed}) ORDER BY {order}")
    else:
        keys = f"{_cell(nodes, 'graph')} AS owner, {_cell(nodes, 'id')} AS id"
        run(f"CREATE TABLE known AS SELECT {keys} FROM nodes ORDER BY rowid")
    several = "graph" in edges.columns
    joins = [f"LEFT JOIN known ON id = {end}" + f" AND owner = {owner}" * several for end in ends]
    edge_index = np.stack([edges.fetch("coalesce(known.rowid, -1)", join) for join in joins])
    known = run("SELECT owner, id FROM known ORDER BY rowid").fetchnumpy()
    owners, ids = np.asarray(known["owner"]), np.asarray(known["id"])
    if nodes is not None and (unknown := np.argwhere(edge_index.T < 0)).size:
        record, side = unknown[0]
        node, within = edges.fetch(ends[side])[record], " for that graph" * several
        raise ValueError(
            f"{edges.place(record)}: the node {node!r} is not in {nodes.file}{within}."
        )
    last = len(ids) - 1
    if nodes is not None and last > 0 and ids[last].lower() in _TOTALS and last not in edge_index:
        raise ValueError(f"{nodes.place(last)} looks like a row of totals, not a node. Delete it.")
    _check_first_rows(edges, nodes, ids, edge_index)
    return owners, ids, edge_index


def _check_first_rows(edges: Sheet, nodes: Sheet | None, ids: NDArray, edge_index: NDArray) -> None:
    """Refuse a first row, such as one of units, that only adds an unlinked node named by dashes."""
    firsts = range(min(1, len(ids))) if nodes else edge_index[0, :1]
    for node in (node for node in firsts if not ids[node].strip("-")):
        if node not in edge_index[:, edge_index[0] != edge_index[1]]:
            raise ValueError(f"{(nodes or edges).place(0)} looks like a row of units. Delete it.")


def join(sheets: Mapping[str, Sheet], label: str) -> Graphs:
    """Resolve the ids in loaded tables, and type their other columns."""
    several = any("graph" in sheet.columns for sheet in sheets.values())
    for role, sheet in sheets.items():
        _check_keys(role, sheet)
        if several and "graph" not in sheet.columns:
            raise ValueError(f"{sheet.file} has no column 'graph', and another table has one.")
    owner_ids, ids, edge_index = _number_nodes(sheets["edges"], sheets.get("nodes"))
    tables: dict[str, Any] = {
        r: typed_columns(sheet, (*_KEYS[r], "graph"), label) for r, sheet in sheets.items()
    }
    if not several:
        return Graphs.build(edge_index, len(ids), node_ids=ids, **tables)
    graphs = sheets.get("graphs")
    listed = graphs.fetch(_cell(graphs, "graph")) if graphs else ()
    named = Categories.of([*listed, *owner_ids])
    owners, names = named.codes[len(listed) :], np.array(named.names, object)
    if graphs and (empty := np.setdiff1d(np.arange(len(names)), owners)).size:
        raise ValueError(f"{graphs.place(empty[0])}: graph {names[empty[0]]!r} has no nodes.")
    tables["graphs"] = {n: _extended(c, len(names)) for n, c in tables.get("graphs", {}).items()}
    return Graphs.build(edge_index, owners, node_ids=ids, graph_ids=names, **tables)
