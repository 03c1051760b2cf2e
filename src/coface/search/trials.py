"""One trial of `coface.tune`: its record, and its training, which never looks at the test part."""

from __future__ import annotations

import warnings
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import msgspec
import torch

from coface.runs import Prepared
from coface.runs.planning import Plan
from coface.runs.run import STATE
from coface.storage import FORMAT, read_json, write_json
from coface.training import fit
from coface.training.stopping import ERRORS, History

if TYPE_CHECKING:
    import optuna

_RECORD = "trial.json"
#: No trial is pruned before so many have ended, nor before this share of their usual epochs.
_TRIALS_TO_JUDGE, _GRACE = 4, 0.25


@dataclass(frozen=True)
class Trial:
    """The contents of ``trial.json``.

    Attributes
    ----------
    settings : dict
    state : {"waiting", "complete", "pruned", "failed"}
    score : float, optional
        On the validation part, at the epoch that is kept.
    cost : float, optional
        What the search minimises: that score, turned so that less is better. The loss settles ties.
    curve : list of float
        The turned score after each epoch.
    error : str, optional
    """

    settings: dict[str, Any]
    state: Literal["waiting", "complete", "pruned", "failed"] = "waiting"
    score: float | None = None
    cost: float | None = None
    curve: list[float] = field(default_factory=list)
    error: str | None = None

    @classmethod
    def read(cls, folder: Path) -> Trial | None:
        """Return the trial in a folder, if there is one."""
        path = folder / _RECORD
        return msgspec.convert(read_json(path), cls) if path.exists() else None

    def write(self, folder: Path) -> None:
        """Write the record."""
        write_json(folder / _RECORD, {"format": FORMAT} | vars(self), compact=True)


def study_of(trials: list[Trial], space: dict[str, Any], seed: int) -> optuna.Study:
    """Return a study in memory that knows the trials that have ended."""
    import optuna

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    lengths = sorted(len(trial.curve) for trial in trials if trial.state == "complete") or [0]
    grace = round(_GRACE * lengths[len(lengths) // 2])
    study = optuna.create_study(
        sampler=optuna.samplers.TPESampler(seed=seed, n_startup_trials=8),
        pruner=optuna.pruners.MedianPruner(_TRIALS_TO_JUDGE, grace, max(1, grace // 4)),
    )
    for trial in (trial for trial in trials if trial.state in ("complete", "pruned")):
        settings = {name: value for name, value in trial.settings.items() if name in space}
        study.add_trial(
            optuna.trial.create_trial(
                state=optuna.trial.TrialState[trial.state.upper()],
                value=trial.cost,
                params=settings,
                distributions={name: space[name] for name in settings},
                intermediate_values=dict(enumerate(trial.curve)),
            )
        )
    return study


def _sign(history: History) -> int:
    """Return the factor that makes less better."""
    return 1 if history.monitor in ERRORS else -1


def _turned(history: History) -> list[float]:
    sign = _sign(history)
    return [sign * epoch.score for epoch in history.epochs if epoch.score == epoch.score]


def run_trial(
    planned: Plan, trial: Trial, ended: list[Trial], folder: Path, device: torch.device
) -> None:
    """Train, unless the trial falls behind those that have ``ended``, and record the outcome."""
    import optuna

    judge = study_of(ended, {}, 0).ask()
    curve: list[float] = []

    def watch(history: History) -> None:
        reported, curve[:] = len(curve), _turned(history)
        for epoch in range(reported, len(curve)):
            judge.report(curve[epoch], epoch)
        if judge.should_prune():
            raise optuna.TrialPruned

    with warnings.catch_warnings(action="ignore", category=UserWarning):
        prepared = Prepared.of(planned, device, "", None)
    experiment = prepared.experiment
    options: Any = {"averaging": experiment.config.averaging, "seed": experiment.seed}
    try:
        history = fit(
            prepared.model,
            prepared.data,
            prepared.split,
            prepared.experiment.training,
            checkpoint=folder / STATE,
            on_epoch=watch,
            **options,
        )
    except optuna.TrialPruned:
        replace(trial, state="pruned", curve=curve).write(folder)
        return
    assert history.best is not None
    best, curve = history.epochs[history.best], _turned(history)
    cost = _sign(history) * best.score + 1e-6 * best.validation_loss
    replace(trial, state="complete", score=best.score, cost=cost, curve=curve).write(folder)
