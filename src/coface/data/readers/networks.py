"""Graphs whose nodes and edges have attributes, as in NetworkX. The attributes become columns."""

import contextlib
import itertools
import math
import re
import warnings
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from coface.columns import GAPS, Categories, Column, Table, narrowed, number
from coface.data.graphs import Graphs
from coface.data.readers.request import Request

#: The attributes of a graph that describe its file.
_ABOUT_FILE = {"name", "node_default", "edge_default", "mode", "directed", "creator", "id"}


class Network(NamedTuple):
    """One graph, with a dict of attributes for each node, each edge and the whole."""

    nodes: dict[Any, dict[Any, Any]]
    edges: Iterable[tuple[Any, Any, dict[Any, Any]]]
    about: dict[Any, Any]
    directed: bool

    @classmethod
    def of(cls, graph: Any) -> "Network":
        """Convert a graph of any NetworkX class."""
        nodes = dict(graph.nodes(data=True))
        return cls(nodes, graph.edges(data=True), graph.graph, graph.is_directed())


def check_declared(nodes: Iterable[Any], ends: Iterable[Any]) -> None:
    """Refuse a node that is listed twice or not at all. NetworkX would merge it, or invent it."""
    declared = set()
    for node in nodes:
        if node in declared:
            raise ValueError(f"the node {node!r} is declared twice.")
        declared.add(node)
    for node in ends:
        if node not in declared:
            raise ValueError(f"an edge names the node {node!r}, which is not declared.")


def _spelled_numbers(values: list[Any]) -> list[Any]:
    """Read text as numbers if all of it spells some. A code such as 007 does not."""
    texts = {value for value in values if isinstance(value, str)}
    numbers = {text: number(text) for text in texts if text.strip().lower() not in ("", *GAPS)}
    if not np.isfinite(list(numbers.values())).all() or any(re.match(r"0\d", t) for t in numbers):
        return values
    if not numbers and not any(isinstance(value, Real) for value in values):
        return values
    return [numbers.get(value) if isinstance(value, str) else value for value in values]


def _column(name: str, values: list[Any], is_label: bool) -> Column | None:
    """Type one attribute, unless it is nested, as drawing styles are."""
    if not is_label and set(map(type, values)) <= {float, int, type(None)}:
        return _finite(name, values)
    values = [value.tolist() if hasattr(value, "tolist") else value for value in values]
    values = [None if isinstance(v, float) and math.isnan(v) else v for v in values]
    if any(isinstance(value, Collection) and not isinstance(value, str) for value in values):
        with contextlib.suppress(TypeError, ValueError):
            gap = np.full(np.shape(next(value for value in values if value is not None)), np.nan)
            rows = np.array([gap if value is None else value for value in values], np.float64)
            return narrowed(rows.reshape(len(values), -1))
        message = (
            f"The attribute {name!r} is left out: it is not a vector of one length everywhere."
        )
        warnings.warn(message, stacklevel=2)
        return None
    if is_label:
        return Categories.of(values, guessed=True)
    numbers = _spelled_numbers(values)
    if not all(value is None or isinstance(value, Real) for value in numbers):
        return Categories.of(values)
    return _finite(name, numbers)


def _finite(name: str, numbers: list[Any]) -> Column:
    column = np.array(numbers, np.float64)
    if np.isinf(column).any():
        raise ValueError(f"the attribute {name!r} is infinite somewhere. Leave out missing ones.")
    return column


def table_of(records: Sequence[Mapping[Any, Any]], label: str) -> Table:
    """Return a column for each key that any of the records has."""
    names = {str(key): key for record in records for key in record}
    # As in PyG, y is the label, unless x and y are plainly a position.
    unlabelled = label == "label" and "label" not in map(str.lower, names)
    if unlabelled and "y" in names and all(np.ndim(record.get("x", [])) for record in records):
        names["label"] = names.pop("y")
    columns = {
        name: _column(name, [record.get(key) for record in records], name.lower() == label)
        for name, key in names.items()
    }
    return {name: column for name, column in columns.items() if column is not None}


def _with_sides(graphs: Graphs) -> Graphs:
    """Take the two sides from the attribute "bipartite", as NetworkX has them."""
    marks = graphs.tables["node"].get("bipartite")
    if not isinstance(marks, np.ndarray) or marks.ndim > 1 or not np.isin(marks, (0, 1)).all():
        return graphs
    first, second = marks[graphs.edge_rows]
    return replace(graphs, sides=marks.astype(np.int8)) if (first != second).all() else graphs


def from_networkx(graphs: Sequence[Any], label: str) -> Graphs:
    """Read graphs of any NetworkX class. Attributes become columns, and nodes keep their keys."""
    return _joined(list(map(Network.of, graphs)), label)


def _joined(graphs: Sequence[Network], label: str) -> Graphs:
    ids: list[Any] = []
    ends: list[int] = []
    nodes, edges = [], []
    for graph in graphs:
        numbers = {node: place for place, node in enumerate(graph.nodes, len(ids))}
        ids += numbers
        of_nodes, of_edges = (graph.about.get(f"{unit}_default") for unit in ("node", "edge"))
        nodes += [(of_nodes or {}) | record for record in graph.nodes.values()]
        for u, v, record in graph.edges:
            ends += numbers[u], numbers[v]
            edges.append(of_edges | record if of_edges else record)
    several = len(graphs) > 1
    about = [{k: v for k, v in g.about.items() if k not in _ABOUT_FILE} for g in graphs]
    if not several and any(about):
        names = ", ".join(map(str, about[0]))
        warnings.warn(
            f"Left out: {names}. A lone graph's own attributes are no columns.", stacklevel=2
        )
    found = Graphs.build(
        np.array(ends, np.int64).reshape(-1, 2).T,
        np.arange(len(graphs)).repeat([len(graph.nodes) for graph in graphs]),
        nodes=table_of(nodes, label),
        edges=table_of(edges, label),
        graphs=table_of(about, label) if several else None,
        node_ids=np.fromiter(ids, object, len(ids)),
        graph_ids=np.arange(len(graphs)) if several else None,
    )
    found.directed = any(graph.directed for graph in graphs)
    return _with_sides(found)


def with_names(graphs: Sequence[Network], attribute: str | None, request: Request) -> Graphs:
    """Read graphs whose ids may be an attribute: the one that the user names, or ``attribute``."""
    records = [graph.nodes.values() for graph in graphs]
    for wanted in request.columns("id", () if attribute is None else (attribute,)):
        keys = {str(key).lower(): key for own in records for record in own for key in record}
        key = keys.get(wanted, wanted)
        names = [[record.get(key) for record in own] for own in records]
        if all(None not in own and len(set(map(str, own))) == len(own) for own in names):
            for record in itertools.chain(*records):
                del record[key]
            ids = [_as_id(name) for own in names for name in own]
            return replace(_joined(graphs, request.label), node_ids=np.array(ids, object))
        if wanted == "id" and attribute == "name":  # The user prefers the file's own ids.
            break
        if "id_column" in request.given and wanted != "id":
            raise ValueError(f"not every node has a {wanted!r} of its own to serve as its id.")
    return _joined(graphs, request.label)


def _as_id(name: Any) -> str:
    return str(int(name) if isinstance(name, float) and name.is_integer() else name)
