"""Whole runs on a GPU, held against the CPU."""

import networkx as nx
import numpy as np
import pytest
from samples import (
    CLASSES,
    DEVICE,
    GENERAL,
    arrays,
    communities,
    needs_gpu,
    random_graphs,
    triangles,
)
from test_hypergraph_runs import teams

import coface

pytestmark = [needs_gpu, pytest.mark.filterwarnings("error:Training without CUDA graphs")]
SHORT = {"epochs": 3, "progress": False}


def flows():
    graph = nx.DiGraph(list(nx.gnm_random_graph(40, 150, 0).edges))
    nx.set_node_attributes(graph, {node: np.sin(node) for node in graph}, "height")
    nx.set_edge_attributes(graph, {(u, v): np.sin(u) - np.sin(v) for u, v in graph.edges}, "flow")
    return graph


#: Each task's data and options.
TASKS = {
    "nodes": (communities, {}),
    "graphs": (lambda: random_graphs(lambda graph: np.sqrt(triangles(graph))), {}),
    "words": (lambda: arrays(x=np.eye(300, dtype=np.float32)[CLASSES * 7], y=CLASSES), {}),
    "links": (communities, {"task": "link-prediction"}),
    "flows": (flows, {"label": "flow"}),
    "members": (teams, {"label": "kind", "exclude": ["rich"]}),
    "hyperedges": (teams, {"label": "rich"}),
    "new hyperedges": (teams, {"task": "hyperedge-prediction"}),
}


def assert_alike(folder, data, task):
    """Check that a stored run predicts the same on both devices."""
    items = {"links": [("n1", "n2"), ("n3", "n80")], "new hyperedges": [["p0", "p3", "p4"]]}
    gpu, cpu = (
        coface.load(folder, device).predict(data, items.get(task)).columns
        for device in (str(DEVICE), "cpu")
    )
    numbers = [name for name, column in cpu.items() if column.dtype.kind == "f"]
    assert numbers
    for name in numbers:
        np.testing.assert_allclose(gpu[name], cpu[name], rtol=2e-3, atol=2e-3)


@pytest.mark.parametrize(
    ("model", "task"),
    [(model, task) for model in GENERAL for task in ("nodes", "graphs")]
    + [("single", task) for task in TASKS if task not in ("nodes", "graphs")],
)
def test_a_run_on_the_gpu_follows_that_on_the_cpu(model, task, tmp_path):
    make, options = TASKS[task]
    data = make()
    gpu, cpu = (
        coface.train(data, tmp_path / name, model, device=str(device), **options, **SHORT)
        for name, device in (("gpu", DEVICE), ("cpu", "cpu"))
    )
    assert gpu.device.type == DEVICE.type
    losses = [run.metrics["history"]["train_loss"] for run in (gpu, cpu)]
    np.testing.assert_allclose(*losses, rtol=0.02)
    assert_alike(tmp_path / "gpu", data, task)


@pytest.mark.parametrize("task", TASKS)
def test_the_default_trains_on_the_gpu(task, tmp_path):
    make, options = TASKS[task]
    coface.train(data := make(), tmp_path, **options, **SHORT)
    assert_alike(tmp_path, data, task)


def test_a_run_on_the_gpu_continues_on_the_cpu_and_is_explained_on_both(tmp_path):
    data, devices = communities(), [str(DEVICE), "cpu"]
    for epochs, device in zip((3, 6), devices, strict=True):
        run = coface.train(data, tmp_path, "gcn", epochs=epochs, device=device, progress=False)
    assert run.metrics["epochs"] == 6
    gpu, cpu = (coface.explain(tmp_path, data, "n4", device=device) for device in devices)
    assert gpu.features == pytest.approx(cpu.features, abs=1e-3)
