"""The calls whose folders are stored in ``format-N.zip``, and the script that stores them.

Run ``python old_folders.py format-N.zip [RUN ...]`` with a release's code, before its format goes.
``format-1.zip`` comes from commit aad1b08, ``format-2.zip`` from 8d215b1 and ``format-3.zip`` from
3078065. An archive holds some of the runs below.
"""

import contextlib
import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

import networkx as nx
import numpy as np
from scipy import sparse

import coface
from coface.training import loop

TINY = {"width": 4, "threads": 1, "device": "cpu", "progress": False}
#: Each run's data and options. It is stored after 3 epochs, and continued to 6.
RUNS = {
    "classes": ("tables", {"class_width": 2, "encoder_layers": 1}),
    "values": ("tables", {"model": "polynormer", "label": "price", "local_layers": 1}),
    "label-inputs": ("tables", {"model": "gcn", "label_inputs": True}),
    "flows": ("tables", {"model": "biscnn", "label": "flow"}),
    "links": ("tables", {"model": "gcn", "task": "link-prediction"}),
    "stored-links": ("split.csv", {"model": "gcn", "task": "link-prediction"}),
    "two-sides": ("out.shop", {"model": "gcn", "task": "link-prediction"}),
    "ratings": ("ratings.csv", {"model": "gcn", "label": "rating"}),
    "float-labels": ("floats.npz", {"model": "gcn"}),
    "minus-one": ("unlabelled.npz", {"model": "gcn"}),
    "names": ("igraph.graphml", {"model": "gcn"}),
    "noisy": ("rings", {"model": "airtnn", "snr_db": 5, "output_dropout": 0.2}),
    "own": ("rings", {"model": "stored_net:Net"}),
    "bonds": ("tables", {"model": "mpsn", "layers": 1}),
    "belief-values": ("tables", {"label": "price"}),
    "idle-lifting": ("rings", {"model": "gcn", "lifting": "ring"}),
    "idle-width": ("many.npz", {"class_width": 2, "layers": 1}),
    "gaps": ("gaps.npz", {"model": "gcn"}),
    "flags": ("flags.npz", {"model": "gcn"}),
    "codes": ("codes.npz", {"model": "airtnn", "preset": "published"}),
    "words": ("words.npz", {"model": "gcn", "input_dropout": 0}),
    "payments": ("payments.csv", {"model": "biscnn"}),
    "single-flows": ("tables", {"label": "flow", "layers": 1}),
    "mesh": ("mesh.ply", {"model": "mpsn", "label": "z", "layers": 1}),
}
GRID = {"model": "gcn", "settings": ["h_mid__d_lo__pl_hi"], "epochs": 3, "workers": 1} | TINY
STUDY = {"quick": True, "graphs": 20, "epochs": 2, "workers": 1, "progress": False}
STUDY |= {"settings": GRID["settings"], "tasks": ["community_detection"], "snrs": []}
NET = """import torch
class Net(torch.nn.Module):
    def __init__(self, width):
        super().__init__()
        self.layer = torch.nn.Sequential(torch.nn.Linear(width, width), torch.nn.Dropout(0.2))
    def forward(self, features, complex):
        return [self.layer(x) for x in features]
"""


def train(name, epochs, out=None):
    data, options = RUNS[name]
    return coface.train(data, out or name, epochs=epochs, **options, **TINY)


def folds(epochs):
    return coface.cross_validate("rings", "folds", "gcn", folds=2, epochs=epochs, **TINY)


def ensembles(seeds):
    options = {"label": "flow", "epochs": 2, "threads": 1, "device": "cpu", "progress": False}
    return coface.train("pipes.csv", "ensembles", seed=seeds, **options)


def grid(seeds):
    return coface.challenge("grid", seeds=seeds, universe=coface.Universe(graphs=20), **GRID)


def study(seeds):
    return coface.study("snr", "study", seeds=seeds, **STUDY)


def numbers(run, data):
    """Return the last column of the run's predictions."""
    pairs = None
    if run.coding.task.level == "link":
        ids = run.read(data).ids(np.arange(40))
        pairs = list(zip(ids[:20], ids[20:], strict=True))
    return list(run.predict(data, pairs).columns.values())[-1].tolist()


def table(path, **columns):
    Path(path).parent.mkdir(exist_ok=True)
    rows = [columns, *zip(*columns.values(), strict=True)]
    Path(path).write_text("".join(",".join(map(str, row)) + "\n" for row in rows))


