"""The text formats that NetworkX parses. Each reader stops it from misreading what it would."""

import ast
import json
import re
import warnings
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from coface.data.graphs import Graphs, check_node_count
from coface.data.readers.files import Source, read_text
from coface.data.readers.hypergraph_records import from_records, is_hypergraph_json, records_of_json
from coface.data.readers.networks import Network, check_declared, from_networkx, with_names
from coface.data.readers.request import Request

#: How NumPy spells its numbers within a dict.
_NUMPY = re.compile(r"\bnp\.\w+\((.*?)\)")


def read_gml(file: Source, request: Request) -> Graphs:
    """Read a GML file. If every node has a ``label`` of its own, that is its id."""
    import networkx as nx

    # NetworkX refuses a repeated edge outside a multigraph, and turns undirected edges around.
    text = re.sub(r"^\s*multigraph\s+\d", "", read_text(file), flags=re.M)
    is_directed = any(re.findall(r'"[^"]*"|\bdirected\s+(1)', text))
    text = re.sub(r"\bgraph\s*\[", "graph [ multigraph 1 directed 1 ", text, count=1)
    # It reads 1e-05 as 1, followed by an attribute e. Quoted text stays as it is.
    text = re.sub(
        r'"[^"]*"|(?<![\w.])(\d+)(?=[eE][+-]?\d)', lambda m: f"{m[1]}.0" if m[1] else m[0], text
    )
    graph = Network.of(nx.parse_gml(text, label="id"))._replace(directed=is_directed)
    return with_names([graph], "label", request)


def _pajek_sections(text: str) -> Iterable[tuple[str, list[str], list[str]]]:
    """Yield each section's name, the other words of its first line, and its further lines."""
    before, *sections = re.split(r"^[ \t]*\*", re.sub(r"^\s*%.*", "", text, flags=re.M), flags=re.M)
    if before.strip() or not sections:
        raise ValueError("it does not start with *Vertices, as a Pajek file does.")
    for section in sections:
        first, *lines = section.split("\n")
        name, *words = first.lower().split() or [""]
        yield name, words, [line.strip() for line in lines if line.strip()]


def _pajek_edges(name: str, lines: list[str], first_side: int) -> list[str]:
    """Return the lines of any section of edges as those of *Arcs."""
    rows = [line.split() for line in lines]
    if name in ("edges", "arcs") and all(len(row) > 1 for row in rows):
        return lines
    if name in ("edgeslist", "arcslist"):
        return [f"{row[0]} {target}" for row in rows for target in row[1:]]
    if name == "matrix":
        cells = ((u, v, x) for u, row in enumerate(rows, 1) for v, x in enumerate(row, 1))
        return [f"{u} {first_side + v} {x}" for u, v, x in cells if float(x)]
    raise ValueError(f"its Pajek section *{name} is malformed, or of a kind that is not read.")


def read_pajek(file: Source, request: Request) -> Graphs:
    """Read a Pajek network. If every vertex has a label of its own, that is its id."""
    import networkx as nx

    text, count, first_side, vertices, edges = read_text(file), 0, 0, [], []
    for name, words, lines in _pajek_sections(text):
        if name == "vertices" and not count and words:
            count, first_side, vertices = int(words[0]), int([*words, "0"][1]), lines
        elif name != "network":
            edges += _pajek_edges(name, lines, first_side)
    check_node_count(count, len(text))
    numbers = [str(number) for number in range(1, count + 1)]
    check_declared(numbers, (end for line in edges for end in line.split()[:2]))
    # NetworkX merges vertices with one label, and takes any third word for x. So it gets the edges.
    listed = [f"{number} {number}" for number in numbers]
    graph = nx.parse_pajek([f"*vertices {count}", *listed, "*arcs", *edges])
    for number, record in graph.nodes(data=True):
        del record["id"]
        record |= {"bipartite": int(int(number) > first_side)} if first_side else {}
    for line in vertices:
        number, record = _pajek_vertex(line)
        if number not in graph:
            raise ValueError(f"it lists the vertex {number!r}, but states {count} vertices.")
        graph.nodes[number].update(record)
    has_arcs = re.search(r"(?im)^\*arcs.*\n\s*\d", text) is not None
    return replace(with_names([Network.of(graph)], "name", request), directed=has_arcs)


