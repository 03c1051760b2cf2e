"""The tables that trees and kernels read: a row for each item of a `Question`."""

from __future__ import annotations

import functools
import warnings
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import torch
from numpy.typing import NDArray

from coface.data.ids import Ids, find, ids_of
from coface.data.matrices import joined_densely
from coface.data.membership import has_landmarks, landmarks
from coface.data.molecules.descriptors import describe, descriptor_names
from coface.liftings import Lifting
from coface.models.tables.neighbourhoods import Neighbourhoods
from coface.models.tables.propagation import FOLDS, labels_around
from coface.models.tables.smoothing import Smoothing
from coface.models.tables.subtrees import Subtrees
from coface.runs.question import Question

#: Trees and kernel ask in turn about the training and validation molecules, and RDKit is slow.
described = functools.lru_cache(2)(describe)
_BATCH = 4096, 200_000


@dataclass(frozen=True)
class DescriptorTable:
    """A molecule's inputs from the user's table, and then RDKit's descriptors and fragments."""

    descriptors: tuple[str, ...]

    @classmethod
    def fit(cls, training: Question, rule: Lifting) -> DescriptorTable:
        """Take the descriptors that this RDKit has."""
        return cls(tuple(descriptor_names()))

    def rows(self, question: Question) -> NDArray:
        """Return ``[items, any]``."""
        graphs, items = question.graphs, question.items
        assert graphs.molecules is not None
        names = tuple(graphs.molecules.canonical[item] for item in items.tolist())
        own = (f.encode(graphs)[items] for f in question.coding.features if f.unit == "graph")
        return joined_densely([*own, described(names, self.descriptors)])


@dataclass(frozen=True)
class NeighbourhoodTable:
    """`Neighbourhoods` on a lifting and, for a whole graph, its commonest small `Subtrees`."""

    lifting: Lifting
    neighbourhoods: Neighbourhoods
    subtrees: Subtrees | None = None

    @classmethod
    def fit(cls, training: Question, rule: Lifting) -> NeighbourhoodTable:
        """Choose the columns."""
        data, subtrees = training.coded(rule) if training.shown is not None else training.data, None
        if data.task.level == "graph":
            graphs = data.complex, data.inputs, training.items
            subtrees = Subtrees.fit(*graphs, depth=2, numbered=False, most=512)
        return cls(rule, Neighbourhoods.fit(data.inputs, data.item_inputs), subtrees)

    def rows(self, question: Question) -> NDArray:
        """Return ``[items, any]``."""
        data = question.coded(self.lifting)
        problem = data.problem(directed=question.coding.directed)
        batches = data.batches(data.part(question.items), *_BATCH, torch.device("cpu"))
        table = np.concatenate([self.neighbourhoods.table(batch, problem) for batch in batches])
        if self.subtrees is None:
            return table
        counts = self.subtrees.counts(*data.of_graphs(question.items))
        return joined_densely([table, counts])


@dataclass(frozen=True)
class LabelTable:
    """The training labels around a node, beside a `NeighbourhoodTable`.

    It keeps those labels under their ids, so that data to predict for need not have any.
    """

    nodes: Ids
    edges: Ids
    labels: NDArray
    others: NeighbourhoodTable

    @classmethod
    def fit(cls, training: Question, rule: Lifting) -> LabelTable:
        """Note the labels, and what shows that a graph is the same."""
        graphs, data, items = training.graphs, training.data, training.items
        assert data.targets is not None
        items = np.random.default_rng(0).permutation(items)
        labels = np.ma.masked_invalid(data.task.as_values(data.targets[items]))
        centred = (labels - labels.mean(0)).filled(0)
        others = NeighbourhoodTable.fit(training, rule)
        return cls(ids_of(graphs, "node", items), landmarks(graphs), centred, others)

    def rows(self, question: Question) -> NDArray:
        """Return ``[items, any]``."""
        graphs = question.graphs
        labels = np.zeros((graphs.count("node"), self.labels.shape[1]))
        folds = np.full(len(labels), -1)
        if has_landmarks(graphs, self.edges):
            known = np.flatnonzero((nodes := find(graphs, self.nodes)) >= 0)
            labels[nodes[known]], folds[nodes[known]] = self.labels[known], known % FOLDS
        else:
            warnings.warn(
                f"{graphs.name} is not the graph of training, whose known labels the model spreads "
                "to their neighbours. Its scores do not hold here: train on this graph, or with "
                "--model single.",
                stacklevel=2,
            )
        own = slice(None) if question.origins is None else question.origins
        around = labels_around(question.data.complex, labels[own], folds[own], question.items)
        return np.hstack([around, self.others.rows(question)])


@dataclass(frozen=True)
class SubtreeTable:
    """All `Subtrees` of a graph that recur in training."""

    subtrees: Subtrees

    @classmethod
    def fit(cls, training: Question, rule: Lifting) -> SubtreeTable:
        """Choose the columns."""
        graphs = training.data.complex, training.data.inputs, training.items
        return cls(Subtrees.fit(*graphs, depth=6, numbered=True))

    def rows(self, question: Question) -> Any:
        """Return SciPy's rows, ``[items, any]``."""
        return self.subtrees.unit_rows(*question.data.of_graphs(question.items))


@dataclass(frozen=True)
class SmoothedTable:
    """A node's inputs under `Smoothing`."""

    is_apart: ClassVar[bool] = False

    smoothing: Smoothing

    @classmethod
    def fit(cls, training: Question, rule: Lifting) -> SmoothedTable:
        """Choose the weights."""
        return cls(Smoothing.fit(training.data.inputs[0], is_apart=cls.is_apart))

    def rows(self, question: Question) -> NDArray:
        """Return ``[items, any]``."""
        return self.smoothing.table(question.data.complex, question.data.inputs[0], question.items)


@dataclass(frozen=True)
class SideBySideTable(SmoothedTable):
    """A node's inputs, and beside them its neighbours'."""

    is_apart: ClassVar[bool] = True
