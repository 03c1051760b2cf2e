"""Graphs, hypergraphs or points from tables, which are files or data frames."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coface.data.graphs import Graphs
from coface.data.ids import find
from coface.data.readers import delimited, edge_list, sheets, sides
from coface.data.readers.files import Source, listing, read_text, suffix
from coface.data.readers.headers import (
    Ends,
    find_ends,
    find_incidences,
    first_of,
    graph_headers,
    hyperedge_headers,
    id_headers,
)
from coface.data.readers.incidences import with_hyperedges
from coface.data.readers.joins import ENDS, align_graph_ids, built, join, numbered
from coface.data.readers.numbers import typed_columns
from coface.data.readers.request import Request
from coface.data.readers.sheets import Sheet


def _text(file: Source) -> str:
    """Return a file's text, or that of a folder of parts, with the first part's header alone."""
    if not file.is_dir():
        return read_text(file)
    first, *others = [text for text in map(read_text, listing(file)) if text] or [""]
    header = first.partition("\n")[0] + "\n"
    return "\n".join([first, *(text.removeprefix(header) for text in others)])


def _typed(table: Any, name: str) -> Sheet | None:
    """Read a table whose columns have types. For text, return None."""
    if isinstance(table, Sheet):
        return table
    if not isinstance(table, Source):
        if not sheets.is_frame(table):
            raise ValueError(
                f"Expected a file or a data frame as {name}, got {type(table).__name__}."
            )
        return sheets.from_frame(table, name)
    return sheets.read_typed(table) if suffix(table) in sheets.TYPED else None


def _take_graph(sheet: Sheet, request: Request) -> None:
    if header := first_of(graph_headers(request), list(sheet.columns)):
        sheet.take_key("graph", header)
    elif "graph_column" in request.given:
        raise ValueError(f"{sheet.file} has no column {request.layout.graph_column!r}.")


def _with_ends(sheet: Sheet, ends: Ends, request: Request) -> Sheet:
    sheet.take_key("source", ends.source)
    sheet.take_key("target", ends.target)
    _take_graph(sheet, request)
    return sheet


def _edges(table: Any, request: Request, text: str | None = None) -> tuple[Sheet, Ends]:
    """Read a table of edges, or the ``text`` that it is known to hold."""
    if sheet := _typed(table, "edges"):
        names = list(sheet.columns)
        ends = find_ends(names, request) or edge_list.first_two(names, sheet.file, request)
    else:
        is_usual = suffix(table) in edge_list.SUFFIXES or table.name.startswith("out.")
        text = _text(table) if text is None else text
        sheet, ends = edge_list.parse_edges(text, table.name, request, is_usual)
    return _with_ends(sheet, ends, request), ends


def _parsed(file: Source, headers: Sequence[str]) -> Sheet:
    """Read a text file from the line that has one of ``headers``, or else from its first."""
    text = _text(file)
    header = delimited.find_header(text, lambda names: first_of(headers, names))
    header = header or delimited.find_header(text, lambda names: any(names))
    if header is None:
        raise ValueError(f"{file.name} has no header row that names {headers[0]}.")
    return delimited.parse(text, file.name, header)


def _keyed(
    table: Any, role: str, headers: Sequence[str], request: Request, mentioned: Any = None
) -> Sheet:
    """Read a table of nodes or graphs, whose ids have one of ``headers`` or are its index.

    ``mentioned`` holds ids that the table must have. They show whether a column "name" holds the
    ids, or only describes the nodes.
    """
    sheet = _typed(table, "nodes" if role == "id" else f"{role}s")
    sheet = sheet or _parsed(table, headers)
    found = first_of(headers, list(sheet.columns))
    if found == "name" and "id_column" not in request.given and sheet.unnamed and mentioned:
        is_indexed = pc.all(pc.is_in(mentioned, sheets.as_text(sheet.unnamed[0]))).as_py()
        found = None if is_indexed else found
    if found is None and (not sheet.unnamed or f"{role}_column" in request.given):
        raise ValueError(
            f"{sheet.file} has no header row that names {headers[0]!r}; it has "
            f"{list(sheet.columns)[:12]}. Name the column of ids with --{role}-column."
        )
    sheet.take_key(role, found)
    # One table of nodes may serve all snapshots.
    if role != "graph" and first_of(graph_headers(request), list(sheet.columns)):
        _take_graph(sheet, request)
    return sheet


def _graph_table(tables: Mapping[str, Any], request: Request) -> Sheet | None:
    if "graph_table" not in tables:
        return None
    return _keyed(tables["graph_table"], "graph", graph_headers(request), request)


def _incidences(table: Any, text: str, request: Request) -> Sheet | None:
    """Read a table with a row for each member of each hyperedge. For another, return None."""
    if isinstance(table, Sheet):
        names = find_incidences(list(table.columns), table.file, request)
    else:
        header = delimited.find_header(text, lambda row: find_incidences(row, table.name, request))
        names = header and find_incidences(header.names, table.name, request)
        table = delimited.parse(text, table.name, header) if header else table
    if not names:
        file = table.file if isinstance(table, Sheet) else table.name
        if file.lower().startswith("incidences") or "hyperedge_column" in request.given:
            raise ValueError(
                f"{file} has no header row that names {hyperedge_headers(request)[0]} and id. Name "
                "those columns with --hyperedge-column and --id-column."
            )
        return None
    table.take_key("hyperedge", names[0])
    table.take_key("id", names[1])
    _take_graph(table, request)
    return table


def _hypergraphs(rows: Sheet, tables: Mapping[str, Any], request: Request) -> Graphs:
    nodes = hyperedges = None
    if "nodes" in tables:
        headers = id_headers(request, [rows.headers["id"]])
        nodes = _keyed(tables["nodes"], "id", headers, request, rows.keys["id"])
    if "hyperedges" in tables:
        headers = (rows.headers["hyperedge"], *hyperedge_headers(request), "edge", "id")
        hyperedges = _keyed(tables["hyperedges"], "hyperedge", headers, request)
    align_graph_ids(rows, nodes, hyperedges, graphs := _graph_table(tables, request))
    owner_ids, ids, members = numbered(rows, ["id"], nodes)
    owners, names, numbers = numbered(rows, ["hyperedge"], hyperedges, "hyperedge")
    ids = ids.astype(np.int64) if (nodes or rows).whole_ids else ids
    names = names.astype(np.int64) if (hyperedges or rows).whole_ids else names
    found = built([], owner_ids, ids, {"nodes": nodes, "graphs": graphs}, request.label)
    if owners is not None and (owners := find(found, {"graph": owners.tolist()})).min() < 0:
        raise ValueError(f"the graph of the hyperedge {names[owners.argmin()]!r} has no nodes.")
    return with_hyperedges(
        found,
        np.vstack([members, numbers]),
        len(names),
        columns=typed_columns(hyperedges, request.label) if hyperedges else None,
        of_incidences=typed_columns(rows, request.label),
        ids=names,
        owners=owners,
    )


def holds_points(file: str, content: str | list[str], request: Request) -> bool:
    """Say whether a lone table, given as its text or its headers, lists nodes and not edges."""
    if request.layout.point_lifting is None and not file.lower().startswith("nodes."):
        return False
    if not isinstance(content, str):
        return not ((ends := find_ends(content, request)) and ends.certain)
    headers = delimited.possible_headers(content)
    return all(holds_points(file, header.names, request) for header in headers)


def _points(tables: Mapping[str, Any], request: Request) -> Graphs:
    """Read nodes without edges. Unless a column names them, their rows do."""
    headers = id_headers(request, ())
    nodes = _typed(tables["nodes"], "nodes") or _parsed(tables["nodes"], (*headers, "x", "lat"))
    if not first_of(headers, list(nodes.columns)) and "id_column" not in request.given:
        rows = len(next(iter(nodes.columns.values()), ()))
        nodes.columns["id"] = pa.chunked_array([np.arange(rows)])
    nodes = _keyed(nodes, "id", headers, request)
    align_graph_ids(nodes, graphs := _graph_table(tables, request))
    owner_ids, ids, _ = numbered(nodes, ["id"], nodes)
    ids = ids.astype(np.int64) if nodes.whole_ids else ids
    found = built([], owner_ids, ids, {"nodes": nodes, "graphs": graphs}, request.label)
    return replace(found, are_points=True)


def read_tables(tables: Mapping[str, Any], request: Request, text: str | None = None) -> Graphs:
    """Read and join tables.

    Parameters
    ----------
    tables : mapping
        Files or data frames, under the names in `layout.TABLES`. "edges" may hold incidences.
    request : Request
    text : str, optional
        The contents of the file of edges, if they have been read.
    """
    if "edges" not in tables:
        return _points(tables, request)
    table = _typed(tables["edges"], "edges") or tables["edges"]
    text = "" if isinstance(table, Sheet) else _text(table) if text is None else text
    if rows := _incidences(table, text, request):
        return _hypergraphs(rows, tables, request)
    if "hyperedges" in tables:
        raise ValueError("a table of hyperedges needs one of incidences, with hyperedge and id.")
    edges, ends = _edges(table, request, text)
    headers = id_headers(request, ends[:2])
    nodes = [
        _keyed(tables[name], "id", headers, request, edges.keys[end]) if name in tables else None
        for name, end in zip(("nodes", "target_nodes"), ENDS, strict=True)
    ]
    graphs = _graph_table(tables, request)
    if ends.declared_two_sided and request.given.get("two_sided") is not False:
        # KONECT's nodes have no names of their own, so theirs keep the side even in predictions.
        return replace(sides.join_sides(edges, nodes, graphs, request.label), prefixes=("", ""))
    two_sided = request.layout.two_sided
    if nodes[1] or (ends.two_sided if two_sided is None else two_sided):
        return sides.join_sides(edges, nodes, graphs, request.label)
    if two_sided is None and not nodes[0]:
        sides.warn_if_unsure(edges)
    return replace(join(edges, nodes[0], graphs, request.label), directed=ends.directed)


def read_pairs(table: Any, request: Request) -> list[tuple[str, ...]]:
    """Read the ``(source, target)`` or ``(graph, source, target)`` ids of a table of edges."""
    keys: Mapping[str, pa.ChunkedArray] = _edges(table, request)[0].keys
    columns = [keys[role].to_pylist() for role in ("graph", *ENDS) if role in keys]
    return list(zip(*columns, strict=True))
