import networkx as nx
import numpy as np
import pytest
import torch
from samples import CLASSES, EDGES, QUICK, X, arrays

import coface
from coface.data import graphs as graphs_module
from coface.runs import defaults

#: A node's own features tell little, and those of its neighbours much.
Y = np.arange(600) // 200
BLOCKS = {
    "edge_index": np.array(nx.planted_partition_graph(3, 200, 0.1, 0.005, seed=0).edges).T,
    "x": np.random.default_rng(0).normal(size=(600, 4)) + np.eye(4)[Y],
    "y": Y,
}


@pytest.mark.parametrize("model", ["graphsage", "gcn", "residual"])
def test_a_sample_with_all_neighbours_gives_the_outputs_of_the_whole(model):
    options = {
        "part_nodes": 5000,
        "sampled_neighbours": 60,
        "layers": 2,
        "width": 8,
        "device": "cpu",
    }
    prepared = coface.prepare(arrays(y=CLASSES), model, **options)
    whole = prepared.model.eval().predict(next(prepared.batches("test")))
    batches = list(prepared.batches())
    assert len(batches) > 1
    asked = np.concatenate([batch.items for batch in batches])
    assert sorted(asked) == np.flatnonzero(prepared.split.train.items).tolist()
    for batch in batches:
        torch.testing.assert_close(prepared.model(batch), whole[batch.items])
        assert batch.targets.tolist() == CLASSES[batch.items].tolist()


def test_the_signals_of_a_samples_edges_are_their_own():
    data = arrays(y=CLASSES, x=np.arange(60.0)[:, None], flow=np.diff(EDGES, axis=0)[0])
    prepared = coface.prepare(data, "biscnn", part_nodes=40, device="cpu")
    whole = next(prepared.batches("test"))
    for batch in prepared.batches():
        sample = batch.domain
        assert sample.num_cells[0] <= 40
        lengths = torch.from_numpy(np.diff(sample.nodes[sample.edges])).float()
        unit = whole.signed[1][0] / np.diff(whole.domain.edges[0]).item()
        torch.testing.assert_close(batch.signed[1], unit * lengths)


def test_a_large_graph_trains_on_samples_by_default_and_says_so(tmp_path, monkeypatch):
    monkeypatch.setattr(graphs_module, "_LARGE_GRAPH", 600)
    monkeypatch.setattr(defaults, "_SAMPLE_NODES", 4000)
    with pytest.warns(UserWarning, match="each step trains on a sample"):
        run = coface.train(BLOCKS, tmp_path / "auto", progress=False, device="cpu", epochs=5)
    assert [member["name"] for member in run.metrics["members"]] == ["graphsage"]
    assert run.metrics["test"]["accuracy"] > 0.9
    assert len(coface.load(tmp_path / "auto").predict(BLOCKS)) == 600
    with pytest.warns(UserWarning, match="over 2 hops"):
        assert coface.prepare(BLOCKS, "residual").experiment.config.layers == 2
    whole = coface.prepare(BLOCKS, "gcn", part_nodes=None).experiment.training
    assert (whole.part_nodes, whole.epochs) == (None, 1000)


def test_an_epoch_on_few_labels_passes_over_them_many_times():
    masks = {"train_mask": np.arange(600) % 100 == 0, "test_mask": np.arange(600) % 2 == 1}
    masks["val_mask"] = np.arange(600) % 100 == 2
    prepared = coface.prepare(BLOCKS | masks, "graphsage", part_nodes=1000, device="cpu")
    asked = [batch.items.tolist() for batch in prepared.batches()]
    assert asked == [list(range(0, 600, 100))] * 6
    assert prepared.experiment.training.steps(prepared.data, prepared.split.train) == 6


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"part_nodes": 50, "task": "link-prediction"}, "node labels in a single graph"),
        ({"part_nodes": 50, "label_inputs": True}, "label_inputs"),
        ({"part_nodes": 2}, "part_nodes"),
        ({"sampled_neighbours": 5}, "`part_nodes` with `sampled_neighbours`"),
        ({"edges_per_node": 5}, "edges_per_node"),
    ],
)
def test_sampling_that_cannot_act_is_refused(options, cause):
    with pytest.raises(ValueError, match=cause):
        coface.prepare(arrays(y=CLASSES), "gcn", **options)


@pytest.mark.usefixtures("plain_ops")
def test_a_model_of_cells_gets_a_sample_of_a_rich_graph_and_says_so(tmp_path, monkeypatch):
    monkeypatch.setattr(defaults, "_RICH_PAIRS", 1000)
    edges = np.array(nx.gnp_random_graph(60, 0.7, seed=0).edges).T
    data = {"edge_index": edges, "x": X, "y": CLASSES, "edge_attr": edges.sum(0)[:, None] / 1.0}
    with pytest.warns(UserWarning, match=f"8 edges of each node, or .* of {edges.shape[1]:,}"):
        prepared = coface.prepare(data, "biscnn", width=8, device="cpu")
    batch = next(prepared.batches())
    assert batch.domain.num_cells[1] <= 8 * 60
    assert np.corrcoef(batch.inputs[1][:, 0], batch.domain.edges.sum(1))[0, 1] > 0.9999
    degrees = batch.signals["Whole degree"][:, 0].expm1().round()
    assert degrees.tolist() == np.bincount(edges.flat).tolist()
    with pytest.warns(UserWarning, match="sample of the graph"):
        run = coface.train(data, tmp_path, "biscnn", **QUICK)
    np.testing.assert_array_equal(coface.load(tmp_path).embed(data), run.embed(data))
    found, sampled = coface.explain(run, data, [0]), batch.domain.edges.tolist()
    assert found.value == pytest.approx(run.predict(data)[found.column][0], rel=1e-5)
    explained = [cell["nodes"] for cell in found.cells if cell["rank"] == 1]
    assert explained
    assert all(edge in sampled for edge in explained)
    assert coface.prepare(data, "gcn").data.complex.num_cells[1] == edges.shape[1]
    kept = coface.prepare(data, "biscnn", edges_per_node=None).data.complex
    assert kept.num_cells[1] == edges.shape[1]


def test_edges_are_never_left_out_under_their_labels_or_for_an_ensemble(tmp_path):
    with pytest.raises(ValueError, match="auto keeps edges"):
        coface.train(arrays(y=CLASSES), tmp_path, "auto", edges_per_node=2)
    data = arrays(edge_label=EDGES.sum(0) % 2)
    with pytest.raises(ValueError, match="no `edges_per_node` with edge labels"):
        coface.prepare(data, "biscnn", edges_per_node=2)
