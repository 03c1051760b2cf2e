"""What the models that solve for blanks share: their start from a search, and their scale."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import ClassVar

import torch
from torch import Tensor, nn

from coface.complexes import Batch, Complex
from coface.nn import Linear, Predictor, Problem
from coface.ops.solving import has_sparse_factors

#: The search judges by so many hidden values, or by as many as so many batches have.
_JUDGES, _MOST_BATCHES = 1000, 8
#: A later choice must leave less than this share of the error. Chance would gain that much.
_LESS = 0.98
#: No weight is further than this from 1 in its logarithm, so that the system stays well posed.
_LARGEST_LOG = 20.0
#: The hidden layer's share of a correction starts this slowly, as it is the first to overfit.
_HIDDEN_GAIN = 0.3


def is_solvable(complex: Complex) -> bool:
    """Say whether the systems on a complex can be factorised in good time."""
    return has_sparse_factors(complex.neighbours.to_scipy())


def weight_from(logarithm: Tensor) -> Tensor:
    """Return the exponential, within bounds."""
    return logarithm.clamp(-_LARGEST_LOG, _LARGEST_LOG).exp()


class Correction(nn.Module):
    """A linear map plus a two-layer network. It starts at zero, and so changes nothing at first."""

    def __init__(self, inputs: int, width: int, outputs: int, *, extra: int = 0) -> None:
        super().__init__()
        self.hidden = Linear(inputs + extra, width, relu=True)
        self.output = Linear(inputs + width, outputs, bound=0)

    def forward(self, x: Tensor, *extra: Tensor) -> tuple[Tensor, Tensor]:
        """Return the ``[outputs, rows]`` corrections in float64, and the hidden layer."""
        hidden = _HIDDEN_GAIN * self.hidden(x, *extra)
        return self.output(x, hidden).double().T, hidden


class Solver(Predictor):
    """Least squares with a few common weights, which a network may then correct for each cell.

    With several labels, each is a snapshot of its own. A vector here has an entry for each cell
    and snapshot, with the snapshots of a cell side by side.

    Attributes
    ----------
    levels : Tensor
        The logarithms of the common weights, from a search.
    nudges : Parameter
        What training adds to those. Weight decay draws it back to the search's choice.
    """

    #: For each of the `levels`, the values that the search tries. It prefers the first.
    choices: ClassVar[Sequence[Sequence[float]]]
    levels: Tensor
    centre: Tensor
    spread: Tensor

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        assert problem.blanks is not None
        self.register_buffer("levels", torch.tensor([float(own[0]) for own in self.choices]))
        self.nudges = nn.Parameter(torch.zeros_like(self.levels))
        self.register_buffer("centre", torch.tensor(problem.blanks.centre), persistent=False)
        self.register_buffer("spread", torch.tensor(problem.blanks.spread), persistent=False)

    @property
    def target_deviation(self) -> Tensor:
        """See `Predictor`."""
        return self.spread

    def columns_on(self, rank: int) -> int:
        """Return how many inputs of a rank say nothing of the labels. Those come first."""
        others = (s for s in self.problem.signals if s.is_label and not s.signed and s.rank == rank)
        return min((signal.start for signal in others), default=self.problem.features_on(rank))

    def inputs_on(self, batch: Batch, rank: int) -> Tensor:
        """Return those inputs, ``[cells, any]``."""
        blocks = [x.to_dense()[:, : self.columns_on(rank)] for x in batch.on(rank)]
        return blocks[0] if blocks else self.levels.new_zeros(batch.domain.num_cells[rank], 0)

    def for_snapshots(self, x: Tensor) -> Tensor:
        """Repeat each cell's row for each snapshot."""
        return x.repeat_interleave(self.problem.outputs, 0)

    def estimate(self, batch: Batch, *, corrected: bool) -> Tensor:
        """Return the value of each cell and snapshot, on the scale of the known values."""
        raise NotImplementedError

    def predict(self, batch: Batch) -> Tensor:
        """See `Predictor`."""
        return self._outputs(batch, corrected=True)

    def embed(self, batch: Batch) -> Tensor:
        """Return the estimates themselves: no layer follows them."""
        return self.predict(batch)

    def _outputs(self, batch: Batch, *, corrected: bool) -> Tensor:
        if not batch.complex.derived(is_solvable):  # type: ignore[arg-type]
            raise ValueError(
                "Expected a graph that is small, or laid out in space as pipes and roads are. This "
                "one is too interwoven for the equations of hodge: choose another model."
            )
        values = self.estimate(batch, corrected=corrected).view(-1, self.problem.outputs)
        outputs = (self.centre + self.spread * values).to(self.levels.dtype)
        return outputs if batch.pairs is None else outputs[batch.asked_edges]

    def errors(self, batches: Sequence[Batch]) -> Tensor:
        """Return the error of plain least squares for each hidden value of some batches."""
        found = [b.select(self._outputs(b, corrected=False)) - b.targets for b in batches]  # type: ignore[operator]
        return (torch.cat(found).double() / self.spread).nan_to_num().ravel()

    def choose_levels(self, places: Iterable[int], batches: Sequence[Batch]) -> None:
        """Choose some of the `levels`, one at a time. A gradient would stall on their plateaus."""
        for place in places:
            best, least = 0.0, math.inf
            for choice in self.choices[place]:
                self.levels[place] = choice
                if (cost := self.errors(batches).square().sum().item()) < _LESS * least:
                    best, least = choice, cost
            self.levels[place] = best

    def search(self, batches: Sequence[Batch]) -> None:
        """Set the constants under which plain least squares does best on some batches."""
        self.choose_levels(2 * [*range(len(self.choices))], batches)

    @torch.no_grad()
    def adapt(self, batches: Iterator[Batch]) -> None:
        """See `Predictor`."""
        judges = [next(batches)]
        while len(judges) < _MOST_BATCHES and sum(len(b.items) for b in judges) < _JUDGES:
            judges.append(next(batches))
        self.search(judges)
