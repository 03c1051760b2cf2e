"""Rewrite the tables of docs/benchmarks.md from the files in results/."""

import csv
import json
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from common import HEAVY, LIGHT, RESULTS

from coface.data.graphuniverse import COMMUNITIES, SETTINGS, TASKS, TRIANGLES
from coface.reports import Grid
from coface.reports.grid import published
from coface.reports.tables import figure

PAGE = Path(__file__).parents[1] / "docs" / "benchmarks.md"
#: Our models' names among the published entries.
ENTRIES = {
    "airtnn": "AirTNN-channel",
    "airtnn-laplacian": "AirTNN-ideal",
    "biscnn": "Bi-SCNN",
    "polynormer": "Polynormer",
}
Rows = Iterator[Iterable[Any]]
TABLES: dict[str, Callable[[], Rows]] = {}


def table(rows: Callable[[], Rows]) -> Callable[[], Rows]:
    """Register a generator of a header and rows."""
    return TABLES.setdefault(rows.__name__, rows)


def _load(name: str) -> Any:
    return json.loads((RESULTS / f"{name}.json").read_text())


def _own(name: str, task: str) -> dict[str, float]:
    grid = Grid.read(RESULTS / name)
    return dict(zip(grid.settings, grid.by_setting(task)[0].mean(1), strict=True))


def _entry(model: str, task: str, settings: Iterable[str]) -> float:
    return next(entry.score for entry in published(task, list(settings)) if entry.model == model)


@table
def _headline() -> Rows:
    yield "Mean over 12 settings", "`belief`, `small`", "Best published entry"
    grid = Grid.read(RESULTS / "belief-small")
    for task, name, best in ((COMMUNITIES, "Accuracy", max), (TRIANGLES, "Triangle error", min)):
        for field, prefix in (("score", ""), ("ood", ", OOD")):
            known = [(getattr(e, field), e.model) for e in published(task, list(SETTINGS))]
            record, model = best(pair for pair in known if not np.isnan(pair[0]))
            ours = figure(getattr(grid.standing(task), field), task)
            yield name + prefix, ours, f"{figure(record, task)} ({model})"


@table
def _accuracy() -> Rows:
    columns = {
        "`small`": "belief-small",
        "`tuned`": "belief",
        "`small`, published encoder": "belief-encoder",
    }
    columns |= {"GCN, raw": "gcn-raw", "Polynormer, raw": "polynormer-raw"}
    scores = [_own(name, COMMUNITIES) for name in columns.values()]
    scores.insert(0, {s: published(COMMUNITIES, [s])[0].score for s in SETTINGS})
    yield "Setting", "Best published", *columns
    for setting in SETTINGS:
        yield f"`{setting}`", *(f"{c[setting]:.3f}" if setting in c else "" for c in scores)
    yield "Mean of the four", *(f"{np.mean([c[s] for s in scores[-1]]):.3f}" for c in scores)


@table
def _triangles() -> Rows:
    scores = [_own(name, TRIANGLES) for name in ("belief", "belief-unfitted")]
    yield "Setting", "Best published", "`tuned`", "`small`, `readout=counts`, 20 epochs"
    for setting in scores[0]:
        errors = published(TRIANGLES, [setting])[0].score, *(column[setting] for column in scores)
        yield f"`{setting}`", *(f"{error:.2g}" for error in errors)


@table
def _tuned() -> Rows:
    yield "Model", "Accuracy", "Published", "Lowest setting", "Triangle error", "Published"
    for model, entry in ENTRIES.items():
        accuracy, error = (_own(f"{model}-tuned", task) for task in TASKS)
        yield (
            f"`{model}`",
            f"{np.mean(list(accuracy.values())):.3f}",
            f"{_entry(entry, COMMUNITIES, accuracy):.3f}",
            f"{min(accuracy.values()):.3f}",
            f"{np.mean(list(error.values())):.2g}",
            f"{_entry(entry, TRIANGLES, error):.2g}",
        )


