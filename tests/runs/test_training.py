"""From data to predictions: tasks, splits, run folders, and continuing after an interruption."""

import csv
import errno
import json
import shutil

import networkx as nx
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from samples import (
    as_tables,
    communities,
    lifted,
    random_graphs,
    same_weights,
    triangles,
    write,
)

import coface
from coface.complexes import find_edges
from coface.data import Categories, Graphs, Part, StoredSplit, infer_task, split_and_code
from coface.data.splits import deal
from coface.locations import cache_folder
from coface.storage import formats
from coface.training import TrainConfig, loop
from coface.training.stopping import Epoch, History

QUICK = {"model": "gcn", "width": 16, "epochs": 3}


def prepared(data, task=None, **options):
    graphs = coface.read(data)
    return split_and_code(graphs, infer_task(graphs, task), coface.Lifting(), **options)


def test_tables_to_predictions_on_another_machine(tmp_path):
    graph = communities()
    truth = dict(graph.nodes(data="label"))
    for node in list(graph)[::3]:
        graph.nodes[node]["label"] = ""
    folder = as_tables(graph, tmp_path / "data")
    run = coface.train(folder, tmp_path / "run", "single", epochs=60)
    assert run.evaluate(folder)["accuracy"] == run.metrics["test"]["accuracy"]
    shutil.move(tmp_path / "run", tmp_path / "moved")
    # The new file has its rows and columns in another order, and no labels.
    rows = [f"{r['colour']};{n};{r['size']}\n" for n, r in reversed(list(graph.nodes.items()))]
    write(folder, nodes="Colour;ID;Size\n" + "".join(rows))
    found = coface.load(tmp_path / "moved").predict(folder)
    assert list(found.columns) == [
        "id",
        "prediction",
        *(f"probability_{c}" for c in ("ant", "bee", "cat")),
    ]
    assert list(found["id"]) == list(graph)[::-1]
    assert (
        np.mean([truth[n] == p for n, p in zip(found["id"], found["prediction"], strict=True)])
        > 0.9
    )
    write(folder, nodes="id,colour\n" + "".join(f"{node},red\n" for node in graph))
    with pytest.raises(ValueError, match="'size', which the model was trained with, is missing"):
        coface.load(tmp_path / "moved").predict(folder)


def test_formulas_stay_text_and_numbers_stay_numbers(tmp_path):
    ids = ["=1+1", "+x", "-5", "@a", "-2+3", "007", "1e3", "a=b", "-1.5"]
    graph = nx.path_graph(ids)
    nx.set_node_attributes(graph, dict(zip(ids, ["-1", "=A1"] * 5, strict=False)), "label")
    coface.train(graph, tmp_path / "run", **QUICK).predict(graph).to_csv(tmp_path / "out.csv")
    rows = list(csv.DictReader((tmp_path / "out.csv").read_text().splitlines()))
    assert [r["id"] for r in rows] == [
        "'=1+1",
        "'+x",
        "-5",
        "'@a",
        "'-2+3",
        "007",
        "1e3",
        "a=b",
        "-1.5",
    ]
    assert {row["prediction"] for row in rows} <= {"-1", "'=A1"}


@pytest.mark.parametrize("weights", [(1, 0, 0), (0, 1, 0), (0, 0, 1), (0.5, -2, 3)])
def test_the_count_readout_learns_any_mix_of_counts(weights, tmp_path):
    def label(graph):
        sizes = [len(clique) for clique in nx.enumerate_all_cliques(graph)]
        return float(np.dot(weights, [sizes.count(size) for size in (2, 3, 4)]))

    graphs = coface.read(random_graphs(label))
    shuffled = np.random.default_rng(0).permutation(60)
    graphs.splits = [StoredSplit("graph", *np.split(shuffled, [40, 50]))]
    run = coface.train(graphs, tmp_path, "single", max_rank=3, task="regression", epochs=2)
    larger = [nx.gnp_random_graph(30, 0.5, seed=seed) for seed in range(3)]
    np.testing.assert_allclose(
        run.predict(larger)["prediction"], list(map(label, larger)), rtol=1e-3
    )


