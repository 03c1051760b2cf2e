"""The model and the settings that suit a kind of data."""

from typing import Any

import numpy as np

from coface.columns import width_of
from coface.complexes import Complex
from coface.data import Graphs
from coface.data.cache import lifted
from coface.liftings import Lifting
from coface.liftings.lifting import MAX_SIZE
from coface.models import find_entry
from coface.models.blanks.solver import is_solvable
from coface.models.config import Situation
from coface.runs.experiment import DEFAULT_MODEL
from coface.tasks import Task

MOLECULE_MODEL, HYPERGRAPH_MODEL, FLOW_MODEL = "ring", "edgnn", "hodge"
LARGE_MODEL = "graphsage"
#: See `Stopping.loss_weight`.
LOSS_WEIGHT = 4.0
#: Rings take the place of triangles only if they have at most so many sides for each edge.
_RING_SIDES = 12
#: A model can overfit so many features of the nodes.
_WIDE = 256
#: Room for 1,024 labelled nodes, ten neighbours of each, and ten of each of those.
_SAMPLE_NODES = 1024 * 111
#: A graph is too rich for a model of cells if so many pairs of its edges meet at a node.
_RICH_PAIRS, _EDGES_PER_NODE = 100_000_000, 8


def lifting_with_cells(complex: Complex, max_size: int = MAX_SIZE) -> str:
    """Return "clique", unless most graphs have no triangle and rings are a modest way out."""
    if complex.max_rank > 1:
        return "clique"
    triangles = lifted(complex, Lifting("clique", max_size=max_size)).sizes[:, 2]
    if np.count_nonzero(triangles) > complex.num_graphs / 2:
        return "clique"
    try:
        rings = Lifting(
            "ring", max_size=min(max_size, 1 + (2 + _RING_SIDES) * complex.num_cells[1])
        )(complex)
    except ValueError:
        return "clique"
    return "ring" if rings.num_cells[2] > triangles.sum() else "clique"


def edges_per_node(complex: Complex) -> int | None:
    """Return how many edges each node keeps for a model of cells, if it cannot keep all."""
    owners, degree = complex.segments(0).index.array, complex.cells_at_nodes(1)
    pairs = np.bincount(owners, np.square(degree, dtype=float), complex.num_graphs)
    nodes, edges = complex.sizes[:, :2].T
    is_rich = (pairs > _RICH_PAIRS) & (edges > 2 * _EDGES_PER_NODE * nodes.astype(np.int64))
    return _EDGES_PER_NODE if is_rich.any() else None


def situation_of(graphs: Graphs, task: Task) -> Situation:
    """Describe the data in the terms that models adapt to."""
    columns = (column for name, column in graphs.tables["node"].items() if name not in task.labels)
    return Situation(
        one_graph=graphs.complex.num_graphs == 1,
        wide_features=sum(map(width_of, columns)) >= _WIDE,
        node_classes=task.name == "node-classification",
        graphs=graphs.complex.num_graphs,
        regression=task.is_regression,
        is_sampled=graphs.is_large and task.level == "node" and not task.fills_blanks,
    )


def default_model(graphs: Graphs, task: Task) -> str:
    """Return the belief network, except for the kinds of task where GCN has beaten it."""
    if graphs.molecules is not None:
        return MOLECULE_MODEL
    if graphs.hyperedges is not None:
        return HYPERGRAPH_MODEL
    if task.level == "flow" and task.fills_blanks and is_solvable(graphs.complex):
        return FLOW_MODEL
    found = situation_of(graphs, task)
    if found.is_sampled:
        return LARGE_MODEL
    is_like_cora = found.one_graph and found.wide_features and found.node_classes
    is_beaten = task.name == "graph-classification" or is_like_cora
    return "gcn" if is_beaten else DEFAULT_MODEL


def defaults_for(
    graphs: Graphs, task: Task, model: str, preset: str, *, may_sample: bool = True
) -> dict[str, Any]:
    """Return the settings in which a kind of data departs from the challenge's protocol."""
    if graphs.has_protocol:
        return {}
    entry, situation = find_entry(model), situation_of(graphs, task)
    situation = situation._replace(is_sampled=situation.is_sampled and may_sample)
    settings: dict[str, Any] = {"halve_every": None}
    if task.fills_blanks:
        settings["label_inputs"] = True
    if not task.is_regression and preset not in entry.training:
        settings["loss_weight"] = LOSS_WEIGHT
    if task.monitor != task.metrics[0]:
        settings["monitor"] = task.monitor
    prescribed = dict(entry.training.get(preset, {}))
    if prescribed.get("monitor") not in task.metrics:
        prescribed.pop("monitor", None)
    if situation.one_graph:  # An epoch is a single step, and there are few labels to learn from.
        settings |= {"epochs": 1000, "patience": 100}
        settings["learning_rate"] = 5e-3 if situation.node_classes else 2e-3
    else:
        settings |= {"epochs": 300, "patience": 30, "batch_size": 32}
        prescribed = prescribed if "batch_size" in prescribed else {}
    settings |= (entry.config.suited(situation) if preset == "tuned" else {}) | prescribed
    if situation.is_sampled:  # An epoch has many steps again.
        settings |= {"part_nodes": _SAMPLE_NODES, "epochs": 30, "patience": 3}
    return settings
