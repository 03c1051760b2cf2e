"""The challenge's grid, and the official layout of its ``results.json``."""

from __future__ import annotations

import itertools
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

from coface.data import Universe
from coface.data.datasets.graphuniverse import SETTINGS, TASKS, TRIANGLES, ranges
from coface.runs import Experiment
from coface.runs.trained import METRICS
from coface.storage import FORMAT, read_json
from coface.training import TrainConfig

SEEDS = (42, 43, 44)
#: The file in a run's folder that holds its test scores on each setting.
SCORES = "scores.json"
#: The official epoch time leaves out this many epochs at the start.
_WARM_UP = 10


class Cell(NamedTuple):
    """One run of the grid."""

    task: str
    setting: str
    seed: int

    @classmethod
    def grid(
        cls, tasks: Sequence[str], settings: Sequence[str], seeds: Sequence[int]
    ) -> list[Cell]:
        """Return all combinations, in the official order."""
        return list(itertools.starmap(cls, itertools.product(tasks, settings, seeds)))

    def __str__(self) -> str:
        return f"{self.task}__{self.setting}__s{self.seed}"

    def folder(self, out: Path) -> Path:
        """Return the run's folder within the grid's."""
        return out / "runs" / str(self)


def _test_fields(scores: Mapping[str, Any], task: str, *, always: bool) -> dict[str, Any]:
    mse, total = scores.get("mse"), scores.get("triangles")
    fields = {"test_best_rerun_accuracy": scores.get("accuracy"), "test_best_rerun_mse": mse}
    if task == TRIANGLES or always:
        fields["test_triangles_total_structural"] = total
        fields["test_mse_by_total_triangles"] = mse / total if total and mse is not None else None
    return fields


def _cost(metrics: Mapping[str, Any]) -> dict[str, Any]:
    seconds = metrics["history"]["train_seconds"]
    # A short run keeps its time, and leaves out only the first epoch, which loads the kernels.
    seconds = seconds[_WARM_UP:] or seconds[1:] or seconds
    return {
        "AvgTime/train_epoch_mean": statistics.mean(seconds),
        "AvgTime/train_epoch_std": statistics.pstdev(seconds),
        "model/params/total": metrics["parameters"],
        "model/params/trainable": metrics["trainable_parameters"],
        "model/params/non_trainable": metrics["parameters"] - metrics["trainable_parameters"],
    }


def _record(
    cell: Cell, name: str, settings: Sequence[str], scores: Mapping[str, Any]
) -> dict[str, Any]:
    levels = zip(("hom", "deg", "gamma"), ranges(cell.setting), strict=True)
    described = "__".join(f"{label}_{low}-{high}" for label, (low, high) in levels)
    own = scores.get(cell.setting, {})
    fit = {"count_fit": own["count_fit"] / max(own["triangles"], 1)} if "count_fit" in own else {}
    return {
        "experiment": cell.task,
        "wandb_project": f"challenge_{cell.task}",
        "wandb_run_name": f"{name}_{described}__s{cell.seed}",
        "train_seed": cell.seed,
        **dict(
            zip(("homophily", "avg_degree", "power_law"), cell.setting.split("__"), strict=True)
        ),
        "run_slug": cell.setting,
        "test_loss": own.get("loss"),
        **_test_fields(own, cell.task, always=True),
        "ood_test": {
            other: _test_fields(scores.get(other, {}), cell.task, always=False)
            for other in settings
            if other != cell.setting
        },
        "output_dir": cell.folder(Path()).as_posix(),
    } | fit


def _departures(experiment: Experiment, universe: Universe, cells: Sequence[Cell]) -> list[str]:
    changes = [
        f"{key} = {value} (protocol: {asdict(official)[key]})"
        for used, official in ((universe, Universe()), (experiment.training, TrainConfig()))
        for key, value in asdict(used).items()
        if value != asdict(official)[key]
    ]
    changes = [change.replace("seed =", "universe seed =") for change in changes]
    tasks, settings, seeds = (sorted(set(values)) for values in zip(*cells, strict=True))
    for name, used, official in (("tasks", tasks, TASKS), ("settings", settings, SETTINGS)):
        if len(used) < len(official):
            changes.append(f"{len(used)} of {len(official)} {name}")
    if tuple(seeds) != SEEDS:
        changes.append(f"seeds {seeds} (protocol: {list(SEEDS)})")
    return changes


def results_json(
    out: Path,
    experiment: Experiment,
    universe: Universe,
    cells: Sequence[Cell],
    errors: Mapping[Cell, Exception],
    *,
    shared_gpu: bool = False,
) -> dict[str, Any]:
    """Gather the runs in ``out``. A failed run stays in the list, with null scores."""
    rule, now = experiment.lifting, datetime.now(UTC)
    domain = "graph" if rule.max_rank == 1 else "simplicial" if rule.name == "clique" else "cell"
    settings = list(dict.fromkeys(cell.setting for cell in cells))
    records, problems = [], []
    for cell in cells:
        try:
            if cell in errors:
                raise errors[cell]
            scores = read_json(cell.folder(out) / SCORES)["settings"]
            metrics = read_json(cell.folder(out) / METRICS)
        except Exception as error:
            problems.append(f"{cell} failed: {error or type(error).__name__}")
            records.append(_record(cell, experiment.model, settings, {}))
            continue
        if metrics["stopped"] == "diverged":
            problems.append(
                f"{cell} diverged in epoch {metrics['epochs']}; as the protocol says, it is "
                f"scored at its best epoch, {metrics['best_epoch']}."
            )
        if lost := [name for name in settings if scores[name]["loss"] is None]:
            problems.append(f"{cell} has outputs that are not finite on {', '.join(lost)}.")
        record = _record(cell, experiment.model, settings, scores)
        records.append(record | {"wandb_config": _cost(metrics)})
    return {
        "metadata": {
            "study_id": f"{now:%Y-%m-%d_%H-%M-%S}",
            "model_config": f"{domain}/{experiment.model}",
            "generated_at_utc": now.isoformat(),
            "n_runs": len(cells),
            "train_seeds": sorted({cell.seed for cell in cells}),
            "heatmap_note": "Each cell is the mean and deviation of the test score over the seeds.",
            "protocol_departures": _departures(experiment, universe, cells),
            "problems": problems,
            "epoch_times_include_waits": shared_gpu,
            "coface": {
                "format": FORMAT,
                "preset": experiment.preset,
                "params": experiment.params,
                "config": experiment.to_json()["config"],
                "universe": asdict(universe),
            },
        },
        "results": records,
    }
