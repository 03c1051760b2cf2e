"""The Hodge decomposition, Betti numbers and spectra, against dense linear algebra and GUDHI."""

import gudhi
import networkx as nx
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from samples import SHARED, command, inspect, lifted, needs_data, write
from scipy.linalg import null_space

import coface
from coface.complexes import topology
from coface.ops import solving

GRAPHS = st.builds(nx.gnp_random_graph, st.integers(1, 12), st.floats(0, 0.8), st.integers(0, 99))
LIFTINGS = st.sampled_from([("clique", 1), ("clique", 3), ("ring", 2), ("cycle", 2)])


def boundary(complex, rank):
    if not 0 < rank <= complex.max_rank:
        return np.zeros(
            [complex.num_cells[r] if 0 <= r <= complex.max_rank else 0 for r in (rank - 1, rank)]
        )
    return complex.boundary(rank).to_scipy().toarray()


def projected(matrix, flow):
    return matrix @ np.linalg.lstsq(matrix, flow, rcond=1e-10)[0] if matrix.size else 0 * flow


@pytest.mark.parametrize("factors", [True, False])
@given(GRAPHS, LIFTINGS, st.sampled_from([1e-200, 1, 1e200]))
def test_the_parts_are_the_projections_of_the_flow(factors, graph, lifting, unit):
    complex = lifted(graph, lifting[0], max_rank=lifting[1])
    flows = np.random.default_rng(0).normal(size=(complex.num_cells[1], 2))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(coface.complexes.decomposition, "has_sparse_factors", lambda _: factors)
        parts = coface.hodge(complex, flows * unit)
    b1, b2 = boundary(complex, 1), boundary(complex, 2)
    gradient, curl = projected(b1.T, flows), projected(b2, flows)
    found = [part / unit for part in vars(parts).values()]
    for own, expected in zip(found, (gradient, curl, flows - gradient - curl), strict=False):
        assert_allclose(own, expected, atol=1e-10)
    assert_allclose(found[3], np.linalg.pinv(b1.T) @ flows, atol=1e-9)
    assert_allclose(b2 @ found[4], curl, atol=1e-10)


def test_a_long_ring_has_a_harmonic_part_to_the_last_digits():
    complex = lifted(nx.cycle_graph(20_000))
    flow = torch.randn(20_000, requires_grad=True)
    around = np.where(np.diff(complex.edges)[:, 0] == 1, 1, -1)
    harmonic = around * (around @ flow.detach().double().numpy()) / 20_000
    assert_allclose(coface.hodge(complex, flow).harmonic, harmonic, atol=1e-11)


@pytest.mark.parametrize(
    ("flow", "cause"), [([1, 2], r"shape \(3,\)"), ([1, np.nan, 2], "1 values are not")]
)
def test_a_flow_that_does_not_fit_is_refused(flow, cause):
    with pytest.raises(ValueError, match=cause):
        coface.hodge(lifted(nx.cycle_graph(3)), flow)


@given(GRAPHS, LIFTINGS)
def test_betti_numbers_count_the_zero_eigenvalues(graph, lifting):
    complex = lifted(graph, lifting[0], max_rank=lifting[1])
    for rank, betti in enumerate(coface.betti_numbers(complex)):
        both = np.vstack([boundary(complex, rank), boundary(complex, rank + 1).T])
        assert betti == (null_space(both).shape[1] if both.size else both.shape[1])
        values, vectors = coface.spectrum(complex, rank, 1000)
        assert np.count_nonzero(values < 1e-9) == betti
        assert_allclose(both.T @ both @ vectors, vectors * values, atol=1e-9)


@given(GRAPHS)
def test_betti_numbers_are_those_of_gudhis_own_clique_complex(graph):
    tree = gudhi.SimplexTree()
    for simplex in [*([node] for node in graph), *graph.edges]:
        tree.insert(simplex)
    tree.expansion(3)
    tree.compute_persistence(persistence_dim_max=True)
    assert coface.betti_numbers(lifted(graph, max_rank=3)) == [*tree.betti_numbers(), 0, 0, 0][:4]


