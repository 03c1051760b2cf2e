import networkx as nx
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import coface
from coface import ops
from coface.complexes.sample import sample_around
from coface.nn.inputs import log_degree

GRAPH = nx.powerlaw_cluster_graph(80, 4, 0.6, seed=0)
GRAPH.add_nodes_from([80, 81])
SEEDS = np.array([0, 7, 40, 81])


def lifted(*options):
    return coface.lift(np.array(GRAPH.edges).T, len(GRAPH), *options)


def named(complex, rank, nodes=None):
    return [tuple(cell if nodes is None else nodes[cell]) for cell in complex.cells(rank)]


@given(st.integers(0, 99), st.integers(1, 12), st.integers(1, 3))
def test_a_sample_has_real_edges_and_gives_each_seed_its_share(seed, most, hops):
    whole = lifted("clique", 1)
    sample = sample_around(whole, SEEDS, most, hops, np.random.default_rng(seed))
    assert sample.nodes[sample.seeds].tolist() == SEEDS.tolist()
    assert len(sample.nodes) <= len(SEEDS) * sum(most**hop for hop in range(hops + 1))
    assert (whole.edges[sample.origins(1)] == sample.nodes[sample.edges]).all()
    least = [min(most, GRAPH.degree[node]) for node in SEEDS]
    assert (sample.neighbours.counts[sample.seeds] >= least).all()
    degrees = sample.table(log_degree, 0, torch.zeros(0))[:, 0].expm1().round()
    assert degrees.tolist() == [GRAPH.degree[node] for node in sample.nodes]


@pytest.mark.parametrize("name", ["closed_neighbours", "looped_neighbours", "neighbour_mean"])
def test_a_seeds_row_is_that_of_the_whole_on_average(name):
    whole, random, hub = lifted("clique", 1), np.random.default_rng(0), np.array([0])
    total = np.zeros(len(GRAPH))
    for _ in range(2000):
        sample = sample_around(whole, hub, 7, 1, random)
        total[sample.nodes] += getattr(sample, name).to_dense()[0].numpy() / 2000
    np.testing.assert_allclose(total, getattr(whole, name).to_dense()[0], rtol=0.15)


@pytest.mark.parametrize("options", [("clique", 3), ("ring", 2)])
def test_a_sample_of_a_complex_has_every_cell_among_its_nodes(options):
    whole = lifted(*options)
    sample = sample_around(whole, SEEDS, 3, 2, np.random.default_rng(0))
    for rank in range(1, whole.max_rank + 1):
        inside = [cell for cell in named(whole, rank) if set(cell) <= set(sample.nodes)]
        assert named(sample, rank, sample.nodes) == inside != []
        rows, columns = sample.origins(rank - 1), sample.origins(rank)
        expected = whole.boundary(rank).to_dense()[rows][:, columns]
        assert torch.equal(sample.boundary(rank).to_dense(), expected)


@pytest.mark.parametrize("layers", [1, 2, 4])
def test_hops_give_the_seeds_what_all_rows_would(layers):
    sample = sample_around(lifted("clique", 1), SEEDS, 3, 2, np.random.default_rng(0))
    links = sample.closed_neighbours
    x = expected = torch.randn(len(sample.nodes), 3, dtype=torch.float64)
    for hop in sample.hops(links, layers):
        x = hop.own(x) + ops.shift(x, hop.links).tanh()
        expected = expected + (links.to_dense() @ expected).tanh()
    torch.testing.assert_close(x, expected[sample.seeds])
