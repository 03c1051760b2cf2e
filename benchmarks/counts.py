"""The count readout on edges, triangles, 4-cliques and a mix, with and without its linear fit."""

from functools import partial

import networkx as nx
import numpy as np
from common import metrics, parser, record, run_all

import coface

#: The weights of a graph's edges, triangles and 4-cliques in each target.
TARGETS = {"edges": (1, 0, 0), "triangles": (0, 1, 0), "4-cliques": (0, 0, 1), "mix": (0.5, -2, 3)}
READOUTS = "nodes", "counts", "fitted_counts"


def labelled(target: str) -> list[nx.Graph]:
    """Return 600 random graphs, with targets that NetworkX counts."""
    random = np.random.default_rng(0)
    shapes = zip(random.integers(8, 24, 600).tolist(), random.uniform(0.15, 0.5, 600), strict=True)
    graphs = [nx.gnp_random_graph(n, p, seed) for seed, (n, p) in enumerate(shapes)]
    for graph in graphs:
        sizes = np.bincount([len(c) for c in nx.enumerate_all_cliques(graph)], minlength=5)
        graph.graph["label"] = float(sizes[2:5] @ TARGETS[target])
    return graphs


def run(target: str, readout: str, folder: str) -> None:
    """Train the small belief network."""
    options = {"preset": "small", "max_rank": 3, "epochs": 40, "progress": False}
    coface.train(labelled(target), folder, "belief", task="regression", readout=readout, **options)


if __name__ == "__main__":
    args = parser(__doc__).parse_args()
    run_all(
        {(t, r): partial(run, t, r, args.out / t / r) for t in TARGETS for r in READOUTS},
        args.workers,
    )
    variances = {t: np.var([graph.graph["label"] for graph in labelled(t)]) for t in TARGETS}
    errors = {
        t: {r: metrics(args.out / t / r)["test"]["mse"] / variances[t] for r in READOUTS}
        for t in TARGETS
    }
    record("counts", errors)
