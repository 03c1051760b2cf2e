"""What it takes to make known values the inputs from which the blanks between them are filled."""

import math
from typing import Self

import msgspec
import numpy as np
from numpy.typing import NDArray

#: A known value is hidden to be scored, with others. They add at most this share to the blanks.
_MORE_BLANKS = 0.04
_MOST_ROUNDS = 100


class Blanks(msgspec.Struct, frozen=True, kw_only=True):
    """How known values are shown to a model, and hidden from it.

    Attributes
    ----------
    share : float
        The share of blanks in graphs that have both kinds. With 0, a whole part is hidden at once.
    is_complete : bool
        Training has no blank to go by, and so also learns to do without any known value.
    of_whole_graphs : bool
        Whole graphs are then held out, so the scores are those without any.
    by_place : bool
        Some cells are blank in every graph, as where snapshots share their meters. A model must not
        be scored on a cell that it could learn by heart, so a split holds each out of all graphs.
    centre, spread : list of float
        For each label, on the scale of the outputs. A model sees ``(value - centre) / spread``.
    """

    share: float = 0.0
    is_complete: bool = False
    of_whole_graphs: bool = False
    by_place: bool = False
    centre: list[float] = []
    spread: list[float] = []

    def fitted_to(self, training: NDArray, centre: NDArray) -> Self:
        """Return it with the scale of ``[items, labels]`` values around ``centre``."""
        spread = np.sqrt(np.nanmean(np.square(training - centre), 0))
        scale = {"centre": centre.tolist(), "spread": np.where(spread > 0, spread, 1).tolist()}
        return msgspec.structs.replace(self, **scale)

    def rounds(self, asked: int, items: int) -> int:
        """Return in how many turns to hide some known values, in graphs with so many ``items``.

        Each must meet about as many blanks as a real blank does: one more can spoil a balance.
        """
        if not self.share:
            return 1
        return min(asked, _MOST_ROUNDS, math.ceil(asked / (_MORE_BLANKS * self.share * items)))
