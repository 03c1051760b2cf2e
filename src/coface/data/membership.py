"""A run's split by ids, so that it holds on a reordered, converted or grown copy of the data."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from coface.complexes import find_edges
from coface.data.dataset import Dataset
from coface.data.graphs import Graphs
from coface.data.ids import Ids, find, ids_of
from coface.data.labels import Target, is_labelled
from coface.data.links import LinkProblem
from coface.data.splits import Split

#: So many edges and labels are kept to recognise the data by.
_LANDMARKS = 1000
#: The share of them that must agree. Many small graphs have half of their edges alike by chance.
_EDGES_OF_ONE, _EDGES_OF_SEVERAL, _LABELS = 0.5, 0.95, 0.9


def _sample(count: int) -> NDArray:
    return np.sort(np.random.default_rng(0).choice(count, min(count, _LANDMARKS), replace=False))


def _edges_between(graphs: Graphs, pairs: NDArray) -> NDArray:
    """Return the edge between each pair, or -1 if there is none or a node is -1."""
    return np.where((pairs >= 0).all(0), find_edges(graphs.complex, np.maximum(pairs, 0)), -1)


@dataclass(frozen=True, kw_only=True)
class Membership:
    """The ids of each part of a split, and what shows that other data is the same.

    Attributes
    ----------
    train, validation, test : dict
        The columns of `coface.data.ids.Ids`. For links, "linked" is 1 or 0.
    edges : dict
        Some edges of the data.
    labelled : dict
        Some training items.
    labels : list
        Their labels, as `Target.encode` gives them.
    """

    train: Ids
    validation: Ids
    test: Ids
    edges: Ids
    labelled: Ids
    labels: list[Any]

    @classmethod
    def of(cls, graphs: Graphs, target: Target, data: Dataset, split: Split) -> Membership:
        """Record the split of the data that `coface.data.prepare` made from ``graphs``."""
        assert data.targets is not None

        def named(items: NDArray) -> Ids:
            chosen = items if data.pairs is None else data.pairs[:, items]
            return ids_of(graphs, chosen, are_graphs=target.level == "graph")

        items = [np.flatnonzero(part.items) for part in split]
        parts = [named(part) for part in items]
        some = items[0][_sample(0 if target.level == "link" else len(items[0]))]
        labels = data.targets[some] if target.classes else target.from_outputs(data.targets[some])
        if target.level == "link":
            for part, chosen in zip(parts, items, strict=True):
                part["linked"] = data.targets[chosen].tolist()
        edges = graphs.complex.edges
        return cls(
            **dict(zip(Split._fields, parts, strict=True)),
            edges=ids_of(graphs, edges[_sample(len(edges))].T),
            labelled=named(some),
            labels=labels.tolist(),
        )

    def items(self, graphs: Graphs, ids: Ids) -> NDArray:
        """Return the number of each listed node, edge or graph in ``graphs``, or -1."""
        found = find(graphs, ids)
        return found if found.ndim == 1 else _edges_between(graphs, found)

    def marks(self, graphs: Graphs, count: int, *parts: Ids) -> NDArray:
        """Mark those of ``count`` items that lie in any of some parts."""
        return np.isin(np.arange(count), np.concatenate([self.items(graphs, ids) for ids in parts]))

    def is_of(self, graphs: Graphs, targets: NDArray | None = None) -> bool:
        """Say whether ``graphs`` is the same data: under the same ids, edges and labels agree."""
        several = "graph" in self.edges
        if not several and graphs.complex.num_graphs > 1:
            return False
        pairs = find(graphs, self.edges)
        are_linked = _edges_between(graphs, pairs)[(pairs >= 0).all(0)] >= 0
        least = _EDGES_OF_SEVERAL if several else _EDGES_OF_ONE
        if pairs.size and not (len(are_linked) and are_linked.mean() >= least):
            return False
        if targets is None:
            return True
        items = self.items(graphs, self.labelled)
        is_known = (items >= 0) & is_labelled(targets)[items]
        agree = np.isclose(targets[items], self.labels, 1e-6, 0)[is_known]
        return bool(agree.mean() >= _LABELS) if is_known.any() else bool(pairs.size)

    def links(self, graphs: Graphs) -> LinkProblem:
        """Ask about the recorded pairs that are still what they were: a link, or none."""
        links, others = [], []
        for part in (self.train, self.validation, self.test):
            pairs, linked = find(graphs, part), np.array(part["linked"], bool)
            are_linked = _edges_between(graphs, pairs) >= 0
            links.append(pairs[:, linked & are_linked])
            others.append(pairs[:, ~linked & ~are_linked & (pairs >= 0).all(0)])
        if not (links[2].size and others[2].size):
            raise ValueError(
                f"{graphs.name} is the graph of training without the test part of the run's split. "
                "Its other links were seen in training, so they cannot be scored."
            )
        return LinkProblem.of(graphs, links, others)
