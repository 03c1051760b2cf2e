"""The picture of a lifted graph."""

import networkx as nx
import pytest
from matplotlib.figure import Figure

import coface


@pytest.mark.parametrize("names", [("x", "y"), ("lon", "lat")])
def test_all_nodes_are_drawn_at_their_coordinates(names, tmp_path, monkeypatch):
    graph, drawn = nx.random_geometric_graph(300, 0.1, seed=0), []
    places = [record.pop("pos") for record in graph.nodes.values()]
    for record, place in zip(graph.nodes.values(), places, strict=True):
        record.update(zip(names, place, strict=True))
    monkeypatch.setattr(Figure, "savefig", lambda figure, *_, **__: drawn.extend(figure.axes))
    coface.reports.draw_complex(coface.read(graph), coface.Lifting(), tmp_path / "a.png")
    assert drawn[0].collections[-1].get_offsets().tolist() == places
