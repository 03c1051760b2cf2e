"""What every task does: it codes its labels, and gives the loss, the scores and the columns."""

import math
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Literal, Self, get_args

import msgspec
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from coface.columns import Column

#: What has a label. A row is one line of the table of edges, of which an edge may have many. A
#: flow changes sign with its edge's direction, a link need not be an edge, and a cell has rank 2
#: or more. A hyperlink is a set of nodes that need not be a hyperedge.
Level = Literal["node", "edge", "row", "flow", "link", "cell", "graph", "hyperedge", "hyperlink"]
LEVELS: tuple[Level, ...] = get_args(Level)
#: The levels whose items are pairs of nodes, and those whose items are sets of any size.
PAIR_LEVELS, SET_LEVELS = ("edge", "row", "flow", "link"), ("hyperedge", "hyperlink")
Loss = Literal["cross_entropy", "mse", "l1", "huber"]
Metric = Literal[
    "accuracy", "roc_auc", "average_precision", "f1", "mse", "rmse", "mae", "r2", "mrr", "loss"
]
#: Given a label column's name, a row and a value, says where that value stands.
Locate = Callable[[str, int, Any], str]


def rank_at(level: Level, cell_rank: int) -> int:
    """Return the rank of a level's items, if they are cells."""
    return {"node": 0, "cell": cell_rank}.get(level, 1)


