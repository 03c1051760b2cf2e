"""Rewrite the tables of results in docs/ from the files in results/."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from common import RESULTS

from coface.data.datasets.graphuniverse import COMMUNITIES, SETTINGS, TASKS, TRIANGLES
from coface.data.datasets.moleculenet import MOLECULENET
from coface.reports import Findings, Grid
from coface.reports.grid import published
from coface.reports.tables import figure
from coface.storage.tables import Table

PAGES = sorted((Path(__file__).parents[1] / "docs").rglob("*.md"))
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


@cache
def _grid(name: str) -> Grid:
    return Grid.read(RESULTS / name)


def _own(name: str, task: str) -> dict[str, float]:
    grid = _grid(name)
    return dict(zip(grid.settings, grid.by_setting(task)[0].mean(1), strict=True))


def _entry(model: str, task: str, settings: Iterable[str]) -> float:
    return next(entry.score for entry in published(task, list(settings)) if entry.model == model)


def _means(task: str, field: str) -> list[tuple[float, str]]:
    """Return the mean and the name of each published entry that gives this field."""
    found = [(getattr(entry, field), entry.model) for entry in published(task, list(SETTINGS))]
    return [(mean, model) for mean, model in found if not np.isnan(mean)]


@table
def _headline() -> Rows:
    yield "Mean over 12 settings", "`belief`, `small`", "Best published entry"
    grid = _grid("belief-small")
    for field, name in (("score", "Accuracy"), ("ood", "Accuracy, OOD")):
        record, model = max(_means(COMMUNITIES, field))
        yield name, f"{getattr(grid.standing(COMMUNITIES), field):.3f}", f"{record:.3f} ({model})"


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
    yield "Setting", "Best published", "`belief`"
    for setting, error in _own("belief-small", TRIANGLES).items():
        yield f"`{setting}`", f"{published(TRIANGLES, [setting])[0].score:.2g}", f"{error:.2g}"
    ours = _grid("belief-small").standing(TRIANGLES)
    for field, name in (("score", "Mean"), ("ood", "Mean, OOD")):
        record, model = min(_means(TRIANGLES, field))
        yield name, f"{record:.2g} ({model})", f"{getattr(ours, field):.2g}"


@table
def _tuned() -> Rows:
    yield "Model", "`tuned`", "The published entry"
    for model, entry in ENTRIES.items():
        own = _own(f"{model}-tuned", COMMUNITIES)
        scores = np.mean(list(own.values())), _entry(entry, COMMUNITIES, own)
        yield f"`{model}`", *(f"{score:.3f}" for score in scores)


@table
def _reproduction() -> Rows:
    scores = "Accuracy", "Published", "OOD", "Published", "Triangle error", "Published"
    yield "Model", "Seeds", *scores
    for model, entry in [*ENTRIES.items(), ("gcn", None)]:
        grid = _grid(f"{model}-published")
        ours = [grid.standing(task) for task in TASKS]
        theirs = [{e.model: e for e in published(t, list(SETTINGS))}.get(entry) for t in TASKS]
        cells = []
        for number, field in ((0, "score"), (0, "ood"), (1, "score")):
            cells += [
                figure(getattr(s[number], field, None), TASKS[number]) for s in (ours, theirs)
            ]
        yield f"`{model}`", len(grid.metadata["train_seeds"]), *cells


@table
def _changes() -> Rows:
    scores = _load("changes")
    tuned = scores.pop("none")
    yield "", *(f"`{model}`" for model in tuned)
    yield "Accuracy with all changes", *(f"{score:.3f}" for score in tuned.values())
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
    yield "Target", "`nodes` (published)", "`counts`", "`fitted_counts`"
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


def _spread(values: list[float], digits: int = 3) -> str:
    if len(values) < 2:
        return "".join(f"{value:.{digits}f}" for value in values)
    return f"{np.mean(values):.{digits}f} ± {np.std(values, ddof=1):.{digits}f}"


@table
def _moleculenet() -> Rows:
    runs, sides = _load("molecules"), ("coface", "chemprop")
    yield "Data", "Score", "coface", "Chemprop", "Our trees alone", "One ring network"
    for name in MOLECULENET:
        ours, theirs = ([r for r in runs if (r["data"], r["side"]) == (name, s)] for s in sides)
        columns = (ours, "test"), (theirs, "test"), (ours, "trees"), (ours, "ring-1")
        score = "RMSE" if name in ("esol", "freesolv", "lipophilicity") else "ROC-AUC"
        yield name, score, *(_spread([run[key] for run in own]) for own, key in columns)


@table
def _molecule_speed() -> Rows:
    yield "Seconds", "Chemprop", "Our default", "Chemprop's best epoch", "One ring network, as good"
    for name, found in _load("molecule_speed")["training"].items():
        theirs, ring = found["chemprop"], found["ring"]
        lead = theirs["seconds_to_best"] / ring["seconds"]
        matched = f"{ring['seconds']:.1f} ({lead:.1f}x)" if ring["reached"] else "not reached"
        times = theirs["seconds"], found["default"]["seconds"], theirs["seconds_to_best"]
        yield name, *(f"{seconds:.0f}" for seconds in times), matched


@table
def _screening() -> Rows:
    found = _load("molecule_speed")["screening"]
    yield "Molecules", "Chemprop, seconds", "One ring network, seconds", "Faster by"
    theirs, ours = found["chemprop"], found["ring"]
    yield f"{found['molecules']:,}", f"{theirs:.1f}", f"{ours:.1f}", f"{theirs / ours:.1f}x"


@table
def _auto() -> Rows:
    yield "Data", "Runs", "Test", "Validation", "Most seconds", "Adamic-Adar", "Autoencoder"
    for case, runs in _load("auto").items():
        keys = "test", "validation", "adamic_adar", "autoencoder"
        scores = [_spread([100 * run[key] for run in runs if key in run], 1) for key in keys]
        yield (
            case,
            len(runs),
            *scores[:2],
            f"{max(run['seconds'] for run in runs):.0f}",
            *scores[2:],
        )


@table
def _flows() -> Rows:
    runs = _load("flows")
    shares = sorted({run["blank"] for run in runs})
    yield "Baseline / ours / reported", *(f"{share:.0%} blank" for share in shares)
    for case in dict.fromkeys(run["case"] for run in runs):
        cells = []
        for share in shares:
            own = [run for run in runs if (run["case"], run["blank"]) == (case, share)]
            means = (np.mean([run[k] for run in own]) for k in ("baseline", "coface", "reported"))
            cells.append(" / ".join(f"{mean:.2g}" for mean in means))
        yield case, *cells


def _beside_topobench(rows: dict[str, Any]) -> Rows:
    titles, gains = {"TopoBench as shipped": "as shipped", "TopoBench": "with our allocator"}, []
    yield "Seconds", "coface", *(f"TopoBench, {title}" for title in titles.values())
    for name, found in rows.items():
        gains.append([found[peer] / found["coface"] for peer in titles])
        both = zip(titles, gains[-1], strict=True)
        yield name, f"{found['coface']:.3g}", *(f"{found[p]:.3g} ({gain:.1f}x)" for p, gain in both)
    yield "Geometric mean", "", *(f"{mean:.1f}x" for mean in np.exp(np.log(gains).mean(0)))


@table
def _baselines() -> Rows:
    return _beside_topobench(_load("baselines")["epoch"])


@table
def _entries() -> Rows:
    rows = {
        f"{model}, {setting}": times
        for model, both in _load("entries")["epoch"].items()
        for setting, times in zip(("heavy", "light"), both, strict=True)
    }
    return _beside_topobench(rows)


@table
def _baseline_cells() -> Rows:
    yield "Seconds / epochs / accuracy", "TopoBench", "coface", "Faster by"
    for name, found in _load("baselines")["cell"].items():
        seconds = found["TopoBench"], found["coface"]
        sides = zip(seconds, found["epochs"], found["accuracy"], strict=True)
        cells = (f"{took:.0f} / {epochs:,} / {100 * score:.1f}" for took, epochs, score in sides)
        yield name, *cells, f"{seconds[0] / seconds[1]:.1f}x"


@table
def _epochs() -> Rows:
    yield "Model", "Seconds, heavy / light", "Step ÷ dense products", "Peak memory"
    for name, (heavy, light) in _load("speed").items():
        seconds = f"{heavy['seconds']:.2f} / {light['seconds']:.2f}"
        yield name, seconds, f"{heavy['step'] / heavy['products']:.1f}", f"{heavy['peak_mb']} MB"


@table
def _sampling() -> Rows:
    yield "Model", "PyG, seconds", "coface, seconds", "Faster by"
    for name, found in _load("large")["epoch"].items():
        theirs, ours = found["PyG"], found["coface"]
        yield f"`{name}`", f"{theirs:.1f}", f"{ours:.1f}", f"{theirs / ours:.1f}x"


@table
def _five_million() -> Rows:
    yield "Model", "`train`", "`predict`", "Test accuracy"
    for name, found in _load("large")["commands"].items():
        took = found["train"], found["predict"]
        costs = (f"{own['seconds']:.0f} s, {own['peak_mb'] * 2**20 / 1e9:.1f} GB" for own in took)
        yield f"`{name}`", *costs, f"{found['accuracy']:.3f}"


@table
def _tolokers() -> Rows:
    yield "Seconds", "Models"
    times = _load("large")["tolokers"]
    for low, high in ((0, 1), (1, 3), (3, 10), (10, np.inf)):
        if names := [f"`{name}`" for name, took in times.items() if low <= took < high]:
            yield f"{low} to {high}", ", ".join(names)


@table
def _slice() -> Rows:
    yield "Seconds / mean accuracy", "TopoBench", "coface", "Faster by"
    for model, found in _load("entries")["slice"].items():
        sides = found["TopoBench"], found["coface"]
        cells = (f"{side['seconds']:.0f} / {np.mean(side['accuracy']):.3f}" for side in sides)
        yield model, *cells, f"{sides[0]['seconds'] / sides[1]['seconds']:.1f}x"


@table
def _races() -> Rows:
    yield "Seconds", "Validation accuracy", "TopoBench", "coface, `tuned`", "Sooner by"
    for model, found in _load("entries")["slice"].items():
        for setting, race in zip(("heavy", "light"), found.get("races", ()), strict=False):
            theirs, ours = race["TopoBench"], race["coface"]
            times = (f"{ours:.1f}", f"{theirs / ours:.0f}x") if ours else ("not reached", "")
            yield f"{model}, {setting}", f"{race['accuracy']:.3f}", f"{theirs:.0f}", *times


def _against(found: dict[str, Any], title: str, peers: list[str]) -> Rows:
    """Tabulate milliseconds, and the ratio of the fastest peer's to ours."""
    yield title, "coface", *peers, "Speed-up"
    for name, times in found.items():
        cells = (
            f"{1000 * times[p]:,.{3 + (times[p] >= 1) + (times[p] >= 10)}g}" if p in times else ""
            for p in ("coface", *peers)
        )
        yield name, *cells, f"{min(times[p] for p in peers if p in times) / times['coface']:.1f}x"