def write_signals(edge_index, classes):
    random, (u, v) = np.random.default_rng(1), edge_index
    x = random.normal(size=(60, 3))
    np.savez("gaps.npz", edge_index=edge_index, x=x, y=np.where(x > 1.3, np.nan, 5 * x[::-1]))
    np.savez("flags.npz", edge_index=edge_index, x=x, y=(x > 0).astype(int))
    within = edge_index[:, u // 6 == v // 6]
    np.savez("many.npz", edge_index=within, x=x, y=np.arange(60) % 2, batch=np.arange(60) // 6)
    codes = {"x": random.integers(9, size=(60, 2)), "edge_attr": random.integers(3, size=len(u))}
    np.savez("codes.npz", edge_index=edge_index, y=classes, **codes)
    words = sparse.csr_array(random.poisson(0.02, (60, 300)) * random.random((60, 300)))
    parts = {f"x_{name}": getattr(words, name) for name in ("data", "indices", "indptr", "shape")}
    np.savez("words.npz", edge_index=edge_index, y=classes, **parts)
    payer, payee = np.hstack([edge_index, edge_index[::-1, :40], edge_index[:, :20]])
    amounts = {"amount": random.integers(100, size=len(payer)), "shop_type": payer % 4}
    table("payments.csv", payer=payer, payee=payee, **amounts, label=(payer + payee) % 2)
    header = "ply\nformat ascii 1.0\nelement vertex 60\n"
    header += "".join(f"property float {name}\n" for name in "xyz")
    header += "element face 58\nproperty list uchar int vertex_indices\nproperty float area\n"
    lines = [" ".join(map(str, point)) for point in x.round(3)]
    lines += [f"3 {n} {n + 1} {n + 2} {n / 10}" for n in range(58)]
    Path("mesh.ply").write_text(header + "end_header\n" + "\n".join(lines) + "\n")


def write_data():
    random, graph = np.random.default_rng(0), nx.planted_partition_graph(2, 30, 0.2, 0.03, seed=0)
    (u, v), classes = np.array(graph.edges).T, np.arange(60) // 30
    size = (4 * classes + random.normal(size=60)).round(3)
    table(
        "tables/nodes.csv",
        id=[f"n{node}" for node in graph],
        size=["", 999, *size[2:]],
        colour=random.choice(["red", "blue"], 60),
        joined=[f"2024-03-{day:02} 08:30:00" for day in random.integers(1, 9, 60)],
        price=(5000 + 3 * size).round(2),
        label=np.array(["ant", "bee"])[classes],
    )
    ends = {"source": [f"n{node}" for node in u], "target": [f"n{node}" for node in v]}
    table("tables/edges.csv", **ends, flow=(size[u] - size[v]).round(3))
    table("split.csv", **ends, split=np.resize(["train", "train", "val", "test"], len(u)))
    table("pipes.csv", **ends, flow=(size[u] - size[v]).round(3))
    user, item = (np.argwhere(random.random((40, 15)) < 0.25) + 1).T
    Path("out.shop").write_text("% bip\n" + "".join(map("{} {}\n".format, user, item)))
    table("ratings.csv", user_id=user, item_id=item, rating=(user + item) / 10)
    arrays = {"edge_index": np.stack([u, v]), "x": random.normal(5, 3, (60, 3)), "age": size}
    np.savez("floats.npz", **arrays, y=classes.astype(np.float32))
    np.savez("unlabelled.npz", **arrays, y=np.arange(60) % 4 - 1)
    write_signals(np.stack([u, v]), classes)
    named = nx.Graph((f"n{a}", f"n{b}") for a, b in graph.edges)
    for number, record in enumerate(named.nodes.values()):
        record.update(name=100.0 + number, label="ab"[number % 2])
    nx.write_graphml(named, "igraph.graphml")
    rings = [(g, a, b) for g in range(30) for a, b in nx.cycle_graph(4 + g % 3).edges]
    owner, source, target = zip(*rings, strict=True)
    table("rings/edges.csv", graph=owner, source=source, target=target)
    table("rings/graphs.csv", graph=range(30), label=np.arange(30) % 3 // 2)
    Path("stored_net.py").write_text(NET)


def interrupt(name):
    """Leave a run of 6 epochs as Ctrl-C would after its second."""
    save, loop.SECONDS_BETWEEN_CHECKPOINTS = loop.Learner.save, 0

    def save_and_stop(learner, path, epochs):
        save(learner, path, epochs)
        if len(epochs) == 2:
            raise KeyboardInterrupt

    loop.Learner.save = save_and_stop
    with contextlib.suppress(KeyboardInterrupt):
        train(name, 6, "interrupted")
    loop.Learner.save = save


def store(archive, names):
    write_data()
    expected = {}
    runs = {name: RUNS[name] for name in names or RUNS}
    for name, (data, _) in runs.items():
        run = train(name, 3)
        expected[name] = {"predicted": numbers(run, data), "scores": run.evaluate(data)}
    interrupt("noisy")
    expected["ensembles"] = numbers(ensembles([42]).runs[0], "pipes.csv")
    folds(3), grid([42]), study([42])
    next(Path("study").glob("runs/*/state.safetensors")).unlink()  # A megabyte that is never read.
    shutil.copytree(".", "../stored", ignore=shutil.ignore_patterns("__pycache__", "*.png"))
    for name, (data, _) in runs.items():
        run = train(name, 6)
        expected[name] |= {"continued": numbers(run, data), "metrics": run.metrics}
    expected["folds"] = folds(6)
    expected["grid"] = [run["test_loss"] for run in grid([42, 43]).runs]
    expected["study"] = [point.mean for point in study([42, 43]).points]
    Path("../stored/expected.json").write_text(json.dumps(expected))
    shutil.make_archive(archive.with_suffix(""), "zip", "../stored")


if __name__ == "__main__":
    target = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as scratch:
        (folder := Path(scratch, "work")).mkdir()
        os.chdir(folder)
        store(target, sys.argv[2:])
