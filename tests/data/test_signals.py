"""Signals on every rank, from the reader to the model: sparse rows, codes, cells and directions."""

import struct

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import toponetx as tnx
import torch
from samples import CLASSES, EDGES, NUMBERED, QUICK, X, arrays, file_with, inspect, slow, tables
from scipy import sparse
from torch_geometric.data import Data

import coface
from coface import ops

pytestmark = pytest.mark.usefixtures("plain_ops")
LEARN = {"progress": False, "width": 16, "learning_rate": 0.01, "epochs": 60}


def whole(data, **options):
    """Return the batch of a single graph."""
    return next(coface.prepare(data, "gcn", width=8, **options).batches("test"))


def ladder(doubles):
    """Return a prism whose nodes all look alike: each has one of the double bonds."""
    graph = nx.circular_ladder_graph(6)
    for u, v, record in graph.edges(data=True):
        record["bond"] = "double" if doubles(u, v) else "single"
    return graph


@pytest.mark.parametrize("model", [slow("mpsn"), "biscnn"])
def test_ladders_that_differ_in_the_bonds_on_their_rings_are_told_apart(model):
    def rungs(u, v):
        return abs(u - v) == 6

    def rails(u, v):
        return not rungs(u, v) and u // 2 == v // 2

    graphs = [ladder(doubles) for doubles in (rungs, rails) * 12]
    for number, graph in enumerate(graphs):
        graph.graph["label"] = number % 2
    run = coface.train(graphs, "run", model, lifting="ring", epochs=25, batch_size=4)
    assert run.metrics["test"]["accuracy"] == 1
    blind = coface.train(graphs, "blind", model, lifting="ring", cell_signals=False, **QUICK)
    assert np.ptp(blind.predict(graphs)["probability_1"]) < 1e-5


def words(rows=60, columns=400):
    random = np.random.default_rng(0)
    counts = random.poisson(0.02, (rows, columns)) * random.lognormal(size=columns)
    counts[:, 0] = 1.7e9 + random.normal(size=rows) * 1e5
    return counts.astype(np.float32)


def test_sparse_rows_stay_sparse_and_give_what_their_dense_form_gives():
    forms = words(), sparse.csr_array(words()), torch.from_numpy(words()).to_sparse()
    runs = [coface.train(arrays(x=x, y=CLASSES), str(n), **QUICK) for n, x in enumerate(forms)]
    assert len({run.data_digest for run in runs}) == 1
    assert runs[0].metrics["test"] == runs[1].metrics["test"] == runs[2].metrics["test"]
    batch = whole(arrays(x=forms[1], y=CLASSES))
    assert isinstance(batch.inputs[0], ops.SparseRows)
    found = batch.signals["x"].to_dense().numpy()
    assert ((found[:, 1:-1] != 0) == (words()[:, 1:] != 0)).all()
    assert (found[:, -1].mean(), found[:, -1].std()) == pytest.approx((0, 1), abs=1e-3)
    in_other_units = whole(arrays(x=forms[1] * np.logspace(-9, 9, 400), y=CLASSES))
    np.testing.assert_allclose(in_other_units.signals["x"].to_dense(), found, atol=1e-3)


def test_features_that_would_not_fit_as_a_dense_matrix_train():
    nodes, random = 20_000, np.random.default_rng(0)
    labels = random.integers(2, size=nodes)
    columns = np.column_stack([labels, random.integers(2, 200_000, (nodes, 2))]).ravel()
    x = sparse.csr_array((np.ones(3 * nodes), (np.arange(nodes).repeat(3), columns)))
    data = {"edge_index": random.integers(nodes, size=(2, nodes)), "x": x, "y": labels}
    with pytest.warns(UserWarning, match=r"'x' \(its column 0\) alone nearly gives"):
        run = coface.train(data, "run", "gcn", **LEARN | {"width": 4, "epochs": 10})
    assert run.metrics["test"]["roc_auc"] > 0.9
    with pytest.raises(ValueError, match="limit of 2,000,000 columns"):
        coface.read(arrays(x=sparse.csr_array((60, 10**9))))


