"""GraphML, GEXF, GML, Pajek, node-link JSON, sparse6, matrices and meshes."""

import json
import re

import networkx as nx
import numpy as np
import pytest
import torch
from samples import KITE, NUMBERED, SHARED, edges, file_with, ids, inspect, needs_data, pairs
from scipy import sparse

import coface


def graphml(path, key, body):
    start = '<graphml xmlns="http://graphml.graphdrawing.org/xmlns">'
    key = f'<key id="k" for="node" attr.name="{key}" attr.type="double"/>'
    return file_with(path, f'{start}{key}<graph edgedefault="undirected">{body}</graph></graphml>')


def test_graphml_string_numbers(tmp_path):
    """A GraphML file declares every attribute a string: those that hold numbers are numbers."""
    graph = nx.Graph([(u, v, {"length": f"{10.25 * (n + 1)}"}) for n, (u, v) in enumerate(KITE)])
    nx.set_node_attributes(graph, {node: f"{n}.75" for n, node in enumerate(graph)}, "height")
    nx.write_graphml(graph, tmp_path / "streets.graphml")
    facts = inspect(tmp_path / "streets.graphml")
    assert facts["node_columns"] | facts["edge_columns"] == {"height": "number", "length": "number"}


def test_graphml_nested(tmp_path):
    """A GraphML node holds a graph of its own: the inner nodes, values and edges are read."""
    a, b, c, d = (f'<node id="{v}"><data key="k">{n}</data></node>' for n, v in enumerate("abcd"))
    inner = f'<graph edgedefault="undirected">{a}{b}{c}<edge source="a" target="b"/></graph>'
    body = f'<node id="group">{inner}</node>{d}<edge source="a" target="d"/>'
    graphs = coface.read(graphml(tmp_path / "groups.graphml", "mass", body))
    assert edges(graphs) == [("a", "b"), ("a", "d")]
    masses = dict(zip(ids(graphs), graphs.tables["node"]["mass"], strict=True))
    assert [masses[node] for node in "abcd"] == [0, 1, 2, 3]


@pytest.mark.parametrize("scope", ['for="all"', ""])
def test_graphml_default_for_all(scope, tmp_path):
    """A GraphML key is for all elements and has a default: nodes and edges without it get that."""
    key = f'<key id="k" {scope} attr.name="mass" attr.type="double"><default>2.5</default></key>'
    own = '<data key="k">7</data>'
    body = f'<node id="a">{own}</node><node id="b"/><node id="c"/>'
    body += f'<edge source="a" target="b"/><edge source="b" target="c">{own}</edge>'
    text = f'<graphml>{key}<graph edgedefault="undirected">{body}</graph></graphml>'
    tables = coface.read(file_with(tmp_path / "masses.graphml", text)).tables
    assert [list(tables[unit]["mass"]) for unit in ("node", "edge")] == [[7, 2.5, 2.5], [2.5, 7]]


def test_igraph_names(tmp_path):
    """A GraphML file from igraph has nodes n0, n1, .. and their names in "name": those are ids."""
    names = ["4100", "73", "925", "18"]
    body = "".join(f'<node id="n{n}"><data key="k">{v}</data></node>' for n, v in enumerate(names))
    body += "".join(f'<edge source="n{u}" target="n{v}"/>' for u, v in NUMBERED)
    graphs = coface.read(graphml(tmp_path / "people.graphml", "name", body))
    assert (ids(graphs), list(graphs.tables["node"])) == (names, [])


def test_gml_edge_captions(tmp_path):
    """Each edge of a GML drawing has a caption of its own as label: these are not classes."""
    graph = nx.Graph([(u, v, {"label": f"cable {u}{v}"}) for u, v in KITE])
    nx.write_gml(graph, tmp_path / "cables.gml")
    facts = inspect(tmp_path / "cables.gml")
    assert (facts["cells"], facts["task"]) == ([4, 4, 1], None)


def test_gml_exponent(tmp_path):
    """A GML file has the weight 1e-05, without a point: it is that number."""
    text = "graph [\nnode [ id 0 ]\nnode [ id 1 ]\nedge [ source 0 target 1 weight 1e-05 ]\n]\n"
    columns = coface.read(file_with(tmp_path / "graph.gml", text)).tables["edge"]
    assert {name: list(column) for name, column in columns.items()} == {"weight": [1e-05]}


