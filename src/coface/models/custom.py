"""A user's own backbone, named as ``module:Class``."""

import importlib
import sys
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import xxhash
from torch import nn

from coface.models.config import TOPOBENCH, ModelConfig


def _module_file(name: str) -> Path:
    """Return the file that ``module:Class`` or ``path/to/file.py:Class`` names in this folder."""
    location = name.rpartition(":")[0]
    relative = location if location.endswith(".py") else location.replace(".", "/") + ".py"
    return Path(relative).resolve()


def import_backbone(name: str) -> type[nn.Module]:
    """Import ``module:Class`` or ``path/to/file.py:Class``. The working folder is searched too."""
    location, _, attribute = name.rpartition(":")
    file = _module_file(name)
    folder, module = (
        (file.parent, file.stem) if location.endswith(".py") else (Path.cwd(), location)
    )
    sys.path.insert(0, path := str(folder))
    try:
        found = getattr(importlib.import_module(module), attribute, None)
    except ModuleNotFoundError as error:
        raise ValueError(f"Cannot import the model {name}: {error}.") from error
    finally:
        sys.path.remove(path)
    if not (isinstance(found, type) and issubclass(found, nn.Module)):
        raise ValueError(f"Expected {location} to define an nn.Module named {attribute!r}.")
    return found


def source_digest(name: str) -> str:
    """Return a hash of the file that defines a backbone: edited, it is another experiment."""
    file = getattr(sys.modules[import_backbone(name).__module__], "__file__", None)
    return xxhash.xxh64_hexdigest(Path(file).read_bytes()) if file else ""  # A notebook has none.


@dataclass(frozen=True, kw_only=True)
class CustomConfig(ModelConfig):
    """A backbone built as ``Class(width)`` and called as ``forward(features, complex)``.

    It takes and returns one ``[cells, width]`` tensor per rank. The ``published`` preset puts it
    between the encoder and readout that the challenge's entries had.
    """

    presets: ClassVar[dict[str, dict[str, Any]]] = {"tuned": {}, "published": TOPOBENCH}

    target: str
    source: str = ""

    def check_source(self, outside: Path) -> None:
        """Refuse code that came with the run folder ``outside``, and warn if it was edited."""
        if _module_file(self.target).is_relative_to(outside.resolve()):
            raise ValueError(
                f"coface runs no code from a run folder: move {self.target} out of it."
            )
        if source_digest(self.target) != self.source:
            warnings.warn(f"The file of {self.target} has changed since training.", stacklevel=2)

    @property
    def code(self) -> list[Path]:
        """The user's file, unless it is part of a package."""
        location, file = self.target.rpartition(":")[0], _module_file(self.target)
        return [file] * (file.is_file() and (location.endswith(".py") or "." not in location))

    def backbone(self) -> nn.Module:
        """Return a new instance of the user's class."""
        return import_backbone(self.target)(self.width)
