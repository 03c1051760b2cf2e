"""From `Graphs` to a `Dataset`, by a recipe that a run stores."""

from __future__ import annotations

from dataclasses import dataclass, field

from numpy.typing import NDArray

from coface.data.cache import lifted
from coface.data.dataset import Dataset
from coface.data.features import Feature, fit_features
from coface.data.graphs import Graphs
from coface.data.inputs import encode_features
from coface.data.labels import Target
from coface.data.links import hold_out_links
from coface.data.splits import Split, split_items
from coface.layout import Layout
from coface.liftings import Lifting


@dataclass(frozen=True)
class Coding:
    """How files become columns, columns become inputs, and labels become targets."""

    features: list[Feature]
    target: Target
    layout: Layout = field(default_factory=Layout)

    def encode(
        self,
        graphs: Graphs,
        rule: Lifting,
        targets: NDArray | None = None,
        pairs: NDArray | None = None,
    ) -> Dataset:
        """Lift ``graphs``, unless they list their own cells, and code their features.

        ``targets`` are as `Target.encode` gives them.
        """
        x, edge_x = encode_features(graphs, self.features)
        complex, target = lifted(graphs.complex, rule), self.target
        if pairs is None and target.unit == "edge":
            pairs = complex.edges.T
        return Dataset(
            complex=complex,
            x=x,
            edge_x=edge_x,
            level=target.level,
            targets=None if targets is None else target.to_outputs(targets),
            step=target.step,
            pairs=pairs,
        )

    def read_by_model(self, graphs: Graphs) -> Graphs:
        """Return the graphs with the inputs and the labels alone."""
        inputs = {(feature.unit, feature.name) for feature in self.features}
        label = self.target.column
        return graphs.with_columns(lambda unit, name: name == label or (unit, name) in inputs)


def owners_of_labels(graphs: Graphs, target: Target) -> NDArray:
    """Return the graph of each row that `Target.encode` gives."""
    if target.unit == "edge":
        return graphs.complex.segments(1).index.array
    return graphs.owners(target.unit)


def prepare(
    graphs: Graphs,
    target: Target,
    rule: Lifting,
    split: int = 0,
    folds: int | None = None,
    features: list[Feature] | None = None,
) -> tuple[Dataset, Split, Coding]:
    """Split labelled graphs and code them: by their training part, or as a run's ``features``."""
    if target.level == "link":
        graphs, pairs, targets, parts = hold_out_links(graphs, target, split, folds)
    else:
        pairs, targets = None, target.encode(graphs)
        owners = owners_of_labels(graphs, target)
        parts = split_items(graphs, target.unit, targets, owners, split, folds)
    if features is None:
        features = fit_features(graphs, parts.train.graphs, target.column)
        if not graphs.has_protocol:
            target = target.fitted_to(targets[parts.train.items])
    coding = Coding(features, target, graphs.layout)
    return coding.encode(graphs, rule, targets, pairs), parts, coding