@pytest.mark.parametrize("readout", ["counts", "fitted_counts"])
@pytest.mark.slow
def test_graph_regression_learns_what_counts_do_not_give(readout, tmp_path):
    graphs = random_graphs(lambda graph: 1000 + sum(d == 2 for _, d in graph.degree) / 2, 200)
    run = coface.train(graphs, tmp_path, readout=readout, epochs=40, batch_size=8, layers=2)
    assert run.metrics["test"]["mse"] < 0.2 * np.var([graph.graph["label"] for graph in graphs])


def test_edge_labels_come_back_in_input_order(tmp_path):
    rows = [("d", "c"), ("a", "b"), ("b", "d"), ("c", "a"), ("a", "d"), ("c", "b")]
    text = "".join(f"{u},{v},{n % 2}\n" for n, (u, v) in enumerate(rows)) + "b,a,1\n"
    folder = write(tmp_path / "data", edges="source,target,label\n" + text)
    found = coface.train(folder, tmp_path / "run", **QUICK).predict(folder)
    assert list(zip(found["source"], found["target"], strict=True)) == rows
    write(folder, edges="source,target,label\n" + text + "a,b,0\n")
    with pytest.raises(ValueError, match="is listed with different labels"):
        coface.load(tmp_path / "run").evaluate(folder)
    assert len(coface.train(folder, tmp_path / "other", **QUICK).predict(folder)) == 8


def test_edge_classification_learns(tmp_path):
    graph = communities(150)
    for u, v, record in graph.edges(data=True):
        record["label"] = "bee" in (graph.nodes[u]["label"], graph.nodes[v]["label"])
    run = coface.train(graph, tmp_path, "biscnn", task="edge-classification", width=16, epochs=80)
    assert run.metrics["test"]["roc_auc"] > 0.9


@pytest.mark.usefixtures("either_ops")
def test_a_predicted_flow_turns_with_its_edge(tmp_path):
    graph = nx.DiGraph(
        (v, u) if (u + v) % 2 else (u, v) for u, v in nx.gnm_random_graph(40, 150, 0).edges
    )
    nx.set_node_attributes(graph, {node: np.sin(node) for node in graph}, "height")
    nx.set_edge_attributes(graph, {(u, v): np.sin(u) - np.sin(v) for u, v in graph.edges}, "flow")
    run = coface.train(graph, tmp_path, "single", label="flow", label_inputs=False, epochs=150)
    assert run.metrics["task"] == "flow-regression"
    assert run.metrics["test"]["mse"] < 0.05

    def flows(graph):
        found = run.predict(graph).columns
        return {(u, v): flow for u, v, flow, *_ in zip(*found.values(), strict=True)}

    forward, backward = flows(graph), flows(graph.reverse())
    assert all(backward[v, u] == pytest.approx(-flow, abs=1e-5) for (u, v), flow in forward.items())


def test_flow_inputs_ignore_how_edges_and_nodes_are_listed():
    def inputs(order, edges, flow):
        data = {"edge_index": np.argsort(order)[edges], "x": np.array(order)[:, None], "flow": flow}
        coded = prepared(data | {"y": np.arange(4.0)})[0]
        return coded.inputs[0][np.argsort(order)].tolist(), sorted(coded.inputs[1].tolist())

    edges, flow = np.array([[0, 1, 2], [1, 2, 3]]), np.array([1.0, -2, 4])
    assert inputs([0, 1, 2, 3], edges, flow) == inputs([2, 0, 3, 1], edges[::-1], -flow)
    assert inputs([0, 1, 2, 3], edges, flow) != inputs([0, 1, 2, 3], edges, -flow)


