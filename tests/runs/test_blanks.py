"""Filling in blank flows and values, with the known ones as inputs."""

import itertools

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose
from samples import QUICK, lifted, slow

import coface
from coface.models.blanks.balance import Laws, Pipes, balanced
from coface.ops import solving

pytestmark = [
    pytest.mark.usefixtures("plain_ops"),
    pytest.mark.filterwarnings("ignore::UserWarning"),
]
GRID = lifted(nx.convert_node_labels_to_integers(nx.grid_2d_graph(9, 9)))
B = GRID.boundary(1).to_scipy().toarray()
NODES, EDGES = B.shape
PLAIN = {"model": "hodge", "rounds": 0, "epochs": 1, "progress": False}


def pipes(seed=0, blank=0.4):
    """Return the tables of a water network with known demands, and all of its flows."""
    random = np.random.default_rng(seed)
    size, demand = np.random.default_rng(0).lognormal(0, 1, EDGES), random.gamma(2, 1, NODES)
    demand[[0, 50]] -= demand.sum() / 2
    flow = size * (B.T @ np.linalg.lstsq(B * size @ B.T, demand, rcond=None)[0])
    edges = pd.DataFrame({"source": GRID.edges[:, 0], "target": GRID.edges[:, 1], "size": size})
    edges["flow"] = np.where(random.random(EDGES) < blank, np.nan, flow)
    nodes = pd.DataFrame({"id": range(NODES), "height": random.normal(size=NODES), "use": demand})
    return {"nodes": nodes, "edges": edges}, flow


def least_squares(data):
    """Return the smallest flows that conserve."""
    flow = data["edges"].flow.fillna(0).to_numpy().copy()
    is_blank = data["edges"].flow.isna().to_numpy()
    flow[is_blank] = np.linalg.pinv(B[:, is_blank]) @ (data["nodes"].use - B @ flow)
    return flow


def error(found, flow):
    return np.square(found - flow).mean()


def test_the_balanced_flow_minimises_its_stated_sum():
    random = np.random.default_rng(0)
    c, drift, swirl, measured = random.uniform(0.5, 2, (4, EDGES))
    (demand, slack), known = random.uniform(0.5, 2, (2, NODES)), random.random(EDGES) < 0.5
    downhill, noise, eye, zeros = 0.7, 0.3, np.eye(EDGES), np.zeros((EDGES, NODES))
    terms = [
        (np.hstack([0 * eye, B.T]), 0 * c, c / downhill),
        (np.hstack([eye, -c[:, None] * B.T]), drift, 1 / swirl),
        (np.hstack([B, zeros[:NODES]]), demand, 1 / slack),
        (np.hstack([eye, zeros]), measured, known / noise),
    ]
    matrix, right, weights = map(np.concatenate, zip(*terms, strict=True))
    expected = np.linalg.lstsq(matrix * weights[:, None] ** 0.5, right * weights**0.5, rcond=None)[
        0
    ]
    laws = Laws(
        *(torch.tensor(np.float64(x)) for x in (c, downhill, drift, swirl, demand, slack, noise))
    )
    ends = Pipes(GRID.edges.T.astype(np.int64), NODES)
    found = balanced(ends, laws, torch.tensor(measured), torch.tensor(1.0 * known))
    assert_allclose(found, expected[:EDGES], atol=1e-6)


@pytest.mark.slow
def test_the_default_halves_the_error_of_least_squares_and_keeps_to_the_laws():
    data, flow = pipes(blank=0.6)
    run = coface.train(data, "run", label="flow", epochs=40, progress=False)
    found, known = run.predict(data), data["edges"].flow.notna().to_numpy()
    assert error(found["prediction"], flow) < error(least_squares(data), flow) / 2
    assert_allclose(B @ found["prediction"], data["nodes"].use, atol=1e-3)
    for column in ("prediction", "lower", "upper"):
        assert (found[column][known] == flow[known]).all()
    assert (found["upper"] > found["lower"])[~known].all()
    assert {member["name"] for member in run.metrics["members"]} == {"least-squares", "hodge"}
    assert coface.load("run").evaluate(data)["mse"] == pytest.approx(run.metrics["test"]["mse"])


