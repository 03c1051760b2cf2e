"""A run's split by ids, so that it holds on a reordered, converted or grown copy of the data."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from coface.complexes import find_edges
from coface.data.dataset import Dataset
from coface.data.graphs import Graphs
from coface.data.hyperedges import set_keys
from coface.data.hyperlinks import problem_of
from coface.data.ids import Ids, find, find_sets, ids_of, ids_of_sets
from coface.data.items import items_of, pair_keys
from coface.data.links import LinkProblem
from coface.data.splits import Split
from coface.tasks import Links, Task

#: So many edges and labels are kept to recognise the data by.
_LANDMARKS = 1000
#: The share of them that must agree. Many small graphs have half of their edges alike by chance.
_EDGES_OF_ONE, _EDGES_OF_SEVERAL, _LABELS = 0.5, 0.95, 0.9


def _sample(count: int) -> NDArray:
    return np.sort(np.random.default_rng(0).choice(count, min(count, _LANDMARKS), replace=False))


def _are_linked(graphs: Graphs, pairs: NDArray) -> NDArray:
    """Mark the pairs that share an edge or a hyperedge. A node of -1 is in none."""
    nodes = np.maximum(pairs, 0)
    if graphs.hyperedges is None:
        shared = find_edges(graphs.complex, nodes) >= 0
    else:
        memberships = graphs.domain.boundary(1).to_scipy()
        shared = memberships[nodes[0]].multiply(memberships[nodes[1]]).sum(1) > 0
    return shared & (pairs >= 0).all(0)


def landmarks(graphs: Graphs) -> Ids:
    """Return some edges, or pairs within hyperedges, to recognise the graphs by."""
    edges = graphs.domain.linked_pairs
    return {} if graphs.molecules else ids_of(graphs, "edge", edges[_sample(len(edges))].T)


def has_landmarks(graphs: Graphs, edges: Ids) -> bool:
    """Say whether enough of the `landmarks` of some graphs are linked in these too."""
    several = "graph" in edges
    if not several and graphs.complex.num_graphs > 1:
        return False
    pairs = find(graphs, edges)
    are_linked = _are_linked(graphs, pairs)[(pairs >= 0).all(0)]
    least = _EDGES_OF_SEVERAL if several else _EDGES_OF_ONE
    return not pairs.size or bool(len(are_linked) and are_linked.mean() >= least)


def _keys(graphs: Graphs, task: Task) -> NDArray:
    """Return a number for each item, which the copies of one pair, set or molecule share."""
    if task.unit == "hyperedge":
        return set_keys(graphs.domain.coboundary(1))
    if graphs.molecules is not None:
        return find(graphs, {"smiles": graphs.molecules.canonical})
    items = items_of(graphs, task.level, task.rank)
    return items.rows if items.pairs is None else pair_keys(items.pairs)


def keys_of(graphs: Graphs, ids: Ids, cells: str = "cell") -> NDArray:
    """Return a number for each listed item, which its copies share, or a negative for none."""
    if "members" in ids:
        sets, is_whole = find_sets(graphs, ids)
        return np.where(is_whole, set_keys(sets), -1)
    found = find(graphs, ids, cells)
    return found if found.ndim == 1 else pair_keys(found)


@dataclass(frozen=True, kw_only=True)
class Membership:
    """The ids of each part of a split, and what shows that other data is the same.

    Attributes
    ----------
    train, validation, test : dict
        The columns of `coface.data.ids.Ids`. For links, "linked" is 1 or 0.
    edges : dict
        Some edges of the data, unless it is molecules.
    labelled : dict
        Some training items.
    labels : list
        Their labels, as `coface.data.encode_labels` gives them.
    """

    train: Ids
    validation: Ids
    test: Ids
    edges: Ids
    labelled: Ids
    labels: list[Any]

    @classmethod
    def of(cls, graphs: Graphs, data: Dataset, split: Split) -> Membership:
        """Record the split of the data that `coface.data.split_and_code` made from ``graphs``."""
        task, targets = data.task, data.targets
        assert targets is not None

        def named(items: NDArray) -> Ids:
            if data.sets is not None:
                return ids_of_sets(graphs, data.sets, items)
            return ids_of(graphs, task.unit, items if data.pairs is None else data.pairs[:, items])

        items = [np.flatnonzero(part.items) for part in split]
        parts, telling = [named(part) for part in items], items[0]
        if isinstance(task, Links):
            telling = telling[:0]
            for part, chosen in zip(parts, items, strict=True):
                part["linked"] = targets[chosen].tolist()
        elif task.level in ("row", "hyperedge"):  # Its nodes tell an item only if it has no copy.
            keys, counts = np.unique(_keys(graphs, task), return_counts=True)
            telling = telling[np.isin(_keys(graphs, task)[telling], keys[counts == 1])]
        some = telling[_sample(len(telling))]
        return cls(
            **dict(zip(Split._fields, parts, strict=True)),
            edges=landmarks(graphs),
            labelled=named(some),
            labels=task.from_outputs(targets[some]).tolist(),
        )

    def marks(self, graphs: Graphs, task: Task, *parts: Ids) -> NDArray:
        """Mark the items that lie in any of some parts. All rows of a pair go together."""
        listed = np.concatenate([keys_of(graphs, ids, task.unit) for ids in parts])
        return np.isin(_keys(graphs, task), listed)

    def is_of(self, graphs: Graphs, task: Task, targets: NDArray | None = None) -> bool:
        """Say whether ``graphs`` is the same data: under the same ids, edges and labels agree."""
        if "smiles" in self.train:  # A molecule is the same in whatever table it stands.
            return bool(self.marks(graphs, task, self.train, self.validation, self.test).any())
        if not has_landmarks(graphs, self.edges):
            return False
        if targets is None:
            return True
        keys, wanted = _keys(graphs, task), keys_of(graphs, self.labelled, task.unit)
        _, items, places = np.intersect1d(keys, wanted, return_indices=True)
        recorded = np.array(self.labels, float).reshape(-1, *targets.shape[1:])[places]
        in_both = task.has_label(targets[items]) & task.has_label(recorded)
        agree = np.isclose(targets[items], recorded, 1e-6, 0)[in_both]
        return bool(agree.mean() >= _LABELS) if in_both.any() else bool(self.edges["source"])

    def links(self, graphs: Graphs) -> LinkProblem:
        """Ask about the recorded pairs that are still what they were: a link, or none."""
        if graphs.hyperedges is not None:
            return self._hyperlinks(graphs)
        links, others = [], []
        for part in (self.train, self.validation, self.test):
            pairs, linked = find(graphs, part), np.array(part["linked"], bool)
            are_linked = _are_linked(graphs, pairs)
            links.append(pairs[:, linked & are_linked])
            others.append(pairs[:, ~linked & ~are_linked & (pairs >= 0).all(0)])
        _check_test_part(graphs, links[2].size and others[2].size)
        return LinkProblem.of(graphs, links, others)

    def _hyperlinks(self, graphs: Graphs) -> LinkProblem:
        links, others, known = [], [], set_keys(graphs.domain.coboundary(1))
        for part in (self.train, self.validation, self.test):
            (sets, is_whole), linked = find_sets(graphs, part), np.array(part["linked"], bool)
            is_same = is_whole & (np.isin(set_keys(sets), known) == linked)
            links.append(sets.take(np.flatnonzero(is_same & linked)))
            others.append(sets.take(np.flatnonzero(is_same & ~linked)))
        _check_test_part(graphs, links[2].shape[0] and others[2].shape[0])
        return problem_of(graphs, links, others)


def _check_test_part(graphs: Graphs, size: int) -> None:
    if not size:
        raise ValueError(
            f"{graphs.name} is the graph of training without the test part of the run's split. "
            "Its other links were seen in training, so they cannot be scored."
        )
