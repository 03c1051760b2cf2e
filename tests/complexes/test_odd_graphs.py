"""Inputs on which graph libraries have failed their users.

The cases about batch mates are in test_models, and those about training in test_training.
"""

import subprocess
import sys

import networkx as nx
import numpy as np
import pytest
import torch
from samples import GENERAL, lifted

import coface
from coface import Complex, Problem, configure
from coface.data import Dataset, Part
from coface.data.features import Feature
from coface.data.inputs import encode_features
from coface.data.summary import summarise
from coface.tasks import Classes

K3, K4, K40 = map(nx.complete_graph, (3, 4, 40))


def test_sizes_of_a_batch():
    assert Complex.batch([lifted(g) for g in (K3, nx.path_graph(4), K4)]).num_cells == (11, 12, 5)


def test_a_cap_on_cells_drops_no_graph():
    complex = Complex.batch([lifted(g) for g in [K3] * 100 + [K40, nx.empty_graph(2)]])
    data = Dataset(complex=complex, inputs=[], task=Classes.numbered("graph", 2))
    everything = Part(np.random.default_rng(0).permutation(102), np.ones(102, bool))
    batches = list(data.batches(everything, 1000, 2000, torch.device("cpu")))
    assert sorted(np.concatenate([batch.items for batch in batches])) == list(range(102))
    assert [b.items.tolist() for b in batches if sum(b.domain.num_cells) > 2000] == [[100]]


@pytest.mark.parametrize("place", range(3))
def test_a_graph_without_cells_pools_to_zero(place):
    ring = lifted(nx.cycle_graph(6))
    assert (ring.num_cells, ring.boundary(2).shape) == ((6, 6, 0), (6, 0))
    batch = Complex.batch([ring if n == place else lifted(K4) for n in range(3)])
    for pool in (batch.segments(2).sum, batch.segments(2).mean):
        assert pool(torch.ones(8, 1)).bool().flatten().tolist() == [n != place for n in range(3)]


def test_the_maximum_rank_is_respected():
    assert lifted(K40).num_cells == (40, 780, 9880)
    assert [lifted(K4, max_rank=r).num_cells for r in (1, 2, 3)] == [
        (4, 6),
        (4, 6, 4),
        (4, 6, 4, 1),
    ]


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory from /proc")
@pytest.mark.slow
def test_a_star_of_20000_leaves_needs_under_a_gigabyte():
    script = """
import re, torch, coface
edges = [[0] * 20_000, list(range(1, 20_001))]
for name, lifting in ("airtnn", "cycle"), ("airtnn-laplacian", "clique"), ("biscnn", "ring"):
    shape = {"layers": 1, "order": 1} if name == "airtnn" else {}
    config = coface.configure(name, "published", **shape)
    model = config.build(coface.Problem(features=2, outputs=2))
    complex = coface.lift(edges, lifting=lifting)
    assert complex.num_cells == (20_001, 20_000, 0)
    assert model(torch.randn(20_001, 2), complex).isfinite().all()
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""
    assert int(subprocess.check_output([sys.executable, "-c", script])) < 1_000_000


def test_dropped_cycles_are_reported():
    facts = summarise(coface.read(nx.cycle_graph(11)), coface.Lifting("cycle"))
    assert (facts["cells"][2], facts["max_length"], facts["longer_cycles"]) == (0, 10, 1)


@pytest.mark.parametrize(
    ("graph", "options"),
    [
        (nx.complete_graph(200), {"max_rank": 6}),
        (nx.gnp_random_graph(200, 0.3, seed=0), {"lifting": "ring", "max_length": 12}),
    ],
)
def test_a_lifting_that_cannot_fit_is_refused(graph, options):
    with pytest.raises(ValueError, match=r"too large.*limit of [\d,]+.*Lower max_"):
        lifted(graph, **options)


def test_repeated_edges_average_their_features():
    edge_index = [[0, 1, 0, 2, 1, 2, 0], [1, 0, 2, 0, 2, 1, 1]]
    graphs = coface.read({"edge_index": edge_index, "edge_attr": [1, 1, 5, 5, 7, 7, 4]})
    assert coface.Lifting()(graphs.complex).num_cells == (3, 3, 1)
    edge_x = encode_features(graphs, [Feature(unit="edge", name="edge_attr", width=1)]).inputs[1]
    assert edge_x.tolist() == [[2], [5], [7]]


@pytest.mark.parametrize("name", GENERAL)
@pytest.mark.slow
def test_nodes_without_edges_get_a_row(name):
    model = configure(name, width=8).build(Problem(features=1, outputs=2))
    for edges, cells in (([], (2, 0, 0)), ([[0], [1]], (5, 1, 0))):
        graphs = coface.read({"x": np.ones((cells[0], 1)), "edge_index": edges})
        complex = coface.Lifting()(graphs.complex)
        assert complex.num_cells == cells
        assert model(torch.ones(cells[0], 1), complex).isfinite().sum(0).tolist() == [cells[0]] * 2


def test_a_held_out_edge_takes_its_triangles_with_it():
    complex = coface.Lifting()(coface.read(K4).without_edges([[0], [1]]).complex)
    assert complex.num_cells == (4, 5, 2)
    assert complex.cells(2).tolist() == [[0, 2, 3], [1, 2, 3]]