@pytest.mark.parametrize(("unit", "factor"), [(1, 1), (1e-9, -1), (1e8, 3.6)])
def test_least_squares_finds_the_demand_in_any_unit_and_is_exact(unit, factor):
    data, flow = pipes(blank=0.1)
    data["edges"].flow *= unit
    data["nodes"].use *= unit * factor
    found = coface.train(data, "run", label="flow", **PLAIN).predict(data)
    assert_allclose(found["prediction"] / unit, flow, atol=1e-3)


def test_a_source_whose_demand_is_blank_takes_up_the_rest():
    data, flow = pipes(blank=0.1)
    data["nodes"].loc[50, "use"] = np.nan
    found = coface.train(data, "run", label="flow", **PLAIN).predict(data)
    assert_allclose(found["prediction"], flow, atol=1e-2)


def test_a_measured_potential_and_another_flow_drive_the_flow():
    data, _ = pipes()
    flow, is_blank = 5 * B.T @ data["nodes"].height, data["edges"].flow.isna()
    data["edges"] = data["edges"].assign(head=np.where(is_blank, np.nan, flow), flow=B[0])
    options = {"label": "head", "task": "flow-regression", "epochs": 3, "progress": False}
    run = coface.train(data, "run", "single", **options)
    assert run.experiment.model == "hodge"
    assert error(run.predict(data)["prediction"], flow) < 0.01 * flow.var()


@pytest.mark.parametrize("model", ["hodge", "gcn", "biscnn"])
def test_predictions_turn_with_their_edges_and_follow_the_known_flows(model):
    data, _ = pipes()
    run = coface.train(data, "run", model, label="flow", **QUICK)
    found, edges = run.predict(data)["prediction"], data["edges"]
    turned = edges.assign(source=edges.target, target=edges.source, flow=-edges.flow)
    other = {"nodes": data["nodes"][::-1], "edges": turned}
    assert_allclose(run.predict(other)["prediction"], -found, atol=1e-4)
    doubled = run.predict(data | {"edges": edges.assign(flow=2 * edges.flow)})["prediction"]
    assert not np.allclose(doubled[edges.flow.isna()], found[edges.flow.isna()])
    assert len(run.embed(data)) == EDGES
    with pytest.warns(UserWarning, match="has no known value of 'flow'"):
        run.predict(data | {"edges": edges.drop(columns="flow")})


def test_the_score_is_that_of_one_more_blank():
    data, flow = pipes()
    run = coface.train(data, "run", label="flow", **PLAIN)
    ends, errors = data["edges"].set_index(["source", "target"]).index, []
    for pair in zip(*run.membership.test.values(), strict=True):
        edges, row = data["edges"].copy(), ends.get_loc(pair)
        edges.loc[row, "flow"] = np.nan
        errors.append(run.predict(data | {"edges": edges})["prediction"][row] - flow[row])
    assert run.metrics["test"]["mse"] == pytest.approx(np.square(errors).mean(), rel=0.05)


@pytest.mark.parametrize(
    ("model", "task"), [("auto", "flow"), ("gcn", "flow"), slow("auto", "edge")]
)
def test_no_test_value_reaches_training_and_none_is_its_own_input(model, task):
    def trained(values, out):
        edges = data["edges"].assign(level=values).drop(columns="flow")
        options = {"label": "level", "task": f"{task}-regression", "epochs": 1, "progress": False}
        return coface.train(data | {"edges": edges}, out, model, directed=False, **options)

    data, random = pipes(blank=0.8)[0], np.random.default_rng(0)
    noise = np.where(np.arange(EDGES) % 7, np.nan, random.normal(size=EDGES))
    first = trained(noise, "first")
    is_test = (
        data["edges"]
        .set_index(["source", "target"])
        .index.isin([*zip(*first.membership.test.values(), strict=True)])
    )
    second = trained(np.where(is_test, random.normal(size=EDGES), noise), "second")
    assert first.metrics["validation"] == second.metrics["validation"]
    assert first.metrics["test"]["mse"] > 0.5 * first.metrics["baseline"]["mse"]


def test_the_test_part_of_a_stored_split_is_blank():
    data, flow = pipes(blank=0)
    data["edges"]["split"] = np.resize(["train", "train", "val", "train", "test", "test"], EDGES)
    run, is_test = coface.train(data, "run", label="flow", **PLAIN), data["edges"].split == "test"
    found = run.predict(data)["prediction"]
    assert error(found[is_test], flow[is_test]) == pytest.approx(
        run.metrics["test"]["mse"], 1e-3, 1e-9
    )
    data["edges"].loc[is_test, "flow"] = 7
    assert (run.predict(data)["prediction"] == found).all()


