"""From `Graphs` to a `Dataset`, by a recipe that a run stores."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from coface.data.cache import lifted
from coface.data.dataset import Dataset
from coface.data.features import Feature, encode_features, fit_features
from coface.data.graphs import Graphs
from coface.data.labels import Target
from coface.data.links import hold_out_links
from coface.data.splits import Split, split_items
from coface.liftings import Lifting


@dataclass(frozen=True)
class Coding:
    """How columns become inputs, and labels become targets."""

    features: list[Feature]
    target: Target

    def encode(
        self,
        graphs: Graphs,
        rule: Lifting,
        targets: NDArray | None = None,
        pairs: NDArray | None = None,
    ) -> Dataset:
        """Lift ``graphs``, unless they list their own cells, and code their features."""
        x, edge_x = encode_features(graphs, self.features)
        complex = lifted(graphs.complex, rule)
        if pairs is None and self.target.unit == "edge":
            pairs = complex.edges.T
        level = self.target.level
        return Dataset(
            complex=complex, x=x, edge_x=edge_x, level=level, targets=targets, pairs=pairs
        )


def prepare(
    graphs: Graphs,
    target: Target,
    rule: Lifting,
    split: int = 0,
    folds: int | None = None,
    features: list[Feature] | None = None,
) -> tuple[Dataset, Split, Coding]:
    """Split labelled graphs and code them, with ``features`` or else by their training part."""
    if target.level == "link":
        graphs, pairs, targets, parts = hold_out_links(graphs, split, folds)
    else:
        pairs, targets = None, target.encode(graphs)
        if target.unit == "graph":
            owners = np.arange(len(targets))
        else:
            owners = graphs.complex.segments(int(target.unit == "edge")).index.array
        parts = split_items(graphs, target.unit, targets, owners, split, folds)
    if features is None:
        features = fit_features(graphs, parts.train.graphs, target.column)
    coding = Coding(features, target)
    return coding.encode(graphs, rule, targets, pairs), parts, coding
