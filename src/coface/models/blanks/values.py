"""Fill in values on any rank by smoothing, with weights that a network learns."""

import numpy as np
import torch
from torch import Tensor, nn

from coface import ops
from coface.complexes import Batch
from coface.complexes.batch import KNOWN, KNOWN_VALUES
from coface.models.blanks.solver import Correction, Solver, weight_from
from coface.nn import Problem
from coface.ops.solving import solve


class ValueSolver(Solver):
    r"""Let neighbours share what their inputs leave unexplained: :math:`y = \mu + r` minimises

    .. math:: \sum_{c} \sum_{k \sim c} w_{ck} (r_c - z_k)^2 + \sum_c a_c r_c^2
              + \sum_{c\ known} \frac{(y_c - \mu_c - r_c)^2}{\sigma^2}

    Cells meet in their faces and their cofaces :math:`k`, each with a free value :math:`z_k`. The
    first term is thus that of the two unsigned Laplacians, without an entry for each pair.

    Parameters
    ----------
    problem : Problem
    width : int
    rounds : int
        With 0 there is no network, and :math:`\mu = 0`. Each further round sees the last estimate.
    """  # noqa: D400

    # Of the anchor a, the noise, and the weights in faces and in cofaces.
    choices = (-4, -12, -7, -2, 0, 3), (-12, -3, -1, 1), (0, -6, -3), (0, -6, -3, 2)

    def __init__(self, problem: Problem, *, width: int, rounds: int) -> None:
        super().__init__(problem)
        self.rounds, self.rank = rounds, problem.rank
        if rounds:
            inputs = sum(map(self.columns_on, range(self.rank + 1)))
            self.of_cells = Correction(inputs, width, 2)
            self.of_meetings = Correction(4, width, 1, extra=width + self.columns_on(self.rank + 1))

    def hidden_layers(self) -> list[nn.Module]:
        """See `Predictor`."""
        return [self.of_meetings.hidden] if self.rounds else []

    def _inputs(self, batch: Batch) -> Tensor:
        """Return each cell's inputs, and the means of those of all ranks below."""
        x = self.inputs_on(batch, 0)
        for rank in range(1, self.rank + 1):
            faces = ops.shift(x, batch.domain.coboundary(rank, signed=False).averaged)
            x = torch.cat([faces, self.inputs_on(batch, rank)], 1)
        return self.for_snapshots(x)

    def estimate(self, batch: Batch, *, corrected: bool) -> Tensor:
        """See `Solver`."""
        count, sides = self.problem.outputs, batch.complex.meetings(self.rank)
        measured, known = (batch.signals[name].double().ravel() for name in (KNOWN_VALUES, KNOWN))
        both = sides[0].beside(sides[1])
        cells, places = (
            (own[:, None].astype(np.int64) * count + np.arange(count)).ravel()
            for own in (both.rows.array, both.index)
        )
        is_upper = torch.from_numpy(places >= sides[0].shape[1] * count).to(known)
        anchor, noise, lower, upper = (self.levels + self.nudges).double()
        levels, precision = lower + (upper - lower) * is_upper, known / weight_from(noise)
        total, meetings = len(known) + both.shape[1] * count, places + len(known)

        def smoothed(mean: Tensor, anchors: Tensor, weights: Tensor) -> Tensor:
            w, unused = weight_from(weights), known.new_full((total - len(known),), 1e-12)
            solution = solve(
                np.r_[cells, meetings, cells, meetings, :total],
                np.r_[cells, meetings, meetings, cells, :total],
                torch.cat([w, w, -w, -w, weight_from(anchors) + precision, unused]),
                torch.cat([precision * (measured - mean), 0 * unused]),
            )
            return solution + torch.cat([mean, 0 * unused])

        found = smoothed(0 * known, anchor, levels)
        if not (corrected and self.rounds):
            return found[: len(known)]
        (mean, anchors), hidden = self.of_cells(self._inputs(batch))
        extra = [hidden[cells]]
        if self.columns_on(self.rank + 1):  # Such as the length of the edge between two nodes.
            above = self.inputs_on(batch, self.rank + 1)
            above = torch.cat([above.new_zeros(sides[0].shape[1], above.shape[1]), above])
            extra.append(self.for_snapshots(above)[places])
        sizes = torch.from_numpy(np.log(np.bincount(places)[places])).to(known)
        for _ in range(self.rounds):
            gap = ((found[cells] - found[meetings]).square() * 10).log1p()
            last = torch.stack([is_upper, sizes, known[cells], gap], 1).to(hidden)
            found = smoothed(mean, anchor + anchors, levels + self.of_meetings(last, *extra)[0][0])
        return found[: len(known)]
