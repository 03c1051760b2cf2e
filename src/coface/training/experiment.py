"""Everything that determines a run, apart from its data, and the defaults for a kind of data."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import msgspec
import numpy as np

from coface.data import Graphs, Target
from coface.models import ModelConfig, configure
from coface.models.catalogue import config_class
from coface.models.config import field_names, parse_settings
from coface.models.sizing import parse_count, with_parameters
from coface.nn import Problem, checks
from coface.training.settings import TrainConfig

DEFAULT_MODEL = "belief"


def check_names(model: str | None, settings: Mapping[str, Any]) -> None:
    """Refuse a setting that neither the model's config nor `TrainConfig` has."""
    model = model or DEFAULT_MODEL
    known = sorted(field_names(TrainConfig) + field_names(config_class(model)) + ["params"])
    if unknown := [key for key in settings if key not in known]:
        raise ValueError(f"Unknown setting {unknown[0]!r}. {model} has: {', '.join(known)}.")


@dataclass(frozen=True, kw_only=True)
class Experiment:
    """A model, how to train it, the seed, which split to use, and any budget of parameters."""

    model: str
    preset: str
    config: ModelConfig
    training: TrainConfig
    seed: int = 42
    split: int = 0
    folds: int | None = None
    params: int | None = None

    def __post_init__(self) -> None:
        checks.at_least(0, seed=self.seed, split=self.split)

    @classmethod
    def create(cls, model: str, preset: str, settings: Mapping[str, Any]) -> Experiment:
        """Apply ``settings``, each a field of the model's config or of `TrainConfig`."""
        check_names(model, settings)
        settings, for_training = dict(settings), field_names(TrainConfig)
        params = settings.pop("params", None)
        if params is not None and settings.keys() & {"width", "class_width"}:
            raise ValueError("Expected either `params` or a width: `params` chooses the width.")
        training = {key: value for key, value in settings.items() if key in for_training}
        config = configure(
            model, preset, **{k: v for k, v in settings.items() if k not in training}
        )
        return cls(
            model=model,
            preset=preset,
            config=config,
            training=parse_settings(TrainConfig, training),
            params=None if params is None else parse_count(params),
        )

    def sized(self, problem: Problem) -> Experiment:
        """Return the experiment with the width that meets its budget of parameters."""
        if self.params is None:
            return self
        return replace(self, config=with_parameters(self.config, problem, self.params))

    def to_json(self) -> dict[str, Any]:
        """Return the experiment as plain values."""
        return msgspec.to_builtins(self)

    @classmethod
    def from_json(cls, values: Mapping[str, Any]) -> Experiment:
        """Invert `to_json`."""
        config = parse_settings(config_class(values["model"]), values["config"])
        training = parse_settings(TrainConfig, values["training"])
        return cls(**{**values, "config": config, "training": training})


def has_wide_features(graphs: Graphs, target: Target) -> bool:
    """Say whether the nodes have so many features, such as words, that a model can overfit them."""
    columns = (column for name, column in graphs.tables["node"].items() if name != target.column)
    return sum(np.prod(getattr(column, "shape", (1,))[1:]) for column in columns) >= 256


def default_model(graphs: Graphs, target: Target) -> str:
    """Return the belief network, except for the kinds of task where GCN has beaten it."""
    one_graph = graphs.complex.num_graphs == 1 and target.task == "node-classification"
    beaten = target.task == "graph-classification" or (
        one_graph and has_wide_features(graphs, target)
    )
    return "gcn" if beaten else DEFAULT_MODEL


def defaults_for(graphs: Graphs, target: Target, model: str, preset: str) -> dict[str, Any]:
    """Return the settings in which a kind of data departs from the challenge's protocol."""
    if graphs.has_protocol:
        return {}
    settings: dict[str, Any] = {"halve_every": None}
    if target.outputs == 2 and target.classes:
        settings["monitor"] = "roc_auc"
    if graphs.complex.num_graphs > 1:
        return settings | {"epochs": 300, "patience": 30, "batch_size": 32}
    # On one graph an epoch is a single step, and there are few labels to learn from.
    settings |= {"epochs": 1000, "patience": 100}
    settings["learning_rate"] = 5e-3 if target.task == "node-classification" else 2e-3
    if preset == "tuned":
        settings |= config_class(model).for_one_graph
        if has_wide_features(graphs, target):
            settings |= config_class(model).for_wide_features
    return settings | config_class(model).preset_training.get(preset, {})
