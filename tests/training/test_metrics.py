"""Each score against its definition, and the choice of the best epoch."""

import networkx as nx
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from samples import CLASSES, QUICK, SHARED, X, arrays, needs_data
from scipy import stats
from sklearn import metrics as sk
from torch_geometric.data import Data

import coface
from coface import ops
from coface.training import metrics
from coface.training.history import Epoch, History

pytestmark = pytest.mark.usefixtures("plain_ops")


def train(data, out, epochs=40, **options):
    return coface.train(data, out, "gcn", epochs=epochs, threads=1, progress=False, **options)


def two_groups():
    """Return the edges, features and classes of 60 nodes that are easy to tell apart."""
    graph = nx.random_partition_graph([40, 20], 0.3, 0.01, seed=0)
    y = torch.arange(60) // 40
    noise = torch.randn(60, 1, generator=torch.Generator().manual_seed(0))
    return torch.tensor(list(graph.edges)).T, 2 * y[:, None] - 1 + 0.2 * noise, y


def test_auc_picks_untrained_epoch(tmp_path):
    """Two easy classes tie at a validation ROC-AUC of 1: the kept epoch classifies them."""
    edge_index, x, y = two_groups()
    data = {"edge_index": edge_index, "x": x, "y": y}
    for seed in range(4):
        predicted = train(data, tmp_path / str(seed), seed=seed).predict(data)
        assert set(predicted["prediction"]) == {"0", "1"}
        assert np.mean(predicted["prediction"].astype(int) == y.numpy()) > 0.9


def test_train_mask_only(tmp_path):
    """A PyG graph has a train_mask and no other: labels outside it never reach the model."""
    edge_index, x, y = two_groups()
    mask, found = torch.arange(60) % 3 > 0, []
    for filler in (0, 1):
        data = Data(x, edge_index, y=y.where(mask, filler), train_mask=mask)
        found.append(train(data, tmp_path / str(filler)).predict(data)["probability_1"])
    np.testing.assert_allclose(*found, atol=1e-5)


def test_cross_validation_summarises_validation_scores():
    assert "validation" in coface.cross_validate(arrays(y=CLASSES), "run", "gcn", folds=2, **QUICK)


def in_batches(outputs):
    return [
        (torch.tensor(outputs[rows], dtype=torch.float32), rows)
        for rows in (np.arange(3), np.arange(3, len(outputs)))
    ]


@pytest.mark.parametrize("classes", [2, 4])
def test_scores_of_classes(classes):
    logits, labels = X[:, :classes], np.arange(60) % classes
    chances = torch.tensor(logits).softmax(1).numpy()
    batch_losses = [
        sk.log_loss(labels[rows], chances[rows], labels=range(classes))
        for _, rows in in_batches(logits)
    ]
    expected = {
        "accuracy": sk.accuracy_score(labels, logits.argmax(1)),
        "loss": np.mean(batch_losses),
    }
    if classes == 2:
        expected["roc_auc"] = sk.roc_auc_score(labels, chances[:, 1])
    assert metrics.scores(in_batches(logits), labels) == pytest.approx(expected, rel=1e-5)


def test_scores_of_values_are_in_the_labels_units():
    outputs, targets, step = X[:, :2].astype(float), X[:, 2:].astype(float), [3.0, 1e-3]
    truth, found = targets * step, outputs * step
    losses = [sk.mean_squared_error(truth[rows], found[rows]) for _, rows in in_batches(outputs)]
    expected = {
        "mse": sk.mean_squared_error(truth, found),
        "mae": sk.mean_absolute_error(truth, found),
        "loss": np.mean(losses),
    }
    assert metrics.scores(in_batches(outputs), targets, step) == pytest.approx(expected)


def test_an_output_that_is_not_finite_spoils_every_score():
    logits = np.r_[X[:-1, :2], [[np.nan, 0]]]
    assert np.isnan(list(metrics.scores(in_batches(logits), np.arange(60) % 2).values())).all()


@given(
    st.lists(st.integers(0, 9), min_size=1), st.lists(st.integers(0, 9), min_size=1, max_size=30)
)
def test_ranking_scores_follow_their_definitions(links, others):
    found = metrics.ranking(np.array(links + others), np.arange(len(links + others)) < len(links))
    ranks = [stats.rankdata([-score for score in (link, *others)])[0] for link in links]
    worst = np.array([1 + sum(other >= link for other in others) for link in links])
    expected = {f"hits@{k}": np.mean(worst <= k) for k in (1, 10) if k <= len(others)}
    assert found == pytest.approx(expected | {"mrr": np.mean(np.reciprocal(ranks))})


def test_links_are_ranked_by_their_chance():
    logits, linked = np.array([[0, 3], [5, 6], [0, 2], [0, 0.5]]), np.array([1, 1, 0, 0])
    found = metrics.scores(in_batches(logits), linked, ranked=True)
    assert (found["hits@1"], found["mrr"]) == (0.5, 0.75)


@pytest.mark.parametrize(("weight", "best"), [(None, 0), (0, 1), (0.5, 2)])
def test_the_loss_settles_ties_and_outweighs_a_lucky_score(weight, best):
    epochs = [
        Epoch(0, loss, score, 0, 0) for score, loss in ((1, 0.7), (1, 0.6), (0.97, 0.3), (0.5, 0.2))
    ]
    assert History("roc_auc", epochs, loss_weight=weight).best == best


def test_a_loss_that_rises_again_does_not_count_against_a_better_score():
    epochs = [Epoch(0, 0.5, 0.75, 0, 0), Epoch(0, 0.9, 0.76, 0, 0)]
    assert History("accuracy", epochs, loss_weight=0.5).best == 1


@needs_data
def test_a_small_validation_part_keeps_no_epoch_that_predicts_one_class():
    with ops.backend("auto"):
        run = coface.train(
            SHARED / "MUTAG", "run", "mpsn", lifting="ring", folds=3, epochs=40, progress=False
        )
        assert len(set(run.predict(SHARED / "MUTAG")["prediction"])) == 2


def test_a_class_that_training_lacks_is_a_miss_and_in_no_other_score():
    logits, labels = X[:, :2], np.arange(60) % 3
    found, known = metrics.scores(in_batches(logits), labels), np.flatnonzero(labels < 2)
    batches = [(torch.tensor(logits[rows]), rows) for rows in (known[:2], known[2:])]
    expected = metrics.scores(batches, labels)
    assert found == pytest.approx(expected | {"accuracy": expected["accuracy"] * 2 / 3}, rel=1e-5)


def test_the_training_loss_of_values_is_their_scaled_squared_error():
    found = metrics.losses(
        torch.tensor([[1.0, 5.0]]), np.array([[3.0, -1.0]]), torch.tensor([1, 2])
    )
    assert found.tolist() == [[(2**2 + 3**2) / 2]]
