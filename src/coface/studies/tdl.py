"""The TDL Challenge 2026: a grid of tasks, settings and seeds, each run tested on all settings."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import torch

from coface.data import Target, Universe
from coface.data.graphuniverse import SETTINGS, TASKS, TRIANGLES
from coface.data.storage import FORMAT, read_json, write_json
from coface.nn import Problem, checks
from coface.reports import Grid, save_heatmaps
from coface.studies.official import SCORES, SEEDS, Cell, results_json
from coface.studies.runner import Runner
from coface.training import Experiment
from coface.training.experiment import DEFAULT_MODEL
from coface.training.folders import claim, has_more
from coface.training.progress import progress_bar
from coface.training.runtime import find_device, seeded
from coface.training.trainer import train_run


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
    run = train_run(graphs, Target.infer(graphs), experiment, folder, device)
    scores = _scores(folder)
    for setting in (setting for setting in settings if setting not in scores):
        graphs = universe.load(setting, cell.task)
        scores[setting] = run.evaluate(graphs)
        if cell.task == TRIANGLES:
            counts: Any = graphs.tables["graph"]["label"]
            scores[setting]["triangles"] = float(counts[graphs.splits[0].test].sum())
    write_json(folder / SCORES, {"format": FORMAT, "settings": scores})


def _scores(folder: Path) -> dict[str, Any]:
    try:
        return read_json(folder / SCORES)["settings"]
    except (OSError, ValueError):  # They can be computed again from the weights.
        return {}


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
    progress : bool
    **options
        Fields of the model's config or of `TrainConfig`. The results name any that depart from
        the protocol.
    """
    out, universe, where = Path(out), universe or Universe(), find_device(device)
    experiment = Experiment.create(model, preset, options)
    with seeded(where, 0):  # Refuse an impossible architecture once, not in every run.
        experiment.config.build(Problem(features=universe.features, outputs=universe.classes))
    if not (tasks and settings and seeds):
        raise ValueError("Expected at least one task, one setting and one seed.")
    for task, setting, seed in Cell.grid(tasks, settings, seeds):
        checks.one_of(TASKS, tasks=task)
        checks.one_of(SETTINGS, settings=setting)
        checks.at_least(0, seeds=seed)
    grid = {
        "tasks": [task for task in TASKS if task in tasks],
        "settings": [setting for setting in SETTINGS if setting in settings],
        "seeds": sorted(set(seeds)),
    }
    cells = Cell.grid(**grid)  # type: ignore[arg-type]
    description = {"kind": "grid", "experiment": experiment.to_json(), "universe": universe} | grid
    larger = dict.fromkeys(grid, has_more)
    with claim(out, description, larger), Runner(workers, threads) as runner:

        def carry_out(title: str, jobs: Mapping[Any, Callable[[], Any]]) -> dict[Any, Exception]:
            errors: dict[Any, Exception] = {}
            with progress_bar(title, len(jobs), show=progress) as advance:
                for done, (key, error) in enumerate(runner.run(jobs), 1):
                    errors |= {key: error} if error else {}
                    advance(done, f"{len(errors)} failed" if errors else "")
            return errors

        jobs = {
            cell: partial(_complete, cell, experiment, universe, settings, cell.folder(out), where)
            for cell in cells
            if not set(settings) <= set(_scores(cell.folder(out)))
        }
        missing = [setting for setting in settings if jobs and not universe.entry(setting).exists()]
        for error in carry_out(
            "Generating", {s: partial(universe.load, s) for s in missing}
        ).values():
            raise error
        errors = carry_out(model, jobs)
        results = results_json(out, experiment, universe, cells, errors)
        write_json(out / "results.json", results)
        finished = Grid.read(out)
        save_heatmaps(finished, out)
    return finished
