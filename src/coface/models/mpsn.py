"""The message passing simplicial network, a baseline with a learned message for every pair."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from coface import ops
from coface.complexes import Complex
from coface.models.config import TOPOBENCH, ModelConfig
from coface.nn import Linear, checks
from coface.ops import Sparse


class Messages(nn.Module):
    r"""The sum of a two-layer network's messages to each cell :math:`c`.

    .. math:: \sum_f F[h_c, h_f] \quad \text{or, with peers,} \quad \sum_{f, t} F[h_c, h_t, h_f]

    :math:`f` runs over the cell's faces or cofaces, and :math:`t` over the other cells that share
    :math:`f`. The first layer splits over its inputs and the second commutes with the sum, so both
    are applied once per cell, and only an addition and a ReLU remain per message.
    """

    def __init__(self, width: int, peers: bool) -> None:
        super().__init__()
        self.peers = peers
        self.first, self.second = Linear((2 + peers) * width, width), Linear(width, width)

    def forward(self, cells: Tensor, others: Tensor, links: Sparse) -> Tensor:
        """Return ``[cells, width]``. ``links`` has a row per cell and a column per other."""
        matrices = self.first.weight.split(cells.shape[1])
        own, via = ops.linear(cells, matrices[0], self.first.bias), ops.linear(others, matrices[-1])
        if self.peers:
            summed = ops.triple_messages(own, ops.linear(cells, matrices[1]), via, links)
            counts = links.magnitudes(links.T.counts - 1.0)
        else:
            summed, counts = ops.pair_messages(own, via, links), links.counts
        assert self.second.bias is not None
        weight = torch.cat([self.second.weight, self.second.bias[None]])
        return ops.linear([summed, ops.constant(counts, summed)], weight)


class RankUpdate(nn.Module):
    """One layer's update of one rank, from its boundary, coboundary, lower and upper messages."""

    def __init__(self, width: int, rank: int, ranks: int) -> None:
        super().__init__()
        below, above = rank > 0, rank < ranks - 1
        roles = {"boundary": below, "coboundary": above, "lower": below, "upper": above}
        self.rank = rank
        self.messages = nn.ModuleDict(
            {role: Messages(width, role in ("lower", "upper")) for role in roles if roles[role]}
        )
        self.first = Linear((1 + len(self.messages)) * width, width, relu=True)
        self.second = Linear(width, width)

    def forward(self, h: Sequence[Tensor], complex: Complex) -> Tensor:
        """Return this rank's new ``[cells, width]``, from the old values of all ranks."""
        r, sums = self.rank, []
        for role, messages in self.messages.items():
            if role in ("boundary", "lower"):
                sums.append(messages(h[r], h[r - 1], complex.coboundary(r, signed=False)))
            else:
                sums.append(messages(h[r], h[r + 1], complex.boundary(r + 1, signed=False)))
        return self.second(self.first(h[r], *sums))


class MPSN(nn.Module):
    """A linear map per rank, then layers that update all ranks at once [1]_.

    Parameters
    ----------
    width : int
    ranks : int
        The number of ranks, from the nodes up.
    layers : int

    References
    ----------
    .. [1] Bodnar et al. Weisfeiler and Lehman go topological. ICML 2021.
    """

    def __init__(self, width: int, *, ranks: int = 3, layers: int = 2) -> None:
        super().__init__()
        checks.at_least(1, width=width, ranks=ranks, layers=layers)
        self.inputs = nn.ModuleList(Linear(width, width) for _ in range(ranks))
        self.layers: Any = nn.ModuleList(
            nn.ModuleList(RankUpdate(width, rank, ranks) for rank in range(ranks))
            for _ in range(layers)
        )

    def forward(self, features: Sequence[Tensor], complex: Complex) -> list[Tensor]:
        """Map one ``[cells, width]`` tensor per rank to the same shapes."""
        if len(features) != len(self.inputs):
            raise ValueError(
                f"Expected features for {len(self.inputs)} ranks, got {len(features)}."
            )
        h = [project(x) for project, x in zip(self.inputs, features, strict=True)]
        for layer in self.layers:
            h = [update(h, complex) for update in layer]
        return h


@dataclass(frozen=True, kw_only=True)
class MPSNConfig(ModelConfig):
    """The settings of `MPSN`, and those of `ModelConfig`."""

    presets: ClassVar[dict[str, dict[str, Any]]] = {"tuned": {}, "published": TOPOBENCH}

    layers: int = 2

    def backbone(self) -> nn.Module:
        """Return a new `MPSN`."""
        return MPSN(self.width, ranks=self.ranks, layers=self.layers)
