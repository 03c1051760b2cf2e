"""`coface.tune`: search for a model's settings with Optuna, and keep the best as a run."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from coface.jobs import Job, Runner
from coface.nn import checks
from coface.runs import Prepared, Run
from coface.runs.folders import DESCRIPTION, claim, earlier, refuse_taken
from coface.runs.planning import AUTO, Options, Plan, plan
from coface.runs.run import STATE
from coface.runs.trained import METRICS, OWN_FILES, WEIGHTS
from coface.runs.trainer import train_run
from coface.search import spaces
from coface.search.trials import Trial, run_trial, study_of
from coface.storage import FORMAT, read_json, write_json
from coface.training.progress import progress_bar
from coface.training.recipe import check_names
from coface.training.runtime import find_device, using_threads

TRIALS, BEST = "trials", "best.json"
#: The trials that are proposed together, unless there are more workers.
_ROUND = 4


def _best(trials: list[Trial]) -> int | None:
    costs = {number: t.cost for number, t in enumerate(trials) if t.cost is not None}
    return min(costs, key=costs.__getitem__, default=None)


def _rounded(settings: dict[str, Any], space: dict[str, Any]) -> dict[str, Any]:
    """Keep three digits of each fraction from a range, so that people can copy the settings."""
    ranges = {name: own for name, own in space.items() if isinstance(getattr(own, "low", 0), float)}
    return settings | {
        name: min(own.high, max(own.low, float(f"{settings[name]:.3g}")))
        for name, own in ranges.items()
    }


def _stored(folder: Path) -> list[Trial]:
    trials: list[Trial] = []
    while trial := Trial.read(folder / str(len(trials))):
        trials.append(trial)
    return trials


def _play_round(folder: Path, runner: Runner, planned: Callable[[dict[str, Any]], Plan]) -> None:
    """Run the trials that wait. Only the best so far keeps its weights."""
    trials, jobs, failed = _stored(folder), {}, {}
    waiting = [number for number, trial in enumerate(trials) if trial.state == "waiting"]
    for number in waiting:
        try:
            work = partial(
                run_trial, planned(trials[number].settings), trials[number], trials[: waiting[0]]
            )
            jobs[number] = Job(work, folder / str(number))
        except ValueError as error:  # These settings do not go together.
            failed[number] = error
    for number, failure in (*failed.items(), *runner.run(jobs)):
        if isinstance(failure, OSError):  # That is no fault of the settings.
            raise failure
        if failure is not None:
            replace(trials[number], state="failed", error=str(failure)).write(folder / str(number))
    for number in set(range(len(trials))) - {_best(_stored(folder))}:
        (folder / str(number) / STATE).unlink(missing_ok=True)


def _search(
    folder: Path,
    count: int,
    space: dict[str, Any],
    seed: int,
    runner: Runner,
    planned: Callable[[dict[str, Any]], Plan],
) -> list[Trial]:
    size = max(_ROUND, len(runner.places))
    with progress_bar("tune", count, show=runner.progress) as advance:
        while True:
            _play_round(folder, runner, planned)
            trials = _stored(folder)
            best = _best(trials)
            advance(len(trials), "" if best is None else f"best {trials[best].score:.4g}")
            if len(trials) >= count:
                return trials
            study = study_of(trials, space, (1000 * seed + len(trials)) % 2**32)
            for number in range(len(trials), min(count, len(trials) + size)):
                # The first trial is the preset, so that tuning cannot lose to it on validation.
                Trial(_rounded(study.ask(space).params, space) if number else {}).write(
                    folder / str(number)
                )


def _make_way(out: Path, best: int) -> None:
    """Remove the run of an earlier winner, if further trials have beaten it."""
    record = out / TRIALS / BEST
    if not record.exists() or read_json(record)["trial"] != best:
        for name in (METRICS, WEIGHTS, STATE, *OWN_FILES, DESCRIPTION):
            (out / name).unlink(missing_ok=True)


def tune(
    data: Any,
    out: str | Path,
    model: str,
    *,
    trials: int = 30,
    space: Mapping[str, Any] | None = None,
    device: str | None = None,
    workers: int | None = None,
    threads: int = 1,
    scheduler: str | None = None,
    progress: bool = True,
    **options: Any,
) -> Run:
    """Search for the settings with the best validation score, and store that model in ``out``.

    Only the winner is tested. Repeating a call continues it, also with more ``trials``.

    Parameters
    ----------
    data : path, name or object
    out : path
        It becomes a run. ``trials/N/trial.json`` has each trial, and ``trials/best.json`` the best.
    model : str
        A name in `coface.models.MODELS`, or ``module:Class``.
    trials : int
        The first has the preset's own settings. One that falls behind is stopped early.
    space : mapping, optional
        Adds to the model's own space, or replaces its ranges. Each setting has a list of values,
        or the pair of its lowest and highest.
    device, workers, threads, scheduler, progress
        See `coface.jobs.Runner`. Trials run in rounds of four, or of ``workers`` if that is more.
    **options
        Others of `coface.train`, with one seed. A setting that you name is not searched.
    """
    checks.at_least(1, trials=trials)
    if model == AUTO:
        raise ValueError(
            "Expected one model to tune, such as ring. auto has no settings to search."
        )
    out = Path(out)
    chosen = Options.of(options | {"model": model}).continuing(out / TRIALS)
    graphs = chosen.read(data, None)

    def planned(settings: dict[str, Any]) -> Plan:
        found = plan(graphs, replace(chosen, settings={**chosen.settings, **settings}), None)
        return found._replace(experiment=found.experiment.accepted())

    first = plan(graphs, chosen, None)
    prepared = Prepared.of(first, find_device("cpu"), first.graphs.digest, None)
    check_names(first.experiment.model, space := dict(space or {}))
    if fixed := space.keys() & chosen.settings.keys():
        raise ValueError(f"Expected `{min(fixed)}` either in the space or as a setting, not both.")
    usual = spaces.default_space(first.experiment, prepared.model.problem)
    space = {name: own for name, own in usual.items() if name not in chosen.settings} | {
        name: spaces.parsed(own) for name, own in space.items()
    }
    distributions, folder = spaces.distributions(space), out / TRIALS
    if not earlier(folder):
        refuse_taken(out, [*OWN_FILES, TRIALS])
    description = prepared.as_run(out).description() | {"kind": "tuning", "space": space}
    with claim(folder, description, {}):
        prepared.introduce(progress)
        with Runner(
            workers, threads, device, scheduler, progress, first.experiment.config.code
        ) as runner:
            found = _search(folder, trials, distributions, chosen.seed, runner, planned)
        if (best := _best(found)) is None:
            raise ValueError(f"Every trial failed. The first: {found[0].error}")
        if errors := [trial.error for trial in found if trial.error]:
            warnings.warn(f"{len(errors)} trials failed. The first: {errors[0]}", stacklevel=2)
        _make_way(out, best)
        states = [trial.state for trial in found]
        summary = {"trial": best, "settings": found[best].settings, "score": found[best].score}
        write_json(
            folder / BEST, {"format": FORMAT} | summary | {s: states.count(s) for s in states}
        )
        with using_threads(threads), warnings.catch_warnings(action="ignore", category=UserWarning):
            winner, state = planned(found[best].settings), folder / str(best) / STATE
            return train_run(winner, out, find_device("cpu" if scheduler else device), state=state)
