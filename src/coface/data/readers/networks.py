"""NetworkX graphs, and the file formats that NetworkX reads."""

import contextlib
import io
import math
import re
import warnings
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from numbers import Real
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from coface.data.columns import Categories, Column, Table
from coface.data.graphs import Graphs
from coface.data.readers.files import read_bytes, read_text

_ABOUT_FILE = ("name", "node_default", "edge_default")


def _column(name: str, values: list[Any], is_label: bool) -> Column | None:
    """Type one attribute, unless it is nested, as drawing styles are."""
    values = [value.tolist() if hasattr(value, "tolist") else value for value in values]
    present = [value for value in values if value is not None]
    if any(isinstance(value, Collection) and not isinstance(value, str) for value in present):
        with contextlib.suppress(TypeError, ValueError):
            return np.array(values, np.float32).reshape(len(values), -1)
        message = (
            f"The attribute {name!r} is left out: it is not a vector of one length everywhere."
        )
        warnings.warn(message, stacklevel=2)
        return None
    if is_label:
        known = [None if isinstance(v, float) and math.isnan(v) else v for v in values]
        return Categories.of(known, guessed=True)
    if not all(isinstance(value, Real) for value in present):
        return Categories.of(values)
    if not np.isfinite(present).all():
        raise ValueError(
            f"the attribute {name!r} is not finite everywhere. Leave out missing ones."
        )
    return np.array(values, np.float64)


def _table(records: Sequence[Mapping[Any, Any]], label: str) -> Table:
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


def from_networkx(graphs: Sequence[Any], label: str) -> Graphs:
    """Read graphs of any NetworkX class. Attributes become columns, and nodes keep their keys."""
    ids: list[Any] = []
    ends, nodes, edges = [], [], []
    for graph in graphs:
        numbers = {node: number for number, node in enumerate(graph, len(ids))}
        ids += numbers
        defaults = [graph.graph.get(f"{unit}_default", {}) for unit in ("node", "edge")]
        nodes += [defaults[0] | record for _, record in graph.nodes(data=True)]
        for u, v, record in graph.edges(data=True):
            ends.append((numbers[u], numbers[v]))
            edges.append(defaults[1] | record)
    several = len(graphs) > 1
    about = [
        {key: value for key, value in g.graph.items() if key not in _ABOUT_FILE} for g in graphs
    ]
    return Graphs.build(
        np.array(ends, np.int64).reshape(-1, 2).T,
        np.arange(len(graphs)).repeat([len(graph) for graph in graphs]),
        nodes=_table(nodes, label),
        edges=_table(edges, label),
        # The attributes of a lone graph describe the file: they are neither label nor feature.
        graphs=_table(about, label) if several else None,
        node_ids=np.fromiter(ids, object, len(ids)),
        graph_ids=np.arange(len(graphs)) if several else None,
    )


def read_graph6(file: Path, label: str) -> Graphs:
    """Read one graph per line."""
    import networkx as nx

    return from_networkx([nx.from_graph6_bytes(line) for line in read_bytes(file).split()], label)


def read_graphml(file: Path, label: str) -> Graphs:
    """Read every graph in a GraphML file."""
    import networkx as nx

    content = read_bytes(file)
    root = ElementTree.fromstring(content)
    declared = {node.get("id") for node in root.iterfind(".//{*}node")}
    for edge in root.iterfind(".//{*}edge"):  # NetworkX would invent a node that is not declared.
        if unknown := {edge.get("source"), edge.get("target")} - declared:
            raise ValueError(f"an edge names the node {unknown.pop()!r}, which is not declared.")
    graphs = list(nx.GraphMLReader(force_multigraph=True)(path=io.BytesIO(content)))
    return from_networkx(
        graphs or [nx.read_graphml(io.BytesIO(content), force_multigraph=True)], label
    )


def read_gml(file: Path, label: str) -> Graphs:
    """Read a GML file. If every node has a ``label`` of its own, that is its id."""
    import networkx as nx

    # NetworkX refuses a repeated edge unless the file declares a multigraph.
    text = re.sub(r"^\s*multigraph\s+\d", "", read_text(file), flags=re.M)
    graph = nx.parse_gml(
        re.sub(r"\bgraph\s*\[", "graph [ multigraph 1 ", text, count=1), label="id"
    )
    names = [str(name) for _, name in graph.nodes(data="label") if name is not None]
    if len(set(names)) < len(graph):
        return from_networkx([graph], label)
    for _, record in graph.nodes(data=True):
        del record["label"]
    return replace(from_networkx([graph], label), node_ids=np.array(names, object))
