"""Train the candidates cheapest first, and give further work only to those that do well."""

import math
import time
import warnings
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
from numpy.typing import NDArray

from coface.data.splits import INNER_FOLDS
from coface.jobs import Runner
from coface.runs.blend import Blend, best_weights, scaled_errors
from coface.runs.ensemble import as_outputs, member_folder
from coface.runs.members import TABLE_MODELS, Member, load_member
from coface.runs.trained import WEIGHTS
from coface.search.entrants import Entrants
from coface.search.portfolio import Candidate
from coface.training.scoring import scores
from coface.training.stopping import ERRORS

#: A finalist's squared error exceeds the least by at most this share, or it adds to the best mix.
_CLOSE, _USEFUL_WEIGHT = 0.03, 0.1
#: Within this share after one fold, a candidate gets the others. So does one of so few seconds.
_HOPEFUL, _QUICK = 0.1, 2.0
#: Under a time limit, a finalist gets at most so many seeds.
_MOST_COPIES = 10
#: What a member raises if it diverges, refuses the data, or does not fit in memory.
_UNSUITED = FloatingPointError, ValueError, MemoryError, ChildProcessError


def surplus(errors: NDArray, others: NDArray) -> tuple[float, float]:
    """Compare two models' ``[items, columns]`` errors.

    Returns
    -------
    mean, error : float
        How much larger the first one's squared error is, and the standard error of that.
    """
    differences = np.square(errors).sum(1) - np.square(others).sum(1)
    return float(differences.mean()), float(differences.std() / math.sqrt(len(differences)))


def _within(errors: dict[str, NDArray], reach: float) -> set[str]:
    """Return the members whose squared error may exceed the least by no more than a share."""
    best = min(errors.values(), key=lambda own: np.square(own).sum())
    gaps = {name: surplus(own, best) for name, own in errors.items()}
    margin = reach * np.square(best).sum(1).mean()
    return {name for name, (mean, error) in gaps.items() if mean - error <= margin}


