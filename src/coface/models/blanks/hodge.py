"""The settings of the model that solves for blanks."""

import math
from dataclasses import dataclass
from typing import Any

from coface.models.blanks.flows import FlowSolver
from coface.models.blanks.values import ValueSolver
from coface.models.config import LIFTING_SETTINGS, ModelConfig, Situation
from coface.models.entry import ModelEntry
from coface.nn import Predictor, Problem, checks

#: About so many steps train the network.
_STEPS = 150


@dataclass(frozen=True, kw_only=True)
class HodgeConfig(ModelConfig):
    """The settings of `FlowSolver` and `ValueSolver`, and those of `ModelConfig`."""

    width: int = 16
    max_rank: int = 1
    averaging: float = 0.9
    rounds: int = 2

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.at_least(0, rounds=self.rounds)

    @classmethod
    def suited(cls, situation: Situation) -> dict[str, Any]:
        """See `ModelConfig`."""
        # A few large flows decide a validation score, so it would choose an epoch by chance.
        usual = {"optimiser": "adamw", "schedule": "decay", "keep": "last", "batch_size": 4}
        epochs = max(4, math.ceil(_STEPS / math.ceil(situation.graphs / 6)))
        return usual | {
            "learning_rate": 0.03,
            "weight_decay": 0.5,
            "epochs": epochs,
            "validate_every": max(1, epochs // 10),
        }

    def space(self) -> dict[str, Any]:
        """See `ModelConfig`."""
        return super().space() | {"rounds": (1, 4)}

    def idle(self, problem: Problem) -> dict[str, str]:
        """See `ModelConfig`."""
        idle = super().idle(problem) | ({} if self.rounds else {"width": "rounds is 0"})
        if problem.level in ("flow", "node") and not problem.cell_features:
            idle |= dict.fromkeys(LIFTING_SETTINGS, "the model reads no cell above rank 1")
        return idle

    def predictor(self, problem: Problem) -> Predictor:
        """Return a new `FlowSolver` or `ValueSolver`."""
        if problem.blanks is None:
            raise ValueError("Expected known values as inputs: hodge fills in the blanks of such.")
        kind = FlowSolver if problem.level == "flow" else ValueSolver
        return self._construct(kind, problem=problem)


HODGE = ModelEntry(
    name="hodge",
    config=HodgeConfig,
    sees="any one rank",
    suits="Blanks among known flows or values",
    levels=("flow", "node", "edge", "cell"),
    needs_known_values=True,
)
