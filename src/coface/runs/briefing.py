"""Tell the user, before training, what the model will read."""

import sys
import warnings

from coface.complexes import Hypergraph
from coface.data import Coding, Dataset, Graphs, Split
from coface.liftings import Lifting
from coface.models import ModelConfig
from coface.runs.experiment import Experiment

#: Of more columns than this in one table, the rest are counted.
_LISTED = 30


def _inputs(coding: Coding) -> str:
    used, tables = [feature for feature in coding.features if feature.categories != []], []
    for unit in dict.fromkeys(feature.unit for feature in used):
        names = [f"{feature.title} ({feature.kind})" for feature in used if feature.unit == unit]
        if len(names) > _LISTED:
            names[_LISTED:] = [f"and {len(names) - _LISTED:,} more"]
        tables.append(f"{unit} columns {', '.join(names)}")
    return "; ".join(tables) or "no columns, only the edges"


def _edges(graphs: Graphs, coding: Coding) -> str:
    facts, merged = [], graphs.merged()
    if coding.directed:
        facts.append("directed (--undirected ignores that)")
    elif merged["reverse_directions"] < graphs.complex.num_cells[1]:
        facts.append("undirected (--directed makes source and target differ)")
    if merged["self_loops"]:
        facts.append(f"{merged['self_loops']:,} self-loops are left out")
    if merged["duplicates"]:
        counted = "" if coding.rows is None else " and counted"
        facts.append(f"{merged['duplicates']:,} repeats are merged{counted}")
    return "; ".join(facts) or "undirected"


def _hyperedges(graphs: Graphs, data: Dataset) -> str:
    members = graphs.domain.coboundary(1)
    text = f"Hyperedges: {members.shape[0]:,}, of up to {members.counts.max(initial=0):,} nodes."
    if isinstance(data.complex, Hypergraph):
        return text
    return (
        f"{text} This model reads a graph, which links two nodes if they share a hyperedge: "
        f"{data.complex.num_cells[1]:,} edges."
    )


def _molecules(graphs: Graphs, split: Split) -> list[str]:
    assert graphs.molecules is not None
    train, validation, test = (len(part.graphs) for part in split)
    scaffolds = [{graphs.molecules.scaffolds[n] for n in part.graphs.tolist()} for part in split]
    shared = len(scaffolds[0] & scaffolds[2])
    return [
        f"Molecules: {train:,} for training, {validation:,} for validation, {test:,} for the test.",
        f"Scaffolds: {len(scaffolds[2]):,} in the test, of which {shared:,} occur in training.",
    ]


def brief(
    graphs: Graphs, data: Dataset, split: Split, coding: Coding, rule: Lifting | None, taken: int
) -> None:
    """Print the task, the inputs and the cells on standard error, and any weights ``taken``."""
    cells = data.complex.num_cells
    lines = [f"Task: {coding.task.summary}.", f"Inputs: {_inputs(coding)}."]
    if graphs.layout.point_lifting:
        lines.append(f"Points: joined by the {graphs.layout.point_lifting} lifting.")
    if graphs.molecules:
        lines += _molecules(graphs, split)
    elif graphs.hyperedges:
        lines.append(_hyperedges(graphs, data))
    elif not graphs.layout.point_lifting:
        lines.append(f"Edges: {_edges(graphs, coding)}.")
    if rule is not None and len(cells) > 2 and not graphs.molecules:
        is_own = graphs.complex.max_rank > 1
        origin = "in the data" if is_own else f"from the {rule.name} lifting"
        lines.append(f"Cells: {cells[2]:,} 2-cells {origin}.")
    if taken:
        lines.append(f"Start: {taken:,} weights come from the other run.")
    print(*lines, sep="\n", file=sys.stderr)


def warn_of_sampling(graphs: Graphs, data: Dataset, experiment: Experiment) -> None:
    """Say so if a model gets only a sample of the data."""
    config, training = experiment.config, experiment.training
    if config.edges_per_node is not None:
        warnings.warn(
            f"The model reads a sample of the graph: {config.edges_per_node} edges of each node, "
            f"or {data.complex.num_cells[1]:,} of {graphs.complex.num_cells[1]:,}, and the cells "
            "on those. --set edges_per_node=none keeps all.",
            stacklevel=2,
        )
    if training.part_nodes is not None and graphs.is_large:
        warnings.warn(
            f"{graphs.name} is large, so each step trains on a sample: "
            f"{training.sampled_neighbours} neighbours of each node, over {training.sampled_hops} "
            "hops. Scores and predictions use the whole graph.",
            stacklevel=2,
        )


def warn_of_no_cells(graphs: Graphs, data: Dataset, config: ModelConfig) -> None:
    """Say so if a model of cells gets none."""
    if config.ranks > 1 and data.complex.num_cells[2:3] == (0,) and graphs.complex.max_rank == 1:
        advice = " Try --lifting ring." if config.lifting == "clique" else ""
        message = f"The {config.lifting} lifting finds no 2-cell in {graphs.name}"
        warnings.warn(f"{message}, so the model sees only nodes and edges.{advice}", stacklevel=2)
