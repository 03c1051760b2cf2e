"""The commands' arguments. Each imports the library only when it runs, to keep ``--help`` quick."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import App, Parameter

import coface
from coface.cli import display

app = App(
    name="coface",
    help="Topological deep learning: lift graphs, train on them, and run the TDL Challenge 2026.",
    default_parameter=Parameter(negative=()),
    suppress_keyboard_interrupt=False,
)
Several = Parameter(consume_multiple=True)
LiftingName = Literal["clique", "cycle", "ring"]


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _settings(texts: list[str] | None) -> dict[str, Any]:
    if malformed := [text for text in texts or () if "=" not in text]:
        raise ValueError(f"Expected key=value after --set, got {malformed[0]!r}.")
    pairs = (text.split("=", 1) for text in texts or ())
    return {key.strip().replace("-", "_"): value.strip() for key, value in pairs}


@Parameter(name="*", group="Model")
@dataclass(frozen=True, kw_only=True)
class Model:
    """The options that choose a model and how to train it.

    Parameters
    ----------
    model
        belief, airtnn, airtnn-laplacian, biscnn, polynormer, gcn, mpsn, or
        module:Class for a backbone of your own. By default belief; `train` uses gcn for graph
        classes, and for node classes in one graph with 256 features or more.
    preset
        tuned or published; for belief, small; for polynormer, also minesweeper and tolokers.
    epochs
        The most epochs.
    lifting
        Which cells to add. Each preset has its default.
    max_rank
        The highest rank of a cell.
    params
        Choose the width that gives about this many parameters, such as 30k.
    set
        Any other settings, as key=value.
    """

    model: str | None = None
    preset: str = "tuned"
    epochs: int | None = None
    lifting: LiftingName | None = None
    max_rank: int | None = None
    params: str | None = None
    set: Annotated[list[str], Several] = field(default_factory=list)

    def options(self) -> dict[str, Any]:
        """Return the keyword arguments of `coface.train` and `coface.challenge`."""
        from coface.training.experiment import check_names

        settings = _settings(self.set)
        check_names(self.model, settings)
        named = _given(epochs=self.epochs, lifting=self.lifting, max_rank=self.max_rank)
        return settings | named | _given(model=self.model, preset=self.preset, params=self.params)


@Parameter(name="*", group="Machine")
@dataclass(frozen=True, kw_only=True)
class Machine:
    """The options that choose where to compute.

    Parameters
    ----------
    device
        Such as cpu or cuda. By default the GPU if there is one.
    threads
        By default all cores.
    """

    device: str | None = None
    threads: int | None = None


@Parameter(name="*", group="Machine")
@dataclass(frozen=True, kw_only=True)
class Machines:
    """The options that spread many runs over cores, GPUs or a cluster.

    Parameters
    ----------
    device
        Such as cpu or cuda:1. By default all GPUs, if there are any.
    workers
        Worker processes. By default one per core, or up to four per GPU.
    threads
        Threads in each worker. By default one.
    scheduler
        The address of a Dask scheduler, whose workers then do the runs.
    """

    device: str | None = None
    workers: int | None = None
    threads: int | None = None
    scheduler: str | None = None


@app.command(sort_key=0)
def train(
    data: str,
    /,
    *,
    out: Path,
    task: str | None = None,
    label: str = "label",
    seed: int = 42,
    split: Annotated[list[int] | None, Several] = None,
    folds: int | None = None,
    graphs: int | None = None,
    model: Model = Model(),
    machine: Machine = Machine(),
) -> None:
    """Train a model and test it. Repeating the command continues it.

    Parameters
    ----------
    data
        A file, a folder, the name of a data set, or graphuniverse:SETTING.
    out
        The folder for the trained model and its metrics.
    task
        Such as node-classification, graph-regression or link-prediction. By default it is
        inferred from the labels.
    label
        The column to predict.
    seed
        Drives initial weights, shuffling, dropout and the channel.
    split
        Which stored split, seeded split or fold to use. Several give a mean and deviation.
    folds
        Cross-validate with this many folds.
    graphs
        For GraphUniverse: how many graphs to draw.
    """
    options = model.options() | vars(machine) | _given(task=task, label=label, seed=seed)
    source = coface.read(data, label=label, task=task, graphs=graphs)
    if len(split or ()) > 1 or (folds is not None and not split):
        metrics = coface.cross_validate(source, out, splits=split, folds=folds, **options)
    else:
        metrics = coface.train(source, out, split=(split or [0])[0], folds=folds, **options).metrics
    display.metrics(metrics, out)


@app.command(sort_key=1)
def predict(
    run: Path,
    data: str,
    /,
    *,
    out: Path,
    pairs: Path | None = None,
    graphs: int | None = None,
    channel: Annotated[list[str] | None, Several] = None,
    machine: Machine = Machine(),
) -> None:
    """Write a trained model's predictions, under the data's own ids.

    Parameters
    ----------
    run
        The folder that `train` wrote.
    data
        A file, a folder or the name of a data set. Columns are matched by name.
    out
        The CSV file to write.
    pairs
        For link prediction: a table of source and target to score. By default, all unlinked
        pairs with a common neighbour.
    graphs
        For GraphUniverse: how many graphs to draw.
    channel
        For an AirTNN: another channel than it was trained on, such as snr_db=0 or ideal=true.
    """
    from coface.training.runtime import using_threads

    with using_threads(machine.threads):
        trained = coface.load(run, machine.device).with_channel(**_settings(channel))
        predictions = trained.predict(trained.read(data, graphs), pairs)
    predictions.to_csv(out)
    print(f"Wrote {len(predictions):,} predictions to {out}.")


@app.command(sort_key=2)
def evaluate(
    run: Path,
    data: str,
    /,
    *,
    json: bool = False,
    graphs: int | None = None,
    channel: Annotated[list[str] | None, Several] = None,
    machine: Machine = Machine(),
) -> None:
    """Score a trained model: on the test part of its training data, or on all labels of new data.

    Parameters
    ----------
    run
        The folder that `train` wrote.
    data
        A file, a folder or the name of a data set.
    json
        Print JSON.
    graphs
        For GraphUniverse: how many graphs to draw.
    channel
        For an AirTNN: another channel than it was trained on, such as snr_db=0 or ideal=true.
    """
    from coface.training.runtime import using_threads

    with using_threads(machine.threads):
        trained = coface.load(run, machine.device).with_channel(**_settings(channel))
        display.facts(trained.evaluate(trained.read(data, graphs)), json)


@app.command(sort_key=3)
def inspect(
    data: str,
    /,
    *,
    lifting: LiftingName = "clique",
    max_rank: int = 2,
    max_length: int | None = None,
    max_size: int | None = None,
    label: str = "label",
    graphs: int | None = None,
    json: bool = False,
    plot: Path | None = None,
    graph: str | None = None,
    machine: Machine = Machine(),
) -> None:
    """Count a data set's graphs, cells, columns and labels, and the edges that were merged.

    Parameters
    ----------
    data
        A file, a folder, the name of a data set, or graphuniverse:SETTING.
    lifting
        Which cells to add.
    max_rank
        The highest rank of a cell.
    max_length
        The most nodes in a cycle (default 10) or ring (default 6).
    max_size
        Refuse a lifting with more faces than this in all (default 200 million).
    label
        The column to predict.
    graphs
        For GraphUniverse: how many graphs to draw.
    json
        Print JSON.
    plot
        Draw one lifted graph to this PNG, SVG or PDF file.
    graph
        The id of the graph to draw. By default the first.
    """
    from coface.data.summary import summarise
    from coface.training.runtime import using_threads

    rule = coface.Lifting(lifting, max_rank, max_length, **_given(max_size=max_size))
    with using_threads(machine.threads):
        source = coface.read(data, label=label, graphs=graphs)
        if plot is not None:
            coface.reports.draw_complex(source, rule, plot, graph, label)
        display.facts(summarise(source, rule, label), json)


@app.command(sort_key=4)
def challenge(
    *,
    out: Path,
    tasks: Annotated[list[str] | None, Several] = None,
    settings: Annotated[list[str] | None, Several] = None,
    seeds: Annotated[list[int] | None, Several] = None,
    graphs: int = 1000,
    model: Model = Model(),
    machine: Machines = Machines(),
) -> None:
    """Run the TDL Challenge 2026 and rank the model. Repeating the command continues it.

    Parameters
    ----------
    out
        The folder for results.json, the heatmaps and the runs.
    tasks
        community_detection, triangle_counting, or by default both.
    settings
        Such as h_lo__d_hi__pl_lo. By default all twelve. Runs are tested on these alone.
    seeds
        By default 42, 43 and 44.
    graphs
        Graphs per setting.
    """
    options = _given(tasks=tasks, settings=settings, seeds=seeds, **vars(machine))
    grid = coface.challenge(
        out, universe=coface.Universe(graphs=graphs), **options, **model.options()
    )
    display.grid(grid, out)
    if grid.problems:
        raise ValueError(f"{len(grid.problems)} of the {len(grid.runs)} runs failed or diverged.")


@app.command(sort_key=5)
def study(
    name: str,
    /,
    *,
    out: Path,
    quick: bool = False,
    seeds: Annotated[list[int] | None, Several] = None,
    set: Annotated[list[str] | None, Several] = None,
    machine: Machines = Machines(),
) -> None:
    """Run one of the papers' experiments. Repeating the command continues it.

    Parameters
    ----------
    name
        source-localization, robustness, snr, budget, binary, heterophily or expressivity.
    out
        The folder for results.json, figure.png, table.md and the runs.
    quick
        Run a small version, in about a minute.
    seeds
        By default those of the published experiment.
    set
        Other sizes, as key=value, with commas in lists.
    """
    options = _given(seeds=seeds, **vars(machine))
    findings = coface.study(name, out, quick=quick, **_settings(set) | options)
    display.findings(findings, out)
    if findings.problems:
        raise ValueError(f"{len(findings.problems)} runs failed.")


@app.command(sort_key=6)
def report(folders: list[Path], /, *, out: Path | None = None) -> None:
    """Write one self-contained HTML page about runs, challenge grids and studies.

    Parameters
    ----------
    folders
        Folders that `train`, `challenge` or `study` wrote, or results.json files.
    out
        The page. By default report.html in the first folder.
    """
    print(f"Wrote {coface.report(*folders, out=out)}.")
