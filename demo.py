"""Show what cells add: train a graph network and a network of cells, and report on both.

The task is to tell whether a graph has several triangles. Every node has three neighbours, so
messages between neighbours alone can learn nothing.
"""

import warnings

import networkx as nx

import coface
from coface import ops
from coface.search.training import WeakModelWarning

graphs = [nx.random_regular_graph(3, 14, seed) for seed in range(600)]
for graph in graphs:
    graph.graph["label"] = "several" if sum(nx.triangles(graph).values()) >= 6 else "few"

warnings.simplefilter("ignore", WeakModelWarning)  # The report says so.
with ops.backend("plain"):  # So short a run would not repay compiling the kernels.
    for model, options in (("gcn", {}), ("ring", {"width": 32})):
        run = coface.train(graphs, f"runs/demo/{model}", model, epochs=8, threads=1, **options)
        print(f"{model}: test ROC-AUC {run.metrics['test']['roc_auc']:.2f}")
print(f"Open {coface.report('runs/demo')}.")
