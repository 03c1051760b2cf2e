"""Optimisers against PyTorch's own, and schedules against their definitions."""

import copy

import numpy as np
import pytest
import torch
from samples import CLASSES, QUICK, arrays, same_weights
from torch.testing import assert_close

import coface
from coface.ops import orthogonalised
from coface.training import Optimiser, Recipe, TrainConfig, loop
from coface.training.optimisers import Updater

pytestmark = pytest.mark.usefixtures("plain_ops")


@pytest.mark.parametrize("fused", [True, False])
@pytest.mark.parametrize("name", ["adam", "adamw", "muon"])
def test_each_optimiser_takes_torchs_steps(name, fused):
    ours = coface.configure("mpsn", width=8, layers=1).build(coface.Problem(features=3, outputs=2))
    start, theirs = copy.deepcopy(ours), copy.deepcopy(ours)
    updater = Updater(ours, Optimiser(optimiser=name, weight_decay=0.1))
    updater._fused = fused
    hidden = [weight for weight, _ in theirs.hidden_matrices() if name == "muon"]
    others = [weight for weight in theirs.parameters() if all(weight is not h for h in hidden)]
    options = {"lr": 0.01, "weight_decay": 0.1}
    peers = [(torch.optim.Adam if name == "adam" else torch.optim.AdamW)(others, **options)]
    peers += [torch.optim.Muon(hidden, adjust_lr_fn="match_rms_adamw", **options)] if hidden else []
    updater.rate.fill_(0.01)
    for step in range(3):
        for mine, other in zip(ours.parameters(), theirs.parameters(), strict=True):
            other.grad = torch.randn_like(other)
            mine.grad = other.grad.clone()
        if step == 1:  # A weight may sit a step out.
            ours.head.weight.grad = theirs.head.weight.grad = None
        for optimiser in (updater, *peers):
            optimiser.step()
    for first, mine, other in zip(*(m.parameters() for m in (start, ours, theirs)), strict=True):
        # Torch's Muon works in bfloat16.
        tolerance = 0.06 if any(other is h for h in hidden) else 1e-4
        assert (mine - other).norm() <= tolerance * (other - first).norm()


@pytest.mark.parametrize("shape", [(8, 24), (24, 8), (16, 16)])
def test_newton_schulz_keeps_the_singular_vectors_and_evens_their_values(shape):
    matrices = 1e-3 * torch.randn(3, *shape).double() + 0.01 * torch.eye(*shape)
    u, _, vt = torch.linalg.svd(matrices, full_matrices=False)
    values = u.mT @ orthogonalised(matrices) @ vt.mT
    assert_close(values, values.diagonal(0, 1, 2).diag_embed())
    assert 0.6 < values.diagonal(0, 1, 2).min() <= values.max() < 1.3


def test_muon_moves_weights_with_a_stored_gain_as_far_as_the_others():
    model = coface.configure("belief", layers=1).build(coface.Problem(features=3, outputs=4))
    layer, before = model.layers[0], copy.deepcopy(model.layers[0])
    updater = Updater(model, Optimiser(optimiser="muon"))
    updater.rate.fill_(0.01)
    for weight in model.parameters():
        weight.grad = torch.randn_like(weight)
    updater.step()
    for name, gain in (("from_class", 1), ("from_state", 2), ("update", 8)):
        move = gain * (getattr(layer, name).weight - getattr(before, name).weight)
        assert move.square().mean().sqrt().item() == pytest.approx(0.2 * 0.01, rel=0.2)


def test_muon_refuses_a_model_without_hidden_matrices():
    model = coface.nn.Predictor(coface.Problem(features=1, outputs=1))
    model.layer = torch.nn.Linear(2, 2)
    with pytest.raises(ValueError, match="hidden weight matrices"):
        Updater(model, Optimiser(optimiser="muon"))


def test_the_decay_rises_and_then_falls_to_zero_step_by_step():
    config = TrainConfig(schedule="decay", ramp=0.25, epochs=4, learning_rate=1)
    rates = [rate for epoch in range(4) for rate in config.rates(epoch, 5)]
    assert rates == pytest.approx(np.interp(np.arange(20) + 0.5, [0, 5, 20], [0, 1, 0]))


@pytest.mark.parametrize(
    ("settings", "rate"),
    [
        ({}, 1),
        ({"schedule": "halving"}, 0.25),
        ({"halve_every": 100}, 0.5),
        ({"schedule": "constant"}, 1),
    ],
)
def test_a_users_schedule_replaces_the_default_one(settings, rate):
    recipe = Recipe.create("gcn", "tuned", settings, {"halve_every": None, "learning_rate": 1})
    assert recipe.training.rate(100) == rate
    assert Recipe.from_json(recipe.to_json()) == recipe


def test_muon_with_a_decay_continues_after_an_interruption_but_cannot_be_lengthened(monkeypatch):
    def train(out, epochs=5):
        options = QUICK | {"optimiser": "muon", "schedule": "decay", "epochs": epochs}
        return coface.train(arrays(y=CLASSES), out, "gcn", **options)

    def save_and_stop(learner, path, epochs, save=loop.Learner.save):
        save(learner, path, epochs)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(loop, "SECONDS_BETWEEN_CHECKPOINTS", 0)
        patch.setattr(loop.Learner, "save", save_and_stop)
        with pytest.raises(KeyboardInterrupt):
            train("broken")
    assert same_weights(train("broken"), train("whole"))
    with pytest.raises(ValueError, match="another experiment"):
        train("whole", 8)
