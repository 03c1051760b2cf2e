"""What a run takes over from the folder of an earlier call."""

import contextlib
from pathlib import Path
from typing import Any

import msgspec

from coface.data import Coding, Graphs, Layout
from coface.runs.folders import earlier
from coface.runs.run import STATE
from coface.runs.trained import METRICS, WEIGHTS
from coface.storage import read_arrays, read_json
from coface.tasks import Task
from coface.training import TrainConfig


def kept_options(out: Path | None) -> tuple[Layout, dict[str, Any]]:
    """Return what stands in for the defaults in a folder from an earlier coface.

    That is the layout to read the data with, and any other options of `coface.train`.
    """
    others = {} if out is None else dict(earlier(out).get("kept", {}))
    others.pop("known_values", None)
    layout = Layout(**{key: others.pop(key) for key in vars(Layout()) if key in others})
    return layout, others


def kept_known_values(out: Path) -> bool | None:
    """Say whether known values are inputs, if ``out`` or a folder around it has kept that."""
    around, inner = [], out
    while inner.name.startswith(("seed-", "split-")):
        inner = inner.parent
        # A comparison has a folder for each model, without a description.
        around.append(earlier(inner) or earlier(inner.parent))
    groups = (own for own in around if own.get("kind") in ("seeds", "splits", "comparison"))
    for own in (earlier(out), *groups):
        if "known_values" in own.get("kept", {}):
            return own["kept"]["known_values"]
    return None


def earlier_coding(out: Path, graphs: Graphs, task: Task, digest: str) -> Coding | None:
    """Return the coding of the run in ``out``, if that had the same data, task and layout.

    Its weights fit that coding, even if this coface or this machine would choose another.
    """
    stored = earlier(out)
    if (stored.get("kind"), stored.get("data")) != ("run", digest):
        return None
    coding = msgspec.convert(stored["coding"], Coding)
    is_same_task = (coding.task.name, coding.task.labels) == (task.name, task.labels)
    is_same_layout = coding.layout == graphs.layout.over(kept_options(out)[0])
    return coding if is_same_task and is_same_layout else None


def _outcome(out: Path) -> dict[str, Any] | None:
    """Return the metrics of the run in ``out``, if it has them and its weights."""
    if (out / METRICS).exists() and (out / WEIGHTS).exists():
        return read_json(out / METRICS)
    return None


def is_finished(out: Path, epochs: int) -> bool:
    """Say whether the run in ``out`` has nothing left to do within so many epochs."""
    done = _outcome(out)
    return done is not None and (done["stopped"] != "epochs" or done["epochs"] == epochs)


def may_change_epochs(out: Path, training: TrainConfig, old: int, new: int) -> bool:
    """Accept more epochs, or a return to those that ended before a longer attempt failed."""
    if training.schedule == "decay":  # Every step's rate depends on the number of epochs.
        return False
    done = _outcome(out)
    return new >= old or (done is not None and new >= done["epochs"])


def drop_later_state(out: Path, epochs: int) -> None:
    """Delete the state of a longer attempt that got past ``epochs``: it cannot be wound back."""
    with contextlib.suppress(OSError, ValueError):
        if len(read_arrays(out / STATE)["epochs"]) > epochs:
            (out / STATE).unlink()
