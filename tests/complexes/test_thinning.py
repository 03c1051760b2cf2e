import networkx as nx
import numpy as np
import pytest

import coface
from coface.complexes import Complex, from_edges

GRAPH = nx.gnp_random_graph(60, 0.5, seed=0)
EDGES, RULE = np.array(GRAPH.edges).T, coface.Lifting(edges_per_node=5)


def test_each_node_keeps_its_share_and_the_cells_lie_on_those_edges():
    lifted = RULE(from_edges(EDGES, [0, 60]))
    kept = nx.Graph(lifted.edges.tolist())
    assert all(GRAPH.has_edge(*edge) for edge in kept.edges)
    assert min(dict(kept.degree).values()) == 5
    assert 150 <= len(kept.edges) <= 300
    assert lifted.num_cells[2] == sum(nx.triangles(kept).values()) // 3 > 0


def test_the_sample_follows_a_relabelling_and_ignores_other_graphs():
    graph, names = from_edges(EDGES, [0, 60]), np.random.default_rng(0).permutation(60)
    renamed = RULE(from_edges(names[EDGES], [0, 60]))
    assert sorted(np.sort(names[RULE(graph).edges]).tolist()) == renamed.edges.tolist()
    together = RULE(Complex.batch([from_edges(names[EDGES], [0, 60]), graph]))
    assert (together.take([1]).edges == RULE(graph).edges).all()


def test_a_share_of_nothing_is_refused():
    with pytest.raises(ValueError, match="1 or more edges_per_node"):
        coface.Lifting(edges_per_node=0)
