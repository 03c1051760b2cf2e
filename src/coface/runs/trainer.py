"""Train one model on a data set, into a folder."""

import math
import shutil
from functools import partial
from pathlib import Path

import torch

from coface.runs import outcome, resuming
from coface.runs.folders import Extensions, claim
from coface.runs.planning import Plan
from coface.runs.prepared import Prepared
from coface.runs.run import STATE, Run
from coface.runs.trained import OWN_FILES
from coface.storage import replacing
from coface.training import fit
from coface.training.progress import progress_bar
from coface.training.stopping import History


def train_run(
    planned: Plan,
    out: Path,
    device: torch.device,
    progress: bool = False,
    *,
    deadline: float = math.inf,
    state: Path | None = None,
) -> Run:
    """Carry out one experiment in ``out``, or as much of it as remains.

    Training ends at the ``deadline``, a `time.time`. It goes on from any ``state`` file.
    """
    digest = planned.graphs.digest
    coding = resuming.earlier_coding(out, planned.graphs, planned.task, digest)
    prepared = Prepared.of(planned, device, digest, coding)
    run, training = prepared.as_run(out), prepared.experiment.training
    may_change: Extensions = {
        "epochs": partial(resuming.may_change_epochs, out, training),
        "signals": lambda old, new: not old,  # An earlier coface did not name them.
    }
    with claim(out, run.description(), may_change, OWN_FILES):
        prepared.introduce(progress)
        outcome.store_split(out, prepared.graphs, prepared.data, prepared.split)
        if resuming.is_finished(out, training.epochs):
            return Run.load(out, device)
        resuming.drop_later_state(out, training.epochs)
        if state is not None and state.exists():
            with replacing(out / STATE) as copy:
                shutil.copyfile(state, copy)
        history = _fit(prepared, out / STATE, progress, deadline)
        outcome.store(run, prepared.graphs, prepared.data, prepared.split, history)
        if history.stopped(training) != "epochs" or training.schedule == "decay":
            (out / STATE).unlink()  # Nothing can continue from it.
    return run


def _fit(prepared: Prepared, state: Path, progress: bool, deadline: float) -> History:
    experiment = prepared.experiment
    with progress_bar(experiment.model, experiment.training.epochs, show=progress) as advance:

        def show(history: History) -> None:
            advance(len(history.epochs), f"{history.monitor} {history.epochs[-1].score:.4g}")

        return fit(
            prepared.model,
            prepared.data,
            prepared.split,
            experiment.training,
            averaging=experiment.config.averaging,
            seed=experiment.seed,
            checkpoint=state,
            on_epoch=show,
            deadline=deadline,
        )
