"""Small inputs that several test files share."""

import importlib.util
import os
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
import torch

import coface

SHARED = Path(os.environ.get("COFACE_TEST_DATA") or Path(__file__).parents[2] / "shared" / "data")
needs_data = pytest.mark.skipif(not SHARED.is_dir(), reason=f"no public data sets in {SHARED}")
DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
needs_gpu = pytest.mark.skipif(DEVICE.type == "cpu", reason="no CUDA GPU")
needs_triton = pytest.mark.skipif(not importlib.util.find_spec("triton"), reason="no Triton")


def lifted(graph, *args, **options):
    edges = np.array(graph.edges, int).reshape(-1, 2).T
    return coface.lift(edges, len(graph), *args, **options)


def write(folder, **tables):
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in tables.items():
        (folder / f"{name}.csv").write_bytes(text.encode() if isinstance(text, str) else text)
    return folder


def communities(nodes=90, seed=0):
    """Return a graph with string ids, three named classes, a noisy number and a category."""
    random = np.random.default_rng(seed)
    graph = nx.planted_partition_graph(3, nodes // 3, 0.25, 0.02, seed=seed)
    for record in graph.nodes.values():
        block = record.pop("block")
        record["label"] = ["ant", "bee", "cat"][block]
        record["size"] = round(100 * block + 40 * random.normal(), 2)
        record["colour"] = str(random.choice(["red", "blue"]))
    return nx.relabel_nodes(graph, lambda node: f"n{node}")


def as_tables(graph, folder):
    nodes = "".join(f"{n},{r['size']},{r['colour']},{r['label']}\n" for n, r in graph.nodes.items())
    edges = "".join(f"{u},{v}\n" for u, v in graph.edges)
    return write(folder, nodes="id,size,colour,label\n" + nodes, edges="source,target\n" + edges)


def random_graphs(label, count=60, seed=0):
    """Return featureless graphs, each with the attribute ``label(graph)``."""
    random = np.random.default_rng(seed)
    shapes = zip(random.integers(6, 14, count), random.uniform(0.2, 0.7, count), strict=True)
    graphs = [nx.gnp_random_graph(int(n), p, seed=seed + i) for i, (n, p) in enumerate(shapes)]
    for graph in graphs:
        graph.graph["label"] = label(graph)
    return graphs


def triangles(graph):
    return sum(nx.triangles(graph).values()) // 3