@pytest.mark.parametrize("cells", ["lifted", "given"])
def test_a_held_out_link_leaks_through_no_cell(cells):
    graph = nx.gnp_random_graph(30, 0.4, seed=0)
    data, split, _ = prepared(graph if cells == "lifted" else lifted(graph), "link-prediction")
    assert [graph.has_edge(*pair) for pair in data.pairs.T.tolist()] == data.targets.astype(
        bool
    ).tolist()
    assert (find_edges(data.complex, data.pairs) == -1).all()
    assert len({tuple(pair) for pair in data.pairs.T.tolist()}) == sum(p.items.sum() for p in split)
    graph.remove_edges_from(data.pairs.T.tolist())
    assert data.complex.num_cells == (30, graph.number_of_edges(), triangles(graph))
    np.testing.assert_allclose(
        data.inputs[0][:, 0], np.log1p([d for _, d in graph.degree]), rtol=1e-6
    )


def test_link_prediction(tmp_path):
    graph = communities(150)
    run = coface.train(graph, tmp_path / "run", "single", task="link-prediction", epochs=60)
    assert run.metrics["test"]["roc_auc"] > 0.65
    asked = write(tmp_path, pairs="source,target\nn140,n2\nn2,n140\nn0,n1\n") / "pairs.csv"
    found = run.predict(graph, asked)
    assert list(found["source"]) == ["n140", "n2", "n0"]
    assert found["probability_1"][0] == pytest.approx(found["probability_1"][1])
    assert found["probability_1"][0] < found["probability_1"][2]
    near = run.predict(graph, top=len(graph))
    assert len(near) == nx.power(graph, 2).number_of_edges() - graph.number_of_edges()


def test_noisy_predictions_repeat_in_any_order(tmp_path):
    graphs = random_graphs(lambda graph: len(graph) % 2, 12)
    run = coface.train(graphs, tmp_path, "airtnn", preset="published", width=8, epochs=1)
    run.calibration = None
    forward, backward = (run.predict(g)["probability_1"] for g in (graphs, graphs[:2:-1]))
    assert forward[3:].tolist() == backward[::-1].tolist()
    # Alone in a plain batch, with the same seed, a graph meets the same channel.
    data = run.coding.encode(run.read(graphs), run.experiment.config.rule)
    for graph in (0, 7):
        [(logits, _)] = run.outputs(data, Part(np.array([graph]), np.ones(12, bool)), None)
        assert forward[graph] == pytest.approx(logits.softmax(1)[0, 1].item(), abs=1e-6)
    ideal = run.with_channel(ideal=True).predict(graphs)["probability_1"]
    assert forward != pytest.approx(ideal, abs=1e-3)


def test_label_inputs_are_marked_and_help(tmp_path):
    graph = communities(150)
    for _, record in graph.nodes(data=True):
        del record["size"]
    run = coface.train(graph, tmp_path / "a", "gcn", label_inputs=True, epochs=60)
    assert run.metrics["label_inputs"]
    assert run.metrics["test"]["accuracy"] > 0.8


@pytest.mark.parametrize(
    ("labels", "task"),
    [
        (["1", "2.0", "2", "4"], "node-classification"),
        (["0.5", "2", "3", "4"], "node-regression"),
        ([str(n % 200) for n in range(1000)], "node-classification"),
        ([str(n * n) for n in range(30)], "node-regression"),
    ],
)
def test_the_task_follows_from_the_labels(labels, task):
    graphs = Graphs.build([], len(labels), nodes={"label": Categories.of(labels, guessed=True)})
    found = infer_task(graphs)
    assert found.name == task
    assert found.outputs == (1 if found.is_regression else len(set(map(float, labels))))


def test_features_are_scaled_from_the_training_graphs_alone():
    graphs = random_graphs(lambda graph: len(graph) % 2, 20)
    for number, graph in enumerate(graphs):
        nx.set_node_attributes(graph, number**2, "x")
    data, split, _ = prepared(graphs)
    training = data.inputs[0][data.complex.rows(0, split.train.graphs)]
    assert (training.mean(), training.std()) == pytest.approx((0, 1), abs=1e-5)


