"""The TDL Challenge 2026: a grid of tasks, settings and seeds, each run tested on all settings."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from coface.data import Graphs, Universe, infer_task
from coface.data.cache import lifted
from coface.data.datasets.graphuniverse import COMMUNITIES, SETTINGS, TASKS, TRIANGLES
from coface.jobs.job import Job
from coface.jobs.runner import Runner
from coface.liftings import Lifting
from coface.nn import Problem, checks
from coface.reports import Grid, save_heatmaps
from coface.reports.heatmaps import heatmap_names
from coface.runs import Experiment
from coface.runs.experiment import DEFAULT_MODEL
from coface.runs.folders import claim, earlier, has_more
from coface.runs.planning import Plan
from coface.runs.resuming import kept_options
from coface.runs.trainer import train_run
from coface.storage import FORMAT, read_json, write_json
from coface.studies.base import among
from coface.studies.generation import generate
from coface.studies.official import SCORES, SEEDS, Cell, results_json

#: The cells of a large graph of the challenge, and the bytes of a graph's features and operators.
_LARGE_GRAPH, _GRAPH_BYTES = (300, 750, 1000), 200_000


def _complete(
    cell: Cell,
    experiment: Experiment,
    universe: Universe,
    settings: Sequence[str],
    folder: Path,
    device: torch.device,
) -> None:
    """Train one run, or what remains of it, and test it on each setting that it has not met."""
    graphs = universe.load(cell.setting, cell.task)
    experiment = replace(experiment, seed=cell.seed)
    run = train_run(Plan(graphs, infer_task(graphs), experiment), folder, device)
    scores = _scores(folder)
    for setting in (setting for setting in settings if setting not in scores):
        graphs = universe.load(setting, cell.task)
        scores[setting] = run.evaluate(graphs)
        if cell.task == TRIANGLES:
            counts: Any = graphs.tables["graph"]["label"]
            scores[setting]["triangles"] = float(counts[graphs.splits[0].test].sum())
            if setting == cell.setting:
                scores[setting]["count_fit"] = _error_of_count_fit(graphs, experiment.lifting)
    write_json(folder / SCORES, {"format": FORMAT, "settings": scores})


def _error_of_count_fit(graphs: Graphs, rule: Lifting) -> float:
    """Return the test MSE of least squares on the numbers of cells, which needs no network."""
    labels: Any = graphs.tables["graph"]["label"]
    counts = np.column_stack([lifted(graphs.complex, rule).sizes, np.ones(len(labels))])
    _, train, _, test = graphs.splits[0]
    slopes = np.linalg.lstsq(counts[train], labels[train], rcond=None)[0]
    return float(np.square(counts[test] @ slopes - labels[test]).mean())


def grid_job(
    cell: Cell, experiment: Experiment, universe: Universe, settings: Sequence[str], folder: Path
) -> Job:
    """Return the job that trains one run of a grid, and tests it on ``settings``."""
    problem = Problem(features=universe.features, outputs=universe.classes)
    cells = [count * experiment.training.batch_size for count in _LARGE_GRAPH]
    # The estimate of a step is on the low side, and the data lives on the GPU too.
    memory = 4 * experiment.config.working_memory(cells, problem) + _GRAPH_BYTES * universe.graphs
    return Job(partial(_complete, cell, experiment, universe, settings), folder, memory)


def _scores(folder: Path) -> dict[str, Any]:
    try:
        return read_json(folder / SCORES)["settings"]
    except (OSError, ValueError):  # They can be computed again from the weights.
        return {}


def _checked(experiment: Experiment, universe: Universe, tasks: Sequence[str]) -> Experiment:
    """Refuse an impossible model once, not in every run. A setting must act on one of the tasks."""
    problems = {
        COMMUNITIES: Problem(features=universe.features, outputs=universe.classes),
        TRIANGLES: Problem(features=universe.features, outputs=1, level="graph", regression=True),
    }
    experiment.config.refuse_idle(*(problems[task] for task in tasks))
    experiment = experiment.accepted()
    for task in tasks:
        experiment.sized(problems[task]).build(problems[task])
    return experiment


def _experiment(out: Path, model: str, preset: str, options: dict[str, Any]) -> Experiment:
    """Leave out the readout's fit to the cell counts, which would count the triangles by itself.

    It stays if the user names it, or if the grid in ``out`` began with it.
    """
    defaults = kept_options(out)[1]
    usual = Experiment.create(model, preset, options, defaults)
    if getattr(usual.config, "readout", None) != "fitted_counts":
        return usual
    begun = earlier(out).get("experiment", {}).get("config", {})
    return Experiment.create(
        model, preset, options, defaults | {"readout": begun.get("readout", "counts")}
    )


def challenge(
    out: str | Path,
    model: str = DEFAULT_MODEL,
    *,
    preset: str = "tuned",
    tasks: Sequence[str] = TASKS,
    settings: Sequence[str] = SETTINGS,
    seeds: Sequence[int] = SEEDS,
    universe: Universe | None = None,
    workers: int | None = None,
    threads: int = 1,
    device: str | None = None,
    scheduler: str | None = None,
    progress: bool = True,
    **options: Any,
) -> Grid:
    """Run the challenge, and write ``results.json`` and heatmaps to the folder ``out``.

    Repeating a call continues it, and so does a call with more tasks, settings or seeds. A run
    that fails does not stop the others: see `Grid.problems`.

    Parameters
    ----------
    out : path
    model, preset : str
        As in `coface.train`.
    tasks, settings, seeds : sequence
        Parts of the grid. Each run is tested on ``settings`` alone.
    universe : Universe, optional
        Other data than the challenge's, such as ``Universe(graphs=200)``.
    workers, threads : int
        Worker processes, by default one per core, and threads in each.
    device : str, optional
        By default all GPUs, each with many runs at once, or else the CPU.
    scheduler : str, optional
        The address of a Dask scheduler, whose workers then do the runs.
    progress : bool
    **options
        Fields of the model's config or of `TrainConfig`, or ``params``. The results name any that
        depart from the protocol.
    """
    out, universe = Path(out), universe or Universe()
    experiment = _experiment(out, model, preset, options)
    if not (tasks and settings and seeds):
        raise ValueError("Expected at least one task, one setting and one seed.")
    among(TASKS, tasks=tasks)
    among(SETTINGS, settings=settings)
    for seed in seeds:
        checks.at_least(0, seeds=seed)
    experiment = _checked(experiment.accepted() if earlier(out) else experiment, universe, tasks)
    grid = {
        "tasks": [task for task in TASKS if task in tasks],
        "settings": [setting for setting in SETTINGS if setting in settings],
        "seeds": sorted(set(seeds)),
    }
    cells = Cell.grid(**grid)  # type: ignore[arg-type]
    description = {"kind": "grid", "experiment": experiment, "universe": universe} | grid
    larger = dict.fromkeys(grid, has_more)
    runner = Runner(workers, threads, device, scheduler, progress, experiment.config.code)
    with claim(out, description, larger, heatmap_names(TASKS)), runner:
        jobs = {
            cell: grid_job(cell, experiment, universe, settings, cell.folder(out))
            for cell in cells
            if not set(settings) <= set(_scores(cell.folder(out)))
        }
        generate(universe, settings if jobs else (), runner)
        errors = runner.complete(model, jobs)
        shared_gpu = runner.places[0].type == "cuda" and len(cells) > 1
        results = results_json(out, experiment, universe, cells, errors, shared_gpu=shared_gpu)
        write_json(out / "results.json", results)
        finished = Grid.read(out)
        save_heatmaps(finished, out)
    return finished