@dataclass
class Race:
    """The members so far, and what they predict for their validation items.

    Attributes
    ----------
    entrants : Entrants
    runner : Runner
    device : torch.device
        Where this process applies the members.
    seconds : dict
        By name, the estimated time of one copy on one core.
    budget : float
        How many of those seconds are left to spend.
    deadline : float
        A `time.time`.
    members, values : dict
        By name, a list with an entry for each copy.
    """

    entrants: Entrants
    runner: Runner
    device: torch.device
    seconds: dict[str, float]
    budget: float
    deadline: float = math.inf
    members: dict[str, list[Member]] = field(default_factory=dict)
    values: dict[str, list[NDArray]] = field(default_factory=dict)

    def run(self, candidates: Sequence[Candidate]) -> list[Candidate]:
        """Hold the race, and return the finalists."""
        waiting = sorted(candidates, key=lambda c: self.seconds[c.name])
        while wave := self._affordable([c for c in waiting if self._is_due(c)]):
            self._train([(candidate, 0) for candidate in wave])
            waiting = [c for c in waiting if c not in wave]
        trained = [candidate for candidate in candidates if candidate.name in self.members]
        if not self.entrants.has_folds:
            finalists, worthy = self._best(trained, _CLOSE), self._worth_their_time(trained)
            self._train(self._further_seeds([c for c in finalists if c in worthy]))
            return self._leaders(finalists)
        # One fold says little, so it drops only what is far behind and slow.
        hopeful = self._best(trained, _HOPEFUL)
        hopeful = [c for c in trained if c in hopeful or self.seconds[c.name] < _QUICK]
        hopeful = self._worth_their_time(hopeful)
        self._train([(c, fold) for fold in range(1, INNER_FOLDS) for c in hopeful])
        return self._leaders(self._best(hopeful, _CLOSE))

    def held_out(self, copies: int = 1) -> NDArray:
        """Return the validation items that go with `validated` for so many copies."""
        folds = range(copies if self.entrants.has_folds else 1)
        parts = (self.entrants.split_of(fold).validation for fold in folds)
        return np.concatenate([np.flatnonzero(part.items) for part in parts])

    def validated(self, name: str, copies: int | None = None) -> NDArray:
        """Return what the first copies of a member predict for items that they were not taught."""
        values = self.values[name][:copies]
        return np.concatenate(values) if self.entrants.has_folds else np.mean(values, 0)

    def common_copies(self, names: Iterable[str]) -> int:
        """Return how many copies all of some members have."""
        return min(len(self.members[name]) for name in names)

    def errors(self, names: Collection[str]) -> dict[str, NDArray]:
        """Return the `scaled_errors` of some members, on their `common_copies`."""
        data, copies = self.entrants.question.data, self.common_copies(names)
        assert data.targets is not None
        values = np.stack([self.validated(name, copies) for name in names])
        truth = data.task.as_values(data.targets[self.held_out(copies)])
        errors = scaled_errors(values, truth, are_shares=not data.task.is_regression)
        return dict(zip(names, errors, strict=True))

    def _is_due(self, candidate: Candidate) -> bool:
        if not (candidate.after and self.members):
            return not candidate.after
        return not _within(self.errors(self.members), candidate.reach).isdisjoint(candidate.after)

    def _affordable(self, due: list[Candidate]) -> list[Candidate]:
        """Take what the budget allows, and one network in any case."""
        wave: list[Candidate] = []
        for candidate in due:
            is_first = not self.members and not _networks(wave) and bool(_networks([candidate]))
            is_in_time = not self.members or time.time() < self.deadline
            # With folds, a finalist needs them all.
            needed = self.seconds[candidate.name] * (INNER_FOLDS if self.entrants.has_folds else 1)
            if is_first or candidate.prior or (needed <= self.budget and is_in_time):
                wave.append(candidate)
                self.budget -= self.seconds[candidate.name]
        return wave

    def _best(self, trained: list[Candidate], reach: float) -> list[Candidate]:
        """Keep those that are within reach of the best, and those that add to the best mix."""
        errors = self.errors([candidate.name for candidate in trained])
        close, weights = _within(errors, reach), best_weights(np.stack(list(errors.values())))
        pairs = zip(trained, weights, strict=True)
        return [c for c, weight in pairs if c.prior or c.name in close or weight > _USEFUL_WEIGHT]

    def _worth_their_time(self, trained: list[Candidate]) -> list[Candidate]:
        """Leave out one that takes longer than all the others together, unless it is the best."""
        errors = self.errors([candidate.name for candidate in trained])
        best = min(errors, key=lambda name: np.square(errors[name]).sum())
        most = max(_QUICK, sum(self.seconds[name] for name in errors) / 2)
        most = most if self.deadline == math.inf else math.inf  # The user has granted the time.
        return [c for c in trained if c.name == best or self.seconds[c.name] <= most]

    def blend(self, finalists: Sequence[Candidate]) -> tuple[Blend, NDArray, NDArray]:
        """Weigh some members. Also return their `validated` values, and the items of those."""
        data, prior = self.entrants.question.data, {c.name: c.prior or 1.0 for c in finalists}
        assert data.targets is not None
        # A time limit can leave some without their last folds.
        copies = self.common_copies(prior) if self.entrants.has_folds else None
        values = np.stack([self.validated(name, copies) for name in prior])
        truth = data.task.as_values(data.targets[items := self.held_out(copies or 1)])
        blend = Blend.fit(values, truth, prior, are_shares=not data.task.is_regression)
        return blend, values, items

    def _cost(self, members: Sequence[Candidate]) -> float:
        """Return the validation score of their blend, turned so that less is better."""
        data, (blend, values, items) = self.entrants.question.data, self.blend(members)
        metric = self.entrants.options.settings.get("monitor", data.task.monitor)
        score = scores(as_outputs(data.task, blend(values)[0], items), data, only=metric)[metric]
        return math.inf if math.isnan(score) else score if metric in ERRORS else -score

    def _leaders(self, finalists: list[Candidate]) -> list[Candidate]:
        """Drop the last by the score that counts, if that gains: weights know only errors."""
        if finalists[0].prior:
            return finalists
        ranked = sorted(finalists, key=lambda candidate: self._cost([candidate]))
        # One alone would have no uncertainty. Of equals, the larger group wins.
        return min((ranked[:n] for n in range(len(ranked), 1, -1)), key=self._cost, default=ranked)

    def _further_seeds(self, finalists: list[Candidate]) -> list[tuple[Candidate, int]]:
        errors, wanted = self.errors(self.members), []
        best_first = sorted(_networks(finalists), key=lambda c: np.square(errors[c.name]).sum())
        for copy in range(1, _MOST_COPIES):
            for candidate in best_first:
                is_wanted = copy < candidate.copies or self.deadline < math.inf
                if is_wanted and self.seconds[candidate.name] <= self.budget:
                    wanted.append((candidate, copy))
                    self.budget -= self.seconds[candidate.name]
        return wanted

    def _train(self, wanted: list[tuple[Candidate, int]]) -> None:
        """Train some copies, and note what those that finish predict."""
        needed = [] if self.members else _networks(candidate for candidate, _ in wanted)[:1]
        # Against the clock, the cheapest go first. Otherwise the longest do, so that no core idles.
        longest_first = sorted(wanted, key=lambda pair: -self.seconds[pair[0].name])
        jobs = {
            (c.name, copy): self.entrants.job(c, copy, self.deadline, is_needed=c in needed)
            for c, copy in (wanted if self.deadline < math.inf else longest_first)
        }
        failed = self.runner.complete("auto", jobs)
        for candidate, copy in wanted:
            if (error := failed.get((candidate.name, copy))) is None:
                self._note(candidate.name, copy)
            elif candidate in needed or not isinstance(error, _UNSUITED):
                raise error
            else:
                warnings.warn(f"auto goes on without {candidate.name}: {error}", stacklevel=2)

    def _note(self, name: str, copy: int) -> None:
        folder = member_folder(self.entrants.folder, name, copy)
        if (folder / WEIGHTS).exists() and copy == len(self.members.get(name, ())):
            member, split = load_member(folder, self.device), self.entrants.split_of(copy)
            question = self.entrants.question.scoring(split.validation, split.train.items)
            values = question.in_turns(member.expected)
            self.members.setdefault(name, []).append(member)
            self.values.setdefault(name, []).append(values)


def _networks(candidates: Iterable[Candidate]) -> list[Candidate]:
    return [candidate for candidate in candidates if candidate.model not in TABLE_MODELS]