@pytest.mark.parametrize("blank", [0, 0.1])
def test_snapshots_as_graphs(blank):
    def snapshots(blank):
        parts, flows = zip(*(pipes(seed, blank) for seed in range(8)), strict=True)
        tables = {
            name: pd.concat(p[name].assign(graph=n) for n, p in enumerate(parts))
            for name in parts[0]
        }
        return tables, np.concatenate(flows)

    run = coface.train(snapshots(blank)[0], "run", label="flow", **PLAIN)
    data, flow = snapshots(0.1)
    assert (
        np.median(np.abs(run.predict(data)["prediction"] - flow)[data["edges"].flow.isna()]) < 1e-3
    )
    # Complete graphs are scored without any meter.
    assert (run.metrics["test"]["mse"] > 0.05 * flow.var()) == (blank == 0)


def test_snapshots_with_the_same_meters_hold_an_edge_out_of_all():
    is_metered = np.arange(EDGES) % 3 > 0
    parts = [pipes(seed, 0)[0]["edges"].assign(graph=seed) for seed in range(8)]
    edges = pd.concat(
        [own.assign(flow=own.flow.where(is_metered)) for own in parts], ignore_index=True
    )
    prepared = coface.prepare({"edges": edges}, "gcn", label="flow")
    for split in (prepared.split, prepared.data.refolded(prepared.split, 1)):
        for part in split:
            by_snapshot = part.items.reshape(8, EDGES)
            assert (by_snapshot == by_snapshot[0]).all()
    whole = pd.DataFrame({"graph": range(8), "split": 6 * ["train"] + ["val", "test"]})
    with pytest.warns(UserWarning, match="remove its split"):
        coface.prepare({"edges": edges, "graphs": whole}, "gcn", label="flow")


def test_snapshots_as_rows_share_one_table_of_nodes():
    data, _ = pipes()
    edges = pd.concat(data["edges"].assign(hour=n, flow=data["edges"].flow * n) for n in (1, 2))
    with pytest.raises(ValueError, match="--graph-column"):
        coface.train(data | {"edges": edges}, "run", label="flow")
    graphs = coface.read(data | {"edges": edges}, graph_column="hour")
    assert graphs.complex.sizes.tolist() == [[NODES, EDGES]] * 2
    assert graphs.tables["node"]["use"].tolist() == 2 * data["nodes"].use.tolist()
    with pytest.raises(ValueError, match="has no column 'graph'"):
        coface.read(data | {"edges": edges[: EDGES + 3]}, graph_column="hour")


def test_snapshots_as_columns_share_one_complex_and_find_their_own_demands():
    parts, flows = zip(*(pipes(seed, 0.08) for seed in range(3)), strict=True)
    nodes = pd.DataFrame(
        {"id": range(NODES)} | {f"use_{n}": p["nodes"].use for n, p in enumerate(parts)}
    )
    columns = {f"flow_{n}": p["edges"].flow for n, p in enumerate(parts)}
    data = {"nodes": nodes, "edges": parts[0]["edges"].drop(columns="flow").assign(**columns)}
    run = coface.train(data, "run", "hodge", label=list(columns), task="flow-regression", **QUICK)
    for name, flow in zip(columns, flows, strict=True):
        assert_allclose(run.predict(data)[f"prediction_{name}"], flow, atol=1e-2)


def simplices(rank):
    """Return a complex with a smooth value on most cells of one rank, and all of those values."""
    random = np.random.default_rng(0)
    places = random.random((70, 2))
    complex = lifted(nx.random_geometric_graph(70, 0.19, pos=dict(enumerate(places))), max_rank=3)
    values = np.sin(4 * places[:, 0])[complex.cells(rank)].mean(1)
    y = np.where(random.random(len(values)) < 0.3, np.nan, values)
    data = {"edge_index": complex.edges.T, "x": random.normal(size=(70, 2))}
    if rank > 1:
        return {"cells": complex.cells(rank), "cell_label": y, "x": data["x"]}, values
    return data | {"edge_label" if rank else "y": y}, values