@table
def _peers() -> Rows:
    return _against(_load("peers"), "Model", ["plain", "plain, compiled", "PyG", "PyG, compiled"])


@table
def _liftings() -> Rows:
    return _against(_load("liftings"), "Data", ["GUDHI", "igraph", "NetworKit"])


def _costs(title: str, part: str) -> Rows:
    yield title, "Seconds", "Peak memory"
    for name, took in _load("readers")[part].items():
        yield name, f"{took['seconds']:.1f}", f"{took['peak_mb']:,} MB"


@table
def _cora() -> Rows:
    found = _load("cora")
    yield "", "Milliseconds", "Speed-up"
    for name, took in found.items():
        yield (
            name,
            f"{1000 * took:.1f}",
            "" if name == "coface" else f"{took / found['coface']:.1f}x",
        )


@table
def _large_file() -> Rows:
    return _costs("File", "large_file")


@table
def _wide_and_hubs() -> Rows:
    return _costs("Command", "wide_and_hubs")


@table
def _readers() -> Rows:
    found = _load("readers")["real_files"]
    yield "Data", *found
    yield "Milliseconds", *(f"{1000 * took:,.0f}" for took in found.values())


@table
def _start_up() -> Rows:
    yield "Command", "Seconds"
    for name, took in _load("commands")["start_up"].items():
        yield name, f"{took:.2f}"


