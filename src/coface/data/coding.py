"""From `Graphs` to a `Dataset`, by rules that a run stores."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray

from coface.data.amounts import Amounts
from coface.data.dataset import Dataset
from coface.data.edge_rows import RowSummary
from coface.data.features import Feature, fit_features
from coface.data.graphs import Graphs
from coface.data.hyperlinks import hold_out_hyperedges
from coface.data.inputs import encode_features, encode_rows, extended
from coface.data.items import items_of, places_of
from coface.data.links import hold_out_links
from coface.data.listing import listing_of
from coface.data.splits import Split, split_items
from coface.data.targets import encode_labels
from coface.layout import Layout
from coface.liftings import Lifting
from coface.tasks import SET_LEVELS, AnyTask, Flows, Links


@dataclass(frozen=True)
class Coding:
    """How files become columns, columns become signals, and labels become targets."""

    features: list[Feature]
    task: AnyTask
    layout: Layout = field(default_factory=Layout)
    rows: RowSummary | None = None
    of_molecules: bool = False
    of_hypergraphs: bool = False
    amounts: Amounts | None = None

    @classmethod
    def fit(cls, graphs: Graphs, task: AnyTask, training: NDArray) -> Coding:
        """Choose the rules from the graphs numbered in ``training``."""
        features, rows = fit_features(graphs, training, task.labels), None
        # On a large graph, a guessed direction would triple the memory of the nodes' inputs.
        is_bare = graphs.is_large and task.level == "node" and not graphs.tables["edge"]
        if not is_bare or graphs.layout.directed or graphs.directed:
            listing = listing_of(graphs, task.labels, labels_vary=task.level == "row")
            directed = listing.directed and task.level != "flow"
            if directed or listing.repeated:
                rows = RowSummary.fit(graphs, features, training, directed)
        kinds = graphs.molecules is not None, graphs.hyperedges is not None
        amounts = None
        if isinstance(task, Flows) and task.fills_blanks:
            amounts = Amounts.fit(graphs, features, task, training)
        return cls(features, task, graphs.layout, rows, *kinds, amounts)

    @property
    def directed(self) -> bool:
        """Whether it matters which node of a row is the source."""
        return self.rows is not None and self.rows.directed

    def encode(
        self,
        graphs: Graphs,
        rule: Lifting,
        targets: NDArray | None = None,
        asked: Any = None,
    ) -> Dataset:
        """Code the signals of ``graphs``, and lift them unless they list their own cells.

        ``targets`` are as `encode_labels` gives them. For links, ``asked`` holds the pairs to ask
        about, or a `Hypergraph` of the sets.
        """
        level, signals = self.task.level, encode_features(graphs, self.features, self.rows)
        if self.amounts is not None and isinstance(self.task, Flows):
            signals = extended(signals, self.amounts.blocks(graphs, self.features, self.task))
        own = None
        if level == "hyperedge":
            asked, own = graphs.domain, [*signals.inputs, None][1]
        elif asked is None:
            items = items_of(graphs, level, self.task.rank)
            asked = items.pairs
            own = encode_rows(graphs, self.features, items.rows) if level == "row" else None
        data = Dataset(
            complex=graphs.domain,
            **signals._asdict(),
            task=self.task,
            targets=None if targets is None else self.task.to_outputs(targets),
            pairs=None if level in SET_LEVELS else asked,
            sets=asked if level in SET_LEVELS else None,
            item_inputs=own,
        )
        return data.lifted(rule)

    def read_by_model(self, graphs: Graphs) -> Graphs:
        """Return the graphs with the inputs and the labels alone."""
        inputs = {(feature.unit, feature.name) for feature in self.features}
        return graphs.with_columns(
            lambda unit, name: (unit, name) in inputs or is_label(self.task, unit, name)
        )


def is_label(task: AnyTask, unit: str, name: str) -> bool:
    """Say whether a column holds labels, or has their name on nodes, edges or graphs."""
    return name in task.labels and unit in (task.unit, "node", "edge", "hyperedge", "graph")


def split_and_code(
    graphs: Graphs,
    task: AnyTask,
    rule: Lifting,
    split: int = 0,
    folds: int | None = None,
    coding: Coding | None = None,
) -> tuple[Dataset, Split, Coding]:
    """Split labelled graphs and code them: by their training part, or by a run's ``coding``."""
    if isinstance(task, Links):
        hold_out = hold_out_links if task.level == "link" else hold_out_hyperedges
        graphs, asked, targets, parts = hold_out(graphs, task, split, folds)
    else:
        asked, targets = None, encode_labels(graphs, task)
        parts = split_items(graphs, task, targets, split, folds)
    if coding is None:
        task = task if graphs.has_protocol else task.fitted_to(targets[parts.train.items])
        coding = Coding.fit(graphs, task, parts.train.graphs)
    data = coding.encode(graphs, rule, targets, asked)
    data.places = places_of(graphs, task.rank) if task.splits_by_place else None
    return data, parts, coding
