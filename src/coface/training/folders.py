"""Output folders: each holds one experiment, and one command at a time writes to it."""

import contextlib
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import msgspec
from filelock import FileLock, Timeout

from coface.data.storage import FORMAT, UNFINISHED, read_json, write_json

DESCRIPTION = "experiment.json"
_OUTPUTS = ("metrics.json", "results.json", "model.safetensors", "state.safetensors", "runs")

#: For a setting that may change in a continued experiment: a test of its old and new values.
Extensions = Mapping[str, Callable[[Any, Any], bool]]


def has_more(old: list[Any], new: list[Any]) -> bool:
    """Accept a list that keeps all of its old entries: one of the `Extensions`."""
    return set(old) <= set(new)


def _differences(old: Any, new: Any, extensions: Extensions, name: str = "") -> Iterator[str]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            yield from _differences(old.get(key), new.get(key), extensions, key)
    elif old != new and not (name in extensions and extensions[name](old, new)):
        yield (
            f"its {name} is {old}, not {new}" if len(f"{old}{new}") < 60 else f"its {name} differs"
        )


@contextlib.contextmanager
def claim(folder: Path, description: dict[str, Any], extensions: Extensions) -> Iterator[None]:
    """Hold ``folder`` for the experiment that ``description`` identifies.

    A folder that holds another experiment is refused, and nothing in it changes.
    """
    path, new = folder / DESCRIPTION, msgspec.to_builtins({"format": FORMAT} | description)
    new = msgspec.json.decode(msgspec.json.encode(new))
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / ".lock").acquire(timeout=3)
    except Timeout:
        raise ValueError(f"Another command is writing to {folder}.") from None
    with lock:
        old = read_json(path) if path.exists() else None
        if old is None:
            clash = next((f"it has {name}" for name in _OUTPUTS if (folder / name).exists()), None)
        else:
            clash = next(_differences(old, new, extensions), None)
        if clash:
            raise ValueError(f"{folder} holds another experiment: {clash}. Choose another folder.")
        if old != new:
            write_json(path, new)
        for leftover in folder.glob(f"{UNFINISHED}*"):  # From a command that was killed.
            leftover.unlink()
        yield


def describe(folder: Path) -> dict[str, Any]:
    """Return the description of the experiment in ``folder``."""
    if not (folder / DESCRIPTION).is_file():
        raise ValueError(f"{folder} is not an output folder of coface: it has no {DESCRIPTION}.")
    return read_json(folder / DESCRIPTION)
