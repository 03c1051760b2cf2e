"""Fill in flows by least squares on their Hodge parts, with weights that a network learns."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from coface.complexes import Batch
from coface.complexes.batch import AMOUNTS, AMOUNTS_GIVEN, KNOWN, KNOWN_VALUES
from coface.models.blanks.balance import Laws, Pipes, balanced
from coface.models.blanks.solver import Correction, Solver, weight_from
from coface.nn import Linear, Problem

#: The slack of a node whose demand is blank: it takes up whatever its piece of the network needs.
_FREE = 1e4
#: Sizes below this share of a typical flow look alike to the network.
_SMALL = 0.03
#: The share of the error that a column may leave, to count as it stands or with a fitted factor.
_ROUND_GAIN, _FITTED_GAIN = 0.98, 0.7
#: A piece balances if it keeps less than this share of what crosses its border. Meters round.
_EXACT, _FEWEST_PIECES = 1e-3, 4
#: The places of the levels. The leak is the share of a piece's imbalance that counts as slack.
_SLACK, _LEAK, _NOISE, _SWIRL, _DOWNHILL = range(5)
#: How many inputs a node, and an edge, get from the last round.
_OF_NODE, _OF_EDGE = 4, 3


def _totals(x: Tensor, pieces: Tensor) -> Tensor:
    """Add up the last axis, which has the nodes, over each piece. Those past the last are zero."""
    return torch.zeros_like(x).index_add(-1, pieces, x)


class Metered(NamedTuple):
    """A batch as the solver reads it, with an entry for each cell and snapshot."""

    pipes: Pipes
    measured: Tensor
    known: Tensor
    pieces: Tensor
    #: ``[candidates, nodes]``: what may be the demand or a potential, and a 1 where it is blank.
    amounts: Tensor
    lacking: Tensor


def _log_size(x: Tensor) -> Tensor:
    return (x.square() + _SMALL**2).log() / 4


class FlowSolver(Solver):
    """Solve for the `balanced` flow in rounds, each with laws that follow from the one before.

    A network reads each edge's and node's inputs and the last flow, and corrects their weights. So
    it can learn that a wide pipe carries more, that friction grows with the flow, or that a node
    far out of balance has a source without a meter.

    Parameters
    ----------
    problem : Problem
    width : int
    rounds : int
        With 0, there is no network.
    """

    choices = (
        (-18, -9, -6, -3, -1, 1, 5),
        (0, -3, -18),
        (-18, -6, -3, -1),
        (0, -2, -4, -8),
        (0, -8, 3),
    )
    #: For each of the nodes' amounts, its factor as a demand and as a potential.
    factors: Tensor

    def __init__(self, problem: Problem, *, width: int, rounds: int) -> None:
        super().__init__(problem)
        widths = {signal.name: signal.width for signal in problem.signals}
        self.register_buffer("factors", torch.zeros(2, widths.get(AMOUNTS, 0) // problem.outputs))
        self.rounds = rounds
        self.others = [s.name for s in problem.signals if s.signed and s.rank and not s.is_label]
        if rounds:
            self.of_nodes = Correction(self.columns_on(0) + _OF_NODE, width, 3)
            inputs, outputs = self.columns_on(1) + _OF_EDGE, 2 + len(self.others)
            self.of_edges = Correction(inputs, width, outputs, extra=width)
            self.drift = Linear(width, 1, bias=False, bound=0)

    def hidden_layers(self) -> list[torch.nn.Module]:
        """See `Predictor`."""
        return [self.of_edges.hidden] if self.rounds else []

    def _metered(self, batch: Batch) -> Metered:
        count, complex = self.problem.outputs, batch.complex
        ends = complex.edges.T.astype(np.int64)[..., None] * count + np.arange(count)
        pipes = Pipes(ends.reshape(2, -1), complex.num_cells[0] * count)
        measured, known = (batch.signals[name].double().ravel() for name in (KNOWN_VALUES, KNOWN))
        amounts = given = known.new_zeros(0, pipes.nodes)
        if self.factors.numel():
            amounts, given = (
                batch.signals[name].double().unflatten(1, (-1, count)).transpose(0, 1).flatten(1)
                for name in (AMOUNTS, AMOUNTS_GIVEN)
            )
        return Metered(pipes, measured, known, pipes.pieces(known), amounts, 1 - given)

    def _plain_laws(self, metered: Metered) -> Laws:
        """Return the laws that no network has corrected."""
        pipes, measured, known, pieces, amounts, lacking = metered
        slack, leak, noise, swirl, downhill = weight_from((self.levels + self.nudges).double())
        demand, potential = self.factors.double() @ amounts
        is_free, lacks_potential = (self.factors != 0).double() @ lacking
        drift = pipes.change(potential) * (lacks_potential[pipes.ends].sum(0) == 0)
        # A piece's imbalance is known, though not which of its nodes has the leak or the source.
        at_nodes = torch.stack([pipes.inflow(measured) - demand, is_free, torch.ones_like(demand)])
        excess, free, size = _totals(at_nodes, pieces)[:, pieces]
        slack = slack + leak * excess.square() / size * (free == 0) + _FREE * is_free
        ones = torch.ones_like(known)
        return Laws(ones, downhill, drift, swirl * ones, demand, slack, noise)

    def _corrected(
        self, batch: Batch, pipes: Pipes, plain: Laws, last: tuple[Tensor, Tensor]
    ) -> Laws:
        """Correct the laws, given what the last round shows of each node and edge."""
        at_nodes, at_edges = (
            torch.cat([self.for_snapshots(self.inputs_on(batch, rank)), x.to(self.levels)], 1)
            for rank, x in enumerate(last)
        )
        (slack, demand, potential), nodes = self.of_nodes(at_nodes)
        first, second = (nodes[end] for end in pipes.ends)
        (conductance, swirl, *gains), edges = self.of_edges(at_edges, first + second)
        # Each term of the drift changes sign with the direction of its edge.
        drift = plain.drift + pipes.change(potential) + self.drift(edges * (second - first))[:, 0]
        for gain, name in zip(gains, self.others, strict=True):
            drift = drift + gain * self.for_snapshots(batch.signals[name][:, 0])
        conducts = weight_from(conductance)
        return plain._replace(
            conductance=conducts,
            drift=conducts * drift,
            swirl=plain.swirl * weight_from(conductance + swirl),
            demand=plain.demand + plain.slack.sqrt().clamp(max=1) * demand,
            slack=plain.slack * weight_from(slack),
        )

    def estimate(self, batch: Batch, *, corrected: bool) -> Tensor:
        """See `Solver`."""
        metered = self._metered(batch)
        (pipes, measured, known), plain = metered[:3], self._plain_laws(metered)
        flow = balanced(pipes, plain, measured, known)
        for _ in range(self.rounds * corrected):
            degree = pipes.total(torch.ones_like(known))
            busy = _log_size(pipes.total(flow.abs()) / degree.clamp(min=1))
            excess = pipes.inflow(flow) - plain.demand
            misfit = (excess.square() / plain.slack).log1p() / 2
            of_nodes = torch.stack(
                [busy, misfit, _log_size(plain.slack.sqrt()), degree.log1p() - 1], 1
            )
            of_edges = torch.stack([_log_size(flow), busy[pipes.ends].mean(0), known], 1)
            laws = self._corrected(batch, pipes, plain, (of_nodes, of_edges))
            flow = balanced(pipes, laws, measured, known)
        return flow

    def _by_piece(self, batches: Sequence[Batch]) -> Tensor:
        """Return rows with each piece's flow across its border, its net inflow, and its amounts."""
        columns = []
        for pipes, measured, _, pieces, amounts, _ in map(self._metered, batches):
            crossing = measured.abs() * (pipes.change(pieces) != 0)
            at_nodes = torch.vstack([pipes.total(crossing), pipes.inflow(measured), amounts])
            columns.append(_totals(at_nodes, pieces))
        return torch.hstack(columns)

    def _exact_demand(self, totals: Tensor) -> Tensor | None:
        """Return the factors under which most pieces balance, if any do. They may all be zero."""
        through, inflow, *amounts = totals[:, totals[0] > 0]
        if len(through.unique()) < _FEWEST_PIECES:
            return None
        tried = [(self.factors[0] * 0, inflow)]
        for unit, own in zip(torch.eye(len(amounts)).to(self.factors), amounts, strict=True):
            fitted = (inflow / own).nan_to_num(torch.nan, torch.nan, torch.nan).nanmedian()
            tried += [(factor * unit, inflow - factor * own) for factor in (1, -1, fitted)]
        best, least = None, torch.inf
        for factors, excess in tried:
            # Few nodes may have a demand, so a mean decides among those that most pieces bear out.
            shares = excess.abs() / through
            if shares.median() < _EXACT and shares.mean() < least / 2:
                best, least = factors, shares.mean().item()
        return best

    def _choose(self, factors: Tensor, round_ones: Sequence[int], batches: Sequence[Batch]) -> None:
        """Set one row of `factors` to the amount that lowers the error most, if one does."""

        def errors_with(values: Tensor) -> Tensor:
            factors.copy_(values)
            return self.errors(batches)

        # Absolute errors judge, since a few large flows would decide among squares.
        best = torch.zeros_like(factors)
        least = errors_with(best).abs().sum()
        for unit in torch.eye(len(factors)).to(factors):
            once = errors_with(unit)
            slope = errors_with(2 * unit) - once  # Errors are about linear in a factor.
            fitted = (1 - once @ slope / slope.square().sum()).nan_to_num(0, 0, 0)
            for factor in (*round_ones, fitted):
                cost = (once if factor == 1 else errors_with(factor * unit)).abs().sum()
                if cost < least * (_ROUND_GAIN if isinstance(factor, int) else _FITTED_GAIN):
                    best, least = factor * unit, cost
        factors.copy_(best)

    def search(self, batches: Sequence[Batch]) -> None:
        """See `Solver`. If the known flows conserve, then so will the others."""
        (demand, potential), totals = self.factors, self._by_piece(batches)
        if (exact := self._exact_demand(totals)) is not None:
            demand.copy_(exact)
        else:
            self.levels[_SLACK] = -5  # Without any, a wrong demand would look no worse than none.
            self._choose(demand, (1, -1), batches)
        # Among many blanks few pieces testify, but none may speak against a demand.
        excess = totals[1] - demand.double() @ totals[2:]
        if exact is not None or (demand.any() and excess.abs().max() < _EXACT):
            self.levels[_SLACK] = self.choices[_SLACK][0]
            self._choose(potential, (), batches)
            self.choose_levels([_SWIRL, _DOWNHILL, _LEAK], batches)
            return
        self.choose_levels(range(len(self.choices)), batches)
        self._choose(demand, (1, -1), batches)
        self._choose(potential, (), batches)
        self.choose_levels(range(len(self.choices)), batches)
