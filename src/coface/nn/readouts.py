"""Readouts: from one embedding per rank to a prediction per node, pair, set, cell or graph."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from coface import ops
from coface.complexes import Batch, find_edges
from coface.nn.layers import Dropout, LayerNorm, Linear, glorot_plus
from coface.nn.predictor import Problem
from coface.ops import Take
from coface.tasks import SET_LEVELS

#: Without gradients, pairs are scored in blocks, so that memory does not grow with their number.
_PAIRS_AT_ONCE = 65_536


class PassDown(nn.Module):
    r"""Merge a rank's embedding into the one below, as TopoBench's ``PropagateSignalDown`` does.

    .. math:: R_{r-1} \leftarrow [\mathrm{LN}(|B_r| R_r W), R_{r-1}] W' + b
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.down = glorot_plus(width)
        self.norm, self.merge = LayerNorm(width), Linear(2 * width, width)

    def forward(self, above: Tensor, below: Tensor, boundary: ops.Sparse) -> Tensor:
        """Return the new ``below``, ``[cells, width]``."""
        if len(above) < len(below):  # The two products commute: multiply the shorter matrix.
            return self.merge(self.norm(ops.shift(self.down(above), boundary)), below)
        return self.merge(self.norm(self.down(ops.shift(above, boundary))), below)


class Readout(nn.Module):
    """Describes each item, and maps that description to the outputs."""

    output: Linear

    def describe(self, states: Sequence[Tensor], batch: Batch) -> list[Tensor]:
        """Map one ``[cells, width]`` tensor per rank to blocks of columns, ``[items, any]``."""
        raise NotImplementedError

    def predict(self, states: Sequence[Tensor], batch: Batch) -> Tensor:
        """Map the same to ``[items, outputs]``."""
        return self.output(*self.describe(states, batch))


class NodeReadout(Linear, Readout):
    """A linear map of each node's embedding or, if ``summed``, of their sum over each graph."""

    def __init__(self, width: int, outputs: int, *, summed: bool) -> None:
        super().__init__(width, outputs)
        self.summed = summed

    def describe(self, states: Sequence[Tensor], batch: Batch) -> list[Tensor]:
        """See `Readout`."""
        return [batch.domain.segments(0).sum(states[0]) if self.summed else states[0]]

    def predict(self, states: Sequence[Tensor], batch: Batch) -> Tensor:
        """See `Readout`."""
        return self(*self.describe(states, batch))


class CountReadout(Readout):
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

    def describe(self, states: Sequence[Tensor], batch: Batch) -> list[Tensor]:
        """See `Readout`."""
        sums = [
            batch.domain.segments(rank).sum(layer(x)) / self.typical[rank]
            for rank, (layer, x) in enumerate(zip(self.cells, states, strict=True))
        ]
        pooled = torch.cat([*sums, batch.domain.counts(sums[0]) / self.typical], 1)
        return [pooled, self.hidden(pooled)]


class PooledReadout(Readout):
    """A two-layer network on each rank's sum and, if ``mixed``, on its mean and maximum too."""

    typical: Tensor

    def __init__(self, width: int, outputs: int, ranks: int, mixed: bool, dropout: float) -> None:
        super().__init__()
        self.mixed, self.dropout = mixed, Dropout(dropout)
        self.hidden = Linear(ranks * width * (3 if mixed else 1), 2 * width, relu=True)
        self.output = Linear(2 * width, outputs)
        self.register_buffer("typical", torch.ones(()))

    def calibrate(self, nodes: float) -> None:
        """Scale the sums for graphs of so many nodes. Plain sums have no norm, and start small."""
        self.typical.fill_(max(1.0, nodes) * (0.5 if self.mixed else 4.0))

    def describe(self, states: Sequence[Tensor], batch: Batch) -> list[Tensor]:
        """See `Readout`."""
        pooled = []
        for rank, x in enumerate(states):
            graphs = batch.domain.segments(rank)
            pooled.append(graphs.sum(x) / self.typical)
            pooled += [graphs.mean(x), graphs.max(x) / 2] if self.mixed else []
        return [self.dropout(self.hidden(*pooled))]


@ops.rowwise
def _product(first: Tensor, second: Tensor) -> Tensor:
    return first * second


@ops.rowwise
def _both_ways(
    shared: Tensor,
    u_first: Tensor,
    v_second: Tensor,
    v_first: Tensor,
    u_second: Tensor,
    sign: Tensor,
) -> Tensor:
    return (shared + (u_first + v_second)).relu() + sign * (shared + (v_first + u_second)).relu()


