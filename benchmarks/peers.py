"""Each model's forward and backward pass on one heavy batch, against PyG and `torch.compile`.

The peers get every advantage: the batch is fixed, and is traced into one graph whose structure is
constant, so the compiler meets no break, no dynamic shape and no Python.
"""

from collections.abc import Callable
from typing import Any

import pyg_layers
import torch
from common import HEAVY, first_batch, record_each, side_by_side
from torch import Tensor, nn
from torch.fx.experimental.proxy_tensor import make_fx

import coface
from coface import Batch
from coface.tasks.classes import cross_entropy
from coface.training.runtime import reusing_memory

PRESETS = dict.fromkeys(("gcn", "gin", "gat", "polynormer"), "published")
PRESETS |= dict.fromkeys(("airtnn", "airtnn-laplacian", "biscnn", "mpsn"), "published")
PRESETS |= {"graphsage": "tuned", "appnp": "tuned", "belief": "small"}


def step(
    model: nn.Module, batch: Batch, labels: Tensor, backend: Any, compiled: bool
) -> Callable[[], Any]:
    """Return a function that computes the loss's gradients."""
    names, weights = zip(*model.named_parameters(), strict=True)

    def loss(*given: Tensor) -> Tensor:
        named = dict(zip(names, given, strict=True))
        with coface.ops.backend(backend):
            logits = torch.func.functional_call(model, named, (batch,))
        return nn.functional.cross_entropy(logits, labels)

    def eager(*given: Tensor) -> Tensor:
        with coface.ops.backend(backend):
            if backend == "auto":
                return cross_entropy(model(batch), labels[:, None]).mean()
            return nn.functional.cross_entropy(model(batch), labels)

    eager()
    forward = torch.compile(make_fx(loss)(*weights), dynamic=False) if compiled else eager
    return lambda: torch.autograd.grad(forward(*weights), weights, allow_unused=True)


def measure(name: str) -> dict[str, float]:
    """Time one model and its peers."""
    config = coface.configure(name, PRESETS[name])
    (batch, labels), model = (
        first_batch(HEAVY, config),
        config.build(coface.Problem(features=15, outputs=20)),
    )
    works = {
        "coface": step(model, batch, labels, "auto", False),
        "plain": step(model, batch, labels, "plain", False),
        "plain, compiled": step(model, batch, labels, "plain", True),
    }
    if theirs := pyg_layers.peer_of(name, model, config, batch.domain):
        works["PyG"] = step(theirs, batch, labels, "plain", False)
        works["PyG, compiled"] = step(theirs, batch, labels, "plain", True)
    return side_by_side(works)


if __name__ == "__main__":
    torch.set_num_threads(1)
    with reusing_memory():
        record_each("peers", PRESETS, measure)
