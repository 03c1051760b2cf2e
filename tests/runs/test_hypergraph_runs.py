"""Training, predicting and explaining on hypergraphs and points."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from samples import CLASSES, EDGES, QUICK, X, arrays, command, csv_text, slow, write

import coface
from coface.data.hyperedges import set_keys
from coface.models.tables import forest

pytestmark = [pytest.mark.usefixtures("plain_ops"), pytest.mark.filterwarnings("ignore")]
LEARN = QUICK | {"epochs": 40, "width": 16, "learning_rate": 0.02}


def teams(count=150, nodes=90):
    """Return people of three kinds with a noisy hint at it, and teams that are of one kind."""
    random, kinds = np.random.default_rng(0), np.arange(nodes) % 3
    own = random.integers(3, size=count)
    members = [random.choice(np.flatnonzero(kinds == k), random.integers(2, 7), False) for k in own]
    hints = {f"hint{k}": (kinds == k) + random.normal(0, 0.8, nodes) for k in range(3)}
    rows = [(f"t{team}", f"p{node}") for team, people in enumerate(members) for node in people]
    pay = random.normal(size=count)
    return {
        "incidences": pd.DataFrame(rows, columns=["hyperedge", "id"]),
        "nodes": pd.DataFrame({"id": [f"p{n}" for n in range(nodes)], "kind": kinds} | hints),
        "hyperedges": pd.DataFrame(
            {"hyperedge": [f"t{n}" for n in range(count)], "pay": pay, "rich": pay + own > 1}
        ),
    }


def shuffled(frames):
    return {name: frame.sample(frac=1, random_state=0) for name, frame in frames.items()}


def by_id(predictions, key, column):
    return pd.Series(predictions[column], predictions[key]).sort_index()


@pytest.mark.parametrize("model", ["edgnn", "appnp", "gin", "sccnn"])
def test_nodes_learn_from_their_hyperedges_in_any_order_of_rows(model):
    frames = teams()
    run = coface.train(frames, "run", model, label="kind", exclude=["rich"], **LEARN)
    assert run.metrics["test"]["accuracy"] > 0.9
    assert run.experiment.config.lifting == {"gin": "clique", "sccnn": "closure"}.get(model, "khop")
    again = coface.load("run")
    first, second = (
        by_id(again.predict(f), "id", "probability_0") for f in (frames, shuffled(frames))
    )
    np.testing.assert_allclose(first, second, atol=1e-4)
    assert again.evaluate(shuffled(frames))["items"] == again.evaluate(frames)["items"] < 20


@pytest.mark.parametrize("model", ["unignn2", "gcn"])
def test_hyperedges_learn_from_their_members_and_their_own_columns(model):
    frames = teams()
    run = coface.train(frames, "run", model, label="rich", categories=["kind"], **LEARN)
    assert run.metrics["task"] == "hyperedge-classification"
    assert run.metrics["test"]["roc_auc"] > 0.85
    other = shuffled(frames)
    found = run.predict(other)
    assert found["hyperedge"].tolist() == other["hyperedges"]["hyperedge"].tolist()
    expected = by_id(run.predict(frames), "hyperedge", "probability_true")
    np.testing.assert_allclose(by_id(found, "hyperedge", "probability_true"), expected, atol=1e-4)
    assert run.evaluate(other)["roc_auc"] == pytest.approx(run.metrics["test"]["roc_auc"])
    explained = coface.explain(run, frames, "t3", out="why.html")
    assert explained.features["kind"] and explained.features["pay"]  # noqa: PT018


def test_the_role_of_each_member_counts():
    random = np.random.default_rng(0)
    sizes, pairs = random.normal(size=80), random.permutation(np.argwhere(np.tri(80, k=-1)))[:300]
    rows = {
        "hyperedge": np.arange(300).repeat(2),
        "id": pairs.ravel(),
        "role": ["head", "tail"] * 300,
    }
    frames = {
        "incidences": pd.DataFrame(rows),
        "nodes": pd.DataFrame({"id": range(80), "size": sizes}),
        "hyperedges": pd.DataFrame({"hyperedge": range(300), "label": np.greater(*sizes[pairs.T])}),
    }
    assert coface.train(frames, "run", "edgnn", **LEARN).metrics["test"]["roc_auc"] > 0.95


def test_new_hyperedges_are_asked_about_unseen_and_predicted():
    frames = teams()
    frames["incidences"] = pd.concat(
        [frames["incidences"].assign(hyperedge=lambda f, c=c: f.hyperedge + c) for c in "ab"]
    )
    del frames["hyperedges"]
    options = {"task": "link-prediction", "categories": ["kind"]}
    data = coface.prepare(frames, "edgnn", **options).data
    asked, visible = set_keys(data.sets.members), set_keys(data.complex.members)
    assert not np.isin(asked, visible).any()
    assert (np.isin(asked, set_keys(coface.read(frames).domain.members)) == data.targets).all()
    assert np.array_equal(*(np.sort(data.sets.members.counts[data.targets == k]) for k in (0, 1)))

    run = coface.train(frames, "run", "edgnn", **options, **LEARN)
    assert run.metrics["task"] == "hyperedge-prediction"
    assert run.evaluate(shuffled(frames))["roc_auc"] == pytest.approx(
        run.metrics["test"]["roc_auc"]
    )
    named = [["p0", "p1", "p2", "p4"], ["p0", "p3", "p6", "p9"]]
    mixed, alike = run.predict(frames, named)["probability_1"]
    assert mixed < 0.5 < alike
    assert len(run.embed(frames, named)) == 2
    found = run.predict(frames, top=1)
    assert 0 < len(found) == len(run.embed(frames, top=1)) <= 90
    assert (np.diff(found["probability_1"]) <= 0).all()
    known = frames["incidences"].groupby("hyperedge")["id"].agg(frozenset)
    assert {frozenset(nodes.split()) for nodes in found["nodes"]}.isdisjoint(known)
    assert coface.explain(run, frames, named[1]).value == pytest.approx(alike, abs=1e-5)
    with pytest.raises(ValueError, match="'nobody', which is not a node"):
        run.predict(frames, [["p0", "nobody"]])
    with pytest.raises(ValueError, match="has learnt from"):
        coface.train(frames, "other", start_from=run, split=1, **options, progress=False)


@pytest.mark.parametrize("task", ["kind", slow("rich"), "hyperedge-prediction", "whole"])
def test_every_command_works_on_a_hypergraph(task, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(forest, "_TREES", 5)
    frames = teams(60, 30)
    if task == "whole":  # Twenty hypergraphs, of which half have only pairs.
        rows = [(g, e, (e + n) % 6) for g in range(20) for e in range(6) for n in range(2 + g % 2)]
        frames = {"incidences": pd.DataFrame(rows, columns=["graph", "hyperedge", "id"])}
        frames["graphs"] = pd.DataFrame({"graph": range(20), "whole": np.arange(20) % 2})
    write(tmp_path / "data", **{name: frame.to_csv(index=False) for name, frame in frames.items()})
    goal = ("--task", task) if "prediction" in task else ("--label", task)
    assert command("train", "data", *goal, "--epochs", 1, "--threads", 1, "--out", "run") == 0
    assert {"trees", "edgnn"} <= {row["name"] for row in coface.load("run").metrics["members"]}
    for _ in range(2):
        assert command("predict", "run", "data", "--out", "found.csv") == 0
    item = {"kind": ["p1"], "rich": ["t1"], "whole": [1]}.get(task, ["p0", "p1", "p2"])
    assert command("explain", "run", "data", "--id", *item, "--out", "why.html") == 0
    assert "hyperedge" in capsys.readouterr().out.split("Cells")[-1]
    if task == "kind":
        assert command("inspect", "data", *goal, "--plot", "data.png") == 0
        quick = "--epochs", 1, "--seed", 0, "--workers", 1, "--out", "table"
        assert command("compare", "data", *goal, "--models", "gcn", "unignn2", *quick) == 0


def test_the_hyperedge_that_decides_is_explained():
    """A person has the label 1 if one of its teams has a marked member."""
    random = np.random.default_rng(0)
    members, marked = np.argsort(random.random((120, 150)))[:, :3], random.random(150) < 0.12
    label = np.isin(np.arange(150), members[marked[members].any(1)]).astype(int)
    index = np.stack([members.ravel(), np.arange(120).repeat(3)])
    data = {"hyperedge_index": index, "x": marked[:, None].astype(float), "y": label}
    run = coface.train(data, "run", "edgnn", layers=1, **LEARN)
    deciding = [np.flatnonzero((members == n).any(1) & marked[members].any(1)) for n in range(150)]
    node = next(n for n in range(150) if len(deciding[n]) == 1 and not marked[n])
    found = coface.explain(run, data, node, column="probability_1")
    assert next(c for c in found.cells if c["rank"] == 1)["hyperedge"] == deciding[node][0]


@pytest.mark.parametrize("model", ["allsettransformer", "edgnn", "unignn2", "residual"])
def test_a_huge_hyperedge_costs_memory_in_proportion_to_its_size(model):
    count = 100_000
    index = np.hstack([[np.arange(count), np.zeros(count, int)], [[0, 1], [1, 1]]])
    data = {"hyperedge_index": index, "y": np.arange(count) % 2}
    tracemalloc.start()
    prepared = coface.prepare(data, model, width=4, layers=1, device="cpu")
    assert prepared.loss(next(prepared.batches())).isfinite()
    assert tracemalloc.get_traced_memory()[1] < 1000 * count
    tracemalloc.stop()


def test_a_model_of_hypergraphs_keeps_the_columns_of_the_edges_that_it_replaces():
    weights = np.random.default_rng(0).normal(size=EDGES.shape[1])
    data = arrays(edge_weight=weights, edge_label=(weights > 0).astype(int))
    assert coface.train(data, "run", "edgnn", hops=2, **LEARN).metrics["test"]["roc_auc"] > 0.85


@pytest.mark.parametrize(("lifting", "model"), [(None, "scn"), ("rips", "gin"), ("knn", "edgnn")])
def test_a_run_on_points_joins_new_points_alike(lifting, model, tmp_path):
    x, y = np.random.default_rng(0).random((2, 60))
    folder = write(
        tmp_path / "a", nodes=csv_text({"id": range(60), "x": x, "y": y, "label": x > y})
    )
    run = coface.train(folder, "run", model, **QUICK | ({"lifting": lifting} if lifting else {}))
    new = pd.DataFrame({"id": range(60), "x": x, "y": y})[::-1]
    first, second = (
        by_id(coface.load("run").predict(d), "id", "probability_True") for d in (folder, new)
    )
    np.testing.assert_allclose(first.rename(int).sort_index(), second, atol=1e-5)
    assert run.coding.layout.point_lifting == (lifting or "delaunay")


def test_a_run_refuses_another_kind_of_data():
    graph, points = arrays(y=CLASSES), {"x": X, "pos": X[:, :2]}
    run = coface.train(graph, "run", "edgnn", **QUICK)
    with pytest.raises(ValueError, match="is for graphs, and the data holds hypergraphs"):
        run.predict({"hyperedge_index": EDGES, "x": X})
    with pytest.raises(ValueError, match="lists nodes alone"):
        run.predict(points)
    for model, settings, message in [
        ("gin", {"lifting": "khop"}, "reads no hyperedges"),
        ("edgnn", {"max_rank": 2}, "hyperedges have rank 1"),
        ("residual", {"lifting": "khop", "convolution": "attention"}, "weighs pairs"),
        ("gcn", {"radius": 1.0}, "is for --lifting delaunay"),
    ]:
        with pytest.raises(ValueError, match=message):
            coface.prepare(graph, model, **settings)
    with pytest.raises(ValueError, match="replaces the edges and the 2-cells"):
        coface.configure("appnp", lifting="khop").build(
            coface.Problem(features=1, outputs=2, level="cell")
        )