@given(st.lists(st.integers(0, 3), min_size=20, max_size=200), st.integers(2, 10))
def test_folds_partition_the_items_and_keep_each_class_share(strata, folds):
    strata = np.array(strata)
    splits = [deal(strata, number, folds) for number in range(folds)]
    assert sorted(np.concatenate([test for *_, test in splits])) == list(range(len(strata)))
    for parts, share in [*((parts, 1 / folds) for parts in splits), (deal(strata, 3, None), 0.15)]:
        assert sorted(np.concatenate(parts)) == list(range(len(strata)))
        tested = np.bincount(strata[parts[2]], minlength=4)
        assert np.abs(tested - share * np.bincount(strata, minlength=4)).max() <= 1.5


def test_cross_validation_gives_mean_and_deviation(tmp_path):
    summary = coface.cross_validate(random_graphs(lambda g: len(g) % 2), tmp_path, folds=3, **QUICK)
    scores = [coface.load(tmp_path / f"split-{k}").metrics["test"]["roc_auc"] for k in range(3)]
    assert summary["test"]["roc_auc"] == pytest.approx(np.mean(scores))
    assert summary["test_deviation"]["roc_auc"] == pytest.approx(np.std(scores, ddof=1))
    with pytest.raises(ValueError, match=r"several runs.*split-0"):
        coface.load(tmp_path)


def test_the_protocols_schedule_and_stopping_rule():
    config, history = TrainConfig(), History("accuracy")
    assert [config.rate(epoch) for epoch in (0, 49, 50, 100)] == [1e-3, 1e-3, 5e-4, 2.5e-4]
    for score in [0.1, 0.5, *[0.5] * 10]:
        assert history.stopped(config) is None
        history.epochs.append(Epoch(0, 0, score, 0, 0))
    assert (history.stopped(config), history.best) == ("patience", 1)
    history.epochs[2:] = [Epoch(0, 0, np.nan, 0, 0)]
    assert (history.stopped(config), history.best) == ("diverged", 1)


def test_the_best_epoch_is_restored(tmp_path):
    run = coface.train(
        communities(),
        tmp_path,
        **QUICK | {"epochs": 99},
        monitor="loss",
        patience=2,
        learning_rate=0.3,
    )
    found = run.metrics
    assert found["best_epoch"] == found["epochs"] - 2
    prepared = coface.prepare(communities(), start_from=run)
    assert prepared.score()["loss"] == pytest.approx(min(found["history"]["score"]))


def test_three_epochs_and_three_more_equal_six(tmp_path):
    graphs, state = random_graphs(lambda graph: len(graph) % 2), torch.get_rng_state()
    options = {"model": "airtnn", "width": 8, "output_dropout": 0.2, "halve_every": 2}
    whole = coface.train(graphs, tmp_path / "a", epochs=6, **options)
    coface.train(graphs, tmp_path / "b", epochs=3, **options)
    continued = coface.train(graphs, tmp_path / "b", epochs=6, **options)
    assert same_weights(whole, continued)
    for key in ("best_epoch", "test"):
        assert whole.metrics[key] == continued.metrics[key]
    assert whole.metrics["history"]["train_loss"] == continued.metrics["history"]["train_loss"]
    assert torch.equal(state, torch.get_rng_state())


def test_a_full_disk_loses_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "SECONDS_BETWEEN_CHECKPOINTS", 0)
    graph, save = communities(), formats.save_file
    whole = coface.train(graph, tmp_path / "a", **QUICK)

    def fill_up(arrays, path, header):
        if len(arrays.get("epochs", ())) == 2:
            path.write_bytes(b"half")
            raise OSError(errno.ENOSPC, "No space left on device")
        save(arrays, path, header)

    with monkeypatch.context() as patch:
        patch.setattr(formats, "save_file", fill_up)
        with pytest.raises(OSError, match="No space"):
            coface.train(graph, tmp_path / "b", **QUICK)
    assert len(formats.read_arrays(tmp_path / "b" / "state.safetensors")["epochs"]) == 1
    assert same_weights(whole, coface.train(graph, tmp_path / "b", **QUICK))


