"""The default on graphs: a race of recipes, and the ensemble of the best."""

import json
import shutil
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
from samples import CLASSES, EDGES, QUICK, X, arrays, command, random_graphs, slow, triangles

import coface
from coface.data import split_and_code
from coface.data.splits import INNER_FOLDS
from coface.liftings import Lifting
from coface.models.tables import forest
from coface.runs.planning import Options, select
from coface.runs.question import Question, own_cells
from coface.search import entrants, race
from coface.search.portfolio import portfolio
from coface.search.survey import Survey

pytestmark = pytest.mark.usefixtures("plain_ops")
SHORT = {"epochs": 3, "progress": False, "threads": 1}


@pytest.fixture(autouse=True)
def few_trees(monkeypatch):
    monkeypatch.setattr(forest, "_TREES", 15)


def blocks(nodes=1500, columns=3, homophilous=True):
    """Return three classes with weak features, whose neighbours are alike or never are."""
    random = np.random.default_rng(0)
    y, u, v = random.integers(3, size=nodes), *random.integers(nodes, size=(2, 12 * nodes))
    is_kept = y[u] == y[v] if homophilous else y[u] == (y[v] + 1) % 3
    x = random.normal(size=(nodes, columns)) + np.eye(3, columns)[y]
    return {"edge_index": np.stack([u, v])[:, is_kept], "x": x, "y": y}


def board(run):
    return {member["name"]: member for member in run.metrics["members"]}


def test_it_drops_the_weak_and_its_stored_scores_are_those_of_its_predictions():
    data = blocks(columns=70)
    run = coface.train(data, "run", **SHORT)
    metrics, members, again = run.metrics, board(run), coface.load("run")
    assert members["mlp"]["weight"] == 0
    assert "mlp" not in again.members
    assert sum(member["weight"] for member in members.values()) == pytest.approx(1)
    assert metrics["test"]["accuracy"] > 0.9 > 0.7 > members["mlp"]["test"]["accuracy"]
    found, tested = again.predict(data), again.membership.test["id"]
    right = found["prediction"].astype(int) == data["y"]
    assert right[tested].mean() == pytest.approx(metrics["test"]["accuracy"])
    assert again.evaluate(data)["accuracy"] == pytest.approx(metrics["test"]["accuracy"])
    assert len(again.embed(data)) == len(found["uncertainty"]) == 1500
    assert again.experiment.seed == 42
    assert {path.suffix for path in run.folder.rglob("[!.]*.*") if path.is_file()} == {
        ".json",
        ".safetensors",
    }
    data["y"][tested] = 0
    masks = {
        f"{p}_mask": np.isin(range(1500), ids["id"])
        for p, ids in vars(run.membership).items()
        if p in ("train", "test")
    }
    other = coface.train(
        data | masks | {"val_mask": ~np.any([*masks.values()], 0)}, "other", **SHORT
    )
    assert other.blend == run.blend


def test_without_features_the_known_labels_spread_also_to_a_copy_without_them():
    data = blocks()
    del data["x"]
    run = coface.train(data, "run", **SHORT | {"epochs": 1})
    assert run.metrics["test"]["accuracy"] > 0.95
    assert run.metrics["label_inputs"]
    order = np.random.default_rng(0).permutation(1500)
    copy = {"edge_index": order.argsort()[data["edge_index"]], "node_names": order}
    found = coface.load("run").predict(copy)["probability_0"]
    np.testing.assert_allclose(found, run.predict(data)["probability_0"][order], atol=0.05)
    node = run.membership.test["id"][0]
    assert coface.explain(run, data, node).value == pytest.approx(
        run.predict(data)[f"probability_{data['y'][node]}"][node]
    )
    with pytest.warns(UserWarning, match="not the graph of training"):
        run.predict({"edge_index": copy["edge_index"], "num_nodes": 1500})