@pytest.mark.parametrize("count", [40, 600])
def test_integer_features_are_codes_and_not_magnitudes(count):
    random = np.random.default_rng(0)
    codes, is_toxic = random.integers(count, size=15 * count), random.random(count) < 0.5
    x = torch.from_numpy(np.column_stack([codes, codes % 2]))
    data = Data(x, torch.zeros(2, 0).long(), y=torch.from_numpy(is_toxic[codes]).long())
    with pytest.warns(UserWarning, match="alone nearly gives"):
        run = coface.train(data, "run", "gcn", input_dropout=0, **LEARN)
    assert run.metrics["test"]["accuracy"] > 0.95
    assert [feature.kind for feature in run.coding.features] == [f"{count} categories", "number"]
    with pytest.warns(UserWarning, match="count as missing"):
        unseen = [run.predict(Data(x + torch.tensor([n, 0]), data.edge_index)) for n in (999, 9999)]
    assert unseen[0]["probability_1"].tolist() == unseen[1]["probability_1"].tolist()


def test_names_and_options_say_which_numbers_of_a_table_are_codes(tmp_path):
    values = np.arange(60) % 5 * 10
    folder = tables(tmp_path / "data", {"shop_type": values, "floor": values, "label": CLASSES})
    usual = {"shop_type": "5 categories", "floor": "number", "label": "3 categories"}
    assert inspect(folder)["node_columns"] == usual
    swapped = inspect(folder, "--categories", "Floor", "--numbers", "shop_type")["node_columns"]
    assert swapped == usual | {"shop_type": "number", "floor": "5 categories"}
    assert whole(folder).signals["shop_type"].tolist() == (values // 10).tolist()
    with pytest.raises(ValueError, match="no column 'flor'"):
        whole(folder, categories=["flor"])


def test_each_signal_has_its_name_its_rank_and_its_sign():
    graphs = [nx.DiGraph([(0, 1), (2, 1)], label=n % 2, heat=float(n)) for n in range(8)]
    for graph in graphs:
        nx.set_node_attributes(graph, {0: "C", 1: "N", 2: "C"}, "kind")
        nx.set_edge_attributes(graph, {(0, 1): "single", (2, 1): "double"}, "kind")
        nx.set_edge_attributes(graph, 3.0, "flow")
    batch = next(coface.prepare(graphs, "mpsn").batches("train"))
    found = {s.name: (s.rank, s.kind, s.signed) for s in batch.legend}
    assert (
        found.items()
        >= {
            "node kind": (0, "codes", False),
            "edge kind": (1, "codes", False),
            "flow": (1, "dense", True),
            "heat": (None, "dense", False),
        }.items()
    )
    signals, count = batch.signals, batch.domain.num_graphs
    assert signals["node kind"].tolist() == [0, 1, 0] * count
    assert signals["edge kind"].tolist() == [1, 0] * count
    assert signals["flow"].ravel().tolist() == [1, -1] * count
    assert signals["heat"].ravel().argsort().tolist() == batch.items.argsort().tolist()
    with pytest.raises(KeyError, match="among node kind"):
        signals["kind"]


FACES = [[3, 1, 2], [1, 0, 2], [4, 5, 3, 2], [0, 6, 1]]
AREAS = [5.0, 7.0, 2.5, 1.0]


def areas(graphs, name="area"):
    cells = map(frozenset, (cell.tolist() for cell in graphs.complex.cells(2)))
    return dict(zip(cells, graphs.tables["cell"][name].ravel().tolist(), strict=True))


def mesh_file(folder, kind, faces):
    points = np.arange(21.0).reshape(7, 3)
    vertices = "".join(f"{x} {y} {z}\n" for x, y, z in points)
    rows = [(len(face), *face, area) for face, area in zip(faces, AREAS, strict=False)]
    text = vertices + "".join(" ".join(map(str, row)) + "\n" for row in rows)
    if kind == "off":
        return file_with(folder / "mesh.off", f"OFF\n7 {len(faces)} 0\n{text}")
    header = f"ply\nformat {kind} 1.0\nelement vertex 7\n"
    header += "".join(f"property float {name}\n" for name in "xyz")
    header += f"element face {len(faces)}\nproperty list uchar int vertex_indices\n"
    header += "property float area\nend_header\n"
    order, body = ">" if "big" in kind else "<", text.encode()
    if kind != "ascii":
        body = points.astype(f"{order}f4").tobytes()
        body += b"".join(struct.pack(f"{order}B{row[0]}if", *row) for row in rows)
    (folder / "mesh.ply").write_bytes(header.encode() + body)
    return folder / "mesh.ply"


@pytest.mark.parametrize("faces", [FACES, FACES[:2]])
@pytest.mark.parametrize(
    "source", ["ascii", "binary_little_endian", "binary_big_endian", "off", "toponetx", "arrays"]
)
def test_the_values_of_2_cells_land_on_their_own_cells(source, faces, tmp_path):
    name, expected = "area", dict(zip(map(frozenset, faces), AREAS, strict=False))
    if source == "toponetx":
        data = tnx.CellComplex() if len(faces) > 2 else tnx.SimplicialComplex()
        for node in range(7):
            data.add_node(node)
        for face, area in zip(faces, AREAS, strict=False):
            data.add_cell(face, 2, area=area) if len(faces) > 2 else data.add_simplex(
                face, area=area
            )
    elif source == "arrays":
        faces = [face[:3] for face in faces]
        expected = dict(zip(map(frozenset, faces), AREAS, strict=False))
        data = {"cells": [[5, 6], *faces], "area": AREAS[: len(faces)]}
    else:
        data, name = mesh_file(tmp_path, source, faces), "colour_code" if source == "off" else name
    assert areas(coface.read(data), name) == expected


def test_cells_of_any_rank_have_columns_and_a_mere_face_has_gaps():
    complex = tnx.SimplicialComplex()
    complex.add_simplex([0, 1, 2, 3], volume=2.0)
    complex.add_simplex([2, 3, 4], area=1.0)
    found = coface.read(complex).tables
    assert found["3-cell"]["volume"].tolist() == [2]
    np.testing.assert_array_equal(found["cell"]["area"], [np.nan] * 4 + [1])
    assert found["cell"].keys() == {"area"}


def test_the_groups_and_materials_of_an_obj_file_are_columns(tmp_path):
    text = "v 0 0 0\n" * 5 + "g a\nusemtl wood\nf 3 4 5\nl 1 5\nusemtl iron\nf 1 2 3\n"
    (column,) = coface.read(file_with(tmp_path / "a.obj", text)).tables["cell"].values()
    assert column.lookup(column.names, "").tolist() == ["iron", "wood"]


def strip(count=240):
    """Return a PyG mesh whose faces' labels follow their own signal, in shuffled order."""
    random = np.random.default_rng(0)
    faces = random.permutation(np.arange(count)[:, None] + np.arange(3))
    size = torch.from_numpy(random.normal(size=(count, 2))).float()
    labels = (size[:, 0] > size[:, 1]).long()
    return Data(
        face=torch.from_numpy(faces).T, face_attr=size, face_label=labels, num_nodes=count + 2
    )


@pytest.mark.parametrize("model", [None, "gcn", "mpsn"])
def test_labels_on_2_cells_are_learnt_and_come_back_in_the_order_of_the_faces(model):
    mesh = strip()
    run = coface.train(mesh, "run", model, **LEARN)
    assert (run.metrics["task"], run.metrics["test"]["roc_auc"] > 0.95) == (
        "cell-classification",
        True,
    )
    found = coface.load("run").predict(mesh)
    assert [set(map(int, name.split())) for name in found["nodes"]] == list(
        map(set, mesh.face.T.tolist())
    )
    assert (found["prediction"].astype(int) == mesh.face_label.numpy()).mean() > 0.85
    turned = Data(face=mesh.face.flip(1), face_attr=mesh.face_attr.flip(0), num_nodes=242)
    turned.face_label, turned.note = mesh.face_label.flip(0), torch.ones(242)
    turned.face_attr = turned.face_attr + 1e-6
    assert run.evaluate(turned)["items"] == 36
    with pytest.raises(ValueError, match="max_rank of 2 or more, for the cell columns"):
        coface.train(mesh, "flat", "gcn", max_rank=1, **QUICK)
    with pytest.raises(ValueError, match="lists its own cells"):
        coface.train(mesh, "rings", "mpsn", lifting="ring", **QUICK)


def test_a_held_out_link_takes_the_signals_of_its_cells_with_it():
    prepared = coface.prepare(strip(), "mpsn", task="link-prediction", exclude=["label"], width=8)
    batch = next(prepared.batches("test"))
    assert len(batch.inputs[2]) == batch.domain.num_cells[2] < 200


def payments(count=1500, nodes=150, seed=0):
    random = np.random.default_rng(seed)
    ends = random.integers(nodes, size=(2, count // 3))[:, random.integers(count // 3, size=count)]
    source, target = np.where(random.random(count) < 0.3, ends[::-1], ends)
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(300, size=count), "D")
    columns = {"source": source, "target": target, "amount": random.lognormal(size=count).round(3)}
    return pd.DataFrame(columns | {"day": days.astype(str)})


def test_an_edge_carries_what_its_rows_said_in_each_direction():
    rows = payments().query("source != target")
    nodes = pd.DataFrame({"id": range(150), "label": np.arange(150) % 2})
    batch = whole({"edges": rows, "nodes": nodes})
    signs = batch.signals["direction"].ravel().numpy()
    u, v = np.where(signs < 0, batch.domain.edges.T[::-1], batch.domain.edges.T)
    by_pair = rows.assign(day=pd.to_datetime(rows["day"]).astype(int)).groupby(["source", "target"])
    expected = {
        "rows": by_pair.size(),
        "total amount": by_pair["amount"].sum(),
        "first day": by_pair["day"].min(),
        "last day": by_pair["day"].max(),
    }
    for name, truth in expected.items():
        found = batch.signals[name].numpy()
        for column, pairs in (
            (0, zip(u, v, strict=True)),
            (found.shape[1] // 2, zip(v, u, strict=True)),
        ):
            values = truth.reindex(list(pairs)).to_numpy(float)
            is_there = ~np.isnan(values)
            assert np.corrcoef(values[is_there], found[is_there, column])[0, 1] > 0.9999
    assert (batch.signals["rows"][:, 0] >= batch.signals["rows"][:, 1]).all()


@pytest.mark.parametrize("model", ["gcn", slow("mpsn")])
def test_reversing_every_payment_changes_the_output_and_renumbering_does_not(model):
    rows = payments()
    balance = sum(
        s * np.bincount(rows[end], rows["amount"], 150)
        for s, end in ((1, "target"), (-1, "source"))
    )
    nodes = pd.DataFrame({"id": range(150), "label": (balance > 0).astype(int)})
    run = coface.train({"edges": rows, "nodes": nodes}, "run", model, **LEARN)
    assert run.metrics["test"]["roc_auc"] > 0.85

    def chances(edges, order=slice(None)):
        return run.predict({"edges": edges, "nodes": nodes[order]})["probability_1"][order]

    usual = chances(rows)
    np.testing.assert_allclose(chances(rows[::-1], slice(None, None, -1)), usual, atol=1e-4)
    reversed_ = rows.rename(columns={"source": "target", "target": "source"})
    assert np.corrcoef(chances(reversed_), usual)[0, 1] < -0.5
    with pytest.warns(UserWarning, match="every edge in both directions"):
        chances(pd.concat([rows, reversed_], ignore_index=True))


ONCE = pd.DataFrame({"source": EDGES[0], "target": EDGES[1]})
TURNED = ONCE.rename(columns={"source": "target", "target": "source"})
MIXED = pd.concat([ONCE[::2], TURNED[1::2]], ignore_index=True)


@pytest.mark.parametrize(
    ("data", "options", "directed"),
    [
        (ONCE, {}, False),
        (MIXED.assign(weight=np.arange(len(MIXED))), {}, False),
        (pd.concat([ONCE, TURNED], ignore_index=True).assign(amount=1), {}, False),
        (pd.concat([ONCE, TURNED[:3]], ignore_index=True), {}, False),
        (pd.concat([MIXED, TURNED[:20]], ignore_index=True), {}, True),
        (pd.concat([MIXED, TURNED[:20]], ignore_index=True), {"directed": False}, False),
        (ONCE, {"directed": True}, True),
        (ONCE.assign(amount=2.5), {}, True),
        (ONCE.assign(flow=1.5, amount=2), {}, False),
        (ONCE.set_axis(["sender", "receiver"], axis=1), {}, True),
        (nx.DiGraph(EDGES.T.tolist()), {}, True),
        (nx.MultiGraph([(u, v, {"amount": 1}) for u, v in EDGES.T.tolist()]), {}, False),
    ],
)
def test_rows_have_a_direction_only_if_something_shows_it(data, options, directed):
    prepared = coface.prepare(data, "gcn", task="link-prediction", width=4, **options)
    assert prepared.coding.directed == directed


@pytest.mark.parametrize(
    ("comment", "directed"),
    [("% asym", True), ("% sym", False), ("# Directed graph", True), ("# Undirected graph", False)],
)
def test_konect_and_snap_say_whether_they_are_directed(comment, directed, tmp_path):
    assert coface.read(file_with(tmp_path / "a.txt", f"{comment}\n1 2\n2 3\n")).directed == directed


def test_repeats_of_an_undirected_pair_are_counted():
    rows = pd.concat([ONCE, ONCE[:5], TURNED[:2]], ignore_index=True)
    nodes = pd.DataFrame({"id": range(60), "x": X[:, 0], "label": CLASSES})
    counts = whole({"edges": rows, "nodes": nodes}, directed=False).signals["rows"][:, 0]
    assert counts.unique(return_counts=True)[1].tolist() == [len(ONCE) - 5, 3, 2]


def test_an_attribute_that_is_opposite_in_the_two_directions_keeps_its_size():
    forward, graphs = torch.tensor(NUMBERED).T, []
    for n in range(60):
        offsets = torch.full((4, 1), (0.2, 3.0)[n % 2])
        both = torch.cat([forward, forward.flip(0)], 1), torch.cat([offsets, -offsets])
        graphs.append(Data(torch.ones(4, 1), *both, y=torch.tensor([n % 2])))
    assert coface.train(graphs, "run", "gcn", **LEARN).metrics["test"]["roc_auc"] > 0.9


def test_each_transaction_has_a_label_of_its_own():
    rows, kinds = payments(), np.arange(150) % 2
    rows["label"] = (rows["amount"] > 1) & (kinds[rows["source"]] == 1)
    data = {"edges": rows, "nodes": pd.DataFrame({"id": range(150), "risk": kinds})}
    run = coface.train(data, "run", "gcn", **LEARN | {"epochs": 100})
    assert run.metrics["test"]["roc_auc"] > 0.95
    found = pd.DataFrame(coface.load("run").predict(data).columns)
    assert found[["source", "target"]].astype(int).equals(rows[["source", "target"]])
    assert (
        found["prediction"].astype(str).str.lower() == rows["label"].astype(str).str.lower()
    ).mean() > 0.9
    pairs = [
        set(map(frozenset, zip(part["source"], part["target"], strict=True)))
        for part in (run.membership.train, run.membership.validation, run.membership.test)
    ]
    assert sum(map(len, pairs)) == len(set.union(*pairs))
    again = run.evaluate(data | {"edges": rows[::-1]})
    assert again["items"] == len(run.membership.test["source"])
    assert again["roc_auc"] == pytest.approx(run.metrics["test"]["roc_auc"], abs=1e-3)


def test_a_stored_split_of_transactions_is_followed_row_by_row_in_several_graphs():
    rows = payments(300, 20).assign(graph=np.arange(300) % 3)
    rows["split"] = np.resize(["train", "train", "train", "val", "test"], 300)
    predictions = []
    for filler in (0, 7):
        rows["label"] = rows["amount"].where(rows["split"] != "test", filler)
        with pytest.warns(UserWarning, match="alone nearly gives"):
            run = coface.train(rows, str(filler), "mpsn", **QUICK)
        predictions.append(run.predict(rows))
    assert predictions[0]["prediction"].tolist() == predictions[1]["prediction"].tolist()
    assert predictions[0]["graph"].astype(int).tolist() == rows["graph"].tolist()
    errors = (predictions[1]["prediction"] - 7)[rows["split"] == "test"]
    assert run.metrics["test"]["mae"] == pytest.approx(np.abs(errors).mean(), rel=1e-5)
