"""The models of tables, against scikit-learn and the dense formula."""

from collections import Counter
from itertools import combinations

import networkx as nx
import numpy as np
import pytest
from samples import lifted
from scipy.spatial.distance import cdist
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.preprocessing import normalize

from coface import Complex
from coface.complexes import from_hyperedges
from coface.data.matrices import packed
from coface.models.tables import kernel
from coface.models.tables.forest import Forest
from coface.models.tables.kernel import KernelRidge
from coface.models.tables.paths import overlap_statistics, path_statistics
from coface.models.tables.propagation import labels_around
from coface.models.tables.smoothing import Smoothing
from coface.models.tables.subtrees import Subtrees

RANDOM = np.random.default_rng(0)
X = np.hstack([RANDOM.normal(3, 5, (260, 4)), RANDOM.poisson(1, (260, 6))]).astype(np.float32)
Y = np.column_stack([np.sin(X[:, 0] / 4) + X[:, 5], 100 * X[:, 1]]).astype(np.float64)


def fitted(kind, x=X[:200], y=Y[:200], are_shares=False):
    options = {"measurements": 4} if kind is KernelRidge else {}
    return kind.fit(x, y, are_shares=are_shares, seed=3, **options)


def test_the_arrays_predict_what_the_library_does():
    y = Y[:200, :1]
    scaled = (y - y.mean()) / y.std()
    theirs = ExtraTreesRegressor(200, max_features=0.05, random_state=3).fit(X[:200], scaled[:, 0])
    expected = theirs.predict(X[200:]) * y.std() + y.mean()
    np.testing.assert_allclose(fitted(Forest, y=y).predict(X[200:])[:, 0], expected, atol=1e-5)


def test_the_kernel_gives_the_mean_of_its_gaussian_process():
    x = X.astype(np.float64)
    measured = np.arcsinh((x[:, :4] - x[:200, :4].mean(0)) / x[:200, :4].std(0)) / 1.6**0.5
    r, roots = 0.7 * cdist(measured, measured[:200]), np.sqrt(x[:, 4:])
    shared, squares = roots @ roots[:200].T, x[:, 4:].sum(1)
    either = np.maximum(squares[:, None] + squares[:200] - shared, 1)
    k, means = 4 * (1 + r) * np.exp(-r) + 0.3 * shared / either, Y[:200].mean(0)
    expected = k[200:] @ np.linalg.solve(k[:200] + 0.05 * np.eye(200), Y[:200] - means) + means
    np.testing.assert_allclose(fitted(KernelRidge).predict(X[200:]), expected, 1e-3, 1e-3)


def test_a_large_table_gets_a_bounded_kernel_that_still_fits(monkeypatch):
    monkeypatch.setattr(kernel, "_LANDMARKS", 80)
    monkeypatch.setattr(kernel, "_ROWS_AT_ONCE", 64)
    model = fitted(KernelRidge)
    assert len(model.landmarks) == 80
    assert (model.predict(X[200:]) - Y[200:])[:, 1].std() < 0.3 * Y[:, 1].std()


@pytest.mark.parametrize("kind", [Forest, KernelRidge])
def test_a_target_with_gaps_is_learnt_from_the_rows_that_have_it(kind):
    y = np.repeat(X[:200, :1] > 3, 2, axis=1).astype(float)
    y[::2, 1] = np.nan
    whole, gappy = fitted(kind, y=y, are_shares=True).predict(X[:200:2]).T
    assert ((whole >= -1e-6) & (whole <= 1 + 1e-6)).all()
    assert np.corrcoef(whole, gappy)[0, 1] > 0.75
    if kind is KernelRidge:
        assert gappy.std() > 0.8 * whole.std()


@pytest.mark.parametrize("kind", [Forest, KernelRidge])
def test_missing_and_constant_inputs_are_ordinary(kind):
    x = X.copy()
    x[::7, 0], x[:, 2], x[:, 3] = np.nan, np.nan, 5
    assert np.isfinite(fitted(kind, x[:200]).predict(x[200:])).all()
    assert fitted(kind, x[:200]).predict(x[:0]).shape == (0, 2)
    blind = fitted(kind, np.ones_like(X[:200])).predict(np.ones_like(X[:1]))
    np.testing.assert_allclose(blind[0], Y[:200].mean(0), 1e-4)


