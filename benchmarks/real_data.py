"""Models with their default settings on public data sets, over each set's standard splits.

Set COFACE_DATA to a folder that holds the data sets, or let coface download them.
"""

import argparse
import json
from functools import partial
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np

import coface
from coface.data import StoredSplit
from coface.studies.runner import Runner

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


def main() -> None:
    """Run what is missing, and write the scores of every finished run in the folder."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--data", nargs="+", default=list(DATA))
    parser.add_argument("--models", nargs="+", default=["belief", "gcn", "polynormer"])
    parser.add_argument("--splits", type=int, default=3)
    parser.add_argument("--workers", type=int)
    parser.add_argument("--label-inputs", action="store_true")
    args = parser.parse_args()
    jobs = {
        (name, model): partial(
            run,
            *(name, model, args.splits, args.out / name / (model + "+labels" * args.label_inputs)),
            label_inputs=args.label_inputs,
        )
        for name in args.data
        for model in args.models
    }
    with Runner(args.workers) as runner:
        for key, error in runner.run(jobs):
            print(*key, error or "done", flush=True)
    scores: dict[str, dict[str, Any]] = {}
    for path in sorted(args.out.glob("*/*/metrics.json")):
        name, model = path.parts[-3:-1]
        runs = [json.loads(p.read_text()) for p in sorted(path.parent.glob("split-*/metrics.json"))]
        scores.setdefault(name, {})[model] = {
            part: [round(run[part][DATA[name][0]], 4) for run in runs]
            for part in ("validation", "test")
        }
    (args.out / "real_data.json").write_text(json.dumps(scores, indent=1) + "\n")


if __name__ == "__main__":
    main()
