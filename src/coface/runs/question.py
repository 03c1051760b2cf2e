"""What an ensemble asks its members."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from coface.data import Coding, Dataset, Graphs, Part
from coface.liftings import Lifting


def own_cells(graphs: Graphs) -> Lifting:
    """Return the rule that keeps the cells that the data lists, and adds none."""
    if graphs.hyperedges is not None:
        return Lifting("khop")
    return Lifting(max_rank=graphs.complex.max_rank)


@dataclass(frozen=True)
class Question:
    """Some items to predict for. Members share their inputs, and any lifting.

    Attributes
    ----------
    graphs : Graphs
    coding : Coding
    data : Dataset
        Coded with `own_cells`.
    items : integer array
        In ascending order.
    is_cached : bool
        The graphs may be asked about again, so their liftings are worth a place on disk.
    origins : integer array, optional
        If ``data`` holds altered copies: the node of ``graphs`` that each of its nodes stands for.
    known : boolean array, optional
        For `in_turns`: the labels, other than the items' own, that may be inputs.
    shown : boolean array, optional
        The labels that are inputs in this turn.
    """

    graphs: Graphs
    coding: Coding
    data: Dataset
    items: NDArray
    is_cached: bool = True
    origins: NDArray | None = None
    known: NDArray | None = None
    shown: NDArray | None = None
    _lifted: dict[Lifting, Dataset] = field(default_factory=dict)

    def about(self, items: NDArray) -> Question:
        """Return the question for other items of the same graphs."""
        return replace(self, items=items)

    def scoring(self, part: Part, known: NDArray) -> Question:
        """Return the question for a held-out part, beside which the ``known`` labels may show."""
        known_values = known if self.data.task.fills_blanks else None
        return replace(self, items=np.flatnonzero(part.items), known=known_values)

    def in_turns(self, rows_for: Callable[[Question], NDArray]) -> NDArray:
        """Return a row for each item. If labels are `known`, none is an input for its own row."""
        if self.known is None:
            return rows_for(self)
        return self.joined(rows_for, self.data.turns(self.data.part(self.items), self.known))

    def joined(
        self, rows_for: Callable[[Question], NDArray], turns: Iterable[tuple[NDArray, Part]]
    ) -> NDArray:
        """Return the rows of some `coface.data.Dataset.turns`, in the order of the items."""
        items, rows = [], []
        for shown, part in turns:
            items.append(np.flatnonzero(part.items))
            rows.append(rows_for(replace(self, items=items[-1], known=None, shown=shown)))
        return np.concatenate(rows)[np.concatenate(items).argsort()]

    def coded(self, rule: Lifting) -> Dataset:
        """Return all graphs as a model with this lifting reads them."""
        if rule not in self._lifted:
            self._lifted[rule] = self.data.lifted(rule, is_cached=self.is_cached)
        data = self._lifted[rule]
        return data if self.shown is None else data.showing_labels(self.shown)

    def __reduce__(self) -> tuple[type, tuple[Graphs, Coding, Dataset, NDArray]]:
        """Travel to a worker without the liftings, which it finds in the cache."""
        return Question, (self.graphs, self.coding, replace(self.data), self.items)