@pytest.mark.parametrize("factors", [True, False])
def test_an_iterated_spectrum_has_every_repeated_value(factors, monkeypatch):
    torus = nx.convert_node_labels_to_integers(nx.grid_2d_graph(9, 9, periodic=True))
    complex = lifted(torus, "ring", max_length=4)
    dense = coface.spectrum(complex, 1, 8).values
    monkeypatch.setattr(topology, "_DENSE", 0)
    monkeypatch.setattr(topology, "has_sparse_factors", lambda _: factors)
    assert_allclose(coface.spectrum(complex, 1, 8).values, dense, atol=1e-8)
    assert coface.betti_numbers(complex) == [1, 2, 1]


def test_only_graphs_laid_out_in_space_are_factorised():
    def has_factors(graph):
        return solving.has_sparse_factors(nx.to_scipy_sparse_array(graph))

    assert has_factors(nx.grid_2d_graph(100, 100))
    assert has_factors(nx.star_graph(10_000))
    assert not has_factors(nx.random_regular_graph(4, 10_000, seed=0))


def test_a_solve_has_the_gradients_of_a_dense_one():
    rows, columns = np.array([[0, 1, 2, 0, 1, 2, 2], [0, 1, 2, 1, 0, 2, 2]])
    free = torch.tensor([2.0, -3, 1, 0.5, 1, 2], dtype=torch.float64, requires_grad=True)

    def solved(free, right):
        return solving.solve(rows, columns, free[[0, 1, 2, 3, 3, 4, 5]], right)

    right = torch.ones(3, dtype=torch.float64, requires_grad=True)
    dense = np.array([[2, 0.5, 0], [0.5, -3, 0], [0, 0, 4]])
    assert_allclose(solved(free, right).detach(), np.linalg.solve(dense, np.ones(3)))
    assert torch.autograd.gradcheck(solved, (free, right))


def test_every_operator_converts_to_scipy():
    complex = lifted(nx.wheel_graph(6))
    b2 = boundary(complex, 2)
    assert_allclose(complex.laplacian(1, "upper").to_scipy().toarray(), b2 @ b2.T)


@needs_data
@pytest.mark.parametrize(
    ("path", "betti"), [("mesh/ballA.off", [1, 0, 1]), ("ocean-drifters/dataBuoys.jld2", [1, 2, 0])]
)
def test_the_shape_of_real_complexes(path, betti):
    found = inspect(SHARED / path, "--betti", "--spectrum", 3)
    assert found["betti"] == betti == [values.count(0) for values in found["spectrum"]]


def test_hyperedges_have_betti_numbers_only_through_their_closure(tmp_path, capsys):
    data = write(tmp_path, incidences="hyperedge,id\n1,a\n1,b\n1,c\n2,c\n2,d\n3,d\n3,a\n")
    assert command("inspect", data, "--betti") != 0
    assert "--lifting closure" in capsys.readouterr().err
    assert inspect(data, "--betti", "--lifting", "closure")["betti"] == [1, 1, 0]


@pytest.mark.parametrize(
    ("last", "titles"), [("-2", ["Flow", "Gradient: 0%", "Curl: 100%"]), ("", ["1 blanks"])]
)
def test_a_picture_has_the_flow_and_its_parts(last, titles, tmp_path):
    data = write(tmp_path / "data", edges=f"source,target,flow\na,b,2\nb,c,2\na,c,{last}\n")
    assert command("inspect", data, "--plot", tmp_path / "flow.svg") == 0
    assert all(title in (tmp_path / "flow.svg").read_text() for title in titles)


def test_an_arrow_points_where_its_flow_goes():
    from matplotlib.figure import Figure

    from coface.reports.arrows import add_arrows

    for flow, tip in ((1.0, 0.9), (-1.0, 0.1)):
        axes = Figure().subplots()
        add_arrows(axes, np.array([[[0.0, 0], [1, 0]]]), np.array([flow]), 1, 1)
        corners = axes.collections[-1].get_paths()[0].vertices
        assert_allclose(corners[corners[:, 1] == 0], [[tip, 0]])
