"""The settings of a backbone that stands between the common encoder and readout."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, get_args

from torch import nn

from coface.models.config import LIFTING_SETTINGS, ModelConfig, Situation
from coface.nn import (
    ContextEncoder,
    GraphNormEncoder,
    Network,
    Predictor,
    Problem,
    Structure,
    checks,
)
from coface.nn.inputs import STRUCTURE_WIDTH
from coface.nn.network import Wrapper

#: What every entry to the challenge has around its backbone.
TOPOBENCH: dict[str, Any] = {
    "encoder": "graph_norm",
    "structure": "none",
    "readout": "nodes",
    "averaging": 0,
}
#: What TopoBench's own models of cells have around theirs.
TOPOBENCH_CELLS = TOPOBENCH | {"edges_alone": True}


@dataclass(frozen=True, kw_only=True)
class NetworkConfig(ModelConfig):
    """The settings of a `coface.nn.Network` with a state on the nodes, and `ModelConfig`'s.

    Parameters
    ----------
    encoder : {"context", "linear", "graph_norm"}
        `ContextEncoder` with or without each graph's mean, or TopoBench's `GraphNormEncoder`.
    structure, wrapper, readout
        See `coface.nn.Network`.
    input_dropout, state_dropout, output_dropout : float
        Dropout on the nodes' inputs (not with "graph_norm"), after the encoder and before the head.
    """

    max_rank: int = 1
    encoder: Literal["context", "linear", "graph_norm"] = "context"
    structure: Structure = "degree"
    wrapper: Wrapper = "residual"
    readout: Literal["nodes", "counts", "fitted_counts"] = "fitted_counts"
    input_dropout: float = 0.0
    state_dropout: float = 0.0
    output_dropout: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.within(0, 1, input_dropout=self.input_dropout, output_dropout=self.output_dropout)
        checks.within(0, 1, state_dropout=self.state_dropout)
        for name in ("encoder", "structure", "wrapper", "readout"):
            choices = get_args(NetworkConfig.__annotations__[name])
            checks.one_of(choices, **{name: getattr(self, name)})
        if self.max_rank < 2 and self.structure == "triangles":  # There are none to count.
            object.__setattr__(self, "structure", "degree")
        if self.encoder == "graph_norm" and self.input_dropout:
            raise ValueError("Expected no input_dropout with encoder='graph_norm'.")

    @classmethod
    def implied(cls, settings: Mapping[str, Any], usual: Mapping[str, Any]) -> dict[str, Any]:
        """Have a model of nodes use a lifting by counting each node's 2-cells."""
        super().implied(settings, usual)
        counts_cells = settings.get("structure") == "triangles"
        is_khop = {**usual, **settings}.get("lifting", cls.lifting) == "khop"
        if is_khop or str(settings.get("max_rank")) == "1":
            if counts_cells:
                raise ValueError("Expected a max_rank of 2 or more with structure=triangles.")
            return {}
        names_lifting = settings.keys() & {"lifting", "max_rank", "max_length"}
        if cls.max_rank == 1 and (counts_cells or names_lifting):
            return {"max_rank": 2, "structure": "triangles"}
        return {}

    @classmethod
    def suited(cls, situation: Situation) -> dict[str, Any]:
        """See `ModelConfig`. A single graph has no mix of its own to find."""
        settings: dict[str, Any] = {"encoder": "linear"} if situation.one_graph else {}
        if situation.one_graph and situation.wide_features:
            settings |= {"input_dropout": 0.5, "output_dropout": 0.3, "weight_decay": 5e-4}
        return settings

    def space(self) -> dict[str, Any]:
        """See `ModelConfig`."""
        skipped = "input_dropout" if self.encoder == "graph_norm" else "state_dropout"
        return {name: own for name, own in super().space().items() if name != skipped}

    def ranks_read(self, problem: Problem) -> int:
        """Return how many ranks of the complex have any effect on the output."""
        if problem.level == "graph" and self.readout != "nodes":  # It counts the cells of all.
            return self.max_rank + 1
        counted = 2 if self.structure == "triangles" else 1
        return max(self.ranks, 1 + max(counted, problem.rank, 1 + len(problem.cell_features)))

    def idle(self, problem: Problem) -> dict[str, str]:
        """See `ModelConfig`."""
        idle, highest = super().idle(problem), self.ranks_read(problem) - 1
        if highest < self.max_rank:
            unread = LIFTING_SETTINGS if highest == 1 else ["max_rank"]
            idle |= dict.fromkeys(unread, f"the model reads no cell above rank {highest}")
        if problem.level != "graph" and not problem.regression:
            idle["readout"] = "it is for graph labels and for regression"
        return idle

    def backbone(self) -> nn.Module:
        """Return a new backbone, called as ``backbone(features, complex)``."""
        raise NotImplementedError

    def own_inputs(self, problem: Problem, ranks: int) -> list[int]:
        """Return the input columns that each rank from 1 up feeds into its own state."""
        return []

    def takes_edges_alone(self, problem: Problem) -> bool:
        """Say whether the edges' own inputs replace the sums of their nodes'."""
        return False

    def build_encoder(self, problem: Problem, ranks: int) -> nn.Module:
        """Return a new encoder for the blocks that `coface.nn.node_inputs` gives."""
        columns = problem.all_features + STRUCTURE_WIDTH[self.structure]
        own, is_alone = self.own_inputs(problem, ranks), self.takes_edges_alone(problem)
        shape = columns - problem.edge_features * is_alone, self.width
        if self.encoder == "graph_norm":
            return GraphNormEncoder(*shape, own, edges_alone=is_alone)
        context = self.encoder == "context"
        return ContextEncoder(*shape, own, context=context, dropout=self.input_dropout)

    def build_backbone(self, problem: Problem) -> nn.Module:
        """Return `backbone`. Override this for one whose layers depend on the signals."""
        return self.backbone()

    def predictor(self, problem: Problem) -> Predictor:
        """See `ModelConfig`."""
        return self._construct(
            Network,
            problem=problem,
            encoder=self.build_encoder(problem, self.ranks),
            backbone=self.build_backbone(problem),
            dropout=self.output_dropout,
        )