class Task(msgspec.Struct, frozen=True, kw_only=True, tag=True):
    """A kind of target. An item is one node, pair, cell or graph, and has one row of outputs.

    Attributes
    ----------
    level : {"node", "edge", "row", "flow", "link", "cell", "graph", "hyperedge", "hyperlink"}
    labels : list of str
        The columns that hold the labels.
    no_label : str, optional
        The value that stands for a missing label.
    cell_rank : int
        For the level "cell".
    """

    #: The second half of `name`.
    kind: ClassVar[str]
    #: The target of an entry without a label.
    gap: ClassVar[float]
    #: The losses that suit it, the default first.
    losses: ClassVar[tuple[Loss, ...]]
    #: Whether the outputs are values, and not logits.
    is_regression: ClassVar[bool] = False

    level: Level
    labels: list[str]
    no_label: str | None = None
    cell_rank: int = 2

    @property
    def rank(self) -> int:
        """The rank of the items, if they are cells."""
        return rank_at(self.level, self.cell_rank)

    @property
    def splits_by_place(self) -> bool:
        """Whether cells with the same ids, in whichever graph, lie in one part of a split."""
        return False

    @property
    def fills_blanks(self) -> bool:
        """Whether the known labels are inputs, from which the others are predicted."""
        return False

    @property
    def unit(self) -> str:
        """The table that holds the labels."""
        if self.level in PAIR_LEVELS:
            return "edge"
        if self.level == "cell" and self.cell_rank > 2:
            return f"{self.cell_rank}-cell"
        return "hyperedge" if self.level in SET_LEVELS else self.level

    @property
    def name(self) -> str:
        """The name that ``--task`` takes, such as "node-classification"."""
        return f"{self.unit if self.level in ('row', 'hyperlink') else self.level}-{self.kind}"

    @property
    def summary(self) -> str:
        """The task in a few words, for the user."""
        of_rows = ", row by row" if self.level == "row" else ""
        return f"{self.name} of {', '.join(map(repr, self.labels))}{of_rows}"

    @property
    def outputs(self) -> int:
        """The number of outputs for each item."""
        raise NotImplementedError

    @property
    def entries(self) -> int:
        """The number of labels that an item can have."""
        return 1

    @property
    def metrics(self) -> tuple[Metric, ...]:
        """The scores that apply. The first chooses the epoch under the challenge's protocol."""
        raise NotImplementedError

    @property
    def monitor(self) -> Metric:
        """The score that chooses the epoch on other data."""
        return self.metrics[0]

    @property
    def headline(self) -> Metric | None:
        """The score to report first, if the labels have shown that `monitor` would flatter."""
        return None

    def loss_for(self, metric: Metric | None) -> Loss:
        """Return the loss that serves a score best."""
        return self.losses[0]

    def encode(self, columns: Sequence[Column], locate: Locate) -> NDArray:
        """Return the targets of each row of the `labels`, with `gap` where there is none."""
        raise NotImplementedError

    def has_label(self, targets: NDArray) -> NDArray:
        """Mark the entries of targets that hold a label."""
        return targets >= 0

    def is_labelled(self, targets: NDArray) -> NDArray:
        """Mark the items that count: those with any label."""
        given = self.has_label(targets)
        return given if given.ndim == 1 else np.any(given, axis=1)

    def is_new(self, targets: NDArray) -> NDArray:
        """Mark the entries whose label no output can give, as training has not seen it."""
        return np.zeros(targets.shape, bool)

    def strata(self, targets: NDArray) -> NDArray:
        """Return a number for each item. A split gives each part its share of every number."""
        return np.zeros(len(targets))

    def turned(self, values: NDArray, directions: NDArray) -> NDArray:
        """Return the edges' targets or outputs as seen along ``directions``, 1 or -1 for each."""
        return values

    def fitted_to(self, training: NDArray) -> Self:
        """Return the task with any constants that follow from the training targets."""
        return self

    def to_outputs(self, targets: NDArray) -> NDArray:
        """Return the result of `encode` on the scale of the model's outputs."""
        return targets

    def from_outputs(self, values: NDArray) -> NDArray:
        """Invert `to_outputs`."""
        return values

    def loss(
        self, outputs: Tensor, targets: Tensor, name: Loss | None = None, unit: Tensor | float = 1.0
    ) -> Tensor:
        """Return the mean loss over the entries that have a label.

        Parameters
        ----------
        outputs : Tensor, shape (items, outputs)
        targets : Tensor, shape (items,) or (items, entries)
        name : {"cross_entropy", "mse", "l1", "huber"}, optional
            By default the first of these that suits the task.
        unit : Tensor or float
            For regression: errors are divided by this, such as a model's `target_deviation`.
        """
        losses, counted = self.entry_losses(outputs, targets, name, unit)
        return losses.sum() / counted.sum()

    def entry_losses(
        self, outputs: Tensor, targets: Tensor, name: Loss | None, unit: Tensor | float
    ) -> tuple[Tensor, Tensor]:
        """Return each entry's loss, zero at a gap, and whether it counts: ``[items, entries]``."""
        raise NotImplementedError

    def measure(self, metric: Metric, outputs: NDArray, targets: NDArray) -> float:
        """Return one of the `metrics`, or NaN where these targets do not define it."""
        raise NotImplementedError

    def scores(self, outputs: NDArray, targets: NDArray) -> dict[str, float]:
        """Return all scores, but for the loss."""
        return {metric: self.measure(metric, outputs, targets) for metric in self.metrics}

    def scores_by_label(self, outputs: NDArray, targets: NDArray) -> dict[str, dict[str, float]]:
        """Return the scores of each label, if there are several."""
        return {}

    def reported_loss(
        self, outputs: NDArray, targets: NDArray, sizes: Sequence[int], name: Loss | None
    ) -> float:
        """Return the plain mean of the losses of batches of these sizes, as the challenge does."""
        known = np.where(self.is_new(targets), targets.dtype.type(self.gap), targets)
        tensors = torch.from_numpy(outputs), torch.from_numpy(known)
        batch = np.arange(len(sizes)).repeat(sizes)
        sums, counts = (
            np.bincount(batch, entries.numpy().sum(1)) for entries in self._reported(*tensors, name)
        )
        return float((sums[counts > 0] / counts[counts > 0]).mean()) if counts.any() else math.nan

    def _reported(
        self, outputs: Tensor, targets: Tensor, name: Loss | None
    ) -> tuple[Tensor, Tensor]:
        return self.entry_losses(outputs, targets, name, 1.0)

    def calibrated(
        self, outputs: NDArray, targets: NDArray, deviations: NDArray | None, metric: Metric | None
    ) -> Self:
        """Return the task with the constants that validation data gives a trained model.

        ``deviations`` are an ensemble's, of `expected`. ``metric`` is any that the user has named.
        """
        raise NotImplementedError

    def adjusted(self, outputs: NDArray) -> NDArray:
        """Apply those constants. Scores and columns are computed from the result."""
        return outputs

    @property
    def thresholds(self) -> dict[str, float]:
        """By label: the probability above which its positive class is predicted, unless 0.5."""
        return {}

    def diagnostics(self, outputs: NDArray, targets: NDArray) -> dict[str, dict[str, Any]]:
        """Return, for each label, the summaries of `coface.tasks.diagnostics` that suit it."""
        raise NotImplementedError

    def constant(self, training: NDArray) -> NDArray:
        """Return the best outputs, ``[outputs]``, for a model that ignores its input."""
        raise NotImplementedError

    def as_values(self, targets: NDArray) -> NDArray:
        """Return targets as the numbers that `expected` estimates, with NaN for a gap."""
        raise NotImplementedError

    def expected(self, outputs: NDArray) -> NDArray:
        """Return what an ensemble averages: values or probabilities, ``[items, any]`` float64."""
        raise NotImplementedError

    def from_expected(self, values: NDArray) -> NDArray:
        """Invert `expected`."""
        raise NotImplementedError

    def uncertainty(self, deviations: NDArray) -> dict[str, NDArray]:
        """Return the columns of predictions for the standard deviations of `expected`."""
        raise NotImplementedError

    def bounds(self, outputs: NDArray, deviations: NDArray | None) -> dict[str, NDArray]:
        """Return the columns of any prediction intervals."""
        return {}

    def columns(self, outputs: NDArray) -> dict[str, NDArray]:
        """Return the columns of predictions for ``[items, outputs]``."""
        raise NotImplementedError
