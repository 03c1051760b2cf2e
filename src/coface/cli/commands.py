"""The commands' arguments. Each imports the library only when it runs, to keep ``--help`` quick."""

from inspect import signature
from pathlib import Path
from typing import Annotated, Any

from cyclopts import App, Parameter

import coface
from coface.cli import display
from coface.cli.options import (
    Goal,
    LiftingName,
    Machine,
    Machines,
    Model,
    Reading,
    Several,
    given,
    key_values,
    settings_for,
)
from coface.layout import POINT_LIFTINGS

app = App(
    name="coface",
    help="Topological deep learning: lift graphs, train on them, and run the TDL Challenge 2026.",
    default_parameter=Parameter(negative=()),
    suppress_keyboard_interrupt=False,
)


@app.command(sort_key=0)
def train(
    data: str,
    /,
    *,
    out: Path,
    goal: Goal = Goal(),
    seed: Annotated[list[int] | None, Several] = None,
    split: Annotated[list[int] | None, Several] = None,
    folds: int | None = None,
    start_from: Path | None = None,
    time_limit: float | None = None,
    scheduler: str | None = None,
    graphs: int | None = None,
    reading: Reading = Reading(),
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
    seed
        Drives initial weights, shuffling, dropout and the channel. Several give a mean and
        deviation. By default 42.
    split
        Which stored split, seeded split or fold to use. Several give a mean and deviation.
    folds
        Cross-validate with this many folds.
    start_from
        The folder of a run whose model and weights to start from.
    time_limit
        The seconds of training for each split and seed. By default the data sets the work.
    scheduler
        For auto: the address of a Dask scheduler, whose workers then train the members.
    graphs
        For GraphUniverse: how many graphs to draw.
    """
    options = model.options(signature(coface.train).parameters) | vars(machine) | vars(reading)
    options |= given(**vars(goal))
    options |= given(seed=seed[0] if seed and len(seed) == 1 else seed, start_from=start_from)
    options |= given(time_limit=time_limit, scheduler=scheduler)
    source = data if graphs is None else coface.read(data, task=goal.task, graphs=graphs)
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
    top: int = 10,
    graphs: int | None = None,
    channel: Annotated[list[str] | None, Several] = None,
    reading: Reading = Reading(),
    machine: Machine = Machine(),
) -> None:
    """Write a trained model's predictions, under the data's own ids.

    A file of molecules may have any length.

    Parameters
    ----------
    run
        The folder that `train` wrote.
    data
        A file, a folder or the name of a data set. Columns are matched by name.
    out
        The CSV file to write.
    pairs
        For link prediction: a table of source and target, or of hyperedge and id, to score.
    top
        For link prediction without --pairs: how many candidates to give for each node.
    graphs
        For GraphUniverse: how many graphs to draw.
    channel
        For an AirTNN: another channel than it was trained on, such as snr_db=0 or ideal=true.
    """
    from coface.training.runtime import using_threads

    with using_threads(machine.threads):
        trained = coface.load(run, machine.device).with_channel(**key_values(channel))
        if trained.coding.of_molecules and pairs is None and graphs is None:
            count = coface.screen(trained, data, out, device=machine.device, **vars(reading))
        else:
            source = trained.read(data, graphs, **vars(reading))
            predictions = trained.predict(source, pairs, top=top)
            predictions.to_csv(out)
            count = len(predictions)
    print(f"Wrote {count:,} predictions to {out}.")


@app.command(sort_key=2)
def evaluate(
    run: Path,
    data: str,
    /,
    *,
    json: bool = False,
    graphs: int | None = None,
    channel: Annotated[list[str] | None, Several] = None,
    reading: Reading = Reading(),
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
        trained = coface.load(run, machine.device).with_channel(**key_values(channel))
        display.facts(trained.evaluate(trained.read(data, graphs, **vars(reading))), json)


@app.command(sort_key=3)
def explain(
    run: Path,
    data: str,
    /,
    *,
    id: Annotated[list[str], Several],
    graph: str | None = None,
    column: str | None = None,
    out: Path | None = None,
    json: bool = False,
    reading: Reading = Reading(),
    machine: Machine = Machine(),
) -> None:
    """Show the cells and the features that drove one prediction.

    Parameters
    ----------
    run
        The folder that `train` wrote.
    data
        A file, a folder or the name of a data set.
    id
        The id of the node, hyperedge or graph; a molecule's SMILES; or the nodes of the pair, the
        cell or the new hyperedge.
    graph
        Among several graphs, the one that holds that node, pair or cell.
    column
        A column of the predictions. By default the value, or the predicted class's probability.
    out
        An HTML page to write, with a picture.
    json
        Print JSON.
    """
    options = vars(machine) | vars(reading)
    found = coface.explain(run, data, id, graph=graph, column=column, out=out, **options)
    display.explanation(found, json)


@app.command(sort_key=4)
def compare(
    data: str,
    /,
    *,
    out: Path,
    models: Annotated[list[str], Several],
    presets: Annotated[list[str] | None, Several] = None,
    liftings: Annotated[list[LiftingName] | None, Several] = None,
    seed: Annotated[list[int] | None, Several] = None,
    split: Annotated[list[int] | None, Several] = None,
    folds: int | None = None,
    epochs: int | None = None,
    params: str | None = None,
    set: Annotated[list[str] | None, Several] = None,
    goal: Goal = Goal(),
    reading: Reading = Reading(),
    machine: Machines = Machines(),
) -> None:
    """Train several models alike, and tabulate them. Repeating the command continues it.

    Parameters
    ----------
    data
        A file, a folder or the name of a data set.
    out
        The folder for table.md, table.csv, table.tex and the runs.
    models
        Any that `train` takes.
    presets
        A model gets a row for each that it has.
    liftings
        A model that reads cells gets a row for each.
    seed
        By default 0, 1 and 2.
    split
        Which stored splits, seeded splits or folds. By default the first split, or all folds.
    folds
        Cross-validate with this many folds.
    epochs
        The most epochs.
    params
        Give each model about this many parameters, such as 30k.
    set
        Other settings, as key=value. Each goes to the models that have it.
    """
    options = settings_for(set, signature(coface.compare).parameters) | vars(reading)
    options |= given(presets=presets, liftings=liftings, seed=seed, split=split, folds=folds)
    options |= given(epochs=epochs, params=params, **vars(goal), **vars(machine))
    display.comparison(found := coface.compare(data, out, models, **options))
    if found.problems:
        raise ValueError(f"{len(found.problems)} runs failed.")


@app.command(sort_key=5)
def tune(
    data: str,
    /,
    *,
    out: Path,
    trials: int = 30,
    space: Annotated[list[str] | None, Several] = None,
    seed: int = 42,
    split: int = 0,
    goal: Goal = Goal(),
    reading: Reading = Reading(),
    model: Model = Model(),
    machine: Machines = Machines(),
) -> None:
    """Search for a model's best settings, and keep that model. Repeating the command continues it.

    Parameters
    ----------
    data
        A file, a folder or the name of a data set.
    out
        The folder for the trials and the best model, which `predict` takes.
    trials
        How many settings to try.
    space
        Ranges or lists beside the model's own, such as layers=2:8 optimiser=adam,muon.
    seed
        Drives the search and the training.
    split
        Which stored or seeded split to use.
    """
    options = given(model="single") | model.options(signature(coface.tune).parameters)
    options |= vars(reading) | given(seed=seed, split=split, **vars(goal), **vars(machine))
    display.tuning(coface.tune(data, out, trials=trials, space=key_values(space), **options))


@app.command(sort_key=6)
def inspect(
    data: str,
    /,
    *,
    lifting: LiftingName | None = None,
    max_rank: int = 2,
    max_length: int | None = None,
    hops: int = 1,
    max_size: int | None = None,
    label: Annotated[list[str] | None, Several] = None,
    graphs: int | None = None,
    betti: bool = False,
    spectrum: int | None = None,
    json: bool = False,
    plot: Path | None = None,
    graph: str | None = None,
    reading: Reading = Reading(),
    machine: Machine = Machine(),
) -> None:
    """Count a data set's graphs, cells, columns and labels, and the edges that were merged.

    Parameters
    ----------
    data
        A file, a folder, the name of a data set, or graphuniverse:SETTING.
    lifting
        Which cells or hyperedges to add. By default cliques, and none to a hypergraph.
    max_rank
        The highest rank of a cell.
    max_length
        The most nodes in a cycle (default 10) or ring (default 6).
    hops
        For khop: how many steps around its node a hyperedge reaches.
    max_size
        Refuse a lifting with more faces than this in all (default 200 million).
    label
        The columns to predict. By default the column "label".
    graphs
        For GraphUniverse: how many graphs to draw.
    betti
        Count the connected pieces, the holes and the cavities: the Betti numbers.
    spectrum
        Give so many of the lowest eigenvalues of each rank's Hodge Laplacian.
    json
        Print JSON.
    plot
        Draw one lifted graph, and any flow with its three parts, to this PNG, SVG or PDF file.
    graph
        The id of the graph to draw. By default the first.
    """
    from coface.data.summary import summarise, topology
    from coface.training.runtime import using_threads

    layout, labels = vars(reading), label or ["label"]
    if lifting in POINT_LIFTINGS:
        layout, lifting = layout | {"point_lifting": lifting}, None
    with using_threads(machine.threads):
        source = coface.read(data, label=labels, graphs=graphs, **layout)
        name: Any = lifting or ("clique" if source.hyperedges is None else "khop")
        rule = coface.Lifting(name, max_rank, max_length, hops=hops, **given(max_size=max_size))
        if plot is not None:
            coface.reports.draw_complex(source, rule, plot, graph, labels[0])
        shape = topology(source, rule, betti=betti, modes=spectrum)
        display.facts(summarise(source, rule, labels) | shape, json)


@app.command(sort_key=7)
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
    """Run the TDL Challenge 2026 and score the model. Repeating the command continues it.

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
    options = given(tasks=tasks, settings=settings, seeds=seeds, **vars(machine))
    grid = coface.challenge(
        out,
        universe=coface.Universe(graphs=graphs),
        **options,
        **model.options(signature(coface.challenge).parameters),
    )
    display.grid(grid, out)
    if grid.problems:
        raise ValueError(f"{len(grid.problems)} of the {len(grid.runs)} runs failed or diverged.")


@app.command(sort_key=8)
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
    """Run a study, such as a paper's experiment. Repeating the command continues it.

    Parameters
    ----------
    name
        source-localization, robustness, snr, budget, binary, heterophily, expressivity, molecules
        or topobench.
    out
        The folder for results.json, figure.png, table.md and the runs.
    quick
        Run a small version, in about a minute.
    seeds
        By default those of the published experiment.
    set
        Other sizes, as key=value, with commas in lists.
    """
    options = given(seeds=seeds, **vars(machine))
    findings = coface.study(name, out, quick=quick, **key_values(set) | options)
    display.findings(findings, out)
    if findings.problems:
        raise ValueError(f"{len(findings.problems)} runs failed.")


@app.command(sort_key=10)
def models() -> None:
    """List the models and their presets."""
    display.models()


@app.command(sort_key=11)
def doctor() -> None:
    """Say what will run on this machine and why, after checking the kernels of each GPU."""
    from coface.training.doctor import diagnosis

    for line in diagnosis():
        print(line)


@app.command(sort_key=9)
def report(folders: list[Path], /, *, out: Path | None = None) -> None:
    """Write one self-contained HTML page about runs, challenge grids and studies.

    Parameters
    ----------
    folders
        Folders that coface wrote, folders that hold some, or results.json files.
    out
        The page. By default report.html in the first folder.
    """
    print(f"Wrote {coface.report(*folders, out=out)}.")
