"""The settings that all models share, and how they become a network."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from inspect import signature
from pathlib import Path
from typing import Any, ClassVar, Literal, Self, TypeVar, get_args

import msgspec
from torch import nn

from coface.liftings import Lifting, LiftingName
from coface.liftings.lifting import MAX_SIZE
from coface.nn import (
    ContextEncoder,
    GraphNormEncoder,
    Network,
    Predictor,
    Problem,
    Structure,
    checks,
)
from coface.nn.encoders import STRUCTURE_WIDTH

Built = TypeVar("Built")
#: What every entry to the challenge has around its backbone.
TOPOBENCH: dict[str, Any] = {
    "encoder": "graph_norm",
    "structure": "none",
    "readout": "nodes",
    "averaging": 0,
}


def field_names(kind: Any) -> list[str]:
    """Return the names of a dataclass's settings."""
    return [field.name for field in fields(kind)]


def parse_settings(kind: type[Built], values: Mapping[str, Any]) -> Built:
    """Build a dataclass from values that may be text, refusing unknown names and wrong types."""
    known = field_names(kind)
    for key in values:
        if key not in known:
            raise ValueError(
                f"Unknown setting {key!r}. Expected one of: {', '.join(sorted(known))}."
            )
    try:
        # msgspec leaves the defaults on the class, where `vars` would miss them.
        return replace(msgspec.convert(dict(values), kind, strict=False))  # type: ignore[type-var]
    except msgspec.ValidationError as error:
        raise ValueError(str(error).replace("$.", "")) from None


@dataclass(frozen=True, kw_only=True)
class ModelConfig:
    """Settings common to all models. The defaults of each model are its ``tuned`` preset.

    Parameters
    ----------
    width : int
        Channels per cell.
    lifting, max_rank, max_length, max_size
        See `coface.liftings.Lifting`.
    encoder : {"context", "linear", "graph_norm"}
        `ContextEncoder` with or without each graph's mean, or TopoBench's `GraphNormEncoder`.
    structure, wrapper, readout
        See `coface.nn.Network`.
    input_dropout, output_dropout : float
        Dropout on the input features (not with "graph_norm") and before the head.
    averaging : float
        The trained model is the moving average of the weights, with this decay per step; 0 is none.
    """

    #: Each preset's departures from the defaults.
    presets: ClassVar[dict[str, dict[str, Any]]] = {"tuned": {}}
    #: How `coface.train` trains the presets that prescribe it.
    preset_training: ClassVar[dict[str, dict[str, Any]]] = {}
    #: How `coface.train` adapts the ``tuned`` preset, and its training, to a single graph.
    for_one_graph: ClassVar[dict[str, Any]] = {"encoder": "linear"}
    #: And further, if its nodes have so many features that a model can overfit them.
    for_wide_features: ClassVar[dict[str, Any]] = {
        "input_dropout": 0.5,
        "output_dropout": 0.3,
        "weight_decay": 5e-4,
    }

    width: int = 64
    lifting: LiftingName = "clique"
    max_rank: int = 2
    max_length: int | None = None
    max_size: int = MAX_SIZE
    encoder: Literal["context", "linear", "graph_norm"] = "context"
    structure: Structure = "degree"
    wrapper: Literal["residual", "none", "idle"] = "residual"
    readout: Literal["nodes", "counts", "fitted_counts"] = "fitted_counts"
    input_dropout: float = 0.0
    output_dropout: float = 0.0
    averaging: float = 0.99

    def __post_init__(self) -> None:
        checks.at_least(1, width=self.width)
        checks.within(0, 1, input_dropout=self.input_dropout, output_dropout=self.output_dropout)
        checks.within(0, 1, averaging=self.averaging)
        for name in ("encoder", "structure", "wrapper", "readout"):
            checks.one_of(
                get_args(ModelConfig.__annotations__[name]), **{name: getattr(self, name)}
            )
        if self.rule.max_rank < 2 and self.structure == "triangles":  # There are none to count.
            object.__setattr__(self, "structure", "degree")
        if self.encoder == "graph_norm" and self.input_dropout:
            raise ValueError("Expected no input_dropout with encoder='graph_norm'.")

    @property
    def rule(self) -> Lifting:
        """The lifting that the model expects."""
        return Lifting(self.lifting, self.max_rank, self.max_length, self.max_size)

    @property
    def ranks(self) -> int:
        """How many ranks, from the nodes up, the backbone has features on."""
        return self.max_rank + 1

    @property
    def code(self) -> list[Path]:
        """The files, outside any installed package, that another machine needs for the model."""
        return []

    def backbone(self) -> nn.Module:
        """Return a new backbone, called as ``backbone(features, complex)``."""
        raise NotImplementedError

    def _construct(self, kind: Callable[..., Built], **others: Any) -> Built:
        """Call ``kind`` with each of its arguments that names a setting, and with ``others``."""
        settings = vars(self) | {"ranks": self.ranks}
        named = {key: settings[key] for key in signature(kind).parameters if key in settings}
        return kind(**named | others)

    def widened(self, width: int, problem: Problem) -> Self:
        """Return the settings with another value of the width that sets the model's size."""
        return replace(self, width=width)

    def working_memory(self, cells: Sequence[int], problem: Problem) -> int:
        """Estimate, on the low side, the bytes of a training step on so many cells per rank."""
        return 4 * 10 * self.width * sum(cells[: self.ranks])

    def build_encoder(self, problem: Problem, ranks: int) -> nn.Module:
        """Return a new encoder for the blocks that `coface.nn.node_inputs` gives."""
        inputs = problem.features + problem.edge_features + STRUCTURE_WIDTH[self.structure]
        if self.encoder == "graph_norm":
            return GraphNormEncoder(inputs, self.width, ranks)
        context = self.encoder == "context"
        return ContextEncoder(
            inputs, self.width, ranks, context=context, dropout=self.input_dropout
        )

    def build(self, problem: Problem) -> Predictor:
        """Return a new, untrained model."""
        return Network(
            problem,
            self.build_encoder(problem, self.ranks),
            self.backbone(),
            width=self.width,
            ranks=self.ranks,
            max_rank=self.max_rank,
            structure=self.structure,
            wrapper=self.wrapper,
            readout=self.readout,
            dropout=self.output_dropout,
        )
