"""Predict from each node alone, and then propagate: APPNP."""

from dataclasses import dataclass
from typing import Any, ClassVar

from torch import Tensor, nn

from coface import ops
from coface.complexes import Batch, Domain
from coface.models.config import ModelConfig, Situation
from coface.models.entry import ModelEntry
from coface.nn import Linear, Predictor, Problem, checks
from coface.nn.inputs import node_signals
from coface.nn.layers import Dropout, glorot
from coface.nn.readouts import NodeReadout
from coface.nn.states import StatePredictor


class APPNP(StatePredictor):
    r"""Smooth a hidden layer by personalised PageRank (Gasteiger et al., 2019, Eq. 4).

    .. math:: Z \leftarrow (1 - \alpha) \tilde D^{-1/2} (A + I) \tilde D^{-1/2} Z + \alpha H

    For nodes the head is linear, so it comes first and leaves fewer columns to smooth.

    Parameters
    ----------
    problem : Problem
    width, layers : int
        Of the network that gives :math:`H`.
    steps : int
        With 0, no node hears of another.
    restart : float
        :math:`\alpha`.
    input_dropout, dropout : float
        On the inputs, and after each layer.
    """

    def __init__(
        self,
        problem: Problem,
        *,
        width: int,
        layers: int,
        steps: int,
        restart: float,
        input_dropout: float,
        dropout: float,
    ) -> None:
        super().__init__(problem)
        self.steps, self.restart = steps, restart
        self.input_dropout, self.dropout = Dropout(input_dropout), Dropout(dropout)
        self.layers = nn.ModuleList(
            Linear(inputs, width, relu=True, bound=glorot(inputs, width))
            for inputs in [problem.all_features, *[width] * (layers - 1)]
        )
        self.add_head(width, 1, "mixed", 0.0)

    def hidden_layers(self) -> list[nn.Module]:
        """See `Predictor`. One layer has none between others, so all count."""
        return [self.layers]

    def _hidden(self, batch: Batch) -> Tensor:
        blocks = list(map(self.input_dropout, node_signals(batch)))
        for layer in self.layers:
            blocks = [self.dropout(layer(*blocks))]
        return blocks[0]

    def _smoothed(self, x: Tensor, batch: Batch) -> Tensor:
        return ops.page_rank(x, batch.domain.closed_neighbours, self.restart, self.steps)

    def states(self, batch: Batch) -> list[Tensor]:
        """See `StatePredictor`."""
        return [self._smoothed(self._hidden(batch), batch)]

    def unscaled(self, batch: Batch) -> Tensor:
        """See `StatePredictor`."""
        if not isinstance(self.head, NodeReadout):
            return super().unscaled(batch)
        assert self.head.bias is not None
        logits = ops.linear(self._hidden(batch), self.head.weight)
        return self._smoothed(logits, batch) + self.head.bias


@dataclass(frozen=True, kw_only=True)
class APPNPConfig(ModelConfig):
    """The settings of `APPNP`, and those of `ModelConfig`."""

    domain: ClassVar[type[Domain]] = Domain

    max_rank: int = 1
    averaging: float = 0.9
    layers: int = 1
    steps: int = 10
    restart: float = 0.1
    input_dropout: float = 0.0
    dropout: float = 0.2

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.at_least(1, layers=self.layers)
        checks.at_least(0, steps=self.steps)
        checks.within(0, 1, restart=self.restart)
        checks.within(0, 1, input_dropout=self.input_dropout, dropout=self.dropout)

    @classmethod
    def suited(cls, situation: Situation) -> dict[str, Any]:
        """See `ModelConfig`."""
        if not situation.one_graph:
            return {"layers": 2}
        settings = {"learning_rate": 0.01, "epochs": 400, "patience": 50}
        against_overfitting = {"input_dropout": 0.5, "dropout": 0.5, "weight_decay": 5e-3}
        return settings | (against_overfitting if situation.wide_features else {})

    def space(self) -> dict[str, Any]:
        """See `ModelConfig`."""
        return super().space() | {"steps": (0, 20), "restart": (0.03, 0.6)}

    def idle(self, problem: Problem) -> dict[str, str]:
        """See `ModelConfig`."""
        unmoved = {} if self.steps else {"restart": "steps is 0"}
        return super().idle(problem) | self.idle_without_cells(problem) | unmoved

    def predictor(self, problem: Problem) -> Predictor:
        """Return a new `APPNP`."""
        return self._construct(APPNP, problem=problem)


APPNP_BASELINE = ModelEntry(
    name="appnp",
    config=APPNPConfig,
    sees="nodes",
    suits="Few labels, where neighbours are alike",
)
