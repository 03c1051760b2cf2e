"""The end of a race: weigh the finalists, test the result, and store it with a leaderboard."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from coface.runs import Ensemble, outcome
from coface.runs.ensemble import Lineup, as_outputs, values_of
from coface.runs.members import LABEL_TREES, Copies, NetworkMember
from coface.runs.planning import AUTO
from coface.runs.trained import CALIBRATION, DIAGNOSTICS, METRICS
from coface.search.portfolio import WITHOUT_CELLS, Candidate
from coface.search.race import Race, surplus
from coface.storage import write_json
from coface.training import scoring


def _cells_verdict(race: Race) -> dict[str, str] | None:
    """Compare the best member that reads 2-cells and has a twin without them, with that twin."""
    errors = race.errors(race.members)
    twinned = [name for name in errors if name + WITHOUT_CELLS in errors]
    if race.entrants.lifting is None and race.entrants.graphs.hyperedges is None:
        return {"verdict": "none"}
    if not twinned:
        return None
    name = min(twinned, key=lambda name: np.square(errors[name]).sum())
    mean, error = surplus(*race.errors([name, name + WITHOUT_CELLS]).values())
    verdict = "unclear" if abs(mean) <= 2 * error else "helped" if mean < 0 else "hurt"
    return {"verdict": verdict, "with": name, "without": name + WITHOUT_CELLS}


def _leaderboard(
    race: Race, ensemble: Ensemble, tested: dict[str, NDArray], first: str
) -> list[dict[str, Any]]:
    data, rows = race.entrants.question.data, []
    test_items = np.flatnonzero(race.entrants.split.test.items)

    def scores(values: NDArray, items: NDArray) -> dict[str, float]:
        found = scoring.scores(as_outputs(data.task, values, items), data)
        return {first: found[first]} | found

    for name, copies in race.members.items():
        row = {"name": name, "weight": ensemble.blend.weights.get(name, 0.0), "copies": len(copies)}
        row["validation"] = scores(race.validated(name), race.held_out(len(copies)))
        row["test"] = scores(tested[name], test_items)
        rows.append(row | {"seconds": Copies(copies).seconds})
    return sorted(rows, key=lambda row: -row["weight"])


def conclude(race: Race, finalists: Sequence[Candidate], epochs: int | None) -> Ensemble:
    """Store the ensemble of the finalists. The test part is looked at only once it is fixed."""
    entrants, errors = race.entrants, race.errors(race.members)
    folder, split, question = entrants.folder, entrants.split, entrants.question
    data, task = question.data, question.data.task
    blend, values, items = race.blend(finalists)
    names = list(blend.weights)
    runs = {n: m[0].run for n, m in race.members.items() if isinstance(m[0], NetworkMember)}
    lead = min(runs, key=lambda name: np.square(errors[name]).sum())
    members = {name: Copies(copies) for name, copies in race.members.items()}
    ensemble = Ensemble(folder, {name: members[name] for name in names}, blend, runs[lead])
    means, deviations = blend(values)
    validated = as_outputs(task, means, items)
    outcome.calibrate(ensemble, data, validated, deviations, folder / CALIBRATION)

    test_items = np.flatnonzero(split.test.items)
    test = question.scoring(split.test, data.known_at_test(split))
    alone = dict(zip(members, values_of(members.values(), test), strict=True))
    tested = as_outputs(task, blend(np.stack([alone[name] for name in names]))[0], test_items)
    outcome.store_diagnostics(ensemble, data, tested, folder / DIAGNOSTICS)
    metrics = outcome.scores(ensemble, data, split, validated, tested) | {"model": AUTO}
    metrics |= outcome.costs_of_several(ensemble.networks or [ensemble.lead])
    if any(finalist.model == LABEL_TREES for finalist in finalists):
        metrics["label_inputs"] = True
    metrics["members"] = _leaderboard(race, ensemble, alone, next(iter(metrics["test"])))
    extras = {
        "inner_folds": entrants.has_folds and race.common_copies(names),
        "cells": _cells_verdict(race),
    }
    write_json(folder / METRICS, metrics | {key: value for key, value in extras.items() if value})
    copies = {name: len(race.members[name]) for name in names}
    Lineup(blend, copies, lead, epochs).write(folder)
    return ensemble
