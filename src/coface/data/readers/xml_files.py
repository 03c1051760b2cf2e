"""GraphML and GEXF. NetworkX decodes their attributes."""

import io
import warnings
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from coface.data.graphs import Graphs
from coface.data.readers.files import Source, read_bytes
from coface.data.readers.networks import Network, check_declared, with_names
from coface.data.readers.request import Request


def read_xml(file: Source, request: Request) -> Graphs:
    """Read every graph of a GraphML file, or a GEXF file."""
    root = ElementTree.fromstring(read_bytes(file))
    kind = root.tag.rpartition("}")[2]
    if kind not in ("graphml", "gexf"):
        raise ValueError(f"it is XML of the kind <{kind}>, and neither GraphML nor GEXF.")
    prefix = root.tag.removesuffix(kind)
    for graph in root.findall(f"{prefix}graph"):
        edges = graph.iter(f"{prefix}edge")
        ends = (edge.get(end) for edge in edges for end in ("source", "target"))
        check_declared((node.get("id") for node in graph.iter(f"{prefix}node")), ends)
    return _read_gexf(root, request) if kind == "gexf" else _read_graphml(root, prefix, request)


def _flatten(graph: Element, prefix: str) -> None:
    """Move the nodes and edges of graphs within nodes to the top."""
    if len(list(graph.iter(f"{prefix}graph"))) == 1:
        return
    for holder in graph.findall(f".//{prefix}graph/.."):
        for inner in holder.findall(f"{prefix}graph"):
            holder.remove(inner)
            graph.extend(child for child in inner if child.tag.endswith(("node", "edge")))


def _read_graphml(root: Element, prefix: str, request: Request) -> Graphs:
    import networkx as nx

    if next(root.iter(f"{prefix}hyperedge"), None) is not None:
        raise ValueError("it has hyperedges, which coface reads from HIF or a table.")
    if next(root.iter(f"{prefix}port"), None) is not None:
        warnings.warn("The ports of nodes are left out.", stacklevel=2)
    # Its own graphs would take twice as long to build as the file takes to parse.
    reader = nx.GraphMLReader()
    reader.NS_GRAPHML = prefix.strip("{}")
    keys, defaults = reader.find_graphml_keys(root)
    shared: dict[str, dict[str, Any]] = {"node_default": {}, "edge_default": {}}
    for key, value in defaults.items():
        for unit in ("node", "edge"):
            if keys[key]["for"] in (unit, "all", None):
                shared[f"{unit}_default"][keys[key]["name"]] = value

    def attributes(element: Element) -> dict[str, Any]:
        return reader.decode_data_elements(keys, element) if len(element) else {}

    graphs = []
    for graph in root.findall(f"{prefix}graph"):
        _flatten(graph, prefix)
        nodes = {node.get("id"): attributes(node) for node in graph.findall(f"{prefix}node")}
        edges = _by_source(graph.findall(f"{prefix}edge"), nodes)
        rows = [(edge.get("source"), edge.get("target"), attributes(edge)) for edge in edges]
        graphs.append(Network(nodes, rows, shared | attributes(graph), _is_directed(graph, edges)))
    # igraph numbers its nodes n0, n1, ..., and keeps their real ids under "name".
    is_igraph = all(node == f"n{place}" for g in graphs for place, node in enumerate(g.nodes))
    return with_names(graphs, "name" if is_igraph else None, request)


def _by_source(edges: list[Element], nodes: dict[Any, Any]) -> list[Element]:
    """Order the edges as NetworkX does for the other formats. Stored runs know data by its rows."""
    leaving: dict[Any, dict[Any, list[Element]]] = {node: {} for node in nodes}
    for edge in edges:
        leaving[edge.get("source")].setdefault(edge.get("target"), []).append(edge)
    return [edge for targets in leaving.values() for copies in targets.values() for edge in copies]


def _is_directed(graph: Element, edges: list[Element]) -> bool:
    is_directed = graph.get("edgedefault") == "directed"
    other = "false" if is_directed else "true"
    if any(edge.get("directed") == other for edge in edges):
        raise ValueError(f"it has an edge with directed={other}, against its edgedefault.")
    return is_directed


def _read_gexf(root: Element, request: Request) -> Graphs:
    import networkx as nx

    for element in root.iterfind(".//{*}graph"):  # NetworkX refuses edges of mixed directions.
        element.set("defaultedgetype", "directed")
    for place, edge in enumerate(root.iterfind(".//{*}edge")):
        edge.attrib.pop("type", None)
        edge.set("id", str(place))
    graph = nx.read_gexf(io.BytesIO(ElementTree.tostring(root)))
    for *_, record in graph.edges(data=True):
        record.pop("id", None)
    captions = [caption for _, caption in graph.nodes(data="label")]
    are_names = len(set(captions)) == len(captions)
    for node, record in graph.nodes(data=True):
        caption = record.pop("label", None)
        if caption is not None and caption != node:
            record.setdefault("name" if are_names else "label", caption)
        record |= record.get("viz", {}).pop("position", {})
        if record.get("viz") == {}:
            del record["viz"]
    return with_names([Network.of(graph)], None, request)
