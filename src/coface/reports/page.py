"""One self-contained HTML page about runs, grids and studies."""

import statistics
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from coface.reports import diagnostics, heatmaps, html, tables
from coface.reports.collection import Namer, Row, namer, outputs_under, pooled_rows
from coface.reports.curves import learning_curves
from coface.reports.findings import Findings
from coface.reports.grid import Grid, results_file
from coface.runs.outcome import doubt
from coface.runs.trained import DIAGNOSTICS
from coface.storage import read_json
from coface.storage.tables import Table, part_scores

#: Where a folder keeps its runs.
_PLACES = ".", "seed-*", "split-*", "split-*/seed-*"


def _curves(name: str, row: Row) -> dict[str, list[dict[str, Any]]]:
    """Return the metrics that have learning curves: a row's own, or each of its members'."""
    curves = defaultdict(list)
    for folder, place in ((folder, place) for folder in row.folders for place in _PLACES):
        for pattern in (place, f"{place}/members/*"):
            for path in sorted(folder.glob(f"{pattern}/metrics.json")):
                member = "" if pattern == place else f": {path.parent.name.split('.')[0]}"
                if "history" in (metrics := read_json(path)):
                    curves[name + member].append(metrics)
    return curves


def _diagnostics(row: Row, name_of: Namer) -> Iterator[str]:
    """Draw the test part of a row's first run."""
    found = (
        path for place in _PLACES for path in sorted(row.folders[0].glob(f"{place}/{DIAGNOSTICS}"))
    )
    if (path := next(found, None)) is not None:
        for label, summaries in read_json(path)["labels"].items():
            figure = diagnostics.diagnostic_figure(
                f"{label} in {name_of(path.parent)}: test part", summaries
            )
            yield html.image(figure, diagnostics.captions(summaries))


def _inner(folder: Path, pattern: str) -> list[dict[str, Any]]:
    return [read_json(path) for path in sorted(folder.glob(f"{pattern}/metrics.json"))]


def _overview(task: str, rows: dict[str, Row]) -> Table:
    names = list(dict.fromkeys(name for row in rows.values() for name in row.metrics["test"]))
    titles = [f"Validation {names[0]}", *(f"Test {name}" for name in names)]
    lines = []
    for name, (_, metrics) in rows.items():
        scores = [part_scores(metrics, "validation").get(names[0], "-")]
        scores += [part_scores(metrics).get(score, "-") for score in names]
        cost = (
            f"{metrics['parameters']:,}",
            f"{metrics['epochs']:g}",
            f"{metrics['seconds_per_epoch']:.2g}",
        )
        lines.append([name, metrics["model"], *scores, *cost])
    header = ["Folder", "Model", *titles, "Parameters", "Epochs", "s / epoch"]
    return Table(task.replace("-", " ").capitalize(), header, lines)


def _runs(runs: dict[str, Row], name_of: Namer) -> Iterator[str]:
    yield html.tag("h2", "Runs")
    for task in dict.fromkeys(row.metrics["task"] for row in runs.values()):
        rows = {name: row for name, row in runs.items() if row.metrics["task"] == task}
        yield html.table(_overview(task, rows))
        if curves := {k: v for name, row in rows.items() for k, v in _curves(name, row).items()}:
            yield html.image(learning_curves(curves), "Learning curves")
        for name, row in rows.items():
            yield html.tag("h3", name)
            yield from html.notes(filter(None, [doubt(row.metrics), *tables.caveats(row.metrics)]))
            yield html.table(tables.scores_table(row.metrics))
            if "members" in row.metrics:
                yield html.table(
                    tables.members_table(row.metrics)._replace(title=f"Members of {name}")
                )
            yield from _diagnostics(row, name_of)


def _side_by_side(grids: dict[Path, Grid], name_of: Namer) -> Iterator[str]:
    yield html.tag("h2", "Models side by side")
    for task in dict.fromkeys(task for grid in grids.values() for task in grid.tasks):
        rows = []
        for folder, grid in grids.items():
            if task in grid.tasks:
                costs = [
                    r["wandb_config"]
                    for r in grid.runs
                    if r["experiment"] == task and "wandb_config" in r
                ]
                seconds = (
                    statistics.mean(c["AvgTime/train_epoch_mean"] for c in costs) if costs else None
                )
                rows.append(
                    [
                        *(name_of(folder), grid.name, str(len(grid.settings))),
                        *(tables.figure(score, task) for score in grid.standing(task)[1:]),
                        str(grid.rank(task) or "-"),
                        f"{costs[0]['model/params/total']:,}" if costs else "-",
                        f"{seconds:.2g}" if seconds else "-",
                    ]
                )
        header = ["Folder", "Model", "Settings", "Test", "OOD", "Rank", "Parameters", "s / epoch"]
        yield html.table(Table(tables.title(task), header, rows))


def _grid(folder: Path, name: str, grid: Grid) -> Iterator[str]:
    yield html.tag("h2", f"{grid.name} in {name}")
    yield from html.notes(grid.caveats + grid.problems)
    for task in grid.tasks:
        yield html.tag("h3", tables.title(task))
        yield html.table(tables.settings_table(grid, task)._replace(title="By setting"))
        yield html.table(tables.ranking_table(grid, task))
        if grid.rank(task) is not None:
            everyone = html.table(tables.ranking_table(grid, task, whole=True))
            yield f"<details><summary>All published entries</summary>{everyone}</details>"
        yield html.image(heatmaps.in_distribution(grid, task), "Test score by setting")
        yield html.image(heatmaps.out_of_distribution(grid, task), "Score on every other setting")
        curves = {
            setting: _inner(folder, f"runs/{task}__{setting}__*") for setting in grid.settings
        }
        if any(curves.values()):
            yield html.image(learning_curves(curves), "Learning curves")


def _study(name: str, findings: Findings) -> Iterator[str]:
    yield html.tag("h2", f"{findings.study} in {name}")
    yield from map(html.table, findings.tables())
    yield from html.notes(findings.notes)
    yield html.image(findings.figure(), "The tables, drawn")


def report(*folders: str | Path, out: str | Path | None = None) -> Path:
    """Write a page with scores, learning curves, plots of the errors, heatmaps and ranks.

    Parameters
    ----------
    *folders : path
        Folders that coface has written, folders that hold some, or files in the layout of
        ``results.json``. Runs that differ only in their seed are pooled.
    out : path, optional
        The page to write and return. By default ``report.html`` in the first folder. It replaces
        an earlier report, and no other file.
    """
    paths, runs, grids, studies = [Path(folder) for folder in folders], [], {}, {}
    if not paths:
        raise ValueError("Expected at least one folder to report on.")
    for given in paths:
        if not (found := list(outputs_under(given))):
            raise ValueError(
                f"{given} has no results.json or metrics.json. Has its command finished?"
            )
        for path in found:
            if not (results := results_file(path)).is_file():
                runs.append(path)
            elif "study" in read_json(results):
                studies[path] = Findings.read(results)
            else:
                grids[path] = Grid.read(results)
    name_of = namer(paths)
    parts: list[str] = []
    if runs:
        parts += _runs(pooled_rows(dict.fromkeys(runs), name_of), name_of)
    if len(grids) > 1:
        parts += _side_by_side(grids, name_of)
    for folder, grid in grids.items():
        parts += _grid(folder, name_of(folder), grid)
    for folder, findings in studies.items():
        parts += _study(name_of(folder), findings)
    page = Path(out or (paths[0] if paths[0].is_dir() else paths[0].parent) / "report.html")
    html.write_page(page, "coface report", parts)
    return page
