"""Small inputs that several test files share."""

import contextlib
import importlib.util
import io
import json
import os
import subprocess
import sys
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
import torch

import coface
from coface.cli import main
from coface.models import MODELS

SHARED = Path(os.environ.get("COFACE_TEST_DATA") or Path(__file__).parents[2] / "shared" / "data")
needs_data = pytest.mark.skipif(not SHARED.is_dir(), reason=f"no public data sets in {SHARED}")
DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
needs_gpu = pytest.mark.skipif(DEVICE.type == "cpu", reason="no CUDA GPU")
needs_triton = pytest.mark.skipif(not importlib.util.find_spec("triton"), reason="no Triton")
#: Marks a test that Triton's interpreter runs only with --slow. A GPU always runs it.
SELDOM = pytest.mark.slow if DEVICE.type == "cpu" else pytest.mark.usefixtures("private_cache")


def slow(*case):
    return pytest.param(*case, marks=pytest.mark.slow)


def seldom(*case):
    return pytest.param(*case, marks=SELDOM)


#: The models of any task. The other one only fills in blanks.
GENERAL = {name: entry for name, entry in MODELS.items() if not entry.needs_known_values}
#: Options under which a run takes a moment.
QUICK = {"epochs": 2, "width": 8, "progress": False, "device": "cpu"}
#: A graph of three classes, as arrays.
EDGES = np.array(nx.planted_partition_graph(3, 20, 0.3, 0.03, seed=0).edges).T
CLASSES = np.arange(60) // 20
X = np.random.default_rng(0).normal(size=(60, 4)).astype(np.float32)
PURPOSES = np.array(["train", "train", "train", "validation", "test"] * 12)
#: A triangle with a tail, under names and under numbers.
KITE = [("a", "b"), ("b", "c"), ("a", "c"), ("c", "d")]
NUMBERED = [(0, 1), (1, 2), (0, 2), (2, 3)]


def command(*arguments):
    """Return a command's exit code."""
    with pytest.raises(SystemExit) as stopped:
        main([str(argument) for argument in arguments])
    return stopped.value.code


def inspect(path, *options):
    with contextlib.redirect_stdout(io.StringIO()) as out:
        assert command("inspect", path, "--json", *options) == 0
    return json.loads(out.getvalue())


def python(*arguments, **env):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, env=os.environ | env, capture_output=True, text=True)


def same_weights(one, other):
    pairs = zip(one.model.state_dict().values(), other.model.state_dict().values(), strict=True)
    return all(torch.equal(*pair) for pair in pairs)


def arrays(**others):
    return {"edge_index": EDGES, "x": X} | others


def file_with(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, "utf-8")
    return path


def csv_text(columns, order=None):
    rows = list(zip(*columns.values(), strict=True))
    lines = [columns, *(rows if order is None else (rows[row] for row in order))]
    return "".join(",".join(map(str, line)) + "\n" for line in lines)


def tables(folder, nodes, order=None, **edges):
    """Write the graph of `EDGES` with the given columns of its nodes and edges."""
    edges = {"source": EDGES[0], "target": EDGES[1]} | edges
    return write(folder, nodes=csv_text({"id": range(60)} | nodes, order), edges=csv_text(edges))


def pairs(edges):
    return sorted({tuple(sorted(map(str, edge))) for edge in edges})


def ids(graphs):
    return [str(name) for name in graphs.ids(np.arange(graphs.count("node")))]


def edges(graphs):
    return pairs(graphs.ids(row) for row in graphs.edge_rows.T)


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


_CORES = "c1ccccc1 c1ccncc1 C1CCCCC1 C1CCNCC1 c1ccsc1 c1ccoc1 C1CC1 C1CCOC1 c1ccc2ccccc2c1"
_CORES += " c1cncnc1 C1CCC1 C1COCCN1 c1cc[nH]c1 C1CCCC1 C1CCCCCC1 c1cscn1 C1CSCC1 C1=CCCCC1"
_GROUPS = "C CC CCCC O OC N Cl FC(F)(F) OC(=O) NC(=O) N#C C[C@H](O) C/C=C/ OCCO"
#: 252 molecules on 18 scaffolds.
SMILES = [group + core for core in _CORES.split() for group in _GROUPS.split()]


def molecule_columns(smiles=SMILES):
    """Return the columns of a table: logP as RDKit estimates it, and two classes that follow."""
    from rdkit import Chem
    from rdkit.Chem.Crippen import MolLogP

    logp = np.array([MolLogP(Chem.MolFromSmiles(text)) for text in smiles]).round(3)
    has_oxygen = ["O" in text.upper() for text in smiles]
    classes = {"oily": np.where(logp > 1.5, "yes", "no"), "oxygen": np.int64(has_oxygen)}
    return {"smiles": list(smiles), "logp": logp} | classes


def molecule_table(path, **others):
    return file_with(Path(path), csv_text(molecule_columns() | others))
