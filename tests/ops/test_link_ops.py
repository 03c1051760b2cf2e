"""The ops on links, the maximum, batch norm and sparse rows, against PyG and PyTorch."""

import networkx as nx
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from samples import DEVICE, lifted, needs_triton
from torch.testing import assert_close
from torch_geometric import utils

from coface import Complex, ops
from coface.complexes.padded import PaddedComplex
from coface.nn.layers import BatchNorm
from coface.ops.trials import CELLS, SEGMENTS, random_matrix

BACKENDS = ["plain", "auto", pytest.param("triton", marks=needs_triton)]
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


@given(st.integers(2, 30), st.integers(1, 20), st.integers(1, 5), st.floats(0, 1))
def test_attention_from_its_parts_is_pygs(rows, columns, heads, density):
    links = random_matrix(rows, columns, density)
    i, j = links.rows.on("cpu"), links.columns.on("cpu")
    x, scores = torch.randn(columns, heads, 3).double(), 30 * torch.randn(len(i), heads).double()
    weights = utils.softmax(scores, i, num_nodes=rows)
    assert_close(ops.link_softmax(scores, links), weights)
    expected = utils.scatter(weights[..., None] * x[j], i, dim_size=rows).flatten(1)
    x = x.flatten(1)
    assert_close(ops.weighted_shift(x, weights, links), expected)
    assert ops.gather(x, links.columns).equal(x[j])
    assert ops.neighbour_max(x, links).equal(utils.scatter(x[j], i, dim_size=rows, reduce="max"))


@given(st.integers(2, 30), st.integers(1, 20), st.integers(1, 5), st.floats(0, 1))
def test_pair_scores_are_those_of_all_pairs_at_the_links(rows, columns, heads, density):
    links = random_matrix(rows, columns, density)
    source, target = (torch.randn(n, heads, 3).double() for n in (columns, rows))
    vectors = torch.randn(heads, 3).double()
    dense = (torch.nn.functional.leaky_relu(target[:, None] + source, 0.2) * vectors).sum(3)
    found = ops.pair_scores(source.flatten(1), target.flatten(1), vectors, links)
    assert_close(found, dense[links.rows.on("cpu"), links.columns.on("cpu")])
    with pytest.raises(ValueError, match="two widths"):
        ops.pair_scores(source.flatten(1), target.flatten(1), vectors[:, :2], links)


@pytest.mark.parametrize("backend", BACKENDS)
def test_the_maximum_shares_its_gradient_and_keeps_nan_and_infinity(backend):
    device = DEVICE if backend == "triton" else "cpu"
    segments = ops.Segments(np.array([0, 3, 3, 5, 7], np.int32))
    column = [-1, -2, -1, torch.nan, 5, -torch.inf, 0]
    x = torch.tensor(column, device=device)[:, None].requires_grad_()
    with ops.backend(backend):
        peaks = segments.max(x)
        peaks.sum().backward()
    assert_close(peaks[:, 0].cpu(), torch.tensor([-1, 0, torch.nan, 0]), equal_nan=True)
    assert x.grad[[0, 1, 2, 5, 6], 0].tolist() == [0.5, 0, 0.5, 0, 1]


def test_batch_norm_is_torchs():
    ours, theirs = BatchNorm(5).double(), torch.nn.BatchNorm1d(5).double()
    for training in (True, True, False):
        x = (3 + 2 * torch.randn(CELLS, 5).double()).requires_grad_()
        outputs = ours.train(training)(x, SEGMENTS), theirs.train(training)(x)
        assert_close(*outputs)
        assert_close(*(torch.autograd.grad(y.sin().sum(), x) for y in outputs))
    for rows in (0, 1):  # An empty rank, or a lone cell, leaves the running moments alone.
        x = torch.ones(rows, 5).double()
        assert ours.train()(x, ops.Segments.from_batch(None, rows)).isfinite().all()
        assert_close(ours.variance, theirs.running_var)


@needs_triton
def test_triton_padding_changes_no_norm_maximum_or_attention():
    whole = Complex.batch([lifted(graph) for graph in (nx.wheel_graph(5), nx.path_graph(4))] * 2)
    chosen = torch.tensor([3, 0, 4], dtype=torch.int32, device=DEVICE)

    def results(complex, x):
        x, links, norm = x.clone().requires_grad_(), complex.neighbours, BatchNorm(4).to(x.device)
        scores = ops.gather(x[:, :2], links.columns) * ops.gather(x[:, 2:], links.rows)
        y = ops.weighted_shift(x, ops.link_softmax(scores, links), links)
        peaks = complex.segments(0).max(norm(y + x, complex.segments(0)))[:2]
        peaks.sin().sum().backward()
        return [found.cpu() for found in (peaks, x.grad[:9], norm.mean, norm.variance)]

    x = torch.cat([torch.randn(9, 4), torch.full((7, 4), 50.0)])
    with ops.backend("triton"):
        padded = results(PaddedComplex(whole, chosen, [16, 32, 16]), x.to(DEVICE))
    assert_close(padded, results(whole.take([3, 0]), x[:9]), rtol=1e-4, atol=1e-4)


def test_sparse_rows_act_as_their_dense_form():
    pattern, move = random_matrix(CELLS, 11), random_matrix(5, CELLS)
    rows = ops.SparseRows(pattern, torch.from_numpy(pattern.weight)[:, None])
    dense, weight = pattern.to_dense(), torch.randn(11, 4).double()
    assert rows.to_dense().equal(dense)
    assert_close(ops.linear(rows, weight, relu=True), (dense @ weight).relu())
    assert_close(ops.moved(rows, move) @ weight, move.to_dense() @ dense @ weight)
    assert_close(ops.moved(rows, move).to_dense(), ops.moved(dense, move))
    assert pattern.take(np.array([5, 0, 1, 5])).to_dense().equal(dense[[5, 0, 1, 5]])
    kept = (rows.dropped(0.5).to_dense() / dense)[dense != 0]
    assert set(kept.tolist()) == {0, 2}


@pytest.mark.parametrize(
    "call",
    [
        lambda links: ops.gather(torch.ones(3, 2), links.columns),
        lambda links: ops.link_softmax(torch.ones(4), links),
        lambda links: ops.link_softmax(torch.ones(4, 1), ops.Product(links, links)),
        lambda links: ops.neighbour_max(torch.ones(4, 1), ops.Product(links, links)),
        lambda links: ops.weighted_shift(torch.ones(4, 3), torch.ones(4, 2), links),
        lambda links: ops.weighted_shift(torch.ones(4, 2), torch.ones(5, 2), links),
    ],
)
def test_wrong_shapes_are_refused_before_a_kernel_runs(call):
    with pytest.raises((TypeError, ValueError), match="Expected"):
        call(ops.Sparse.identity(4))