def test_paths_agree_with_networkx():
    graph = nx.gnp_random_graph(30, 0.2, seed=1)
    pairs = [(u, v) for u in graph for v in graph if u != v]
    found, links = path_statistics(lifted(graph), np.array(pairs).T), nx.to_numpy_array(graph)
    indices = nx.adamic_adar_index, nx.resource_allocation_index, nx.jaccard_coefficient
    for column, index in zip((1, 2, 5), indices, strict=True):
        assert found[:, column] == pytest.approx([score for *_, score in index(graph, pairs)])
    threes = [sum(len(p) == 4 for p in nx.all_simple_paths(graph, *pair, 3)) for pair in pairs[:60]]
    assert found[:60, 3].tolist() == threes
    assert found[:, 0].tolist() == [(links @ links)[pair] for pair in pairs]


def test_overlaps_agree_with_counting_sets():
    random = np.random.default_rng(0)
    known, asked = ([set(random.choice(9, n, False)) for n in (2, 3, 3, 5, 6)] for _ in range(2))
    hypergraph, sets = (from_hyperedges([sorted(s) for s in x], 9) for x in (known, asked))
    for found, members in zip(overlap_statistics(hypergraph, sets.members), asked, strict=True):
        most = max(len(members & edge) for edge in known)
        holding = [[e for e in known if {*pair} <= e] for pair in combinations(members, 2)]
        shared = np.mean([len(edges) for edges in holding])
        weighted = np.mean([sum(1 / len(edge) for edge in edges) for edges in holding])
        assert found == pytest.approx([len(members), most / len(members), most, shared, weighted])


def test_numbered_subtrees_give_the_optimal_assignment_kernel_of_networkx_s_hashes():
    graphs = [nx.gnp_random_graph(9, 0.3, seed=seed) for seed in range(6)] * 2
    colours = np.tile(np.arange(9) % 2, 12)
    complex, inputs = Complex.batch([lifted(g) for g in graphs]), [np.eye(2, dtype="f4")[colours]]
    bags = []
    for graph in graphs:
        nx.set_node_attributes(graph, {node: "ab"[node % 2] for node in graph}, "colour")
        hashes = nx.weisfeiler_lehman_subgraph_hashes(
            graph, None, "colour", 2, include_initial_labels=True
        )
        bags.append(Counter(pair for own in hashes.values() for pair in enumerate(own)))
    subtrees = Subtrees.fit(complex, inputs, np.arange(12), depth=2, numbered=True)
    rows, expected = (
        subtrees.unit_rows(complex, inputs),
        [[(a & b).total() for a in bags] for b in bags],
    )
    assert 27 * (rows @ rows.T).toarray() == pytest.approx(np.array(expected))
    compressed = [packed([np.hstack([inputs[0], np.zeros((108, 200))])])]
    again = Subtrees.fit(complex, compressed, np.arange(12), depth=2, numbered=True)
    assert again.keys.tolist() == subtrees.keys.tolist()


def test_smoothing_is_personalised_pagerank_on_weighted_words():
    graph, x = (
        nx.gnp_random_graph(40, 0.1, seed=0),
        np.random.default_rng(0).random((40, 300)) < 0.03,
    )
    words, complex = packed([1.0 * x]), lifted(graph)
    own = normalize(x * np.log(1 + 40 / (1 + x.sum(0))))
    links = nx.to_numpy_array(graph) + np.eye(40)
    step = 0.9 * links / np.sqrt(np.outer(links.sum(0), links.sum(0)))
    powers = [np.linalg.matrix_power(step, k) for k in range(11)]
    expected = normalize((powers[10] + 0.1 * sum(powers[:10])) @ own)
    found = Smoothing.fit(words, is_apart=False).table(complex, words, np.arange(40))
    assert found @ found.T == pytest.approx(expected @ expected.T, abs=1e-5)


def test_a_nodes_own_label_never_enters_its_row():
    complex, nodes = lifted(nx.gnp_random_graph(20, 0.3, seed=0)), np.arange(20)
    labels, folds = np.random.default_rng(0).normal(size=(20, 2)), nodes % 4 - 1
    rows = labels_around(complex, labels, folds, nodes)
    for node in (0, 1):
        changed = labels_around(complex, labels + (nodes == node)[:, None], folds, nodes) != rows
        assert not changed[node].any()
        assert changed.any() == (folds[node] >= 0)
    known = [n for n in complex.neighbours.take(np.array([0])).index if folds[n] >= 0]
    np.testing.assert_allclose(rows[0, :2], labels[known].mean(0), 1e-5)
