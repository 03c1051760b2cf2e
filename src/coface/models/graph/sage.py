"""GraphSAGE, the cheapest network to train on samples of a large graph."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from coface import ops
from coface.complexes import Batch, Hop
from coface.models.config import ModelConfig, Situation
from coface.models.entry import ModelEntry
from coface.nn import Linear, Predictor, Problem, checks
from coface.nn.inputs import node_signals
from coface.nn.layers import Dropout, glorot
from coface.nn.states import StatePredictor


class SAGELayer(nn.Module):
    r"""Mix a node's state with the mean of its neighbours' (Hamilton et al., 2017, Algorithm 1).

    .. math:: H \leftarrow \mathrm{relu}(H W + \mathrm{mean}_{\mathrm{neighbours}}(H) U + b)
    """

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.own = Linear(inputs, width, bias=False, bound=glorot(2 * inputs, width))
        self.heard = Linear(inputs, width, bias=False, bound=glorot(2 * inputs, width))
        self.bias = nn.Parameter(torch.zeros(width))

    def forward(self, blocks: list[ops.Rows], hop: Hop) -> Tensor:
        """Map blocks of columns, ``[nodes, inputs]`` in all, to ``[nodes, width]``."""
        if hop.kept is None:
            heard = ops.shift(self.heard(*blocks), hop.links)
        else:  # The mean commutes with the product, and in a sample it leaves far fewer rows.
            heard = self.heard(*(ops.moved(x, hop.links) for x in blocks))
            blocks = [ops.moved(x, hop.kept) for x in blocks]
        return ops.linear(blocks, self.own.weight, heard.add_(self.bias), relu=True)


class SAGE(StatePredictor):
    """Some `SAGELayer`, the first of which reads the inputs, and a readout.

    Parameters
    ----------
    problem : Problem
    width, layers : int
    dropout : float
        After each layer.
    """

    def __init__(self, problem: Problem, *, width: int, layers: int, dropout: float) -> None:
        super().__init__(problem)
        self.dropout = Dropout(dropout)
        self.layers = nn.ModuleList(
            SAGELayer(inputs, width) for inputs in [problem.all_features, *[width] * (layers - 1)]
        )
        self.add_head(width, 1, "mixed", dropout)

    def hidden_layers(self) -> list[nn.Module]:
        """See `Predictor`."""
        return [self.layers]

    def states(self, batch: Batch) -> list[Tensor]:
        """See `StatePredictor`."""
        domain, blocks = batch.domain, node_signals(batch)
        hops = domain.hops(domain.neighbour_mean, len(self.layers))
        for layer, hop in zip(self.layers, hops, strict=True):
            blocks = [state := self.dropout(layer(blocks, hop))]
        return [state]


@dataclass(frozen=True, kw_only=True)
class SAGEConfig(ModelConfig):
    """The settings of `SAGE`, and those of `ModelConfig`."""

    max_rank: int = 1
    averaging: float = 0.9
    layers: int = 2
    dropout: float = 0.2

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.at_least(1, layers=self.layers)
        checks.within(0, 1, dropout=self.dropout)

    @classmethod
    def suited(cls, situation: Situation) -> dict[str, Any]:
        """See `ModelConfig`."""
        overfits = situation.one_graph and situation.wide_features and not situation.is_sampled
        return {"dropout": 0.5, "weight_decay": 5e-3} if overfits else {}

    def idle(self, problem: Problem) -> dict[str, str]:
        """See `ModelConfig`."""
        return super().idle(problem) | self.idle_without_cells(problem)

    def predictor(self, problem: Problem) -> Predictor:
        """Return a new `SAGE`."""
        return self._construct(SAGE, problem=problem)


SAGE_BASELINE = ModelEntry(
    name="graphsage", config=SAGEConfig, sees="nodes", suits="A graph too large for one step"
)
