"""What a finished run stores: its split, its weights and its metrics."""

import math
import statistics
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from coface.data import Dataset, Graphs, Split
from coface.data.membership import Membership
from coface.runs.run import Run
from coface.runs.trained import CALIBRATION, DIAGNOSTICS, METRICS, SPLIT, WEIGHTS, Trained
from coface.storage import FORMAT, check_replaceable, replacing, write_json
from coface.tasks.intervals import is_clearly_apart, score_intervals
from coface.training import scoring
from coface.training.checkpoints import save_weights
from coface.training.scoring import Outputs, Pooled
from coface.training.stopping import ERRORS, Epoch, History


def store_split(folder: Path, graphs: Graphs, data: Dataset, split: Split) -> None:
    """Write the ids of each part, unless they are there or are the challenge's."""

    def is_ours(path: Path) -> bool:
        with path.open("rb") as file:
            return file.read(10) == b'{"format":'

    check_replaceable(path := folder / SPLIT, "split", is_ours)
    is_fixed = graphs.has_protocol and data.task.level != "link"
    if not is_fixed and not path.exists():
        write_json(
            path, {"format": FORMAT} | vars(Membership.of(graphs, data, split)), compact=True
        )


def store(run: Run, graphs: Graphs, data: Dataset, split: Split, history: History | None) -> None:
    """Calibrate the run, and write its weights and its metrics.

    None of the files takes its place until all are written.
    """
    with ExitStack() as stack:
        names = METRICS, WEIGHTS, *(() if graphs.has_protocol else (CALIBRATION, DIAGNOSTICS))
        paths = {name: stack.enter_context(replacing(run.folder / name)) for name in names}
        save_weights(paths[WEIGHTS], run.model)
        tested = run.outputs(data, split.test, data.known_at_test(split))
        validated = run.outputs(data, split.validation, split.train.items)
        if not graphs.has_protocol:
            calibrate(run, data, validated, None, paths[CALIBRATION])
            store_diagnostics(run, data, tested, paths[DIAGNOSTICS])
        found = scores(run, data, split, validated, tested, with_intervals=not graphs.has_protocol)
        write_json(paths[METRICS], found | _costs(run, history))


def calibrate(
    run: Trained, data: Dataset, validated: Outputs, deviations: NDArray | None, path: Path
) -> None:
    """Give a model the calibration that its outputs on validation data call for, and write it."""
    outputs, targets, _ = Pooled.of(validated, data)
    metric = run.experiment.metric
    run.calibration = run.coding.task.calibrated(outputs, targets, deviations, metric)
    write_json(path, {"format": FORMAT, "task": run.calibration})


def store_diagnostics(run: Trained, data: Dataset, tested: Outputs, path: Path) -> None:
    """Write what a report draws of the test part."""
    outputs, targets, _ = Pooled.of(tested, replace(data, task=run.task))
    labels = run.task.diagnostics(outputs, targets) if np.isfinite(outputs).all() else {}
    write_json(path, {"format": FORMAT, "labels": labels}, compact=True)


def scores(
    run: Trained,
    data: Dataset,
    split: Split,
    validated: Outputs,
    tested: Outputs,
    *,
    with_intervals: bool = True,
) -> dict[str, Any]:
    """Return the first half of ``metrics.json``, given the outputs on the two held-out parts."""
    assert data.targets is not None
    task, test = run.task, run.score_outputs(tested, data)
    constant = torch.from_numpy(task.constant(data.targets[split.train.items]))
    blind = [(constant.repeat(len(items), 1), items) for _, items in tested]
    baseline = scoring.scores(blind, data, run.experiment.training.loss_on(task))
    outputs, targets, _ = Pooled.of(tested, replace(data, task=task))
    units = data.units(split)[np.concatenate([items for _, items in tested])]
    first: Any = next(name for name in test if name != "loss")
    constants = Pooled.of(blind, data).outputs

    def lead(rows: Any) -> float:
        trivial = data.task.measure(first, constants[rows], targets[rows])
        own = task.measure(first, outputs[rows], targets[rows])
        # An error goes by its share: a few huge values make the baseline's own size uncertain.
        return own / trivial - 1 if first in ERRORS and trivial else own - trivial

    with np.errstate(over="ignore", invalid="ignore"):
        others: dict[str, Any] = {"test_by_label": task.scores_by_label(outputs, targets)}
        others["thresholds"] = task.thresholds
        if with_intervals:
            others["test_interval"] = score_intervals(task, outputs, targets, units)
            others["near_baseline"] = not is_clearly_apart(lead, units, targets.size)
    return {
        "format": FORMAT,
        "model": run.experiment.model,
        "task": task.name,
        "test": test,
        "validation": run.score_outputs(validated, data),
        "baseline": {name: baseline[name] for name in test},
        **{key: value for key, value in others.items() if value},
    }


def doubt(metrics: Mapping[str, Any]) -> str | None:
    """Say so if the first test score is no better than the baseline's, or not surely better."""
    name, score = next(iter(metrics["test"].items()))
    trivial = metrics.get("baseline", {}).get(name)
    if score is None or trivial is None or math.isnan(score + trivial):
        return None
    is_better = score < trivial if name in ERRORS else score > trivial
    if is_better and not metrics.get("near_baseline"):
        return None
    verdict = "may be no better" if is_better else "is no better"
    return (
        f"The model {verdict} than ignoring its input: its test {name} is {score:.3g}, and "
        f"always giving the same answer gets {trivial:.3g}."
    )


def costs_of_several(runs: Sequence[Run]) -> dict[str, Any]:
    """Return the second half of ``metrics.json`` for networks that predict together."""
    found = [run.metrics for run in runs]
    endings = [metrics["stopped"] for metrics in found]
    summed = "parameters", "trainable_parameters", "seconds_per_epoch"
    return {key: sum(metrics[key] for metrics in found) for key in summed} | {
        "label_inputs": any(metrics["label_inputs"] for metrics in found),
        "epochs": max(metrics["epochs"] for metrics in found),
        "stopped": "diverged" if "diverged" in endings else endings[0],
    }


def _costs(run: Run, history: History | None) -> dict[str, Any]:
    training, weights = run.experiment.training, list(run.model.parameters())
    facts = {
        "parameters": sum(x.numel() for x in weights),
        "trainable_parameters": sum(x.numel() for x in weights if x.requires_grad),
        "label_inputs": training.label_inputs,
    }
    if history is None:
        return facts | {"epochs": 0, "seconds_per_epoch": 0.0, "stopped": "saved"}
    assert history.best is not None
    return facts | {
        "epochs": len(history.epochs),
        "best_epoch": history.best + 1,
        "stopped": history.stopped(training),
        "seconds_per_epoch": statistics.median(epoch.seconds for epoch in history.epochs),
        "monitor": history.monitor,
        "history": dict(zip(Epoch._fields, zip(*history.epochs, strict=True), strict=True)),
    }
