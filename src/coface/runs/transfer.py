"""Start a run from the weights of another."""

from collections.abc import Collection
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from coface.data import Coding, Dataset, Graphs, Split, encode_labels
from coface.data.hyperedges import set_keys
from coface.data.items import pair_keys
from coface.data.membership import Membership, keys_of
from coface.nn import Predictor
from coface.runs.loading import load
from coface.runs.run import Run
from coface.storage import digest
from coface.tasks import AnyTask, Links, Values
from coface.training.checkpoints import to_arrays

#: The parts of a model that belong to its task.
_OF_TASK = ("head.", "scale.", "prior.", "classes", "backbone.early.")


def options_from(start: Any, model: str | None) -> dict[str, Any]:
    """Return the run to start from, and its model. Of an ensemble, that is its first network."""
    run = load(start, "cpu") if isinstance(start, str | Path) else start
    run = getattr(run, "lead", run)
    if model not in (None, own := run.experiment.model):
        raise ValueError(f"Expected the model {own}, as in {run.folder}; got {model}.")
    return {"start_from": run, "model": own}


def settings_from(start: Run) -> dict[str, Any]:
    """Return the settings of its model."""
    config = asdict(start.experiment.config)
    return config | config.get("arguments", {})


def columns_from(
    start: Run, columns: Collection[str], labels: list[str]
) -> tuple[list[str], list[str] | None]:
    """Return the labels and, if the data has all of them, the run's inputs as the only ones."""
    inputs = {feature.name for feature in start.coding.features}
    if labels == ["label"] and "label" not in columns:
        labels = start.coding.task.labels
    return labels, sorted(inputs) if inputs <= set(columns) else None


def weights_digest(start: Run) -> str:
    """Return a hash of the run's weights."""
    return digest(to_arrays(start.model.state_dict()))


def has_same_outputs(start: Run, task: AnyTask) -> bool:
    """Say whether the run predicts these labels already, with all of their classes."""
    theirs = start.coding.task
    if (theirs.name, theirs.level, theirs.labels) != (task.name, task.level, task.labels):
        return False
    known, wanted = (t.columns(np.zeros((1, t.outputs), np.float32)) for t in (theirs, task))
    return wanted.keys() <= known.keys()


def coding_from(start: Run, fitted: Coding) -> Coding:
    """Return the run's coding of the inputs and of the labels, each if it fits the new data."""
    coding, task = fitted, fitted.task
    if has_same_outputs(start, task) and not isinstance(task, Links):
        coding = replace(coding, task=start.coding.task)
        if isinstance(task, Values) and task.blanks is not None:  # They are this data's.
            scale = {"centre": task.centre, "step": task.step, "blanks": task.blanks}
            coding = replace(coding, task=msgspec.structs.replace(coding.task, **scale))
    theirs, ours = ({(f.unit, f.name, f.width) for f in c.features} for c in (start.coding, fitted))
    if theirs == ours:
        coding = replace(coding, features=start.coding.features, rows=start.coding.rows)
    return coding


def take_weights(start: Run, model: Predictor, task: AnyTask) -> int:
    """Copy each weight that has the same name and shape, and return how many numbers that is."""
    theirs, ours = start.model.state_dict(), model.state_dict()
    fresh = () if has_same_outputs(start, task) else _OF_TASK
    taken = {
        name: x
        for name, x in theirs.items()
        if name in ours and ours[name].shape == x.shape and not name.startswith(fresh)
    }
    counts = {name: x.numel() for name, x in model.named_parameters() if name in taken}
    if 2 * len(counts) < len(list(model.parameters())):
        raise ValueError(
            f"Most weights of {start.folder} do not fit this model. Keep its settings, and for "
            "belief its kind of task."
        )
    model.load_state_dict(taken, strict=False)
    return sum(counts.values())


def refuse_leak(start: Run, graphs: Graphs, data: Dataset, split: Split) -> None:
    """Refuse a run that has learnt from labels or links that are now for testing."""
    task, membership = start.coding.task, start.membership
    if membership is None or (task.unit, task.labels) != (data.task.unit, data.task.labels):
        return
    if start.data_digest == graphs.digest and Membership.of(graphs, data, split) == membership:
        return
    if isinstance(task, Links):
        if not isinstance(data.task, Links) or not membership.is_of(graphs, task):
            return
        keys = pair_keys(data.pairs) if data.sets is None else set_keys(data.sets.members)  # type: ignore[arg-type]
        links = keys[split.test.items & (data.targets == 1)]
        seen = ~np.isin(links, keys_of(graphs, membership.test))
    elif not isinstance(data.task, Links) and membership.is_of(
        graphs, task, encode_labels(graphs, task)
    ):
        seen = membership.marks(graphs, data.task, membership.train, membership.validation)
        seen = seen[split.test.items]
    else:
        return
    if seen.any():
        raise ValueError(
            f"{start.folder} has learnt from {seen.sum():,} of the test labels of {graphs.name}, "
            "so the test would mislead. Use its split, or mark a test part that it has not seen."
        )