def test_few_labels_are_dealt_into_folds_and_cells_are_credited(capsys):
    graphs = random_graphs(lambda graph: float(triangles(graph)) + 0.5, 120)
    run = coface.train(graphs, "run", **SHORT)
    assert run.metrics["inner_folds"] == INNER_FOLDS
    assert run.metrics["cells"] == {
        "verdict": "helped",
        "with": "trees",
        "without": "trees-no-cells",
    }
    assert run.metrics["test"]["r2"] > 0.999
    held = [json.loads(p.read_text()) for p in Path("run/members").glob("counts*/split.json")]
    validated = sorted(graph for split in held for graph in split["validation"]["graph"])
    assert validated == sorted(run.membership.train["graph"] + run.membership.validation["graph"])
    assert "Cells helped" in coface.report("run").read_text("utf-8")


def test_it_continues_after_a_kill_and_with_more_epochs(monkeypatch):
    data, train, calls = blocks(), entrants.train_run, []

    def dying(*arguments, **options):
        calls.append(arguments[1])
        if len(calls) == 2:
            raise KeyboardInterrupt
        return train(*arguments, **options)

    whole = coface.train(data, "whole", **SHORT)
    monkeypatch.setattr(entrants, "train_run", dying)
    with pytest.raises(KeyboardInterrupt):
        coface.train(data, "cut", **SHORT | {"epochs": 1})
    assert coface.train(data, "cut", **SHORT).blend == whole.blend
    for change in ({"epochs": 2}, {"seed": 1}, {"time_limit": 5}, {"metric": "f1"}):
        with pytest.raises(ValueError, match="another experiment"):
            coface.train(data, "cut", **SHORT | change)


def test_a_time_limit_leaves_one_network_and_ends_a_single_one():
    run = coface.train(blocks(), "run", time_limit=1e-3, progress=False)
    assert [member["copies"] for member in board(run).values()] == [1]
    assert (run.metrics["stopped"], run.metrics["epochs"]) == ("time", 1)
    single = coface.train(blocks(), "one", "gcn", time_limit=1e-3, progress=False)
    assert (single.metrics["stopped"], single.metrics["epochs"]) == ("time", 1)


def test_a_member_that_diverges_is_left_out(monkeypatch):
    train = entrants.train_run

    def failing(planned, folder, *arguments, **options):
        if folder.name == "sage":
            raise FloatingPointError("Training diverged")
        return train(planned, folder, *arguments, **options)

    monkeypatch.setattr(entrants, "train_run", failing)
    with pytest.warns(UserWarning, match="goes on without sage"):
        assert "sage" not in board(coface.train(blocks(), "run", **SHORT | {"epochs": 1}))


def test_links_are_found_by_their_paths():
    edges = np.array(nx.watts_strogatz_graph(500, 8, 0.1, seed=0).edges).T
    graph = {"edge_index": edges, "x": np.random.default_rng(0).normal(size=(500, 50))}
    run = coface.train(graph, "run", task="link-prediction", **SHORT)
    assert run.metrics["test"]["roc_auc"] > 0.88
    assert run.evaluate(graph)["roc_auc"] == pytest.approx(run.metrics["test"]["roc_auc"])
    found = run.predict(graph, [(300, 305), (5, 250), (305, 300)])["probability_1"]
    assert found[0] == pytest.approx(found[2]) and found[0] > found[1]  # noqa: PT018
    assert len(run.embed(graph, top=1)) == len(run.predict(graph, top=1))


