"""The flow that best keeps to its meters, to conservation and to a potential."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from coface.ops.solving import solve

#: Fixes the constant that a potential is free to have.
_GAUGE = 1e-9


class Pipes(NamedTuple):
    """The two ends of each edge, among so many nodes."""

    ends: NDArray
    nodes: int

    def change(self, x: Tensor) -> Tensor:
        """Return how much a value on the nodes rises along each edge."""
        return x[self.ends[1]] - x[self.ends[0]]

    def total(self, x: Tensor, sign: int = 1) -> Tensor:
        """Add each edge's value to its second node, and ``sign`` times to its first."""
        places = torch.from_numpy(self.ends).to(x.device).ravel()
        return x.new_zeros(self.nodes).index_add(0, places, torch.cat([sign * x, x]))

    def inflow(self, flow: Tensor) -> Tensor:
        """Return what a flow leaves at each node."""
        return self.total(flow, -1)

    def pieces(self, known: Tensor) -> Tensor:
        """Return each node's piece: blank edges hold one together, and known flows leave it."""
        from scipy import sparse

        ends = self.ends[:, (known == 0).cpu().numpy()]
        links = sparse.csr_array((np.ones(ends.shape[1]), tuple(ends)), (self.nodes, self.nodes))
        found = sparse.csgraph.connected_components(links, directed=False)[1]
        return torch.from_numpy(found).long().to(known.device)


class Laws(NamedTuple):
    """What is expected of a flow, and how firmly: see `balanced`."""

    conductance: Tensor
    downhill: Tensor
    drift: Tensor
    swirl: Tensor
    demand: Tensor
    slack: Tensor
    noise: Tensor


def balanced(pipes: Pipes, laws: Laws, measured: Tensor, known: Tensor) -> Tensor:
    r"""Return the flow :math:`f` that, with the best gradient :math:`g = B^\top p`, minimises

    .. math:: \sum_e \frac{c_e g_e^2}{\gamma} + \sum_e \frac{(f_e - c_e g_e - \mu_e)^2}{\rho_e}
              + \sum_v \frac{(B f - d)_v^2}{s_v} + \sum_{e\ known} \frac{(f_e - y_e)^2}{\sigma^2}

    :math:`c, \gamma, \mu, \rho, d, s, \sigma^2` are the fields of ``laws``, in order. The terms
    are the gradient part, the part that circles, conservation and the meters. Each edge's flow is
    eliminated, which leaves two unknowns for each node: its multiplier and its potential.
    """  # noqa: D400
    precision = known / (laws.swirl + laws.noise)
    unmeasured, surprise = 1 - precision * laws.swirl, measured - laws.drift
    start = measured - unmeasured * surprise
    by_multiplier, by_potential = laws.swirl * unmeasured, laws.conductance * unmeasured
    stiffness = laws.conductance / laws.downhill + precision * laws.conductance.square()

    # Each of the four blocks is a weighted Laplacian.
    (u, v), n = pipes.ends, pipes.nodes
    rows, columns = np.r_[u, v, u, v], np.r_[u, v, v, u]
    weights = torch.stack([by_multiplier, by_potential, by_potential, -stiffness])
    entries = torch.cat([weights, weights, -weights, -weights], 1).ravel()
    diagonal = torch.cat([laws.slack, -_GAUGE * (1 + pipes.total(stiffness, 1))])
    pull = precision * laws.conductance * surprise
    multiplier, potential = solve(
        np.r_[rows, rows, rows + n, rows + n, : 2 * n],
        np.r_[columns, columns + n, columns, columns + n, : 2 * n],
        torch.cat([entries, diagonal]),
        torch.cat([laws.demand - pipes.inflow(start), -pipes.inflow(pull)]),
    ).split([n, n])
    return start + by_multiplier * pipes.change(multiplier) + by_potential * pipes.change(potential)
