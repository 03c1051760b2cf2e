"""Liftings against NetworkX, and operators against dense products."""

import itertools

import networkx as nx
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from samples import lifted
from torch.testing import assert_close

from coface import ops
from coface.complexes import Complex, find_edges, from_cells, from_edges
from coface.liftings import Lifting, lift, lift_features

graphs = st.builds(
    nx.gnp_random_graph, st.integers(0, 14), st.floats(0.05, 0.8), seed=st.integers(0, 10**6)
)
liftings = st.sampled_from([Lifting("clique", 3), Lifting("cycle"), Lifting("ring")])


def as_lists(cells):
    return [cell.tolist() for cell in cells]


@given(graphs)
def test_cliques_are_networkxs_in_lexicographic_order(graph):
    complex = lifted(graph, "clique", 5)
    cliques = sorted(map(sorted, nx.enumerate_all_cliques(graph)))
    assert complex.cells_at_nodes(2).tolist() == list(nx.triangles(graph).values())
    for rank in range(6):
        assert as_lists(complex.cells(rank)) == [c for c in cliques if len(c) == rank + 1]


def test_cliques_around_a_hub():
    graph = nx.relabel_nodes(nx.wheel_graph(400), {0: 200, 200: 0})
    triangles = sorted(sorted(c) for c in nx.enumerate_all_cliques(graph) if len(c) == 3)
    assert as_lists(lifted(graph).cells(2)) == triangles


@given(graphs, st.integers(3, 10))
def test_cycles_are_networkxs_basis(graph, length):
    ordered = nx.empty_graph(len(graph))
    ordered.add_edges_from(sorted(graph.edges))
    basis = [cycle for cycle in nx.cycle_basis(ordered) if len(cycle) <= length]
    basis.sort(key=lambda cycle: (len(cycle), sorted(cycle)))
    assert as_lists(lifted(graph, "cycle", max_length=length).cells(2)) == basis


@given(graphs, st.integers(3, 9))
def test_rings_are_the_chordless_cycles(graph, length):
    rings = as_lists(lifted(graph, "ring", max_length=length).cells(2))
    assert sorted(map(sorted, rings)) == sorted(map(sorted, nx.chordless_cycles(graph, length)))


def test_far_more_rings_than_edges():
    rings = lifted(nx.complete_bipartite_graph(10, 10), "ring").cells(2)
    assert len({frozenset(ring) for ring in as_lists(rings)}) == len(rings) == 45**2


@ops.backend("plain")  # Each width would be a kernel to compile.
@given(graphs, liftings)
def test_operators_are_the_dense_products(graph, rule):
    complex = rule(lifted(graph))
    sizes = (0, *complex.num_cells, 0)
    b = [torch.zeros(sizes[:2]).double()]
    b += [complex.boundary(r).to_dense() for r in range(1, complex.max_rank + 1)]
    b += [torch.zeros(sizes[-2:]).double()]
    for rank in range(complex.max_rank + 1):
        assert not (b[rank] @ b[rank + 1]).any()
        eye = torch.eye(sizes[rank + 1]).double()
        for side, dense in ("lower", b[rank].T @ b[rank]), ("upper", b[rank + 1] @ b[rank + 1].T):
            signs = dense.sign() * (1 - eye)
            for method, signed, expected in (
                (complex.laplacian, True, dense),
                (complex.laplacian, False, dense.abs()),
                (complex.adjacency, True, signs),
                (complex.adjacency, False, signs.abs()),
            ):
                assert_close(ops.shift(eye, method(rank, side, signed=signed)), expected)
                scaled = ops.shift(eye, method(rank, side, signed=signed, normalised=True))
                assert (torch.linalg.eigvalsh(scaled).abs() < 1 + 1e-9).all()


def test_signs_follow_toponetx():
    triangle = lifted(nx.complete_graph(3))
    assert triangle.boundary(1).to_dense().tolist() == [[-1, -1, 0], [1, 0, -1], [0, 1, 1]]
    assert triangle.boundary(2).to_dense().flatten().tolist() == [1, -1, 1]