@dataclass(frozen=True, kw_only=True)
class CellNetworkConfig(NetworkConfig):
    """`NetworkConfig` for a backbone with a state on every rank.

    Parameters
    ----------
    cell_signals : bool
        Each rank's own signals go into its state. Otherwise only the nodes get their means.
    edges_alone : bool
        With the encoder "graph_norm": the edges' own signals replace the sums of their nodes', and
        reach no node, as in TopoBench.
    pass_down : bool
        See `coface.nn.Network`.
    """

    max_rank: int = 2
    cell_signals: bool = True
    edges_alone: bool = False
    pass_down: bool = True

    @property
    def ranks(self) -> int:
        """Every rank has a state."""
        return self.max_rank + 1

    def idle(self, problem: Problem) -> dict[str, str]:
        """See `ModelConfig`."""
        idle = super().idle(problem)
        if not any(map(problem.features_on, range(1, self.ranks))):
            idle["cell_signals"] = "the cells with a state have no signals"
        if not self._encodes_edge_signals(problem):
            idle["edges_alone"] = "it needs signals on the edges, and encoder=graph_norm"
        return idle

    def _encodes_edge_signals(self, problem: Problem) -> bool:
        return self.encoder == "graph_norm" and self.cell_signals and problem.edge_features > 0

    def takes_edges_alone(self, problem: Problem) -> bool:
        """See `NetworkConfig`."""
        return self.edges_alone and self._encodes_edge_signals(problem)

    def own_inputs(self, problem: Problem, ranks: int) -> list[int]:
        """See `NetworkConfig`."""
        return [problem.features_on(rank) if self.cell_signals else 0 for rank in range(1, ranks)]