def _pajek_vertex(line: str) -> tuple[str, dict[str, str]]:
    """Read a number, a label, up to three coordinates, any shape, and pairs of key and value."""
    number, *words = [word.strip('"') for word in re.findall(r'"[^"]*"|\S+', line)]
    record = {"name": words.pop(0)} if words else {}
    for axis in "xyz":
        if words and re.fullmatch(r"[-+.\deE]+", words[0]):
            record[axis] = words.pop(0)
    if len(words) % 2:
        record["shape"] = words.pop(0)
    return number, record | dict(zip(words[::2], words[1::2], strict=True))


def _hashable(name: Any) -> Any:
    return tuple(map(_hashable, name)) if isinstance(name, list) else name


def _node_link(content: Any) -> Any:
    import networkx as nx

    content = content if isinstance(content, dict) else {}
    key = "links" if "links" in content else "edges"
    nodes, links = content.get("nodes"), content.get(key)
    if not all(
        isinstance(rows, list) and all(isinstance(row, dict) for row in rows)
        for rows in (nodes, links)
    ):
        raise ValueError(
            "it is JSON, but not node-link JSON, with 'nodes' and 'links' or 'edges', nor HIF, "
            "with 'incidences', nor XGI's, with 'edge-dict'."
        )
    ids = [_hashable(node.get("id", place)) for place, node in enumerate(nodes)]
    ends = [link[end] for link in links for end in ("source", "target")]
    if all(isinstance(node.get("id"), str) for node in nodes) and all(type(e) is int for e in ends):
        check_declared(range(len(nodes)), ends)  # D3 names the nodes by their positions.
        links = [
            link | {end: nodes[link[end]]["id"] for end in ("source", "target")} for link in links
        ]
        ends = []
    check_declared(ids, map(_hashable, ends))
    if others := content.keys() - {"nodes", key, "directed", "multigraph", "graph"}:
        warnings.warn(f"Left out: {', '.join(sorted(others))}.", stacklevel=2)
    # As a directed multigraph, every link keeps its row and its direction.
    links = [link | {"": place} for place, link in enumerate(links)]
    if content.get("multigraph"):
        links = [{name: link[name] for name in link if name != "key"} for link in links]
    plain = {"graph": content.get("graph") or {}, "nodes": nodes, "edges": links}
    return nx.node_link_graph(plain, directed=True, multigraph=True, edges="edges", key="")


def read_json(file: Source, request: Request) -> Graphs:
    """Read HIF, XGI's JSON, or node-link JSON from NetworkX or D3: one graph, or a list of them."""
    try:
        content = json.loads(read_text(file))
    except json.JSONDecodeError as error:
        raise ValueError(f"it is not valid JSON: {error}.") from None
    listed = content if isinstance(content, list) else [content]
    if listed and all(map(is_hypergraph_json, listed)):
        return from_records(list(map(records_of_json, listed)), request.label)
    return with_names([Network.of(_node_link(graph)) for graph in listed], None, request)


def parse_attribute_list(text: str, request: Request) -> Graphs | None:
    """Read lines such as ``a b {'weight': 2}``, which NetworkX writes. For others, return None."""
    line = re.compile(r"[^{\n]+?([ \t,;])\{.*\}[ \t]*")
    if not (first := re.search(r"\S.*", text)) or not (found := line.fullmatch(first[0])):
        return None
    import networkx as nx

    graph = nx.MultiDiGraph()
    for number, row in enumerate(text.split("\n"), 1):
        if row.strip():
            *ends, attributes = row.strip().split(found[1], 2)
            try:
                record = dict(ast.literal_eval(_NUMPY.sub(r"\1", attributes)))
                graph.add_edges_from([(*ends, record)])
            except (ValueError, SyntaxError, TypeError, nx.NetworkXError):
                raise ValueError(
                    f"row {number} is not two nodes and a dict of attributes."
                ) from None
    return replace(from_networkx([graph], request.label), directed=None)
