"""The default model on public data, as whole commands on all cores, one after the other.

It adds the runs that results/auto.json lacks: delete that file to measure anew. Links are also
scored by Adamic-Adar and by PyG's graph autoencoder, on the same pairs and visible edges.
"""

import json
import sys
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np
import torch
from common import COFACE, RESULTS, command, metrics, parser, record
from sklearn.metrics import roc_auc_score
from torch_geometric.nn import GAE, GCN

import coface
from coface.data.datasets.named import locate
from coface.studies.topobench import paper_splits

LINKS, FOLDS = ("--task", "link-prediction"), ("--folds", 10)
#: Stands for random splits of 50/25/25, in place of those that a file stores.
HALVES = ("--label", "label")
#: Each case's data, metric, options, and what differs between its runs.
CASES = {
    "Cora, public split": ("cora-planetoid", "accuracy", (), "--seed", 3),
    "minesweeper": ("minesweeper", "roc_auc", (), "--split", 3),
    "tolokers": ("tolokers", "roc_auc", (), "--split", 3),
    "NCI1": ("NCI1", "accuracy", FOLDS, "--split", 10),
    "PROTEINS": ("PROTEINS", "accuracy", FOLDS, "--split", 10),
    "IMDB-BINARY": ("IMDB-BINARY", "accuracy", FOLDS, "--split", 10),
    "Cora, links": ("cora", "roc_auc", LINKS, "--split", 3),
    "Cora, co-citation": ("cora-cocitation", "accuracy", HALVES, "--split", 10),
    "Cora, co-authorship": ("cora-coauthorship", "accuracy", HALVES, "--split", 10),
    "wiki-Vote, links": ("wiki-Vote", "roc_auc", LINKS, "--split", 3),
}


def autoencoder(edges: Any, x: Any, held_out: list[tuple[Any, Any]]) -> float:
    """Train Kipf and Welling's model, and return the test ROC-AUC of its best validation epoch."""
    torch.manual_seed(0)
    model, best = GAE(GCN(x.shape[1], 32, 2, 16)), (0.0, 0.0)
    optimiser = torch.optim.Adam(model.parameters(), 0.01)
    for _ in range(200):
        optimiser.zero_grad()
        model.recon_loss(z := model.encode(x, edges), edges).backward()
        optimiser.step()
        scores = (roc_auc_score(y, model.decode(z.detach(), pairs, False)) for pairs, y in held_out)
        best = max(best, tuple(scores))
    return best[1]


def link_peers(data: str, split: int) -> dict[str, float]:
    """Score the peers. They see the links that our loss asks about too, which we do not."""
    prepared = coface.prepare(data, "gcn", task="link-prediction", split=split)
    coded, parts = prepared.data, prepared.split
    taught = coded.pairs[:, parts.train.items & (coded.targets == 1)]
    edges = np.hstack([coded.complex.edges.T, taught])
    held_out = [(coded.pairs[:, p.items], coded.targets[p.items]) for p in parts[1:]]
    network = nx.empty_graph(nodes := coded.complex.num_cells[0])
    network.add_edges_from(edges.T.tolist())
    indices = [score for *_, score in nx.adamic_adar_index(network, held_out[1][0].T.tolist())]
    x = next(prepared.batches()).inputs[0].to_dense()
    x = x if x.shape[1] > 100 else torch.eye(nodes).to_sparse()  # The paper's form without words.
    both_ways = torch.from_numpy(np.hstack([edges, edges[::-1]])).long()
    held_out = [(torch.from_numpy(pairs).long(), y) for pairs, y in held_out]
    return {
        "adamic_adar": roc_auc_score(held_out[1][1], indices),
        "autoencoder": autoencoder(both_ways, x, held_out),
    }


def with_halves(name: str, out: Path) -> Path:
    """Copy a data set's arrays, with the splits of TopoBench's paper for its own."""
    arrays = dict(np.load(next(locate(name).glob("*.npz"))))
    nodes = np.arange(len(arrays["y"]))
    for place, part in enumerate(("train", "val", "test"), 1):
        splits = paper_splits("node", len(nodes))
        arrays[f"{part}_masks"] = np.stack([np.isin(nodes, split[place]) for split in splits])
    out.parent.mkdir(parents=True, exist_ok=True)
    np.savez(file := out.parent / f"{name}.npz", **arrays)
    return file


def measure(case: str, number: int, out: Path) -> dict[str, Any]:
    """Train once, and return the scores, the seconds and the peak memory."""
    data, metric, options, varied, _ = CASES[case]
    source = with_halves(data, out) if options == HALVES else data
    took = command(*COFACE, "train", source, *options, varied, number, "--out", out)
    found = metrics(out)
    scores = {part: found[part][metric] for part in ("validation", "test")}
    return scores | took | (link_peers(data, number) if options == LINKS else {})


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--cases", nargs="+", default=list(CASES), choices=list(CASES))
    arguments.add_argument("--runs", type=int, default=sys.maxsize, help="the most for each case")
    given, results = arguments.parse_args(), RESULTS / "auto.json"
    measured = json.loads(results.read_text()) if results.exists() else {}
    for case in given.cases:
        runs = measured.setdefault(case, [])
        for number in range(len(runs), min(given.runs, CASES[case][-1])):
            runs.append(measure(case, number, given.out / f"{case.replace(', ', '-')}-{number}"))
            print(case, number, runs[-1], flush=True)
            record("auto", measured)