@table
def _compilation() -> Rows:
    found = _load("commands")["compilation"]
    yield "Seconds", *(f"`{name}`" for name in found)
    for start in ("cold", "warm"):
        yield start.capitalize(), *(f"{times[start]:.1f}" for times in found.values())


@table
def _predictions() -> Rows:
    yield "Model", "Preset", "Heavy setting", "NCI1"
    for name, times in _load("commands")["predictions"].items():
        cells = (f"{took['Python']:.2f} / {took['command']:.1f}" for took in times.values())
        yield *(f"`{word}`" for word in name.split()), *cells


@table
def _formats() -> Rows:
    found = _load("readers")["formats"]
    yield "Edges", *found
    for edges in next(iter(found.values())):
        yield f"{int(edges):,}", *(f"{1000 * times[edges]:,.1f}" for times in found.values())


@table
def _polygons() -> Rows:
    return _against(_load("polygons")["against_networkx"], "Lifting", ["NetworkX"])


@table
def _ten_times() -> Rows:
    found = _load("polygons")["ten_times"]
    yield "Data", *(f"`{name}`" for name in next(iter(found.values())))
    for name, rules in found.items():
        costs = ((1e9 * took["seconds"] / took["cells"] for took in two) for two in rules.values())
        yield name, *(" / ".join(f"{cost:,.0f}" for cost in two) for two in costs)


