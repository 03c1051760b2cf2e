"""The results of a challenge, and their standing among the published entries.

``published.csv`` holds the three-seed means of 32 entries to TopoBench's TDL Challenge 2026
(https://github.com/geometric-intelligence/topobench, MIT). The figures belong to their entrants.
"""

from __future__ import annotations

import csv
import functools
from collections import defaultdict
from dataclasses import dataclass
from importlib import resources
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from coface.data.datasets.graphuniverse import COMMUNITIES, SETTINGS, TRIANGLES, Universe
from coface.storage import read_json

METRIC_NAMES = {COMMUNITIES: "accuracy", TRIANGLES: "MSE per triangle"}
_FIELDS = {COMMUNITIES: "test_best_rerun_accuracy", TRIANGLES: "test_mse_by_total_triangles"}


def results_file(path: str | Path) -> Path:
    """Return a folder's ``results.json``, or the path itself if it is no folder."""
    return Path(path) / "results.json" if Path(path).is_dir() else Path(path)


class Standing(NamedTuple):
    """A model's mean scores on some settings. ``ood`` is NaN where it is not known."""

    model: str
    score: float
    ood: float


@functools.cache
def _published() -> dict[tuple[str, str], dict[str, tuple[float, float]]]:
    found: dict[tuple[str, str], dict[str, tuple[float, float]]] = defaultdict(dict)
    text = resources.files("coface.reports").joinpath("published.csv").read_text("utf-8")
    for row in csv.DictReader(text.splitlines()):
        scores = float(row["score"]), float(row["ood"] or "nan")
        found[row["task"], row["model"]][row["setting"]] = scores
    return found


def published(task: str, settings: list[str]) -> list[Standing]:
    """Return the published entries' means over ``settings``, best first."""
    entries = []
    for (their_task, model), scores in _published().items():
        if their_task == task:
            score, ood = np.mean([scores[setting] for setting in settings], 0)
            # Their OOD means cover all other settings, so they say nothing about a subset.
            entries.append(
                Standing(model, score, ood if len(settings) == len(SETTINGS) else np.nan)
            )
    return sorted(entries, key=lambda entry: entry.score, reverse=task == COMMUNITIES)


@dataclass(repr=False)
class Grid:
    """The contents of a ``results.json`` in the official layout."""

    metadata: dict[str, Any]
    runs: list[dict[str, Any]]

    def __repr__(self) -> str:
        return f"Grid({self.name}, {len(self.runs)} runs)"

    @classmethod
    def read(cls, path: str | Path) -> Grid:
        """Read a ``results.json``, or the one in a folder."""
        content = read_json(results_file(path))
        if not content.get("results") or "metadata" not in content:
            raise ValueError(f"Expected {path} to hold a challenge's metadata and results.")
        return cls(content["metadata"], content["results"])

    @property
    def name(self) -> str:
        """The model, and its preset."""
        model = self.metadata["model_config"].partition("/")[2]
        preset = self.metadata.get("coface", {}).get("preset")
        return f"{model} ({preset})" if preset else model

    @property
    def departures(self) -> list[str]:
        """How the grid differs from the protocol."""
        return self.metadata.get("protocol_departures", [])

    @property
    def caveats(self) -> list[str]:
        """What a reader of the scores and the times must know."""
        notes = []
        if self.departures:
            notes.append(f"Differs from the official protocol: {'; '.join(self.departures)}.")
        if self.metadata.get("epoch_times_include_waits"):
            notes.append("Runs shared a GPU, so the times of epochs include waits for each other.")
        return notes

    @property
    def problems(self) -> list[str]:
        """A line for each run that failed or diverged."""
        return self.metadata.get("problems", [])

    @property
    def tasks(self) -> list[str]:
        """The tasks that were run."""
        return list(dict.fromkeys(run["experiment"] for run in self.runs))

    @property
    def settings(self) -> list[str]:
        """The settings that were run."""
        return list(dict.fromkeys(run["run_slug"] for run in self.runs))

    @property
    def comparable(self) -> bool:
        """Whether the graphs are those that the published entries were tested on."""
        return Universe(**self.metadata.get("coface", {}).get("universe", {})) == Universe()

    def scores(self, task: str) -> NDArray:
        """Return the test scores, ``[trained on, tested on, seed]``, with NaN for a failed run."""
        settings, seeds = self.settings, self.metadata["train_seeds"]
        scores = np.full((len(settings), len(settings), len(seeds)), np.nan)
        for run in (run for run in self.runs if run["experiment"] == task):
            tests = run["ood_test"] | {run["run_slug"]: run}
            row = [tests.get(setting, {}).get(_FIELDS[task]) for setting in settings]
            place = settings.index(run["run_slug"]), slice(None), seeds.index(run["train_seed"])
            scores[place] = np.array(row, float)
        return scores

    def by_setting(self, task: str) -> tuple[NDArray, NDArray]:
        """Return each run's own score and its mean on the other settings, ``[settings, seeds]``."""
        scores, count = self.scores(task), len(self.settings)
        own = np.eye(count, dtype=bool)
        if count == 1:
            return scores[own], np.full_like(scores[own], np.nan)
        return scores[own], scores[~own].reshape(count, count - 1, -1).mean(1)

    def standing(self, task: str) -> Standing:
        """Return the mean scores. One failed run makes them NaN: it is never averaged away."""
        return Standing(self.name, *(float(scores.mean()) for scores in self.by_setting(task)))

    def count_fit(self, setting: str) -> float | None:
        """Return the triangle score of least squares on the numbers of cells, with no network."""
        own = (run for run in self.runs if run["run_slug"] == setting and "count_fit" in run)
        return next((run["count_fit"] for run in own), None)

    def why_no_rank(self, task: str) -> str | None:
        """Say what keeps a task's score from a place among the published entries, if anything."""
        if np.isnan(self.standing(task).score):
            return "a run has no score"
        if not self.comparable:
            return "not the protocol's graphs"
        readout = self.metadata.get("coface", {}).get("config", {}).get("readout")
        if task == TRIANGLES and readout == "fitted_counts":
            return "the score is that of a fit to the numbers of cells, not of the network"
        return None

    def rank(self, task: str) -> int | None:
        """Return the place among the published entries on these settings: see `why_no_rank`."""
        if self.why_no_rank(task):
            return None
        score, sign = self.standing(task).score, 1 if task == COMMUNITIES else -1
        return 1 + sum(
            sign * entry.score > sign * score for entry in published(task, self.settings)
        )
