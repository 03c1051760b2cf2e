"""The default model: look at the data, race the recipes that suit it, and average the best."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import psutil
import torch

from coface.data import Graphs, Split, split_and_code
from coface.data.leaks import warn_of_leaks
from coface.data.splits import INNER_FOLDS
from coface.jobs import Runner
from coface.liftings import Lifting
from coface.models.config import LIFTING_SETTINGS, ModelConfig
from coface.models.settings import parse_settings
from coface.runs import Ensemble, briefing, outcome
from coface.runs.defaults import lifting_with_cells, situation_of
from coface.runs.ensemble import BLEND, MEMBERS, Lineup
from coface.runs.folders import claim, earlier
from coface.runs.planning import AUTO, Options, select
from coface.runs.question import Question, own_cells
from coface.runs.tables import described
from coface.runs.trained import OWN_FILES
from coface.search.entrants import Entrants, refuse_unknown
from coface.search.portfolio import portfolio
from coface.search.race import Race
from coface.search.standings import conclude
from coface.search.survey import Survey
from coface.training.runtime import memory_limit
from coface.training.stopping import Stopping

#: The settings that make sense for any network. Another one asks for a single network.
FOR_ANY_NETWORK = {"epochs", "monitor", *LIFTING_SETTINGS} - {"edges_per_node"}
#: The work, in estimated seconds of one core. Large data gets that of so many usual members.
_BUDGET, _LARGE_BUDGET = 800, 6
#: With fewer validation items, folds choose the members. They need the smaller number of units.
_SCARCE, _FEWEST_FOR_FOLDS = 200, 25
#: Workers take seconds to start, and so need at least this much estimated work.
_SECONDS_FOR_WORKERS = 10
#: Unless the user names a lifting, one with more faces is left out.
_MOST_FACES = 60_000_000


@dataclass(frozen=True)
class Means:
    """What a call of `coface.train` may use: see there."""

    device: torch.device
    progress: bool = False
    time_limit: float | None = None
    scheduler: str | None = None


def holds_single_runs(out: Path) -> bool:
    """Say whether a folder, or one of its splits or seeds, has a single network."""
    inner = (*out.glob("split-*"), *out.glob("seed-*"), *out.glob("split-*/seed-*"))
    return any(earlier(folder).get("kind") == "run" for folder in (out, *inner))


def is_auto(graphs: Graphs, options: Options, out: Path) -> bool:
    """Say whether to train an ensemble into ``out``."""
    if options.model is not None:
        return options.model == AUTO
    if options.preset != "tuned" or graphs.has_protocol or holds_single_runs(out):
        return False
    return graphs.molecules is not None or options.settings.keys() <= FOR_ANY_NETWORK


def _lifting(question: Question, options: Options) -> Lifting | None:
    """Return the rule for the members that read 2-cells, unless there can be none."""
    named = {key: value for key, value in options.settings.items() if key in LIFTING_SETTINGS}
    complex = question.data.complex
    if named and question.coding.of_hypergraphs:
        raise ValueError(f"Expected no `{min(named)}`: auto reads a hypergraph as it is.")
    if question.coding.of_hypergraphs:
        return None
    if "edges_per_node" in named:
        raise ValueError("Expected a model such as ring with `edges_per_node`: auto keeps edges.")
    if named.get("lifting") == "khop" or "hops" in named:
        raise ValueError("Expected a model such as edgnn with the khop lifting: auto keeps edges.")
    if "max_length" in named:
        named.setdefault("lifting", "ring")
    if (rule := parse_settings(ModelConfig, named).rule).max_rank == 1:
        return None
    if complex.max_rank > 1:
        return own_cells(question.graphs)
    if named:
        return rule
    if situation_of(question.graphs, question.coding.task).is_sampled:
        return None
    try:
        question.coded(Lifting(max_size=_MOST_FACES))
    except ValueError:
        return None
    name: Any = lifting_with_cells(complex, _MOST_FACES)
    return Lifting(name, max_size=_MOST_FACES)


def _needs_folds(survey: Survey, question: Question, split: Split) -> bool:
    """Molecules have priors in place of folds, which would take five times as long."""
    units = np.unique(question.data.units(split)[split.train.items | split.validation.items])
    return survey.held_out < _SCARCE and len(units) >= _FEWEST_FOR_FOLDS and not survey.of_molecules


def _workers(survey: Survey, seconds: float, means: Means) -> Runner:
    """Return a pool that is worth starting for so much work, and that fits in memory."""
    needed = 2**30 + 20_000 * survey.cells[0] * survey.situation.one_graph
    free = min(psutil.virtual_memory().available, memory_limit())
    cores = min(torch.get_num_threads(), max(1, free // needed))
    if means.scheduler:
        return Runner(scheduler=means.scheduler, progress=means.progress)
    cores = cores if seconds > _SECONDS_FOR_WORKERS else 1
    return Runner.on_cores(cores, str(means.device), means.progress)


def _budget(seconds: Sequence[float], cores: int, time_limit: float | None) -> float:
    if time_limit is not None:
        return 2 * cores * time_limit  # The estimates are rough, and the clock has the last word.
    return max(_BUDGET, _LARGE_BUDGET * float(np.median(seconds)))


def _description(
    graphs: Graphs, options: Options, question: Question, means: Means
) -> dict[str, Any]:
    settings = {key: str(value) for key, value in options.settings.items() if key != "epochs"}
    return {
        "kind": "ensemble",
        "data": graphs.digest,
        **{name: getattr(options, name) for name in ("seed", "split", "folds")},
        "layout": graphs.layout,
        "task": question.coding.task,
        "settings": settings,
        "epochs": options.settings.get("epochs"),
        "time_limit": means.time_limit,
    }


def _is_raised(old: int | None, new: int | None) -> bool:
    return (new or math.inf) >= (old or math.inf)


def train_auto(source: Graphs, options: Options, out: Path, means: Means) -> Ensemble:
    """Train the members that ``out`` lacks, on torch's number of threads, and combine them.

    Each member has one thread, so the result does not depend on that number.
    """
    deadline, epochs = time.time() + (means.time_limit or math.inf), None
    if options.preset != "tuned":
        raise ValueError(f"Expected no preset with auto, which has none; got {options.preset!r}.")
    if "epochs" in options.settings:
        epochs = parse_settings(Stopping, {"epochs": options.settings["epochs"]}).epochs
        options = replace(options, settings={**options.settings, "epochs": epochs})
    graphs, task = select(source, replace(options, model=None), {})
    data, split, coding = split_and_code(
        graphs, task, own_cells(graphs), options.split, options.folds
    )
    assert data.targets is not None
    question = Question(graphs, coding, data, np.zeros(0, int))
    survey = Survey.of(question, split, _lifting(question, options))
    has_folds, candidates = _needs_folds(survey, question, split), portfolio(survey)
    refuse_unknown(options.settings, candidates, of_values=task.is_regression)
    entrants = Entrants(source, options, question, split, survey.lifting, has_folds, out)
    seconds = {candidate.name: entrants.seconds(candidate) for candidate in candidates}
    description = _description(graphs, options, question, means) | {"lifting": survey.lifting}
    with claim(out, description, {"epochs": _is_raised}, [*OWN_FILES, BLEND, MEMBERS]):
        if means.progress:
            lifted = question.coded(survey.lifting or own_cells(graphs))
            briefing.brief(graphs, lifted, split, coding, survey.lifting, 0)
        if survey.situation.is_sampled:
            briefing.warn_of_sampling(graphs, data, entrants.plan(candidates[0]).experiment)
        warn_of_leaks(graphs, coding.task, coding.features, data.targets, split.train.items)
        if (out / BLEND).exists() and Lineup.read(out).epochs == epochs:
            return Ensemble.load(out, means.device)
        (out / BLEND).unlink(missing_ok=True)
        outcome.store_split(out, graphs, data, split)
        work = sum(seconds.values()) * (INNER_FOLDS / 2 if has_folds else 1)
        with _workers(survey, work, means) as runner:
            budget = _budget(list(seconds.values()), len(runner.places), means.time_limit)
            race = Race(entrants, runner, means.device, seconds, budget, deadline)
            ensemble = conclude(race, race.run(candidates), epochs)
    described.cache_clear()
    return ensemble
