"""Decide whether a task is to fill in blanks, and measure how many the data has."""

import warnings

import msgspec
import numpy as np

from coface.data.graphs import Graphs
from coface.data.items import items_of, places_of
from coface.data.splits import GRAPHS_TO_HOLD_OUT
from coface.data.targets import encode_labels
from coface.tasks import AnyTask, Blanks, Values

_LEVELS = "flow", "node", "edge", "cell"
#: Up to this share of the blanks may lie on cells that no graph has a value for, by chance.
_FEW_UNSEEN = 0.05


def _share(graphs: Graphs, task: Values) -> float:
    """Return the share of blanks in the graphs with known values, if most blanks lie in those."""
    is_blank = np.isnan(encode_labels(graphs, task))
    owners = items_of(graphs, task.level, task.rank).owners
    among_known = is_blank[np.isin(owners, owners[~is_blank.all(1)])]
    return float(among_known.mean()) if 2 * among_known.sum() > is_blank.sum() else 0.0


def _has_unseen_places(graphs: Graphs, task: Values) -> bool:
    """Say whether several graphs have blanks on cells whose value none of them knows."""
    if graphs.complex.num_graphs == 1:
        return False
    is_blank, places = np.isnan(encode_labels(graphs, task)).all(1), places_of(graphs, task.rank)
    unseen = ~np.isin(places[is_blank], places[~is_blank])
    return bool(unseen.sum() > _FEW_UNSEEN * len(unseen))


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
    by_place = bool(share) and _has_unseen_places(graphs, task)
    if by_place and graphs.splits and not folds:
        warnings.warn(
            f"{graphs.name} holds out whole graphs, so its scores are those of cells that have "
            "known values in others. For the cells that are blank in all, remove its split.",
            stacklevel=2,
        )
        by_place = False
    is_complete = not (share or is_stored)
    are_whole = is_complete and are_held_out
    blanks = Blanks(
        share=share, is_complete=is_complete, of_whole_graphs=are_whole, by_place=by_place
    )
    return msgspec.structs.replace(task, blanks=blanks)
