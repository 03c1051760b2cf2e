"""What drove one prediction: leave out each cell and each input in turn, and predict again."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from coface import ops
from coface.complexes import Complex
from coface.data import Coding, Graphs
from coface.data.hyperedges import Hyperedges
from coface.data.lookup import item_named
from coface.runs.question import Question, own_cells
from coface.runs.trained import Trained
from coface.runs.variants import Omission, Scene
from coface.tasks import Task

#: So many of the nearest nodes, edges and 2-cells are tried, and so many inputs.
_MOST_OF_RANK, _MOST_INPUTS = (60, 150, 100), 100
#: The copies have about so many cells in one batch, and in all if that leaves two draws of each.
_CELLS_AT_ONCE, _CELLS_IN_ALL, _MOST_DRAWS = 50_000, 1_000_000, 8
_LEAST_CHANCE = 1e-15


@dataclass(frozen=True, kw_only=True)
class Explanation:
    """What `coface.explain` found. A weight is how much lower the prediction is without its part.

    For a probability it is in log-odds, and for a value in the label's units.

    Attributes
    ----------
    item : str
    column : str
        The column of `coface.Run.predict` that is explained.
    value : float
        The item's entry in that column.
    cells : list of dict
        Each has its "rank", the ids of its "nodes", and its "weight". The heaviest come first.
        A hyperedge has the rank 1, and its id under "hyperedge".
    features : dict
        The weight of each input, the heaviest first.
    notes : list of str
    own : list
        The ids of the item's nodes, unless it is a whole graph.
    smiles : str, optional
        The molecule, whose atoms are numbered from 0 as it spells them.
    """

    item: str
    column: str
    value: float
    cells: list[dict[str, Any]]
    features: dict[str, float]
    notes: list[str] = field(default_factory=list)
    own: list[Any] = field(default_factory=list)
    smiles: str | None = None


def _columns(run: Trained, outputs: NDArray) -> dict[str, NDArray]:
    return run.task.columns(run.task.adjusted(outputs.astype(np.float64)))


def _column(columns: dict[str, NDArray], wanted: str | None) -> str:
    """Return the title to explain: by default the first value, or the predicted class's chance."""
    numeric = [title for title, column in columns.items() if column.dtype != object]
    if wanted is None:
        first, predicted = next(iter(columns.items()))
        label = first.removeprefix("prediction")
        return first if first in numeric else f"probability{label}_{predicted[0]}"
    if wanted not in numeric:
        raise ValueError(f"Expected a column among {', '.join(numeric[:30])}; got {wanted!r}.")
    return wanted


def _inputs(scene: Scene, coding: Coding, graphs: Graphs) -> Iterator[tuple[str, Omission]]:
    """Yield each input by its name. A column of a matrix counts alone, and the nearest go first."""
    matrices = {f.title for f in coding.features if f.width and f.part is None and f.width > 1}
    of_rows, start = {}, 0
    for feature in coding.features if scene.data.item_inputs is not None else ():
        if feature.unit == "edge":
            of_rows[feature.title] = range(start, start := start + feature.encode(graphs).shape[1])
    of_sets = scene.data.task.level == "hyperedge" and scene.data.item_inputs is not None
    for signal in scene.data.legend[scene.counts_degree :]:
        key = "signed" if signal.signed else "inputs", signal.rank or 0
        spans = {key: range(signal.start, signal.start + signal.width)}
        spans |= {("item_inputs", 0): of_rows[signal.name]} if signal.name in of_rows else {}
        spans |= {("item_inputs", 0): spans[key]} if of_sets and signal.rank == 1 else {}
        if signal.name not in matrices:
            yield signal.name, Omission(columns=spans)
            continue
        for column in _most_present(scene, key, spans[key])[:_MOST_INPUTS].tolist():
            own = {place: span[column : column + 1] for place, span in spans.items()}
            yield f"{signal.name}[{column}]", Omission(columns=own)