@given(st.lists(graphs, min_size=1, max_size=4), liftings, st.randoms())
def test_batching_commutes_with_lifting(several, rule, random):
    order = random.choices(range(len(several)), k=5)
    packed = rule(Complex.batch([lifted(graph, max_rank=1) for graph in several]))
    expected = Complex.batch([rule(lifted(several[i])) for i in order])
    np.testing.assert_equal(packed.take(order).to_arrays(), expected.to_arrays())


def test_directions_repeats_and_loops_merge():
    complex = lift(torch.tensor([[2, 1, 0, 3, 0, 2, 1], [3, 0, 1, 3, 2, 1, 0]]))
    assert complex.num_cells == (4, 4, 1)
    expected = [[0, 1, 1, 0], [1, 0, 1, 0], [1, 1, 0, 1], [0, 0, 1, 0]]
    assert complex.neighbours.to_dense().tolist() == expected
    assert complex.adjacency(0, "upper").to_dense().tolist() == expected
    assert find_edges(complex, [[3, 0, 1], [2, 3, 1]]).tolist() == [3, -1, -1]
    assert lift(complex.edge_index).num_cells == (4, 4, 1)


def test_feature_lifting():
    complex, x = lifted(nx.complete_graph(3)), torch.tensor([[1.0], [2.0], [6.0]])
    assert lift_features(complex, x, 2).item() == 18
    assert lift_features(complex, x, 2, reduce="mean").item() == pytest.approx(3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: lift([[0], [5]], 3), "from 0 to 2"),
        (lambda: lift([[0], [-1]]), "got -1"),
        (lambda: lift([[0.5], [1]]), "integers"),
        (lambda: lift([[0, 1], [1, 2], [2, 0]]), r"shape \(2, edges\)"),
        (lambda: lift([], lifting="star"), "clique, cycle, ring"),
        (lambda: lift([], lifting="ring", max_rank=3), "from 1 to 2"),
        (lambda: lift([]).boundary(3), "rank from 1 to 2"),
        (lambda: lift([]).take([1]), "from 0 to 0"),
        (lambda: from_edges([[0], [2]], [0, 2, 4]), "different graphs"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize("name", ["clique", "cycle", "ring"])
def test_a_lifting_past_its_limit_is_refused(name):
    edges = np.array(list(itertools.combinations(range(30), 2))).T
    with pytest.raises(ValueError, match=r"too large.*limit of 1,000 faces.*raise max_size"):
        lift(edges, lifting=name, max_size=1000)


@given(graphs.filter(nx.number_of_edges))
def test_maximal_cliques_close_to_the_clique_complex(graph):
    given_cells = from_cells(nx.find_cliques(graph), len(graph))
    expected = lifted(graph, max_rank=given_cells.max_rank)
    np.testing.assert_equal(given_cells.to_arrays(), expected.to_arrays())


def test_polygons_that_share_two_edges():
    complex = from_cells([[0, 1, 2, 3], [2, 1, 0, 4], [3, 2, 1, 0]], polygons=True)
    assert complex.num_cells == (5, 6, 2)
    assert not (complex.boundary(1).to_dense() @ complex.boundary(2).to_dense()).any()
    assert complex.laplacian(2, "lower", signed=False).to_dense().tolist() == [[4, 2], [2, 4]]
    assert complex.adjacency(2, "lower").to_dense().tolist() == [[0, 1], [1, 0]]


@given(graphs, st.randoms())
def test_removing_edges_removes_their_cells(graph, random):
    complex = lifted(graph, max_rank=3)
    gone = np.array([random.random() < 0.3 for _ in graph.edges], bool)
    expected = lift(complex.edges[~gone].T, len(graph), max_rank=3)
    np.testing.assert_equal(complex.without(1, gone).to_arrays(), expected.to_arrays())


@pytest.mark.parametrize("number", [-1, 2])
def test_the_rows_of_a_missing_graph_are_refused(number):
    pair = Complex.batch([lifted(nx.path_graph(3))] * 2)
    assert pair.rows(0, np.array([1])).tolist() == [3, 4, 5]
    with pytest.raises(IndexError, match="no graph"):
        pair.rows(0, np.array([number]))
