"""Readouts: from one embedding per rank to a prediction per node, pair of nodes or graph."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from coface import ops
from coface.complexes import Complex, find_edges
from coface.nn.layers import LayerNorm, Linear, glorot

#: Without gradients, pairs are scored in blocks, so that memory does not grow with their number.
_PAIRS_AT_ONCE = 65_536


class PassDown(nn.Module):
    r"""Merge a rank's embedding into the one below, as TopoBench's ``PropagateSignalDown`` does.

    .. math:: R_{r-1} \leftarrow [\mathrm{LN}(|B_r| R_r W), R_{r-1}] W' + b
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.down = Linear(width, width, bias=False, bound=1.414 * glorot(width, width))
        self.norm, self.merge = LayerNorm(width), Linear(2 * width, width)

    def forward(self, above: Tensor, below: Tensor, boundary: ops.Sparse) -> Tensor:
        """Return the new ``below``, ``[cells, width]``."""
        if len(above) < len(below):  # The two products commute: multiply the shorter matrix.
            return self.merge(self.norm(ops.shift(self.down(above), boundary)), below)
        return self.merge(self.norm(self.down(ops.shift(above, boundary))), below)


class CountReadout(nn.Module):
    r"""A graph readout that keeps counts: no norm lies between its sums and its output.

    .. math:: s = \Big[\tfrac{1}{\bar n_r} \sum_{c} \mathrm{relu}(R_{r,c} W_r),\;
              \tfrac{n_r}{\bar n_r}\Big]_r, \quad y = [s, \mathrm{relu}(s W)] W'

    :math:`n_r` is the graph's number of cells of rank :math:`r`, and :math:`\bar n_r` its mean over
    the training graphs, a constant. Each map has a bias.

    Parameters
    ----------
    width, outputs : int
    ranks : int
        The ranks that have embeddings.
    counted : int
        The ranks of the complex.
    """

    typical: Tensor

    def __init__(self, width: int, outputs: int, ranks: int, counted: int) -> None:
        super().__init__()
        pooled = ranks * width + counted
        self.cells = nn.ModuleList(Linear(width, width, relu=True) for _ in range(ranks))
        self.hidden, self.output = Linear(pooled, width, relu=True), Linear(pooled + width, outputs)
        self.register_buffer("typical", torch.ones(counted))

    def forward(self, embeddings: Sequence[Tensor], complex: Complex) -> Tensor:
        """Map one ``[cells, width]`` tensor per rank to ``[graphs, outputs]``."""
        sums = [
            complex.segments(rank).sum(describe(x)) / self.typical[rank]
            for rank, (describe, x) in enumerate(zip(self.cells, embeddings, strict=True))
        ]
        pooled = torch.cat([*sums, complex.counts(sums[0]) / self.typical], 1)
        return self.output(pooled, self.hidden(pooled))


class PairReadout(nn.Module):
    r"""Predict a value for each pair of nodes ``(u, v)``.

    With :math:`f(u, v)` a two-layer network on :math:`[R_u, R_v, R_u \odot R_v, e_{uv}]`, the
    result is :math:`f(u, v) + f(v, u)`; for a flow, which changes sign with its direction, it is
    :math:`f(u, v) - f(v, u)`. :math:`e_{uv}` holds ``edge_channels`` features of the edge itself.
    """

    def __init__(self, width: int, outputs: int, edge_channels: int, *, flow: bool) -> None:
        super().__init__()
        self.sign = -1 if flow else 1
        self.hidden = Linear(3 * width + edge_channels, width, relu=True)
        self.output = Linear(width, outputs, bias=not flow)

    def forward(
        self, nodes: Tensor, on_edges: Sequence[Tensor], complex: Complex, pairs: NDArray
    ) -> Tensor:
        """Map node embeddings and ``pairs``, ``[2, count]``, to ``[count, outputs]``."""
        if not torch.is_grad_enabled() and np.shape(pairs)[1] > _PAIRS_AT_ONCE:
            blocks = np.array_split(pairs, -(-np.shape(pairs)[1] // _PAIRS_AT_ONCE), axis=1)
            return torch.cat([self(nodes, on_edges, complex, block) for block in blocks])

        def rows(x: Tensor, index: NDArray) -> Tensor:
            return ops.shift(x, ops.Sparse.select(ops.Index(index, len(x))))

        u, v = (rows(nodes, ends) for ends in ops.as_edge_index(pairs, len(nodes), "pairs"))
        shared = [u * v]
        if on_edges:
            edges = ops.as_indices(find_edges(complex, pairs), None, "the edges of pairs")
            shared += [rows(x, edges) for x in on_edges]
        return self.output(self.hidden(u, v, *shared) + self.sign * self.hidden(v, u, *shared))


class TargetScale(nn.Module):
    r"""Put regression outputs on the scale of the training targets.

    .. math:: \hat y = [1, n] \, a + \sigma \cdot \mathrm{output}

    :math:`a` is the least-squares fit of the training targets to the graphs' cell counts
    :math:`n`, if any are given, and :math:`\sigma` is the deviation that it leaves. The network
    learns the rest, as molecular models learn what remains beyond their atoms' own energies.
    """

    fit: Tensor
    deviation: Tensor

    def __init__(self, outputs: int, counted: int) -> None:
        super().__init__()
        self.register_buffer("fit", torch.zeros(1 + counted, outputs))
        self.register_buffer("deviation", torch.ones(outputs))

    def calibrate(self, targets: NDArray, counts: NDArray) -> None:
        """Fit to ``targets``, ``[items, outputs]``, and ``counts``, ``[items, counted]``."""
        y, n = targets.astype(np.float64), counts.astype(np.float64)
        slopes = np.linalg.lstsq(n - n.mean(0), y - y.mean(0), rcond=1e-8)[0]
        rest = y - n @ slopes
        self.fit.copy_(torch.from_numpy(np.vstack([rest.mean(0), slopes])))
        # An exact fit leaves only rounding errors, and nothing for the network to add.
        self.deviation.copy_(torch.from_numpy(rest.std(0) * (rest.std(0) > 1e-6 * y.std(0))))

    def forward(self, output: Tensor, complex: Complex) -> Tensor:
        """Map ``[items, outputs]`` to ``[items, outputs]``."""
        result = self.fit[0] + self.deviation * output
        if len(self.fit) == 1:
            return result
        return result + complex.counts(output) @ self.fit[1:]
