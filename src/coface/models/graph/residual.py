"""A deep graph network: GCN, GraphSAGE or attention layers, each normalised and residual."""

from dataclasses import dataclass
from typing import Any, ClassVar, Literal, cast, get_args

from torch import Tensor, nn

from coface import ops
from coface.complexes import Batch, Domain, Hop
from coface.models.config import ModelConfig, Situation
from coface.models.entry import ModelEntry
from coface.nn import Linear, Predictor, Problem, checks
from coface.nn.inputs import node_inputs
from coface.nn.layers import Dropout, scaling
from coface.nn.states import StatePredictor

Convolution = Literal["gcn", "sage", "attention"]
_HEADS = 4


class ResidualLayer(nn.Module):
    r"""Add a two-layer network of a node's state and its neighbours' (Platonov et al., 2023).

    .. math:: H \mathrel{+}= \mathrm{relu}([Z, M] W) U

    :math:`Z` is :math:`H` with each row standardised. :math:`M` is the neighbours' :math:`Z`: under
    GCN's weights, their mean, or under the weights of four heads of attention.
    """

    def __init__(self, width: int, convolution: Convolution, dropout: float, depth: int) -> None:
        super().__init__()
        self.dropout = Dropout(dropout)
        self.scores = Linear(width, 2 * _HEADS) if convolution == "attention" else None
        self.first = scaling(2 * width, width, 1.4, relu=True)
        self.second = scaling(width, width, depth**-0.5, bias=False)

    def forward(self, state: Tensor, hop: Hop) -> Tensor:
        """Map ``[nodes, width]`` to ``[nodes, width]``."""
        hidden = self.first(*self._own_and_heard(ops.standardised(state), hop))
        return ops.linear(self.dropout(hidden), self.second.weight, hop.own(state))

    def _own_and_heard(self, z: Tensor, hop: Hop) -> tuple[Tensor, Tensor]:
        if self.scores is None:
            return hop.own(z), ops.shift(z, hop.links)
        source, target = self.scores(z, outputs=2)
        return z, ops.neighbour_attention(z, source, target, cast(ops.Sparse, hop.links))


class ResidualNetwork(StatePredictor):
    """A linear map of each node's inputs and its degree, some `ResidualLayer`, and a readout.

    Parameters
    ----------
    problem : Problem
    width, layers : int
    convolution : {"gcn", "sage", "attention"}
    input_dropout, dropout : float
        On the inputs, and on the hidden layer of each two-layer network.
    """

    def __init__(
        self,
        problem: Problem,
        *,
        width: int,
        layers: int,
        convolution: Convolution,
        input_dropout: float,
        dropout: float,
    ) -> None:
        super().__init__(problem)
        columns = problem.all_features + 1
        self.convolution, self.input_dropout = convolution, Dropout(input_dropout)
        self.input = Linear(columns, width, bound=min(0.5, 4 * columns**-0.5))
        self.layers = nn.ModuleList(
            ResidualLayer(width, convolution, dropout, layers) for _ in range(layers)
        )
        self.add_head(width, 1, "mixed", dropout)

    def hidden_layers(self) -> list[nn.Module]:
        """See `Predictor`."""
        return [self.layers]

    def states(self, batch: Batch) -> list[Tensor]:
        """See `StatePredictor`."""
        state = self.input(*map(self.input_dropout, node_inputs(batch, "degree")))
        for layer, hop in zip(self.layers, self._hops(batch), strict=True):
            state = layer(state, hop)
        return [ops.standardised(state)]

    def _hops(self, batch: Batch) -> list[Hop]:
        domain, layers = batch.domain, len(self.layers)
        if self.convolution == "attention":
            return [Hop(batch.complex.neighbours)] * layers
        is_gcn = self.convolution == "gcn"
        return domain.hops(domain.closed_neighbours if is_gcn else domain.neighbour_mean, layers)


@dataclass(frozen=True, kw_only=True)
class ResidualConfig(ModelConfig):
    """The settings of `ResidualNetwork`, and those of `ModelConfig`."""

    domain: ClassVar[type[Domain]] = Domain

    max_rank: int = 1
    averaging: float = 0.9
    layers: int = 4
    convolution: Convolution = "sage"
    input_dropout: float = 0.0
    dropout: float = 0.2

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.one_of(get_args(Convolution), convolution=self.convolution)
        checks.at_least(1, layers=self.layers)
        checks.within(0, 1, input_dropout=self.input_dropout, dropout=self.dropout)
        if self.convolution == "attention" and self.width % _HEADS:
            raise ValueError(f"Expected a width that {_HEADS} heads divide, got {self.width}.")
        if self.convolution == "attention" and self.rule.gives_hypergraph:
            raise ValueError("Expected lifting=clique with attention, which weighs pairs of nodes.")

    @classmethod
    def suited(cls, situation: Situation) -> dict[str, Any]:
        """See `ModelConfig`."""
        settings: dict[str, Any] = {"optimiser": "muon", "learning_rate": 3e-3}
        if situation.one_graph:
            settings |= {"learning_rate": 0.01, "epochs": 500, "patience": 50}
        if situation.is_sampled:  # A sample reaches two hops.
            settings |= {"layers": 2, "learning_rate": 3e-3}
        if situation.one_graph and situation.wide_features:
            settings |= {"input_dropout": 0.5, "dropout": 0.5}
        return settings

    def space(self) -> dict[str, Any]:
        """See `ModelConfig`."""
        return super().space() | {"convolution": list(get_args(Convolution))}

    def idle(self, problem: Problem) -> dict[str, str]:
        """See `ModelConfig`."""
        return super().idle(problem) | self.idle_without_cells(problem)

    def predictor(self, problem: Problem) -> Predictor:
        """Return a new `ResidualNetwork`."""
        return self._construct(ResidualNetwork, problem=problem)


RESIDUAL = ModelEntry(
    name="residual",
    config=ResidualConfig,
    sees="nodes",
    suits="Many labels, where neighbours differ",
)