def test_nan_attribute():
    """A NetworkX attribute is NaN on one node, as pandas leaves it: that is a gap."""
    graph = nx.Graph(KITE)
    nx.set_node_attributes(graph, {"a": 1.5, "b": np.nan, "c": 2.5, "d": 4.0}, "mass")
    np.testing.assert_array_equal(coface.read(graph).tables["node"]["mass"], [1.5, np.nan, 2.5, 4])


def test_netrepo_mtx(tmp_path):
    """A Matrix Market file gives its size in a comment, as some collections do: it is read."""
    head = "%%MatrixMarket matrix coordinate pattern general\n% 5 5 4\n"
    listed = [(u + 1, v + 1) for u, v in NUMBERED]
    path = file_with(tmp_path / "graph.mtx", head + "".join(f"{u} {v}\n" for u, v in listed))
    assert edges(coface.read(path)) == pairs(listed)


def test_adjacency_matrix_csv(tmp_path):
    """A CSV file holds a square matrix of zeros and ones: its rows are not edges."""
    matrix = nx.to_numpy_array(nx.wheel_graph(6))
    np.savetxt(tmp_path / "graph.csv", matrix, fmt="%d", delimiter=",")
    graphs = coface.read(tmp_path / "graph.csv")
    assert graphs.complex.num_cells[:2] == (6, 10)


def test_gexf(tmp_path):
    """A graph comes as GEXF: it is read."""
    nx.write_gexf(nx.Graph(KITE), tmp_path / "graph.gexf")
    graphs = coface.read(tmp_path / "graph.gexf")
    assert edges(graphs) == pairs(KITE)


def test_node_link_json(tmp_path):
    """A graph comes as node-link JSON: it is read."""
    links = [{"source": u, "target": v} for u, v in KITE]
    text = json.dumps({"nodes": [{"id": node} for node in "abcd"], "links": links})
    graphs = coface.read(file_with(tmp_path / "graph.json", text))
    assert edges(graphs) == pairs(KITE)


def test_off(tmp_path):
    """A mesh comes as OFF: it is read."""
    text = "OFF\n4 2 0\n0 0 0\n1 0 0\n0 1 0\n1 1 0\n3 0 1 2\n3 1 3 2\n"
    graphs = coface.read(file_with(tmp_path / "square.off", text))
    assert graphs.complex.num_cells == (4, 5, 2)


WRITERS = {
    "a.gexf": nx.write_gexf,
    "gexf.xml": nx.write_gexf,
    "a.gml": nx.write_gml,
    "gml.txt": nx.write_gml,
    "a.graphml.gz": nx.write_graphml,
    "a.net": nx.write_pajek,
    "a.json": lambda graph, path: path.write_text(
        json.dumps(nx.node_link_data(graph, edges="edges"))
    ),
}


@pytest.mark.parametrize("kind", [nx.Graph, nx.MultiDiGraph])
@pytest.mark.parametrize("name", WRITERS)
def test_ids_attributes_and_repeats_survive(name, kind, tmp_path):
    graph = kind([(u, v, {"weight": n + 0.5}) for n, (u, v) in enumerate([*KITE, ("a", "b")])])
    graph.add_node("lone one")
    nx.set_node_attributes(graph, {node: f"{len(node)}.5" for node in graph}, "mass")
    WRITERS[name](graph, tmp_path / name)
    graphs = coface.read(tmp_path / name)
    assert (ids(graphs), edges(graphs)) == (list(graph), pairs(KITE))
    assert graphs.tables["node"]["mass"].tolist() == [1.5] * 4 + [8.5]
    assert list(graphs.tables["edge"]) == ["weight"]
    assert sorted(graphs.tables["edge"]["weight"]) == sorted(
        w for *_, w in graph.edges(data="weight")
    )


def test_gexf_labels_are_classes_if_they_repeat(tmp_path):
    graph = nx.Graph(KITE)
    nx.set_node_attributes(graph, dict(zip("abcd", "xxyy", strict=True)), "label")
    nx.write_gexf(graph, tmp_path / "a.gexf")
    assert inspect(tmp_path / "a.gexf")["classes"] == {"x": 2, "y": 2}


