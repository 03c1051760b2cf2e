"""`coface.train`: from a user's arguments to one run, an ensemble, or one of those per seed."""

import math
import operator
import time
import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from coface.nn import checks
from coface.runs.ensemble import Ensemble
from coface.runs.folders import claim, has_more
from coface.runs.outcome import doubt
from coface.runs.planning import Options, plan
from coface.runs.repeats import Repeats, in_folders, summarise
from coface.runs.run import Run
from coface.runs.trained import Trained
from coface.runs.trainer import train_run
from coface.search.auto import Means, is_auto, train_auto
from coface.training.runtime import find_device, using_threads


class WeakModelWarning(Warning):
    """A trained model is not clearly better than ignoring its input."""


def train(
    data: Any,
    out: str | Path,
    model: str | None = None,
    *,
    preset: str = "tuned",
    task: str | None = None,
    label: str | Sequence[str] = "label",
    features: Sequence[str] | None = None,
    exclude: Sequence[str] = (),
    metric: str | None = None,
    seed: int | Sequence[int] = 42,
    split: int = 0,
    folds: int | None = None,
    start_from: Run | Ensemble | str | Path | None = None,
    time_limit: float | None = None,
    scheduler: str | None = None,
    device: str | None = None,
    threads: int | None = None,
    progress: bool = True,
    **settings: Any,
) -> Any:
    """Train a model, test it, and store all that prediction needs in the folder ``out``.

    Repeating a call continues it. The result is a `Run`, an `Ensemble` for "auto", or `Repeats`
    for a list of seeds.

    Parameters
    ----------
    data : path, name or object
        Anything that `coface.read` reads.
    out : path
    model : str, optional
        A name in `coface.models.MODELS`, or ``module:Class`` for a backbone of your own. By
        default "auto", which tries several models and averages the best. "single" is one network:
        "belief", or "gcn" for graph classes and for node classes in a single graph with 256
        features or more. That is also the default if you name a preset, or a setting of one
        network such as ``width``.
    preset : str
    task : str, optional
        One of `coface.data.labels.TASKS`. By default it is inferred from the labels.
    label : str or sequence of str
        The columns to predict. Each may have gaps of its own.
    features, exclude : sequence of str, optional
        The columns that are inputs, by default all others, and columns to leave out.
    metric : str, optional
        The score that chooses the epoch and is reported first, such as "f1". With "mae", the loss
        is the absolute error too.
    seed : int or sequence of int
        Drives the initial weights, the shuffling, dropout and the channel; never the split.
    split, folds : int
        Which stored split to use or, if there is none, which seeded 70/15/15 split. With
        ``folds``, the number of the test fold.
    start_from : Run, Ensemble or path, optional
        Start from that run's model, settings and weights. A new task gets a new head.
    time_limit : float, optional
        The seconds of training for each seed. By default the data sets the work, so results repeat.
    scheduler : str, optional
        For "auto": the address of a Dask scheduler, whose workers then train the members.
    device, threads
        By default the GPU if there is one, and torch's number of threads.
    progress : bool
        Print the inputs, and show a progress bar.
    **settings
        Fields of the model's config or of `TrainConfig`, such as ``width=32, epochs=50``; or
        ``params="30k"``, which chooses the width that gives about so many parameters. Fields of
        `coface.data.Layout`, such as ``source_column="payer"``, say how to read the data.
    """
    named: dict[str, Any] = {
        "model": model,
        "preset": preset,
        "task": task,
        "label": label,
        "metric": metric,
    }
    named |= {"features": features, "exclude": exclude, "start_from": start_from}
    options, out = Options.of(named | {"split": split, "folds": folds} | settings), Path(out)
    if time_limit is not None and not 0 < time_limit < math.inf:
        raise ValueError(f"Expected a time limit of more than 0 seconds, got {time_limit}.")
    graphs, means = (
        options.read(data, out),
        Means(find_device(device), progress, time_limit, scheduler),
    )
    is_ensemble = is_auto(graphs, options, out)
    if scheduler is not None and not is_ensemble:
        raise ValueError("Expected no scheduler for one network: it serves auto, compare and tune.")

    def with_seed(seed: int, folder: Path) -> Trained:
        seeded = replace(options.continuing(folder), seed=seed)
        if is_ensemble:
            return train_auto(graphs, seeded, folder, means)
        deadline = time.time() + (time_limit or math.inf)
        planned = plan(graphs, seeded, folder)
        return train_run(planned, folder, means.device, progress, deadline=deadline)

    with using_threads(threads):
        is_one = not isinstance(seed, Iterable)
        result = with_seed(seed, out) if is_one else _with_seeds(seed, out, with_seed)  # type: ignore[arg-type]
    if message := doubt(result.metrics):
        warnings.warn(message, WeakModelWarning, stacklevel=2)
    return result


def _with_seeds(given: Iterable[int], out: Path, work: Callable[[int, Path], Trained]) -> Repeats:
    seeds = sorted(map(operator.index, set(given)))
    if not seeds:
        raise ValueError("Expected at least one seed.")
    checks.at_least(0, seed=seeds[0])
    with claim(out, {"kind": "seeds", "seeds": seeds}, {"seeds": has_more}):
        runs = in_folders(out, "seed", seeds, work)
        summarise(out, runs, seeds=seeds)
    return Repeats(out, runs)
