"""Print results in the terminal."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from coface.reports import Findings, Grid
    from coface.runs import Run
    from coface.runs.explanation import Explanation
    from coface.search import Comparison
    from coface.storage.tables import Table


def facts(values: dict[str, Any], as_json: bool) -> None:
    """Print named values, one per line or as JSON."""
    import msgspec

    if as_json:
        print(msgspec.json.encode(values).decode())
        return
    for name, value in values.items():
        if isinstance(value, dict):
            value = ", ".join(f"{key}: {entry}" for key, entry in value.items()) or "none"
        print(
            f"{name.replace('_', ' '):<16}{f'{value:.6g}' if isinstance(value, float) else value}"
        )


def models() -> None:
    """Print the catalogue."""
    from coface.reports.tables import models_table

    _show(models_table())


def metrics(found: dict[str, Any], out: Path) -> None:
    """Print the outcome of one run, or of several splits or seeds."""
    from coface.reports.tables import caveats, members_table, scores_table

    if "members" in found:
        print(f"{found['model']}, {found['task']}")
        _show(members_table(found))
    else:
        print(
            f"{found['model']}, {found['task']}: {found['parameters']:,} parameters, "
            f"{found['epochs']:g} epochs of {found['seconds_per_epoch']:.2g} s"
        )
    _show(scores_table(found))
    print(*caveats(found), f"Saved in {out}.", sep="\n")


def comparison(found: Comparison) -> None:
    """Print the first score of each model."""
    table, kept = found.table, (0, 1, 2, -3, -2, -1)
    header, *rows = ([line[n] for n in kept] for line in (table.header, *table.rows))
    _show(table._replace(header=header, rows=rows))
    print(*found.problems, f"Saved table.md, table.csv and table.tex in {found.folder}.", sep="\n")


def tuning(run: Run) -> None:
    """Print the best settings as options of `train`, and the outcome of their run."""
    from coface.search.tuning import BEST, TRIALS
    from coface.storage import read_json

    best = read_json(run.folder / TRIALS / BEST)
    counts = (
        f"{best[state]} {state}" for state in ("complete", "pruned", "failed") if state in best
    )
    settings = " ".join(f"{key}={value}" for key, value in best["settings"].items())
    print(f"Trials: {', '.join(counts)}. The best is number {best['trial']}:")
    print(f"--set {settings}" if settings else "the preset's own settings.")
    metrics(run.metrics, run.folder)


def explanation(found: Explanation, as_json: bool) -> None:
    """Print the heaviest cells and features, or all of them as JSON."""
    from coface.reports.explanations import explanation_tables

    if as_json:
        facts(vars(found), as_json)
        return
    print(f"For {found.item}, {found.column} is {found.value:.4g}.", *found.notes, sep="\n")
    for table in explanation_tables(found):
        _show(table)


def _show(content: Table) -> None:
    import rich.cells
    import rich.console
    import rich.table

    console = rich.console.Console(markup=False, highlight=False, emoji=False)
    # Rich would cut off what is too long, such as the end of a name or a number's exponent.
    columns = [rich.table.Column(name, overflow="fold") for name in content.header]
    widest_name = max(rich.cells.cell_len(row[0]) for row in (content.header, *content.rows))
    columns[0].no_wrap = widest_name < console.width / 3
    table = rich.table.Table(*columns, title=content.title, title_justify="left")
    for number, row in enumerate(content.rows):
        table.add_row(*row, style="bold green" if number in content.marked else None)
    console.print(table)


def findings(found: Findings, out: Path) -> None:
    """Print a study's tables."""
    for table in found.tables():
        _show(table)
    print(*found.notes, f"Saved results.json, figure.png and table.md in {out}.", sep="\n")


def grid(results: Grid, out: Path) -> None:
    """Print a challenge's scores and its rank among the published entries."""
    from coface.reports import tables

    for task in results.tasks:
        _show(tables.settings_table(results, task))
        _show(tables.ranking_table(results, task))
    notes = results.caveats + results.problems
    print(*notes, f"Saved results.json and the heatmaps in {out}.", sep="\n")