@pytest.mark.parametrize(
    "change",
    [{"seed": 1}, {"width": 8}, {"epochs": 2}, {"model": "mpsn"}, {"data": communities(seed=1)}],
)
def test_a_folder_with_another_experiment_is_refused(change, tmp_path):
    options = QUICK | {"data": communities(), "out": tmp_path}
    coface.train(**options)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(ValueError, match=f"another experiment: its {next(iter(change))}"):
        coface.train(**options | change)
    assert before == {path: path.read_bytes() for path in tmp_path.iterdir()}


def test_damaged_run_files_are_named(tmp_path):
    coface.train(communities(), tmp_path, **QUICK)
    weights, description = tmp_path / "model.safetensors", tmp_path / "experiment.json"
    content = weights.read_bytes()
    for damaged in (content[:-9], content[:-4] + b"\1\2\3\4"):
        weights.write_bytes(damaged)
        with pytest.raises(ValueError, match=r"model\.safetensors is damaged"):
            coface.load(tmp_path)
    description.write_text(json.dumps(json.loads(description.read_text()) | {"format": 99}))
    with pytest.raises(ValueError, match="has format 99"):
        coface.load(tmp_path)


def test_the_cache_is_never_stale_and_never_needed(tmp_path, monkeypatch):
    monkeypatch.setenv("COFACE_CACHE", str(tmp_path / "cache"))

    def count(last):
        path = "".join(f"n{node},n{node + 1},0\n" for node in range(1000))
        edges = f"source,target,label\na,b,0\nb,c,1\nc,d,0\n{path}{last},1\n"
        return prepared(write(tmp_path / "data", edges=edges))[0].complex.num_cells[2]

    assert (count("a,c"), count("a,d"), count("a,c")) == (1, 0, 1)
    entries = list(cache_folder().rglob("*.safetensors"))
    assert len(entries) == 2
    for entry in entries:
        entry.write_bytes(entry.read_bytes()[:-8] + b"\x7f" * 8)
    assert (count("a,c"), count("a,d")) == (1, 0)
    monkeypatch.setenv("COFACE_CACHE", str(tmp_path / "data" / "edges.csv" / "cache"))
    with pytest.warns(UserWarning, match="without the cache"):
        assert count("a,c") == 1


def test_a_small_graph_leaves_no_file_in_the_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("COFACE_CACHE", str(tmp_path / "cache"))
    edges = "source,target,label\na,b,0\nb,c,1\nc,d,0\na,c,1\n"
    assert prepared(write(tmp_path / "data", edges=edges))[0].complex.num_cells[2] == 1
    assert not list(cache_folder().rglob("*.safetensors"))


def test_a_step_that_cannot_fit_in_memory_is_refused(tmp_path):
    with pytest.raises(ValueError, match=r"needs about .* GB.*Lower max_rank"):
        coface.train(communities(), tmp_path, "biscnn", width=10**9)


@pytest.mark.parametrize(("features", "model"), [(255, "belief"), (256, "gcn")])
@pytest.mark.usefixtures("plain_ops")
def test_the_default_model_follows_the_kind_of_data(features, model, tmp_path):
    data = {"edge_index": [[0], [1]], "x": np.eye(20, features), "y": np.arange(20) % 2}
    assert coface.train(data, tmp_path, "single", epochs=1).metrics["model"] == model


def test_graph_classification_defaults_to_gcn(tmp_path):
    graphs = random_graphs(lambda graph: len(graph) % 2)
    assert coface.train(graphs, tmp_path, "single", epochs=1).metrics["model"] == "gcn"
