"""What a study found: means with confidence intervals, as JSON, tables and a figure."""

from __future__ import annotations

import math
import textwrap
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import msgspec
import numpy as np

from coface.columns import number
from coface.reports.grid import results_file
from coface.storage import FORMAT, check_replaceable, read_json, replacing, write_json
from coface.storage.tables import Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_INTERVALS = "± is a 95% interval: over the seeds or, for a single run, over its test items."


class Measurement(NamedTuple):
    """One value of one run. ``error`` is its standard error over the test items, if known."""

    panel: str
    series: str
    x: str
    value: float | None
    error: float | None = None


@dataclass(frozen=True)
class Point:
    """A mean over ``repeats`` seeds, and half the width of its 95% confidence interval."""

    panel: str
    series: str
    x: str
    mean: float | None
    interval: float | None
    repeats: int
    published: float | None

    def __str__(self) -> str:
        text = "failed" if self.mean is None else _number(self.mean, 4)
        text += "" if self.interval is None else f" ± {_number(self.interval, 2)}"
        return text if self.published is None else f"{text} ({_number(self.published, 4)})"


def _number(value: float, digits: int) -> str:
    return f"{value:,.0f}" if abs(value) >= 10**digits else f"{value:.{digits}g}"


def summarise(
    found: Iterable[tuple[int, Measurement]], published: Mapping[tuple[str, str, str], float]
) -> list[Point]:
    """Average each seed's measurements of a point, and then the seeds. NaN spoils a mean."""
    from scipy.special import stdtrit

    groups: dict[Any, dict[int, list[Measurement]]] = defaultdict(lambda: defaultdict(list))
    for seed, measurement in found:
        groups[measurement[:3]][seed].append(measurement)
    points = []
    for key, seeds in groups.items():
        means = np.array([np.array([m.value for m in ms], float).mean() for ms in seeds.values()])
        if len(means) > 1:
            interval = stdtrit(len(means) - 1, 0.975) * means.std(ddof=1) / len(means) ** 0.5
        else:
            errors = np.array([m.error for ms in seeds.values() for m in ms], float)
            interval = 1.96 * np.linalg.norm(errors) / len(errors)
        mean, interval = (float(v) if np.isfinite(v) else None for v in (means.mean(), interval))
        points.append(Point(*key, mean, interval, len(means), published.get(key)))  # type: ignore[call-arg]
    return points


@dataclass(repr=False, kw_only=True)
class Findings:
    """A study's results. `coface.study` returns them.

    Attributes
    ----------
    study : str
    sizes : dict
        The settings that it ran with.
    cuts : list of str
        Where those differ from the full study.
    problems : list of str
        A line for each run that failed.
    axes : dict
        For each panel, what varies along it.
    points : list of Point
    """

    #: What `save` writes.
    FILES: ClassVar[tuple[str, ...]] = ("results.json", "table.md", "figure.png")

    study: str
    sizes: dict[str, Any]
    cuts: list[str]
    problems: list[str]
    axes: dict[str, str]
    points: list[Point]
    format: int = FORMAT

    def __repr__(self) -> str:
        return f"Findings({self.study}, {len(self.points)} points)"

    @classmethod
    def read(cls, path: str | Path) -> Findings:
        """Read a study's ``results.json``, or the one in a folder."""
        return msgspec.convert(read_json(results_file(path)), cls)

    @property
    def notes(self) -> list[str]:
        """What a reader of the tables must know."""
        legend = _INTERVALS + " Published figures are in brackets." * any(
            point.published is not None for point in self.points
        )
        cuts = [f"Smaller than the full study: {'; '.join(self.cuts)}."] * bool(self.cuts)
        return [legend, *cuts, *self.problems]

    def _panels(self) -> Iterable[tuple[str, list[str], dict[str, dict[str, Point]]]]:
        for panel in self.axes:
            series: dict[str, dict[str, Point]] = defaultdict(dict)
            for point in (point for point in self.points if point.panel == panel):
                series[point.series][point.x] = point
            if series:
                xs = dict.fromkeys(x for row in series.values() for x in row)
                yield panel, sorted(xs, key=lambda x: np.nan_to_num(number(x), nan=np.inf)), series

    def tables(self) -> list[Table]:
        """Return a table for each panel, with a row for each series."""
        return [
            Table(
                panel,
                [self.axes[panel], *xs],
                [[name, *(str(row.get(x, "")) for x in xs)] for name, row in series.items()],
            )
            for panel, xs, series in self._panels()
        ]

    def figure(self) -> Figure:
        """Draw each panel. Dashed lines are published."""
        from matplotlib.figure import Figure

        panels = list(self._panels())
        across = min(len(panels), 2 if len(panels) in (2, 4) else 3) or 1
        down = max(1, math.ceil(len(panels) / across))
        figure = Figure((max(7, 5.2 * across), 4 * down + 0.5), layout="constrained")
        for place, (panel, xs, series) in enumerate(panels, 1):
            axes = figure.add_subplot(down, across, place)
            for name, row in series.items():
                x = [xs.index(label) for label in row]
                mean, interval, known = np.array(
                    [(p.mean, p.interval or 0, p.published) for p in row.values()], float
                ).T
                line = axes.errorbar(x, mean, interval, marker="o", ms=4, capsize=2, label=name)[0]
                axes.plot(x, known, "x--", color=line.get_color(), alpha=0.6)
            means = [p.mean for row in series.values() for p in row.values() if p.mean is not None]
            if means and min(means) > 0 and max(means) > 30 * min(means):
                axes.set_yscale("log")
            elif means and min(means) < -2 * abs(max(means)):  # Such as an R² that collapses.
                axes.set_yscale("symlog", linthresh=1, linscale=3)
            axes.set_xticks(range(len(xs)), xs, rotation=30 * (len("".join(xs)) > 50))
            axes.set(xlabel=self.axes[panel], title=textwrap.fill(panel, 50))
            axes.legend(fontsize=8)
            axes.grid(alpha=0.3)
        note = " ".join(self.notes)[:600].replace("in brackets", "dashed")
        figure.supxlabel(textwrap.fill(note, 75 * across + 30), fontsize=8, parse_math=False)
        return figure

    def save(self, folder: Path) -> None:
        """Write ``results.json``, ``table.md`` and ``figure.png``, over a study's alone."""
        results = folder / "results.json"
        holds_study = results.is_file() and b'"study"' in results.read_bytes()[:100]
        for name in self.FILES:
            check_replaceable(folder / name, "study", lambda _: holds_study)
        write_json(folder / "results.json", self)
        blocks = [f"**{table.title}**\n\n{table.markdown()}" for table in self.tables()]
        with replacing(folder / "table.md") as temporary:
            temporary.write_text("\n".join([*blocks, *(f"{n}\n" for n in self.notes)]), "utf-8")
        with replacing(folder / "figure.png") as temporary:
            self.figure().savefig(temporary, dpi=100)