@table
def _reproduction() -> Rows:
    seeds = list(csv.DictReader((RESULTS.parent / "published_seeds.csv").read_text().splitlines()))
    yield "Model", "Setting", "Accuracy", "Published seeds", "Triangle error", "Published seeds"
    for model, entry in [*ENTRIES.items(), ("airtnn-laplacian-18", "AirTNN-ideal")]:
        folder = model if model.endswith("18") else f"{model}-published"
        for setting, name in ((HEAVY, "heavy"), (LIGHT, "light")):
            cells = []
            for task in Grid.read(RESULTS / folder).tasks:
                key = entry, task, setting
                theirs = sorted(float(r["score"]) for r in seeds if tuple(r.values())[:3] == key)
                spread = f"{figure(theirs[0], task)} to {figure(theirs[-1], task)}"
                cells += [figure(_own(folder, task)[setting], task), spread]
            yield f"`{model}`".replace("-18`", "`, `max_length=18`"), name, *cells


@table
def _departures() -> Rows:
    scores = _load("departures")
    tuned = scores.pop("none")
    yield "", *(f"`{model}`" for model in tuned)
    yield "Accuracy with all departures", *(f"{score:.3f}" for score in tuned.values())
    for name, undone in scores.items():
        gains = (f"{tuned[m] - undone[m]:+.3f}" if m in undone else "" for m in tuned)
        yield f"Gain from {name}", *gains


@table
def _universes() -> Rows:
    yield "Universe and setting", "`belief`", "`polynormer`", "`gcn`"
    for row, scores in _load("universes").items():
        yield row, *(f"{score:.3f}" for score in scores.values())


@table
def _counts() -> Rows:
    yield "Target", "`nodes` (published)", "`counts`", "`fitted_counts` (default)"
    for target, errors in _load("counts").items():
        yield target, *(f"{error:.2g}" for error in errors.values())


@table
def _real_data() -> Rows:
    scores = _load("real_data")
    models = sorted({model for found in scores.values() for model in found})
    yield "Data", *(f"`{model}`" for model in models)
    for name, found in scores.items():
        parts = [{p: 100 * np.array(v) for p, v in found.get(m, {}).items()} for m in models]
        text = "{test_mean:.1f} ± {deviation:.1f} ({validation_mean:.1f})"
        yield (
            name,
            *(
                text.format(
                    test_mean=p["test"].mean(),
                    deviation=p["test"].std(ddof=1),
                    validation_mean=p["validation"].mean(),
                )
                if p
                else ""
                for p in parts
            ),
        )


@table
def _speed() -> Rows:
    rows = _load("speed")["rows"]
    yield "", "coface, heavy / light", "TopoBench", "Speed-up", "Peak memory, heavy"
    for pair in zip(rows[::2], rows[1::2], strict=True):
        compared = [row for row in pair if row["topobench"]]
        yield (
            pair[0]["what"],
            " / ".join(f"{row['seconds']:.3g}" for row in pair) + " s",
            " / ".join(f"{row['topobench']:.3g}" for row in compared) + " s" * bool(compared),
            " / ".join(f"{row['topobench'] / row['seconds']:.1f}x" for row in compared),
            f"{pair[0]['peak_mb']} MB" if "peak_mb" in pair[0] else "",
        )


def _markdown(match: re.Match[str]) -> str:
    header, *rows = (list(map(str, row)) for row in TABLES[f"_{match[1]}"]())
    lines = [
        header,
        ["---"] * len(header),
        *(row + [""] * (len(header) - len(row)) for row in rows),
    ]
    return f"<!-- {match[1]} -->\n" + "".join(f"| {' | '.join(line)} |\n" for line in lines)


if __name__ == "__main__":
    PAGE.write_text(
        re.sub(r"<!-- (\w+) -->\n(?:\|.*\n)*", _markdown, PAGE.read_text("utf-8")), "utf-8"
    )
