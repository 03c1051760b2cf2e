"""Encoders: from the features of a graph to one ``[cells, width]`` tensor per rank."""

from typing import Literal

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from coface import ops
from coface.complexes import Complex
from coface.nn.layers import Classifier, Dropout, Linear

Structure = Literal["none", "degree", "triangles"]
#: The columns that each choice adds to the nodes' features.
STRUCTURE_WIDTH: dict[Structure, int] = {"none": 0, "degree": 1, "triangles": 2}


def log_degree(complex: Complex) -> NDArray:
    """Return ``log(1 + degree)``, ``[nodes, 1]``, for `Complex.table`."""
    return np.log1p(complex.cells_at_nodes(1))[:, None]


def _log_cells(complex: Complex) -> NDArray:
    return np.column_stack([log_degree(complex), np.log1p(complex.cells_at_nodes(2))])


def node_inputs(
    x: Tensor, complex: Complex, edge_x: Tensor | None, structure: Structure
) -> list[Tensor]:
    """Return what a node knows at the start, as blocks of columns, each ``[nodes, any]``.

    These are its features, the mean features of its edges, and ``log(1 + n)`` of its degree and,
    for "triangles", of the number of 2-cells that it lies in.
    """
    blocks = [x]
    if edge_x is not None:
        blocks.append(ops.shift(edge_x, complex.boundary(1, signed=False).averaged))
    if structure != "none":
        blocks.append(complex.table(log_degree if structure == "degree" else _log_cells, 0, x))
    return blocks


class GraphNorm(nn.Module):
    """Normalise each channel over each graph: see `coface.ops.graph_norm`."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.alpha, self.gain = nn.Parameter(torch.ones(width)), nn.Parameter(torch.ones(width))
        self.bias = nn.Parameter(torch.zeros(width))

    def forward(self, x: Tensor, segments: ops.Segments) -> Tensor:
        """Map ``[cells, width]`` to ``[cells, width]``."""
        return ops.graph_norm(x, segments, self.alpha, self.gain, self.bias)


class GraphNormEncoder(nn.Module):
    r"""TopoBench's encoder: sum features up the ranks, then normalise and project each rank.

    .. math:: X_r = |B_r|^\top X_{r-1}, \quad H_r = \mathrm{relu}(\mathrm{GraphNorm}(X_r) W_r + b_r)

    It starts by removing each graph's mean features, which say a lot about its classes.
    """

    def __init__(self, in_channels: int, width: int, ranks: int) -> None:
        super().__init__()
        self.norms = nn.ModuleList(GraphNorm(in_channels) for _ in range(ranks))
        self.maps = nn.ModuleList(Linear(in_channels, width, relu=True) for _ in range(ranks))

    def forward(self, blocks: list[Tensor], complex: Complex) -> list[Tensor]:
        """Encode the nodes' blocks of columns, ``in_channels`` in all."""
        x, encoded = blocks[0] if len(blocks) == 1 else torch.cat(blocks, 1), []
        for rank, (norm, project) in enumerate(zip(self.norms, self.maps, strict=True)):
            if rank:
                x = ops.shift(x, complex.coboundary(rank, signed=False))
            encoded.append(project(norm(x, complex.segments(rank))))
        return encoded


@ops.rowwise
def _softmax(logits: Tensor) -> Tensor:
    return logits.softmax(-1)


@ops.rowwise
def _posterior(logits: Tensor, shares: Tensor, weight: Tensor) -> Tensor:
    return (logits + weight * (shares + 1e-4).log()).softmax(-1)


class Mixture(nn.Module):
    r"""Soft clusters of the nodes, with each graph's own mix of them found by rounds of EM.

    .. math:: P^{t} = \mathrm{softmax}\big(X W + b + a_t \odot \log \mathrm{mean}(P^{t-1})\big)

    The mean runs over a graph's nodes. A cluster that is common in a graph thus claims the nodes
    whose own features leave doubt.
    """

    clusters, rounds = 32, 6

    def __init__(self, in_channels: int) -> None:
        super().__init__()
        self.logits = Classifier(in_channels, self.clusters, scale=1.0)
        self.weights = nn.Parameter(torch.ones(self.rounds, self.clusters))

    def forward(self, blocks: list[Tensor], graphs: ops.Segments) -> Tensor:
        """Return the memberships, ``[nodes, clusters]``."""
        logits = self.logits(*blocks)
        memberships = _softmax(logits)
        for weight in self.weights.unbind():
            memberships = _posterior(
                logits, ops.Take(graphs.mean(memberships), graphs.index), weight
            )
        return memberships


class ContextEncoder(nn.Module):
    r"""An encoder that keeps each graph's mean features, and puts them to use.

    .. math:: H_0 = \mathrm{relu}([X, 4 P] W_0 + b_0), \quad
              H_r = \mathrm{relu}(\mathrm{mean}_{\mathrm{faces}}(H_{r-1}) W_r + b_r)

    :math:`P` comes from a `Mixture`. With ``context`` false it is left out, which suits data with a
    single graph.
    """

    def __init__(
        self, in_channels: int, width: int, ranks: int, *, context: bool = True, dropout: float = 0
    ) -> None:
        super().__init__()
        self.dropout, self.mixture = Dropout(dropout), Mixture(in_channels) if context else None
        self.project = Linear(in_channels + context * Mixture.clusters, width, relu=True)
        self.lifts = nn.ModuleList(Linear(width, width, relu=True) for _ in range(1, ranks))

    def forward(self, blocks: list[Tensor], complex: Complex) -> list[Tensor]:
        """Encode the nodes' blocks of columns, ``in_channels`` in all."""
        blocks = [self.dropout(blocks[0]), *blocks[1:]]
        if self.mixture is not None:
            blocks.append(4 * self.mixture(blocks, complex.segments(0)))
        encoded = [self.project(*blocks)]
        for rank, project in enumerate(self.lifts, 1):
            faces = complex.coboundary(rank, signed=False).averaged
            encoded.append(project(ops.shift(encoded[-1], faces)))
        return encoded
