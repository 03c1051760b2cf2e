"""A user's own training loop, embeddings, and a start from another run's weights."""

import networkx as nx
import numpy as np
import pytest
import torch
from samples import CLASSES, QUICK, X, arrays, command, communities, random_graphs, tables

import coface

pytestmark = pytest.mark.usefixtures("plain_ops")


def loop(prepared, epochs):
    optimiser = torch.optim.Adam(prepared.model.parameters(), 0.01)
    for _ in range(epochs):
        for batch in prepared.batches("train"):
            optimiser.zero_grad()
            prepared.loss(batch).backward()
            optimiser.step()


def test_a_model_from_ones_own_loop_is_saved_as_a_run():
    graph = communities()
    prepared = coface.prepare(graph, "gcn", width=8)
    before = prepared.score("validation")["loss"]
    loop(prepared, 30)
    assert prepared.score("validation")["loss"] < before / 2
    assert prepared.model.training
    run = prepared.save("mine")
    assert run.metrics["test"]["f1"] == prepared.score("test")["f1"]
    loaded = coface.load("mine")
    assert loaded.evaluate(graph)["loss"] == run.metrics["test"]["loss"]
    loop(prepared, 1)
    assert (
        loaded.predict(graph)["probability_ant"].tolist()
        == run.predict(graph)["probability_ant"].tolist()
    )
    assert "gcn" in coface.report("mine").read_text()
    with pytest.raises(ValueError, match="another experiment"):
        coface.train(graph, "mine", "gcn", width=8)
    coface.train(graph, "theirs", "gcn", **QUICK)
    with pytest.raises(ValueError, match="another experiment"):
        prepared.save("theirs")
    prepared.model.head = torch.nn.Linear(8, 5)
    with pytest.raises(ValueError, match="no longer those of its recipe"):
        prepared.save("changed")


def test_the_batches_of_a_part_hold_its_items_once_and_no_others():
    prepared = coface.prepare(random_graphs(lambda graph: len(graph) % 2), "mpsn", batch_size=8)
    parts = {
        name: [b.items for b in prepared.batches(name)] for name in ("train", "validation", "test")
    }
    assert sorted(np.concatenate([np.concatenate(items) for items in parts.values()])) == list(
        range(60)
    )
    assert next(prepared.batches()).items.tolist() != parts["train"][0].tolist()
    batch = next(prepared.batches("test"))
    assert prepared.loss(batch).item() == pytest.approx(
        torch.nn.functional.cross_entropy(prepared.model(batch), batch.targets).item()
    )
    with pytest.raises(ValueError, match="one of 'train'"):
        prepared.batches("val")


@pytest.mark.parametrize("task", ["node", "graph", "edge", "flow", "link"])
def test_embeddings_are_what_the_last_layer_reads_in_the_order_of_the_predictions(task):
    graph, options = nx.relabel_nodes(communities(), lambda name: name[::-1]), {}
    for n, (*_, record) in enumerate(graph.edges(data=True)):
        record |= {"edge": {"kind": n % 2}, "flow": {"flow": n % 5 - 1.5}}.get(task, {})
    if task == "graph":
        graph = random_graphs(lambda graph: len(graph) % 2)
    options = {
        "edge": {"label": "kind"},
        "flow": {"label": "flow", "label_inputs": False},
        "link": {"task": "link-prediction"},
    }
    run = coface.train(graph, "run", "gcn", **QUICK, **options.get(task, {}))
    run.calibration = None
    embeddings, head = torch.from_numpy(run.embed(graph)), run.model.head
    outputs = getattr(head, "output", head)(embeddings).detach()
    expected = run.model.scale(outputs, None) if task == "flow" else outputs.softmax(1)
    np.testing.assert_allclose(
        list(run.predict(graph).columns.values())[-1], expected[:, -1], atol=1e-5
    )


def test_a_run_starts_from_the_weights_and_the_coding_of_another(tmp_path):
    first = coface.train(
        communities(), "first", "mpsn", layers=1, width=8, epochs=60, progress=False
    )
    other = nx.relabel_nodes(communities(seed=1), lambda name: f"other {name}")
    run = coface.train(
        other, "second", start_from="first", epochs=1, learning_rate=0, progress=False
    )
    assert run.experiment.config == first.experiment.config
    first.calibration = run.calibration = None
    expected = first.predict(other)["probability_ant"]
    np.testing.assert_allclose(run.predict(other)["probability_ant"], expected, atol=1e-6)
    prepared = coface.prepare(other, start_from=first)
    loop(prepared, 2)
    assert prepared.save("tuned").predict(other)["probability_ant"].tolist() != expected.tolist()
    with pytest.raises(ValueError, match="another experiment"):
        coface.train(other, "second", start_from="tuned", epochs=1, learning_rate=0)
    with pytest.raises(ValueError, match="Expected the model mpsn"):
        coface.train(other, "third", "gcn", start_from=first)
    with pytest.raises(ValueError, match="Most weights"):
        coface.train(other, "third", start_from=first, width=16)


def test_a_new_task_keeps_the_backbone_and_gets_a_new_head(tmp_path):
    data = tables(tmp_path / "data", {"a": X[:, 0], "price": 50 + X[:, 1], "label": CLASSES})
    first = coface.train(data, "first", "gcn", exclude=["price"], **QUICK)
    options = "--label", "price", "--epochs", 1, "--set", "learning_rate=0"
    assert command("train", data, "--out", "second", "--start-from", "first", *options) == 0
    second = coface.load("second")
    assert [feature.name for feature in second.coding.features] == ["a"]
    assert second.model.backbone.layers[0].weight.equal(first.model.backbone.layers[0].weight)
    assert second.metrics["test"]["mae"] < 5


@pytest.mark.parametrize("task", [None, "link-prediction"])
def test_a_start_that_has_learnt_the_test_labels_is_refused(task):
    data = arrays(y=CLASSES)
    first = coface.train(data, "first", "gcn", task=task, **QUICK)
    for same in (data, data | {"x": 2 * X}):
        assert coface.prepare(same, task=task, start_from=first).inherited > 0
    with pytest.raises(ValueError, match="has learnt from"):
        coface.prepare(data, task=task, start_from=first, split=1)
