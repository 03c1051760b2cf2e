"""Columns of numbers in the forms that the laws of a flow take them in."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from coface.complexes.batch import AMOUNTS, AMOUNTS_GIVEN
from coface.data.features import Feature
from coface.data.graphs import Graphs
from coface.data.inputs import Block, per_edge
from coface.data.scaling import Scale, scaled
from coface.tasks import Values

#: At most so many columns of the nodes are tried as their demand.
_MOST_AMOUNTS = 16


def _numbers(features: Sequence[Feature], unit: str) -> dict[str, Feature]:
    return {f.title: f for f in features if f.unit == unit and f.scales and f.calendar is None}


def _for_each_label(columns: dict[str, Feature], labels: list[str]) -> Iterator[list[str]]:
    """Yield a column for each label. demand_1 and demand_2 go with flow_1 and flow_2."""
    places = enumerate(zip(*labels, strict=False))
    alike = next((n for n, letters in places if len(set(letters)) > 1), min(map(len, labels)))
    endings = [label[alike:] for label in labels]
    paired: set[str] = set()
    for title in columns:
        family = [title.removesuffix(endings[0]) + ending for ending in endings]
        if title == family[0] and set(family) <= columns.keys():
            paired.update(family)
            yield family
    yield from ([title] * len(labels) for title in columns if title not in paired)


@dataclass(frozen=True)
class Amounts:
    """Demands add up, so no outlier may be bent. Conductances multiply, so logarithms suit them.

    Attributes
    ----------
    of_nodes : list
        Each candidate for the demand: for each label, the title of a feature and a column of it.
    of_edges : dict
        By the title of each positive column of the edges, the scale of its logarithm.
    """

    of_nodes: list[list[tuple[str, int]]]
    of_edges: dict[str, Scale]

    @classmethod
    def fit(
        cls, graphs: Graphs, features: Sequence[Feature], task: Values, training: NDArray
    ) -> Amounts:
        """Choose the columns, and their scales from the graphs numbered in ``training``."""
        columns, count, of_nodes, of_edges = _numbers(features, "node"), task.outputs, [], {}
        single = {title: feature for title, feature in columns.items() if feature.columns == 1}
        for titles in _for_each_label(single, task.names):
            of_nodes.append([(title, 0) for title in titles])
        for title, feature in columns.items():
            if feature.columns == count > 1:
                of_nodes.append([(title, column) for column in range(count)])
            elif feature.columns > 1:
                of_nodes += [[(title, column)] * count for column in range(feature.columns)]
        of_nodes.sort(key=lambda own: "demand" not in own[0][0])  # It must not fall past the limit.
        rows = np.isin(graphs.owners("edge"), training)
        for title, feature in _numbers(features, "edge").items():
            values = feature.values(graphs)[rows, 0]
            if feature.columns == 1 and not feature.is_flow and not (values <= 0).any():
                of_edges[title] = Scale.fit(np.log(values))
        return cls(of_nodes[:_MOST_AMOUNTS], of_edges)

    def blocks(self, graphs: Graphs, features: Sequence[Feature], task: Values) -> Iterator[Block]:
        """Yield the nodes' amounts in the unit of the known flows, and the edges' logarithms."""
        assert task.blanks is not None
        columns = _numbers(features, "node")
        if named := [pair for own in self.of_nodes for pair in own]:
            values = {title: columns[title].values(graphs) for title in dict(named)}
            unit = np.tile(np.multiply(task.blanks.spread, task.step or 1), len(self.of_nodes))
            amounts = np.column_stack([values[title][:, column] for title, column in named]) / unit
            # Of other sizes, a column is no demand, and would overflow.
            is_given = np.abs(amounts) < 1e12
            yield Block(AMOUNTS, 0, np.where(is_given, amounts, 0), signed=True)
            yield Block(AMOUNTS_GIVEN, 0, is_given, signed=True)
        for title, scale in self.of_edges.items():
            values = _numbers(features, "edge")[title].values(graphs)
            with np.errstate(divide="ignore"):
                logarithms = scaled(np.log(np.maximum(values, 0)), [scale])[0][:, :1]
            yield Block(f"Log {title}", 1, per_edge(graphs, logarithms))