@pytest.mark.parametrize("kind", ["edge", "row", slow("flow"), "cell", "several", "tiny"])
def test_every_kind_of_target_trains_predicts_and_is_explained(kind, monkeypatch):
    monkeypatch.setattr(coface.search.auto, "_SCARCE", 0)
    graph = nx.Graph(EDGES.T.tolist())
    nx.set_node_attributes(graph, dict(enumerate(X[:, 0].tolist())), "size")
    data, options, named = graph, {}, EDGES[:, 0].tolist()
    if kind in ("edge", "row", "flow"):
        data = graph if kind == "edge" else nx.DiGraph(graph)
        options = {"label": "flow"} if kind == "flow" else {}
        for u, v, record in data.edges(data=True):
            record |= {"amount": 1.5 + u, options.get("label", "label"): float(X[u, 0] - X[v, 0])}
        data = (
            nx.DiGraph([e for e in data.edges(data=True) if e[0] < e[1]])
            if kind == "flow"
            else data
        )
    elif kind == "cell":
        from toponetx import CellComplex

        data, cells = (
            CellComplex(graph),
            [c for c in nx.enumerate_all_cliques(graph) if len(c) == 3],
        )
        for cell in cells:
            data.add_cell(cell, rank=2, label="ab"[cell[0] % 2], area=0.5 + cell[0] % 2)
        named = cells[-1]
    elif kind == "several":
        data, named = arrays(y=np.column_stack([CLASSES == 0, X[:, 0] > 0]).astype(int)), 7
    else:
        data, named = {"edge_index": [[0], [1]], "x": X[:7], "y": [0, 1, 0, 1, 0, 1, 2]}, 6
    run = coface.train(data, "run", **options, **SHORT | {"epochs": 1})
    assert run.coding.task.level == {"several": "node", "tiny": "node"}.get(kind, kind)
    assert ("trees" in board(run)) == (kind != "flow")
    first = next(iter(run.metrics["test"]))
    assert coface.load("run").evaluate(data)[first] == pytest.approx(
        run.metrics["test"][first], 1e-4
    )
    found = coface.explain(run, data, named)
    if kind == "flow":  # A known flow is explained as if it were blank.
        del data.edges[named]["flow"]
    assert np.isclose(run.predict(data)[found.column], found.value, atol=1e-5).any()


def candidates(data):
    graphs, task = select(coface.read(data), Options(), {})
    coded, split, coding = split_and_code(graphs, task, own_cells(graphs))
    survey = Survey.of(Question(graphs, coding, coded, np.zeros(0, int)), split, Lifting())
    return {candidate.name: candidate for candidate in portfolio(survey)}


def test_the_list_follows_the_data():
    assert {"appnp", "kernel-smoothed"} <= candidates(blocks(columns=70)).keys()
    assert {"appnp", "kernel-smoothed"}.isdisjoint(candidates(blocks(1500, 70, homophilous=False)))
    many = candidates(blocks(5000) | {"y": np.arange(5000) % 1000})
    assert "trees" not in many
    assert many["belief"].seconds > 100 * many["sage"].seconds


def test_a_member_is_behind_only_beyond_the_noise():
    errors = (
        np.random.default_rng(0).normal(size=(3, 4000, 1)) * np.array([1, 1.01, 1.2])[:, None, None]
    )
    assert race._within(dict(zip("abc", errors, strict=True)), 0.03) == {"a", "b"}


def test_one_network_is_the_default_for_its_settings_and_for_its_folder():
    data = arrays(y=CLASSES)
    assert coface.train(data, "narrow", **QUICK).experiment.model == "belief"
    coface.cross_validate(data, "old", "single", splits=[0], **SHORT)
    shutil.copytree("old/split-0", "one")
    assert coface.train(data, "one", **SHORT | {"epochs": 4}).metrics["epochs"] == 4
    assert coface.cross_validate(data, "old", splits=[0, 1], **SHORT)["model"] == "belief"
    assert not Path("old/split-1/members").exists()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--model", "auto", "--set", "heads=2"], "Unknown setting 'heads'"),
        (["--model", "auto", "--preset", "small"], "no preset with auto"),
        (["--time-limit", "0"], "more than 0 seconds"),
        (["--epochs", "0"], "epochs"),
        (["--metric", "rmse"], "metric to monitor"),
        (["--model", "gcn", "--scheduler", "somewhere"], "no scheduler"),
    ],
)
def test_refusals(options, cause, capsys):
    np.savez("data.npz", **arrays(y=CLASSES))
    assert command("train", "data.npz", "--out", "run", *options) == 1
    assert cause in capsys.readouterr().err
    assert not Path("run").exists()
