"""The graph attention network in its second version, a baseline that sees no cells."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from coface import ops
from coface.complexes import Complex
from coface.models.entry import ModelEntry
from coface.models.network import TOPOBENCH, NetworkConfig
from coface.nn import checks
from coface.nn.layers import HeadVectors, glorot, uniform


class GATLayer(nn.Module):
    r"""Attention over a node and its neighbours (Brody et al., 2022), in each head.

    .. math:: Y_i = b + \sum_j \mathrm{softmax}_j
              \big(a \cdot \mathrm{leaky\_relu}(S_j + T_i)\big) S_j

    :math:`S` and :math:`T` are linear maps of :math:`X`. With ``skip``, :math:`X_i` is added.
    """

    def __init__(self, width: int, heads: int, skip: bool) -> None:
        super().__init__()
        self.skip, self.attention = skip, HeadVectors(width, heads, glorot(heads, width // heads))
        self.weight = uniform(width, 2 * width, bound=glorot(width, width))
        self.bias = uniform(2 * width, bound=width**-0.5)
        self.shift = nn.Parameter(torch.zeros(width))

    def forward(self, x: Tensor, links: ops.Sparse) -> Tensor:
        """Map ``[nodes, width]`` to ``[nodes, width]``."""
        source, target = ops.linear(x, self.weight, self.bias, outputs=2)
        scores = ops.pair_scores(source, target, self.attention.rows, links)
        heard = ops.weighted_shift(source, ops.link_softmax(scores, links), links) + self.shift
        return heard + x if self.skip else heard


class GAT(nn.Module):
    """Some `GATLayer`, with ReLU between them.

    Parameters
    ----------
    width, layers, heads : int
    skip : bool
        Each layer adds its input, so that depth does not wash out a node's own features.
    """

    capturable = True

    def __init__(self, width: int, *, layers: int, heads: int, skip: bool) -> None:
        super().__init__()
        checks.at_least(1, layers=layers, heads=heads)
        self.layers = nn.ModuleList(GATLayer(width, heads, skip) for _ in range(layers))

    def forward(self, features: Sequence[Tensor], complex: Complex) -> list[Tensor]:
        """Map ``[x]`` to ``[y]``, both ``[nodes, width]``."""
        x = features[0]
        for depth, layer in enumerate(self.layers):
            x = layer(x.relu() if depth else x, complex.looped_neighbours)
        return [x]


@dataclass(frozen=True, kw_only=True)
class GATConfig(NetworkConfig):
    """The settings of `GAT`, and those of `NetworkConfig`."""

    layers: int = 3
    heads: int = 4
    skip: bool = True

    def backbone(self) -> nn.Module:
        """Return a new `GAT`."""
        return self._construct(GAT)


GAT_BASELINE = ModelEntry(
    name="gat",
    config=GATConfig,
    sees="nodes",
    suits="A baseline that weighs neighbours",
    presets={"tuned": {}, "published": TOPOBENCH | {"width": 32, "layers": 1, "skip": False}},
)
