"""Output folders: each holds one experiment, and one command at a time writes to it."""

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import MISSING, fields, is_dataclass
from pathlib import Path
from typing import Any

import msgspec
from filelock import FileLock, Timeout

from coface.storage import FORMAT, UNFINISHED, read_json, write_json

DESCRIPTION = "experiment.json"
_OUTPUTS = ("metrics.json", "results.json", "model.safetensors", "state.safetensors", "runs")

#: For a setting that may change in a continued experiment: a test of its old and new values.
Extensions = Mapping[str, Callable[[Any, Any], bool]]


def has_more(old: list[Any], new: list[Any]) -> bool:
    """Accept a list that keeps all of its old entries: one of the `Extensions`."""
    return set(old) <= set(new)


def _plain(value: Any) -> Any:
    return msgspec.json.decode(msgspec.json.encode(value))


def _differences(old: Any, new: Any, extensions: Extensions, name: str = "") -> Iterator[str]:
    """Compare what JSON holds with a description. A setting that is not stored had its default."""
    if isinstance(new, msgspec.Struct):
        with contextlib.suppress(msgspec.ValidationError):
            old = _plain(msgspec.convert(old, type(new)))
        new = _plain(new)
    if is_dataclass(new) and isinstance(old, dict):
        old, new = defaults_of(new) | old, {f.name: getattr(new, f.name) for f in fields(new)}
    if isinstance(old, dict) and isinstance(new, dict):
        for key in new | old:
            yield from _differences(old.get(key), new.get(key), extensions, key)
    elif (
        isinstance(new, list | tuple) and any(map(is_dataclass, new)) and len(old or ()) == len(new)
    ):
        for pair in zip(old, new, strict=True):
            yield from _differences(*pair, extensions, name)
    elif old != (new := _plain(new)) and not (name in extensions and extensions[name](old, new)):
        yield (
            f"its {name} is {old}, not {new}" if len(f"{old}{new}") < 60 else f"its {name} differs"
        )


def defaults_of(settings: Any) -> dict[str, Any]:
    """Return the default of each field of a dataclass that has one, as JSON would hold it."""
    plain = {f.name: f.default for f in fields(settings) if f.default is not MISSING}
    makers = {f.name: f.default_factory for f in fields(settings)}
    return _plain(plain | {name: make() for name, make in makers.items() if make is not MISSING})


def _taken(folder: Path, clash: str) -> ValueError:
    return ValueError(f"{folder} holds another experiment: {clash}. Choose another folder.")


def refuse_taken(folder: Path, outputs: Sequence[str]) -> None:
    """Refuse a folder that has a file of any experiment, or one of the further ``outputs``."""
    for name in (DESCRIPTION, *_OUTPUTS, *outputs):
        if (folder / name).exists():
            raise _taken(folder, f"it has {name}")


@contextlib.contextmanager
def claim(
    folder: Path,
    description: dict[str, Any],
    extensions: Extensions,
    outputs: Sequence[str] = (),
    defaults: Mapping[str, Any] | None = None,
) -> Iterator[None]:
    """Hold ``folder`` for the experiment that ``description`` identifies.

    A folder that holds another experiment is refused, and nothing in it changes.

    Parameters
    ----------
    folder : Path
    description : dict
    extensions : mapping
    outputs : sequence of str
        Further files that the experiment will write, which must not be somebody else's.
    defaults : mapping, optional
        What stands for an entry of the description that an earlier coface did not store.
    """
    path, new = folder / DESCRIPTION, {"format": FORMAT} | description
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / ".lock").acquire(timeout=3)
    except Timeout:
        raise ValueError(f"Another command is writing to {folder}.") from None
    with lock:
        if old := earlier(folder):
            new |= {"kept": old["kept"]} if "kept" in old else {}
            for clash in _differences({**(defaults or {}), **old}, new, extensions):
                raise _taken(folder, clash)
        else:
            refuse_taken(folder, outputs)
        if old != _plain(new):
            write_json(path, new)
        for leftover in folder.glob(f"{UNFINISHED}*"):  # From a command that was killed.
            leftover.unlink()
        yield


def earlier(folder: Path) -> dict[str, Any]:
    """Return the description of the experiment in ``folder``, or nothing if it has none."""
    return read_json(folder / DESCRIPTION) if (folder / DESCRIPTION).is_file() else {}


def describe(folder: Path) -> dict[str, Any]:
    """Return the description of the experiment in ``folder``."""
    if not (folder / DESCRIPTION).is_file():
        raise ValueError(f"{folder} is not an output folder of coface: it has no {DESCRIPTION}.")
    return read_json(folder / DESCRIPTION)
