"""Ways to a better belief network: whole runs of its small preset, each with one change."""

from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import torch
from common import HUBS, LIGHT, metrics, parser, record, run_all
from torch import Tensor, nn

import coface
from coface import Batch, Problem, ops
from coface.models.graph import belief
from coface.models.graph.belief_layer import Beliefs
from coface.models.graph.belief_network import BeliefPropagation

SETTINGS, SEED = (HUBS, LIGHT), 42
RINGS, LIFTED = "ring counts, and messages through rings", {"lifting": "ring", "max_length": 4}
CHANGES: dict[str, dict[str, Any]] = {
    "none": {},
    "no averaging": {"averaging": 0},
    "averaging over 500 steps": {"averaging": 0.998},
    "Muon, with a decay over 30 epochs": {
        "optimiser": "muon",
        "learning_rate": 3e-3,
        "schedule": "decay",
        "epochs": 30,
    },
    "ring counts as inputs": LIFTED,
    RINGS: LIFTED,
}


class ThroughRings(BeliefPropagation):
    """Before each layer, a node's states hear the mean state of the rings that it lies on."""

    def __init__(self, problem: Problem, *, width: int, layers: int, **others: Any) -> None:
        super().__init__(problem, width=width, layers=layers, **others)
        self.from_rings = nn.Parameter(torch.zeros(layers, width, width))
        for depth, layer in enumerate(self.layers):
            layer.register_forward_pre_hook(partial(self._hear, depth))

    def read(self, batch: Batch) -> tuple[list[ops.Rows], list[Tensor]]:
        """Keep the way from the nodes to the rings and back."""
        up = [batch.domain.coboundary(rank, signed=False) for rank in (1, 2)]
        self.way = [step.averaged for step in (*up, up[1].T, up[0].T)]
        return super().read(batch)

    def _hear(self, depth: int, layer: nn.Module, given: tuple[Beliefs, ...]) -> tuple[Any, ...]:
        now, prior, *others = given
        heard = now.state.view(len(prior), -1)
        for step in self.way:
            heard = ops.shift(heard, step)
        state = ops.linear(heard.view_as(now.state), self.from_rings[depth], now.state)
        return now._replace(state=state), prior, *others


def train(change: str, setting: str, out: Path) -> None:
    """Train with one change, or what remains of that."""
    network = ThroughRings if change == RINGS else BeliefPropagation
    with mock.patch.object(belief, "BeliefPropagation", network):
        options = {"preset": "small", "seed": SEED, "progress": False} | CHANGES[change]
        coface.train(f"graphuniverse:{setting}", out, "belief", **options)


if __name__ == "__main__":
    args = parser(__doc__).parse_args()
    folders = {(change, s): args.out / change / s for change in CHANGES for s in SETTINGS}
    run_all({key: partial(train, *key, out) for key, out in folders.items()}, args.workers)
    scores: dict = {}
    for (change, setting), out in folders.items():
        found = metrics(out)
        accuracy = round(found["validation"]["accuracy"], 4)
        scores.setdefault(change, {})[setting] = {"accuracy": accuracy, "epochs": found["epochs"]}
    record("beliefs", scores)
