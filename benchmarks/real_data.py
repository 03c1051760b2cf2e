"""Models with their default settings on public data sets, over each set's standard splits.

Set COFACE_DATA to a folder that holds the data sets, or let coface download them.
"""

from functools import partial
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np
from common import metrics, parser, record, run_all

import coface
from coface.data import StoredSplit

#: Each data set's metric, and its number of folds if it has no stored splits.
DATA = {
    "cora": ("accuracy", None),
    "minesweeper": ("roc_auc", None),
    "tolokers": ("roc_auc", None),
    "PROTEINS": ("accuracy", 10),
    "NCI1": ("accuracy", 10),
}


def load(name: str) -> coface.Graphs:
    """Read a data set. Cora follows Shchur et al.: the largest component, 20 and 30 per class."""
    graphs: Any = coface.read(name)
    if name != "cora":
        return graphs
    network = nx.Graph(graphs.complex.edges.tolist())
    kept = np.array(sorted(max(nx.connected_components(network), key=len)))
    edges = np.searchsorted(kept, np.array(network.subgraph(kept.tolist()).edges).T)
    columns = {name: column[kept] for name, column in graphs.tables["node"].items()}
    cora, labels = coface.Graphs.build(edges, len(kept), nodes=columns), columns["label"].codes
    for random in map(np.random.RandomState, range(10)):
        classes = [random.permutation(np.flatnonzero(labels == c)) for c in np.unique(labels)]
        parts = zip(*(np.split(nodes, [20, 50]) for nodes in classes), strict=True)
        cora.splits.append(StoredSplit("node", *map(np.concatenate, parts)))
    return cora


def run(name: str, model: str, splits: int, out: Path, **settings: Any) -> None:
    """Train one model on the first splits of one data set."""
    options = {"splits": range(splits), "folds": DATA[name][1], "progress": False}
    coface.cross_validate(load(name), out, model, **options, **settings)


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("--data", nargs="+", default=list(DATA))
    options.add_argument("--models", nargs="+", default=["belief", "gcn", "polynormer"])
    options.add_argument("--splits", type=int, default=3)
    options.add_argument("--label-inputs", action="store_true")
    args = options.parse_args()
    marked = " with labels" * args.label_inputs
    jobs = {
        (n, m): partial(
            run, n, m, args.splits, args.out / n / (m + marked), label_inputs=args.label_inputs
        )
        for n in args.data
        for m in args.models
    }
    run_all(jobs, args.workers)
    scores: dict = {}
    for path in sorted(args.out.glob("*/*/metrics.json")):  # Earlier calls' runs too.
        name, model = path.parts[-3:-1]
        runs = [metrics(folder) for folder in sorted(path.parent.glob("split-*"))]
        scores.setdefault(name, {})[model] = {
            part: [round(found[part][DATA[name][0]], 4) for found in runs]
            for part in ("validation", "test")
        }
    record("real_data", scores)