@table
def _threads() -> Rows:
    found = _load("scale")["threads"]
    yield "", *(f"`{name}`" for name in found)
    yield "Seconds on one thread", *(f"{times['1']:.2f}" for times in found.values())
    yield "Speed-up on two", *(f"{times['1'] / times['2']:.2f}x" for times in found.values())


@table
def _shapes() -> Rows:
    found = _load("scale")["shapes"]
    yield "Batch", *(f"`{name}`" for name in next(iter(found.values())))
    for batch, models in found.items():
        yield batch, *(" / ".join(f"{time:.2g}" for time in pair) for pair in models.values())


@table
def _widths() -> Rows:
    found = _load("scale")["widths"]
    yield "Width", *next(iter(found.values()))
    for name, times in found.items():
        yield f"`{name}`", *(f"{1000 * took:,.0f}" for took in times.values())


def _markdown(match: re.Match[str]) -> str:
    if (RESULTS / "studies" / match[1]).is_dir():
        tables = Findings.read(RESULTS / "studies" / match[1]).tables()
        # The title heads the first column, so that nothing but tables follows the marker.
        headed = (t._replace(header=[f"{t.title} \\ {t.header[0]}", *t.header[1:]]) for t in tables)
        return f"<!-- {match[1]} -->\n" + "\n".join(t.markdown() for t in headed)
    header, *rows = (list(map(str, row)) for row in TABLES[f"_{match[1]}"]())
    return f"<!-- {match[1]} -->\n{Table('', header, rows).markdown()}"


if __name__ == "__main__":
    for page in PAGES:
        marked = r"<!-- ([\w-]+) -->\n(?:\n?\|.*\n)*"
        page.write_text(re.sub(marked, _markdown, page.read_text("utf-8")), "utf-8")
