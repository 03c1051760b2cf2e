"""The graph convolutional network, a baseline that sees no cells."""

from collections.abc import Sequence
from dataclasses import dataclass

from torch import Tensor, nn

from coface import ops
from coface.complexes import Complex
from coface.models.entry import ModelEntry
from coface.models.network import TOPOBENCH, NetworkConfig
from coface.nn import Linear, checks
from coface.nn.layers import glorot


class GCN(nn.Module):
    r"""Graph convolutions with ReLU between them (Kipf and Welling, 2017, Eq. 2).

    .. math:: X \leftarrow \tilde D^{-1/2} (A + I) \tilde D^{-1/2} X W + b

    Parameters
    ----------
    width : int
        Channels in, between and out.
    layers : int
    """

    capturable = True

    def __init__(self, width: int, *, layers: int = 2) -> None:
        super().__init__()
        checks.at_least(1, width=width, layers=layers)
        self.layers = nn.ModuleList(
            Linear(width, width, relu=depth < layers - 1, bound=glorot(width, width))
            for depth in range(layers)
        )

    def forward(self, features: Sequence[Tensor], complex: Complex) -> list[Tensor]:
        """Map ``[x]`` to ``[y]``, both ``[nodes, width]``."""
        x, hops = features[0], complex.hops(complex.closed_neighbours, len(self.layers))
        for layer, hop in zip(self.layers, hops, strict=True):
            x = ops.shift(x, hop.links)  # In two steps, so that a prediction holds one tensor less.
            x = layer(x)
        return [x]


@dataclass(frozen=True, kw_only=True)
class GCNConfig(NetworkConfig):
    """The settings of `GCN`, and those of `NetworkConfig`."""

    layers: int = 2

    def backbone(self) -> nn.Module:
        """Return a new `GCN`."""
        return self._construct(GCN)


GCN_BASELINE = ModelEntry(
    name="gcn",
    config=GCNConfig,
    sees="nodes",
    suits="A fast baseline",
    presets={"tuned": {}, "published": TOPOBENCH},
)