@pytest.mark.parametrize(
    "text",
    [
        '*Vertices 4\n1 "0"\n2 "1" 0.1 0.2 0.5\n3 "2"\n4 "3"\n*Arcs\n1 2\n*Edges\n2 3\n1 3\n3 4\n',
        "% note\n*vertices 4\n1 0\n2 1\n3 2\n4 3\n*Edgeslist\n1 2 3\n3 2 4\n",
        "*Vertices 4\n1 0\n2 1\n3 2\n4 3\n*Matrix\n0 0.5 1 0\n0 0 1 0\n0 0 0 1\n0 0 0 0\n",
    ],
)
def test_pajek_sections(text, tmp_path):
    assert edges(coface.read(file_with(tmp_path / "a.net", text))) == pairs(NUMBERED)


def test_pajek_with_two_modes_and_repeated_labels(tmp_path):
    text = '*Vertices 4 1\n1 "x"\n2 "x"\n*Edges\n1 2\n1 3\n'
    graphs = coface.read(file_with(tmp_path / "a.net", text))
    assert (ids(graphs), graphs.sides.tolist()) == (list("1234"), [0, 1, 1, 1])


def test_d3_links_name_nodes_by_position(tmp_path):
    links = [{"source": u, "target": v} for u, v in NUMBERED]
    text = json.dumps({"nodes": [{"id": node} for node in "abcd"], "links": links})
    assert edges(coface.read(file_with(tmp_path / "a.json", text))) == pairs(KITE)


def test_sparse6_and_graph6_in_one_file(tmp_path):
    graph = nx.Graph(NUMBERED)
    (tmp_path / "a.s6").write_bytes(nx.to_sparse6_bytes(graph) + nx.to_graph6_bytes(graph))
    assert coface.read(tmp_path / "a.s6").complex.sizes.tolist() == [[4, 4], [4, 4]]


def test_every_form_of_an_adjacency_matrix(tmp_path):
    graph = nx.gnm_random_graph(7, 12, seed=0)
    nx.set_edge_attributes(graph, {(u, v): u + v + 0.5 for u, v in graph.edges}, "weight")
    matrix, frame = nx.to_numpy_array(graph), nx.to_pandas_adjacency(graph)
    np.savetxt(tmp_path / "a.txt", matrix)
    np.save(tmp_path / "a.npy", matrix)
    sparse.save_npz(tmp_path / "a.npz", sparse.csc_array(matrix))
    frame.iloc[:, ::-1].to_csv(tmp_path / "a.csv", sep=";", decimal=",")
    for source in (*tmp_path.iterdir(), matrix, torch.tensor(matrix), frame, {"adj": matrix}):
        graphs = coface.read(source)
        (weights,) = graphs.tables["edge"].values()
        assert edges(graphs) == pairs(graph.edges)
        assert weights.ravel().tolist() == (graphs.edge_rows.sum(0) + 0.5).tolist()


def test_a_rectangular_matrix_needs_two_sides():
    with pytest.raises(ValueError, match="--two-sided"):
        coface.read(np.ones((2, 3)))
    assert coface.read(np.ones((2, 3)), two_sided=True).complex.num_cells == (5, 6)


POINTS = "0 0 0\n1 0 0\n0 1 0\n1 1 0\n2 2 0\n"
MESHES = {
    "a.off": f"OFF\n# note\n5 2 0\n{POINTS}4 0 1 3 2\n3 1 4 3\n",
    "a.obj": re.sub("(?m)^(?=.)", "v ", POINTS) + "f 1 2 4 3\nf -4 -1 -2\n",
    "a.ply": "ply\nformat ascii 1.0\nelement vertex 5\nproperty float x\nproperty float y\n"
    "property float z\nelement face 2\nproperty list uchar int vertex_index\nend_header\n"
    f"{POINTS}4 0 1 3 2\n3 1 4 3\n",
}


