"""Decide whether a task is to fill in blanks, and measure how many the data has."""

import msgspec
import numpy as np

from coface.data.graphs import Graphs
from coface.data.items import items_of
from coface.data.splits import GRAPHS_TO_HOLD_OUT
from coface.data.targets import encode_labels
from coface.tasks import AnyTask, Blanks, Values

_LEVELS = "flow", "node", "edge", "cell"


def _share(graphs: Graphs, task: Values) -> float:
    """Return the share of blanks in the graphs with known values, if most blanks lie in those."""
    is_blank = np.isnan(encode_labels(graphs, task))
    owners = items_of(graphs, task.level, task.rank).owners
    among_known = is_blank[np.isin(owners, owners[~is_blank.all(1)])]
    return float(among_known.mean()) if 2 * among_known.sum() > is_blank.sum() else 0.0


def with_blanks(graphs: Graphs, task: AnyTask, wanted: bool | None, *, folds: bool) -> AnyTask:
    """Make known values inputs if ``wanted``: by default for flows, and for values with blanks.

    A stored split of cells names its own blanks, which are its test part.
    """
    is_possible = task.level in _LEVELS and graphs.hyperedges is None and not graphs.has_protocol
    if wanted is False or not is_possible or not isinstance(task, Values):
        return task
    is_stored = not folds and any(split.unit != "graph" for split in graphs.splits)
    share = 0.0 if is_stored else _share(graphs, task)
    if not (wanted or share or task.level == "flow"):
        return task
    are_held_out = graphs.complex.num_graphs >= GRAPHS_TO_HOLD_OUT or bool(graphs.splits)
    blanks = Blanks(share=share, of_whole_graphs=are_held_out and not (share or is_stored))
    return msgspec.structs.replace(task, blanks=blanks)