@pytest.mark.parametrize(("model", "rank"), [*itertools.product(["hodge"], range(4)), ("auto", 3)])
def test_values_on_any_rank_are_filled_in_from_their_neighbours(model, rank, monkeypatch):
    data, values = simplices(rank)
    monkeypatch.setattr("coface.search.auto._SCARCE", 0)
    run = coface.train(
        data, "run", model, epochs=2, progress=False, **({"optimiser": "muon"} if rank == 1 else {})
    )
    found = coface.load("run").predict(data)["prediction"]
    assert run.task.rank == rank
    assert error(found, values) < 0.3 * 0.2 * values.var()
    assert run.metrics["test"]["mse"] < 0.5 * run.metrics["baseline"]["mse"]
    assert (
        np.count_nonzero(found == values)
        == np.isfinite(list(data.values())[-1 if rank < 2 else 1]).sum()
    )


def test_a_value_between_two_others_leans_to_the_one_that_an_edge_ties_it_to():
    random = np.random.default_rng(0)
    is_open = random.random(199) < 0.7
    values = random.normal(size=200)[np.r_[0, (~is_open).cumsum()]]
    y = np.where(random.random(200) < 0.3, np.nan, values)
    data = {
        "edge_index": np.stack([np.arange(199), np.arange(1, 200)]),
        "edge_attr": 1.0 * is_open[:, None],
        "y": y,
    }
    plain, learnt = (
        coface.train(data, "plain", **PLAIN),
        coface.train(data, "learnt", "hodge", epochs=60, progress=False),
    )
    assert error(learnt.predict(data)["prediction"], values) < 0.7 * error(
        plain.predict(data)["prediction"], values
    )


@pytest.mark.parametrize("rank", [1, 3])
def test_a_blank_is_explained_by_known_values(rank):
    data = simplices(rank)[0]
    run = coface.train(data, "run", **PLAIN)
    ids = run.predict(data)["nodes"][0].split() if rank > 1 else data["edge_index"][:, 0].tolist()
    found = coface.explain(run, data, ids)
    assert next(iter(found.features)) in ("Known", "Known values")


def test_known_values_are_inputs_only_if_there_are_blanks_or_on_request():
    data, values = simplices(0)
    cases = [({}, {}, True), ({}, {"label_inputs": False}, False), ({"y": values}, {}, False)]
    cases += [({"y": values}, {"label_inputs": True}, True), ({}, {"lifting": "khop"}, False)]
    for change, options, expected in cases:
        assert coface.prepare(data | change, "residual", **options).task.fills_blanks == expected


def test_a_model_of_complete_flows_also_does_without_any_meter():
    data = pipes(blank=0)[0]
    flow = data["edges"]["flow"] = B.T @ np.tanh(data["nodes"].height)
    run = coface.train(data, "run", "single", label="flow", epochs=40, progress=False)
    found = run.predict(data | {"edges": data["edges"].drop(columns="flow")})["prediction"]
    assert error(found, flow) < 0.1 * flow.var()


def test_a_run_that_fills_blanks_starts_another():
    first = coface.train(pipes()[0], "first", "hodge", label="flow", **QUICK)
    data, flow = pipes(1, 0.1)
    second = coface.train(data, "second", label="flow", start_from=first, epochs=1, progress=False)
    assert second.task.blanks.share < 0.2 < first.task.blanks.share
    assert_allclose(second.predict(data)["prediction"], flow, atol=1e-2)


def test_hodge_refuses_what_it_cannot_do(monkeypatch):
    data = pipes()[0]
    with pytest.raises(ValueError, match="Expected known values as inputs"):
        coface.prepare(data, "hodge", label="flow", label_inputs=False)
    with pytest.raises(ValueError, match="`width`, which does nothing"):
        coface.prepare(data, "hodge", label="flow", rounds=0, width=4)
    with pytest.raises(ValueError, match="another lifting than khop"):
        coface.prepare(data, "edgnn", label="flow", label_inputs=True)
    monkeypatch.setattr(solving, "front", lambda matrix: 10**6)
    with pytest.raises(ValueError, match="too interwoven"):
        coface.prepare(data, "hodge", label="flow")
    assert coface.prepare(data, label="flow").experiment.model == "belief"


def test_hodge_is_tuned_with_muon_though_it_validates_only_some_epochs():
    options = {
        "label": "flow",
        "epochs": 2,
        "validate_every": 2,
        "optimiser": "muon",
        "workers": 1,
        "progress": False,
    }
    assert coface.tune(pipes()[0], "run", "hodge", trials=2, **options).metrics["label_inputs"]
