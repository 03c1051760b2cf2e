"""Models by name, and their settings from presets and ``key=value`` text."""

import dataclasses
from collections.abc import Mapping
from typing import Any, TypeVar

import msgspec

from coface.models.airtnn import AirTNNConfig, LaplacianAirTNNConfig
from coface.models.belief import BeliefConfig
from coface.models.biscnn import BiSCNNConfig
from coface.models.config import ModelConfig
from coface.models.custom import CustomConfig, source_digest
from coface.models.gcn import GCNConfig
from coface.models.mpsn import MPSNConfig
from coface.models.polynormer import PolynormerConfig

Settings = TypeVar("Settings")
MODELS: dict[str, type[ModelConfig]] = {
    "belief": BeliefConfig,
    "airtnn": AirTNNConfig,
    "airtnn-laplacian": LaplacianAirTNNConfig,
    "biscnn": BiSCNNConfig,
    "polynormer": PolynormerConfig,
    "gcn": GCNConfig,
    "mpsn": MPSNConfig,
}


def config_class(name: str) -> type[ModelConfig]:
    """Return the settings class of a model in `MODELS`, or of a ``module:Class``."""
    if ":" in name:
        return CustomConfig
    if name not in MODELS:
        raise ValueError(
            f"Expected a model among {', '.join(MODELS)} or module:Class; got {name!r}."
        )
    return MODELS[name]


def field_names(kind: Any) -> list[str]:
    """Return the names of a dataclass's settings."""
    return [field.name for field in dataclasses.fields(kind)]


def parse_settings(kind: type[Settings], values: Mapping[str, Any]) -> Settings:
    """Build a dataclass from values that may be text, refusing unknown names and wrong types."""
    known = field_names(kind)
    for key in values:
        if key not in known:
            raise ValueError(
                f"Unknown setting {key!r}. Expected one of: {', '.join(sorted(known))}."
            )
    try:
        return msgspec.convert(dict(values), kind, strict=False)
    except msgspec.ValidationError as error:
        raise ValueError(str(error).replace("$.", "")) from None


def configure(name: str, preset: str = "tuned", **settings: Any) -> ModelConfig:
    """Return a model's settings: a preset, with any of its values replaced.

    Examples
    --------
    >>> config = configure("airtnn", "published", snr_db=10)
    >>> config.lifting, config.snr_db
    ('cycle', 10.0)
    """
    kind = config_class(name)
    if preset not in kind.presets:
        raise ValueError(
            f"Expected a preset of {name} among {', '.join(kind.presets)}; got {preset!r}."
        )
    if kind is CustomConfig:
        settings |= {"target": name, "source": source_digest(name)}
    return parse_settings(kind, kind.presets[preset] | settings)