@pytest.mark.parametrize("name", MESHES)
def test_a_mesh_keeps_its_polygons_and_is_refused_if_cut_short(name, tmp_path):
    graphs = coface.read(file_with(tmp_path / name, MESHES[name]))
    assert sorted(map(sorted, graphs.complex.cells(2))) == [[0, 1, 2, 3], [1, 3, 4]]
    assert graphs.tables["node"]["y"].tolist() == [0, 0, 1, 1, 2]
    if name != "a.obj":  # It states no sizes.
        for kept in (-3, -8, 30):
            with pytest.raises(ValueError, match="mesh"):
                coface.read(file_with(tmp_path / name, MESHES[name][:kept]))


def test_binary_ply_with_colours(tmp_path):
    points = np.zeros(3, [("x", "<f4"), ("y", "<f4"), ("z", "<f4"), ("red", "u1")])
    points["red"] = 200
    header = MESHES["a.ply"].partition("end_header")[0].replace("ascii", "binary_little_endian")
    header = header.replace("vertex 5", "vertex 3").replace("face 2", "face 1")
    header = header.replace("float z\n", "float z\nproperty uchar red\n") + "end_header\n"
    (tmp_path / "a.ply").write_bytes(
        header.encode() + points.tobytes() + b"\3" + np.arange(3, dtype="<i4").tobytes()
    )
    graphs = coface.read(tmp_path / "a.ply")
    assert (graphs.complex.num_cells, graphs.tables["node"]["red"].tolist()) == (
        (3, 3, 1),
        [200] * 3,
    )


@needs_data
@pytest.mark.filterwarnings("ignore:Left out of the mesh")
def test_public_meshes():
    assert coface.read(SHARED / "mesh" / "ballA.off").complex.num_cells == (1900, 5694, 3796)
    assert coface.read(SHARED / "mesh" / "tube.obj").complex.num_cells == (128, 244, 120)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.mtx", "%%MatrixMarket matrix coordinate pattern general\n199999999 199999999 1\n1 2\n"),
        ("a.net", "*Vertices 199999999\n*Edges\n1 2\n"),
        ("a.s6", ":~~?J~~~~"),
    ],
)
def test_a_tiny_file_cannot_claim_millions_of_nodes(name, text, tmp_path):
    with pytest.raises(ValueError, match="nearly all without an edge"):
        coface.read(file_with(tmp_path / name, text))


@pytest.mark.parametrize("nodes", [1, 2, 7, 62, 63, 130])
def test_graph6_has_the_edges_that_networkx_wrote(nodes, tmp_path):
    graphs = [nx.gnp_random_graph(nodes, 0.3, seed) for seed in range(3)]
    (tmp_path / "a.g6").write_bytes(b"".join(map(nx.to_graph6_bytes, graphs)))
    found = coface.read(tmp_path / "a.g6")
    assert found.complex.sizes[:, 0].tolist() == [nodes] * 3
    assert found.edge_rows.T.tolist() == sorted(map(list, nx.disjoint_union_all(graphs).edges))


@pytest.mark.parametrize(
    ("line", "cause"), [(b"DQ", "needs 10 bits"), (b"DQcc", "needs 10 bits"), (b"D1c", "graph6")]
)
def test_a_damaged_line_of_graph6_is_refused(line, cause, tmp_path):
    (tmp_path / "a.g6").write_bytes(line)
    with pytest.raises(ValueError, match=cause):
        coface.read(tmp_path / "a.g6")


UNDIRECTED = {
    "a.gml": """graph [ node [ id 0 ] node [ id 1 ] node [ id 2 ]
        edge [ source 0 target 1 flow 5 ] edge [ source 2 target 1 flow 7 ] ]""",
    "a.graphml": """<graphml><key id="f" for="edge" attr.name="flow" attr.type="double"/>
        <graph edgedefault="undirected"><node id="0"/><node id="1"/><node id="2"/>
        <edge source="0" target="1"><data key="f">5</data></edge>
        <edge source="2" target="1"><data key="f">7</data></edge></graph></graphml>""",
}


@pytest.mark.parametrize("name", UNDIRECTED)
def test_an_undirected_edge_keeps_the_source_that_its_flow_starts_from(name, tmp_path):
    (tmp_path / name).write_text(UNDIRECTED[name])
    found = coface.read(tmp_path / name)
    assert found.directed is False
    assert found.edge_rows.T.tolist() == [[0, 1], [2, 1]]
    assert found.tables["edge"]["flow"].tolist() == [5, 7]
