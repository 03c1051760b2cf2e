"""What `auto` learns about the data before it trains anything, and what training would cost."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from coface import ops
from coface.data import Dataset, Split
from coface.liftings import Lifting
from coface.models.blanks.solver import is_solvable
from coface.models.config import Situation
from coface.nn import Problem
from coface.runs.defaults import situation_of
from coface.runs.question import Question

#: From this homophily on, neighbours are clearly alike.
_CLEARLY_ALIKE = 0.2


def _homophily(data: Dataset, split: Split) -> float | None:
    """Return how much more alike training labels are across an edge than by chance, at most 1.

    That is None unless nodes have the labels, and enough edges have one at both ends.
    """
    assert data.targets is not None
    if data.task.level != "node":
        return None
    edges = data.complex.linked_pairs[split.train.items[data.complex.linked_pairs].all(1)]
    if len(edges) < 100:
        return None
    first, second = (data.task.as_values(data.targets[end]) for end in edges[:5000].T)
    spread = np.ma.masked_invalid(np.vstack([first, second])).var(0).filled(0).sum()
    apart = np.ma.masked_invalid(np.square(first - second)).mean(0).filled(0).sum()
    return float(1 - apart / (2 * spread)) if spread else None


@dataclass(frozen=True, kw_only=True)
class Survey:
    """Sizes and kinds. No test label goes into them.

    Attributes
    ----------
    problem : Problem
    situation : Situation
    of_molecules, of_hypergraphs, is_featureless : bool
    lifting : Lifting, optional
        The rule for the members that read 2-cells, if there are any.
    cells : tuple of int
        The nodes, edges and 2-cells that an epoch trains on. An incidence counts as an edge.
    graphs, labels, held_out : int
        The training graphs, and the items for training and for validation.
    entries : float
        The inputs that a node has on average, without the zeros of sparse ones.
    homophily : float, optional
    is_solvable : bool
        The task is to fill in blanks, and least squares can do that in good time.
    """

    problem: Problem
    situation: Situation
    of_molecules: bool
    of_hypergraphs: bool
    is_featureless: bool
    lifting: Lifting | None
    cells: tuple[int, int, int]
    graphs: int
    labels: int
    held_out: int
    entries: float
    homophily: float | None
    is_solvable: bool = False

    @classmethod
    def of(cls, question: Question, split: Split, lifting: Lifting | None) -> Survey:
        """Look at split data, and at the cells that ``lifting`` finds."""
        data = question.data if lifting is None else question.coded(lifting)
        nodes, edges, cells = [*data.complex.sizes[split.train.graphs].sum(0).tolist(), 0][:3]
        if question.coding.of_hypergraphs:
            edges = round(edges * data.complex.coboundary(1).mean_count)
        x, held_out = data.inputs[0], np.flatnonzero(split.validation.items)
        return cls(
            problem=data.problem(),
            situation=situation_of(question.graphs, data.task),
            of_molecules=question.coding.of_molecules,
            of_hypergraphs=question.coding.of_hypergraphs,
            is_featureless=not any(
                f.unit == "node" and f.columns for f in question.coding.features
            ),
            lifting=lifting if cells else None,
            cells=(nodes, edges, cells),
            graphs=len(split.train.graphs),
            labels=int(split.train.items.sum()),
            held_out=len(held_out if data.places is None else np.unique(data.places[held_out])),
            entries=x.mean_count if isinstance(x, ops.Sparse) else x.shape[1],
            homophily=_homophily(data, split),
            is_solvable=data.task.fills_blanks and is_solvable(data.complex),
        )

    @property
    def may_be_homophilous(self) -> bool:
        """Whether smoothing over neighbours is worth a try."""
        return self.homophily is None or self.homophily > 0

    @property
    def labels_may_spread(self) -> bool:
        """Whether the known labels of other nodes may tell more than a node's inputs do."""
        if self.problem.level != "node" or not self.situation.one_graph or self.problem.blanks:
            return False
        are_alike = self.homophily is None or self.homophily > _CLEARLY_ALIKE
        return self.is_featureless or (are_alike and not self.situation.wide_features)

    def epoch_seconds(
        self, width: int, dense: float, sparse: float, calls: float, *, ranks: int = 1
    ) -> float:
        """Estimate an epoch on one core of a usual laptop.

        Parameters
        ----------
        width : int
        dense, sparse, calls : float
            How many products with a square matrix each cell passes, how many shifts each link, and
            how many layers Python calls in a step.
        ranks : int
            How many ranks have a state.
        """
        (nodes, edges, cells), problem = self.cells, self.problem
        rows = sum(self.cells[:ranks])
        links = 2 * edges + (3 * cells if ranks > 2 else 0)
        steps = 1 if self.situation.one_graph else self.graphs / 32
        head = 1 if problem.level in ("node", "graph") else 4
        items = nodes if problem.level == "node" else self.labels + self.held_out
        products = (
            dense * rows * width + nodes * self.entries + items * (head * width + problem.outputs)
        )
        return (
            steps * (1e-3 + 3e-4 * calls)
            + 7e-11 * products * (width + 16)
            + 2e-10 * sparse * links * width
        )