def _most_present(scene: Scene, key: tuple[str, int], span: range) -> NDArray:
    """Order some columns by how far they are from typical near the item."""
    x, donors = scene.matrices[key]
    nearness = np.ones(x.shape[0]) if key[1] else 10.0 ** -np.minimum(scene.hops, 9)
    sizes = abs(x.to_scipy() if isinstance(x, ops.Sparse) else x - donors.mean(0)).T @ nearness
    return np.argsort(-sizes[span], kind="stable")[: np.count_nonzero(sizes[span])]


def _nearest(scene: Scene, complex: Complex, rank: int) -> NDArray:
    if rank > complex.max_rank:
        return np.zeros(0, int)
    hops = np.minimum(scene.hops, len(scene.nodes))
    for above in range(1, rank + 1):
        hops = complex.coboundary(above, signed=False).averaged.magnitudes(hops)
    return hops.argsort(kind="stable")[: _MOST_OF_RANK[rank]]


def _effects(
    run: Trained, graphs: Graphs, scene: Scene, column: str, omissions: list[Omission]
) -> list[float]:
    """Return how much the column falls with each omission."""
    from captum.attr import FeatureAblation

    cells = sum(scene.complex.num_cells)
    draws = int(np.clip(_CELLS_IN_ALL // (cells * max(1, len(omissions))), 2, _MOST_DRAWS))

    def turns(omission: Omission) -> list[float]:
        keys = [("inputs", omission.cell[0])] if omission.cell else omission.columns or ()
        has_donors = any(len(scene.matrices[key][1]) > 1 for key in keys)
        return [draw / draws for draw in range(draws if has_donors else 1)]

    def predicted(are_present: torch.Tensor) -> torch.Tensor:
        lacking = [Omission() if row.all() else omissions[row.argmin()] for row in are_present]
        drawn = [[replace(o, turn=turn) for turn in turns(o)] for o in lacking]
        data, items = scene.copies([omission for own in drawn for omission in own])
        origins = np.tile(scene.nodes, len(items))
        question = Question(graphs, run.coding, data, items, is_cached=False, origins=origins)
        values = torch.from_numpy(_columns(run, run.on_altered(question))[column])
        values = values.logit(_LEAST_CHANCE) if column.startswith("probability") else values
        return torch.stack([own.mean() for own in values.split(list(map(len, drawn)))])

    if not omissions:
        return []
    at_once = max(1, _CELLS_AT_ONCE // (cells * draws))
    whole = torch.ones(1, len(omissions), dtype=torch.float64)
    return FeatureAblation(predicted).attribute(whole, perturbations_per_eval=at_once)[0].tolist()


def _cell_weights(
    scene: Scene, lifted: Complex, effects: dict[Omission, float]
) -> dict[tuple[int, int], float]:
    """Give a 2-cell the weight of its inputs, and the mean of its edges': each would break it."""
    weights = {o.cell or (1, o.edge): effect for o, effect in effects.items()}
    for cell in _nearest(scene, lifted, 2).tolist():
        ptr, index, _ = lifted.faces[1]
        sides = [
            weights[1, e] for e in index[ptr[cell] : ptr[cell + 1]].tolist() if (1, e) in weights
        ]
        if sides or (2, cell) in weights:
            weights[2, cell] = weights.get((2, cell), 0.0) + sum(sides) / max(1, len(sides))
    return weights  # type: ignore[return-value]


def _asked(graphs: Graphs, task: Task, nodes: NDArray) -> Any:
    """Return what `Coding.encode` takes for one link or one new hyperedge."""
    if task.level == "hyperlink":
        rows = np.stack([nodes, 0 * nodes])
        return Hyperedges.of(graphs.complex.offsets[0], rows, 1).hypergraph
    return nodes[:, None].astype(np.int32) if task.level == "link" else None


def explanation(
    run: Trained, graphs: Graphs, ids: Sequence[Any], graph: Any, column: str | None
) -> Explanation:
    """Do the work of `coface.explain`."""
    graphs, task = run.visible(graphs), run.task
    item, own, title = item_named(graphs, task.level, ids, graph, task.rank)
    # A sample of the edges is drawn once. Each omitted edge would otherwise give another.
    rule = run.cell_lifting if run.cell_lifting.edges_per_node else own_cells(graphs)
    data = run.coded(graphs, rule, _asked(graphs, task, own), hidden=item)
    outputs = run.answer(Question(graphs, run.coding, data, np.array([item]))).outputs
    if data.pairs is not None and task.level == "flow":  # The user's direction counts.
        outputs = task.turned(outputs, sign := np.where(own[:1] < own[1:], 1, -1))
    else:
        sign = np.ones(1)
    column = _column(columns := _columns(run, outputs), column)
    has_inputs = any(f.unit in ("node", "graph") and f.columns for f in run.coding.features)
    counts_degree = not has_inputs and isinstance(data.inputs[0], np.ndarray)
    ends = own if data.pairs is None else data.pairs[:, item]
    scene = Scene.around(data, item, ends, counts_degree=counts_degree)
    lifted = scene.complex
    if graphs.hyperedges is None and lifted.max_rank == 1 and run.cell_lifting.max_rank > 1:
        lifted = run.cell_lifting(lifted)

    edges = np.setdiff1d(_nearest(scene, lifted, 1), scene.own_edges).tolist()
    of_cells = [Omission(edge=edge) for edge in edges]
    for rank in [0] * has_inputs + [2] * (("inputs", 2) in scene.matrices):
        of_cells += [Omission(cell=(rank, cell)) for cell in _nearest(scene, lifted, rank).tolist()]
    inputs = dict(_inputs(scene, run.coding, graphs))
    effects = (sign * _effects(run, graphs, scene, column, [*of_cells, *inputs.values()])).tolist()
    weights = _cell_weights(scene, lifted, dict(zip(of_cells, effects, strict=False)))
    names = graphs.ids(scene.nodes)
    nodes = [lifted.cells(rank) for rank in range(min(2, lifted.max_rank) + 1)]
    order = sorted(weights, key=lambda cell: -weights[cell])
    cells = [
        {"rank": rank, "nodes": names[nodes[rank][cell]].tolist(), "weight": weights[rank, cell]}
        for rank, cell in order
    ]
    if graphs.hyperedges is not None:
        titles = graphs.hyperedges.names(scene.edges).tolist()
        for entry, (rank, cell) in zip(cells, order, strict=True):
            entry |= {"hyperedge": titles[cell]} if rank else {}
    features = zip(inputs, effects[len(of_cells) :], strict=True)
    return Explanation(
        item=title,
        column=column,
        value=float(columns[column][0]),
        cells=cells,
        features=dict(sorted(features, key=lambda pair: -abs(pair[1]))),
        notes=list(_notes(run, scene, int(data.complex.sizes[data.owners[item], 0]), len(edges))),
        own=[] if task.level == "graph" else graphs.ids(own).tolist(),
        smiles=None if graphs.molecules is None else str(graphs.graph_names(np.array([item]))[0]),
    )


def _notes(run: Trained, scene: Scene, nodes: int, edges: int) -> Iterator[str]:
    if len(scene.nodes) < nodes:
        yield f"The weights hold for the {len(scene.nodes):,} nearest of {nodes:,} nodes, alone."
    if edges + len(scene.own_edges) < (total := scene.complex.num_cells[1]):
        yield f"Of {total:,} edges, {edges:,} were tried: the nearest, or else the first."
    if run.task.fills_blanks:
        yield "The value is the estimate that the item gets as a blank."
    if run.coding.of_molecules and hasattr(run, "members"):
        yield "The weights are those of the networks. Descriptors cannot leave out an atom."
