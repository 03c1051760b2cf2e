"""Find the runs under a folder, and pool those that differ only in their seed."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from coface.reports.grid import results_file
from coface.runs.folders import earlier
from coface.runs.repeats import pooled
from coface.runs.trained import METRICS
from coface.storage import read_json

#: A parent folder is searched so far down.
_DEPTH = 4
Namer = Callable[[Path], str]


class Row(NamedTuple):
    """The folders of one row of a report, and their metrics."""

    folders: list[Path]
    metrics: dict[str, Any]


def outputs_under(path: Path, depth: int = _DEPTH) -> Iterator[Path]:
    """Yield a path if it has results, or else the outermost of coface's folders in it that do."""
    is_ours = depth == _DEPTH or bool(earlier(path))
    if is_ours and (results_file(path).is_file() or (path / METRICS).is_file()):
        yield path
    elif depth and path.is_dir() and earlier(path).get("kind") not in ("run", "ensemble", "grid"):
        for inner in sorted(path.glob("[!.]*/")):
            is_row = earlier(path).get("kind") == "comparison" and (inner / METRICS).is_file()
            yield from [inner] if is_row else outputs_under(inner, depth - 1)


def _seed_and_rest(folder: Path) -> tuple[int | None, bytes]:
    description = earlier(folder)
    seed = description.get("experiment", description).pop("seed", None)
    return seed, bytes(folder) if seed is None else msgspec.json.encode(description)


def namer(given: Iterable[Path]) -> Namer:
    """Return what names the outputs under some paths, without telling where those lie."""
    folders = [(path if path.is_dir() else path.parent).absolute() for path in given]
    top = os.path.commonpath([os.path.normpath(folder / "..") for folder in folders])
    return lambda path: Path(os.path.relpath(path.absolute(), top)).as_posix()


def pooled_rows(folders: Iterable[Path], name_of: Namer) -> dict[str, Row]:
    """Return the rows by their names."""
    groups: dict[Any, dict[int | None, Path]] = defaultdict(dict)
    for folder in folders:
        seed, rest = _seed_and_rest(folder)
        # A copy of a run is no further seed.
        groups[(rest, folder) if seed in groups[rest] else rest][seed] = folder
    rows = {}
    for group in groups.values():
        members, seeds = list(group.values()), [seed for seed in group if seed is not None]
        found = [read_json(folder / METRICS) for folder in members]
        others = f" and {len(members) - 1} more seeds" if len(members) > 1 else ""
        name = name_of(members[0]) + others
        rows[name] = Row(members, pooled(found, seeds, seeds=seeds) if len(found) > 1 else found[0])
    return rows
