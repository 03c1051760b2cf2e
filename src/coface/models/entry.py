"""A model's entry in the catalogue."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from coface.models.config import ModelConfig
from coface.tasks import LEVELS, Level

Settings = Mapping[str, Any]


@dataclass(frozen=True, kw_only=True)
class ModelEntry:
    """All that coface knows of a model. The help, the manual's table and the tests follow from it.

    Attributes
    ----------
    name : str
    config : subclass of ModelConfig
        Its defaults are the preset "tuned", and it says which domain the model needs.
    sees, suits : str
        The cells that it works on, and what to choose it for.
    presets : mapping
        How each preset departs from the config's defaults.
    training : mapping
        How `coface.train` trains the presets that prescribe it. One without a batch size is for a
        single graph.
    inputs : mapping
        For molecules: the columns of atoms and bonds of the presets that prescribe them.
    fixed : mapping
        Values of the config that follow from the name.
    levels : tuple of str
        What it can predict for: see `coface.Problem`.
    chooses_lifting : bool
        Unless its preset names a lifting, it gets one that finds cells in the data.
    needs_known_values : bool
        It only fills in blanks, so the known values are always among its inputs.
    """

    name: str
    config: type[ModelConfig]
    sees: str
    suits: str
    presets: Mapping[str, Settings] = field(default_factory=lambda: {"tuned": {}})
    training: Mapping[str, Settings] = field(default_factory=dict)
    inputs: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    fixed: Settings = field(default_factory=dict)
    levels: tuple[Level, ...] = LEVELS
    chooses_lifting: bool = False
    needs_known_values: bool = False

    def check(self, level: Level) -> None:
        """Refuse labels that the model cannot predict."""
        if level not in self.levels:
            raise ValueError(
                f"Expected labels on one of {', '.join(self.levels)} for {self.name}; got {level} "
                "labels."
            )

    def configure(self, preset: str, settings: Settings, defaults: Settings) -> ModelConfig:
        """Return a preset, under ``defaults`` for some data, under the user's ``settings``."""
        if preset not in self.presets:
            raise ValueError(
                f"Expected a preset of {self.name} among {', '.join(self.presets)}; got {preset!r}."
            )
        usual = {**self.presets[preset], **self.fixed}
        implied = self.config.implied(settings, {**usual, **defaults})
        values = {**usual, **implied, **defaults, **settings}
        config, stated = self.config.parse(values), self.config.parse(usual)
        # Naming a value that holds anyway is harmless.
        chosen = frozenset(
            name
            for name, value in settings.items()
            if getattr(config, name, None) != getattr(stated, name, None)
            and value != defaults.get(name, ...)
        )
        object.__setattr__(config, "chosen", chosen)
        return config