class PairReadout(Readout):
    r"""Predict a value for each pair of nodes ``(u, v)``.

    With :math:`f(u, v)` a two-layer network on :math:`[R_u, R_v, R_u \odot R_v, e_{uv}]`, the
    result is :math:`f(u, v) + f(v, u)`. For a flow, which changes sign with its direction, it is
    :math:`f(u, v) - f(v, u)`, and for a directed row :math:`f(u, v)`. :math:`e_{uv}` holds the
    edge's embedding and inputs, and the row's inputs. A link has none: it may be no edge.
    """

    def __init__(self, problem: Problem, width: int, ranks: int) -> None:
        super().__init__()
        is_flow, self.reads_edges = problem.level == "flow", problem.level != "link"
        self.reverse = 0 if problem.directed else -1 if is_flow else 1
        of_edge = problem.edge_features + problem.row_features + (width if ranks > 1 else 0)
        self.hidden = Linear(3 * width + (of_edge if self.reads_edges else 0), width, relu=True)
        self.output = Linear(width, problem.outputs, bias=not is_flow)

    def _blocks(self, states: Sequence[Tensor], batch: Batch) -> Iterator[Tensor]:
        """Yield the hidden layer's result for blocks of pairs."""
        nodes, (count, width) = states[0], states[0].shape
        pairs = batch.domain.linked_pairs.T if batch.pairs is None else batch.pairs
        pairs = ops.as_edge_index(pairs, count, "pairs")
        # The layer splits over its inputs, so the part of each end is computed once for each node.
        weight = self.hidden.weight
        of_first, of_second, of_pair = weight.split([width, width, len(weight) - 2 * width])
        as_first, as_second = ops.linear(nodes, torch.cat([of_first, of_second], 1), outputs=2)
        total = max(1, pairs.shape[1])
        size = total if torch.is_grad_enabled() else _PAIRS_AT_ONCE
        for start in range(0, total, size):
            block = np.ascontiguousarray(pairs[:, start : start + size])
            u, v = (ops.Index(ends, count) for ends in block)
            inputs = [
                _product(Take(nodes, u), Take(nodes, v)),
                *self._own(states, batch, block, start),
            ]
            shared = ops.linear(inputs, of_pair, self.hidden.bias)
            forward = Take(as_first, u), Take(as_second, v)
            yield _both_ways(shared, *forward, Take(as_first, v), Take(as_second, u), self.reverse)

    def _own(
        self, states: Sequence[Tensor], batch: Batch, block: NDArray, start: int
    ) -> Iterator[ops.Rows]:
        """Yield the columns of :math:`e_{uv}` for a block of pairs, which begins at ``start``."""
        if self.reads_edges and (on_edges := [*states[1:2], *batch.on(1)]):
            edges = _selecting_edges(batch, block)
            yield from (ops.moved(x, edges) for x in on_edges)
        if batch.item_inputs is not None:
            rows = np.arange(start, start + block.shape[1], dtype=np.int32)
            yield ops.moved(batch.item_inputs, ops.Index(rows, batch.item_inputs.shape[0]).select)

    def describe(self, states: Sequence[Tensor], batch: Batch) -> list[Tensor]:
        """See `Readout`."""
        return [torch.cat(list(self._blocks(states, batch)))]

    def predict(self, states: Sequence[Tensor], batch: Batch) -> Tensor:
        """See `Readout`."""
        return torch.cat([self.output(hidden) for hidden in self._blocks(states, batch)])


def _selecting_edges(batch: Batch, pairs: NDArray) -> ops.Sparse:
    """Return the matrix that picks each pair's edge. A self-loop has none, and gets zeros."""
    edges, is_edge = find_edges(batch.complex, pairs), pairs[0] != pairs[1]
    index = ops.as_indices(edges[is_edge], None, "the edges of pairs")
    ptr = np.r_[0, is_edge.cumsum()].astype(np.int32)
    return ops.Sparse(ptr, index, np.ones(len(index)), batch.domain.num_cells[1])


class CellReadout(Readout):
    """Predict for each cell, from its own inputs and the mean embeddings of its parts."""

    def __init__(self, problem: Problem, width: int, ranks: int) -> None:
        super().__init__()
        self.rank = rank = problem.rank
        self.hidden = Linear(
            min(ranks, rank + 1) * width + problem.features_on(rank), width, relu=True
        )
        self.output = Linear(width, problem.outputs)

    def describe(self, states: Sequence[Tensor], batch: Batch) -> list[Tensor]:
        """See `Readout`."""
        blocks = [states[0]]
        for rank in range(1, self.rank + 1):
            faces = batch.domain.coboundary(rank, signed=False).averaged
            blocks = [*(ops.shift(x, faces) for x in blocks), *states[rank : rank + 1]]
        return [self.hidden(*blocks, *batch.on(self.rank))]


class SetReadout(Readout):
    r"""Predict for each set of nodes :math:`e`, by a two-layer network.

    It reads the mean, the maximum and the variance of the members' embeddings, :math:`\log |e|`,
    and the set's own inputs. The variance shows whether the members belong together.
    """

    def __init__(self, problem: Problem, width: int) -> None:
        super().__init__()
        self.hidden = Linear(3 * width + 1 + problem.row_features, width, relu=True)
        self.output = Linear(width, problem.outputs)

    def describe(self, states: Sequence[Tensor], batch: Batch) -> list[Tensor]:
        """See `Readout`."""
        x, sets = states[0], batch.sets or batch.domain.coboundary(1, signed=False)
        mean = ops.shift(x, sets.averaged)
        variance = ops.shift(x.square(), sets.averaged) - mean.square()
        sizes = ops.constant(np.log1p(sets.counts), x)
        own = [] if batch.item_inputs is None else [batch.item_inputs]
        return [self.hidden(mean, ops.neighbour_max(x, sets), variance, sizes, *own)]


def readout_for(problem: Problem, width: int, ranks: int, counted: int | None) -> Readout:
    """Return the readout of a level. A graph's keeps the counts of ``counted`` ranks, if given."""
    if problem.level == "graph" and counted is not None:
        return CountReadout(width, problem.outputs, ranks, counted)
    if problem.level in ("node", "graph"):
        return NodeReadout(width, problem.outputs, summed=problem.level == "graph")
    if problem.level in SET_LEVELS:
        return SetReadout(problem, width)
    return (CellReadout if problem.level == "cell" else PairReadout)(problem, width, ranks)
