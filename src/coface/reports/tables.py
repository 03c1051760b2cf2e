"""Results as text, which the terminal and the HTML report both show."""

import math
from typing import Any

from coface.data.datasets.graphuniverse import COMMUNITIES
from coface.models import MODELS
from coface.reports.grid import METRIC_NAMES, Grid, Standing, published
from coface.storage.tables import Table, part_scores

_LISTED = 3
_CELLS = {
    "helped": "Cells helped: on validation data, {with} beat {without}.",
    "hurt": "Cells did not help: on validation data, {without} beat {with}.",
    "unclear": "Cells made no clear difference: {with} and {without} are level on validation data.",
    "none": "Cells were not tried: the data has none, or too many.",
}


def figure(value: float | None, task: str = "") -> str:
    """Format a score: three decimals for the challenge's accuracy, else significant digits."""
    if value is None or math.isnan(value):
        return "-"
    return f"{value:.3f}" if task == COMMUNITIES else f"{value:.3g}" if task else f"{value:.4g}"


def title(task: str) -> str:
    """Name a task and its metric."""
    return f"{task.replace('_', ' ').capitalize()}: {METRIC_NAMES[task]}"


def settings_table(grid: Grid, task: str) -> Table:
    """Tabulate each setting's scores beside the best published one, if the graphs are the same."""
    columns: dict[str, list[str]] = {"Setting": grid.settings, "Test": [], "OOD": []}
    for own, ood in zip(*grid.by_setting(task), strict=True):
        score = "failed" if math.isnan(own.mean()) else figure(own.mean(), task)
        if len(own) > 1 and score != "failed":
            score += f" ± {figure(own.std(ddof=1), task)}"
        columns["Test"].append(score)
        columns["OOD"].append(figure(ood.mean(), task))
    if grid.comparable:
        records = (published(task, [setting])[0].score for setting in grid.settings)
        columns["Best published"] = [figure(record, task) for record in records]
    fits = [grid.count_fit(setting) for setting in grid.settings]
    if task != COMMUNITIES and any(fit is not None for fit in fits):
        columns["Fit to cell counts, no network"] = [figure(fit, task) for fit in fits]
    return Table(
        title(task), list(columns), [[*row] for row in zip(*columns.values(), strict=True)]
    )


def ranking_table(grid: Grid, task: str, *, whole: bool = False) -> Table:
    """Place the grid among the published entries: all, or the leaders and its neighbours."""
    own, header = grid.standing(task), ["Rank", "Model", "Test", "OOD"]

    def row(rank: object, entry: Standing) -> list[str]:
        return [str(rank), entry.model, *(figure(score, task) for score in entry[1:])]

    if (rank := grid.rank(task)) is None:
        return Table(f"No rank: {grid.why_no_rank(task)}", header, [row("-", own)], (0,))
    entries = published(task, grid.settings)
    entries.insert(place := rank - 1, own)
    shown = [i for i in range(len(entries)) if whole or i < 3 or abs(i - place) <= 1]
    rows = [row(i + 1, entries[i]) for i in shown]
    return Table(f"Rank {rank} of {len(entries)}", header, rows, (shown.index(place),))


def models_table() -> Table:
    """Tabulate the catalogue, for the help and the manual."""
    rows = [[e.name, e.sees, e.suits, ", ".join(e.presets)] for e in MODELS.values()]
    return Table("Models", ["Name", "Sees", "Choose it for", "Presets"], rows)


def scores_table(metrics: dict[str, Any]) -> Table:
    """Tabulate a run's scores, beside their intervals and those of a constant answer."""
    columns = {part.capitalize(): part_scores(metrics, part) for part in ("validation", "test")}
    if intervals := metrics.get("test_interval"):
        columns["95% interval"] = {
            k: f"{low:.3g} to {high:.3g}" for k, (low, high) in intervals.items()
        }
    if "baseline" in metrics:
        columns["Baseline"] = part_scores(metrics, "baseline")
    rows = [[name, *(own.get(name, "-") for own in columns.values())] for name in metrics["test"]]
    return Table("Scores", ["Score", *columns], rows, (0,))


def members_table(metrics: dict[str, Any]) -> Table:
    """Tabulate the members of an ensemble by its first score."""
    score, parts = next(iter(metrics["test"])), ("validation", "test")
    rows = [
        [
            *(member["name"], f"{member['weight']:.2f}" if member["weight"] else "dropped"),
            *(figure(member[part][score]) for part in parts),
            *(str(member["copies"]), f"{member['seconds']:.1f}"),
        ]
        for member in metrics["members"]
    ]
    header = ["Model", "Weight", f"Validation {score}", f"Test {score}", "Copies", "Seconds"]
    return Table("Leaderboard", header, rows)


def caveats(metrics: dict[str, Any]) -> list[str]:
    """Return what a reader of those scores must know."""
    notes = ["The training labels were inputs to the model."] if metrics["label_inputs"] else []
    if metrics.get("stopped") == "diverged" or metrics.get("diverged"):
        kind = "on splits" if "splits" in metrics else "with seeds"
        where = f" {kind} {metrics['diverged']}" if "diverged" in metrics else ""
        notes.append(f"Training diverged{where}: the best earlier epoch was kept.")
    if metrics.get("stopped") == "time":
        notes.append("The time limit ended the training.")
    if "inner_folds" in metrics:
        notes.append(
            "Validation labels were few, so the members took turns with the training labels too."
        )
    if cells := metrics.get("cells"):
        notes.append(_CELLS[cells["verdict"]].format(**cells))
    if len(thresholds := metrics.get("thresholds", {})) > _LISTED:
        notes.append(f"{len(thresholds)} labels have a threshold for the best validation F1.")
    else:
        text = "For the best validation F1, {!r} is positive above a probability of {:.3g}."
        notes += [text.format(*pair) for pair in thresholds.items()]
    return notes
