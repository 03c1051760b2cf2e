"""Several trained models that predict together."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import torch
from numpy.typing import NDArray

from coface.data import Graphs
from coface.liftings import Lifting
from coface.nn import Predictor
from coface.runs.blend import Blend
from coface.runs.folders import describe
from coface.runs.held_out import Scored
from coface.runs.members import Copies, Member, NetworkMember, load_member
from coface.runs.question import Question, own_cells
from coface.runs.run import Run
from coface.runs.trained import Estimates, Trained, stored_calibration
from coface.storage import FORMAT, read_json, write_json
from coface.tasks import AnyTask, Task
from coface.training.scoring import Outputs

MEMBERS, BLEND = "members", "ensemble.json"
#: A molecule's descriptors take 9 kB.
_GRAPHS_AT_ONCE = 10_000


def member_folder(folder: Path, name: str, copy: int) -> Path:
    """Return where a copy of a member lives in an ensemble's folder."""
    return folder / MEMBERS / (f"{name}.{copy}" if copy else name)


def as_outputs(task: Task, values: NDArray, items: NDArray) -> Outputs:
    """Turn `coface.tasks.Task.expected` of some items into what is scored."""
    return [(torch.from_numpy(task.from_expected(values)), items)]


def values_of(members: Iterable[Member], question: Question) -> NDArray:
    """Return ``[members, items, columns]``."""
    members, blocks = list(members), [question.items]
    if question.coding.task.level == "graph":
        blocks = np.split(blocks[0], range(_GRAPHS_AT_ONCE, len(blocks[0]), _GRAPHS_AT_ONCE))
    found = [[part.in_turns(m.expected) for m in members] for part in map(question.about, blocks)]
    return np.concatenate(found, axis=1)


@dataclass(frozen=True)
class Lineup:
    """The contents of ``ensemble.json``.

    Attributes
    ----------
    blend : Blend
    copies : dict
        How many each member has.
    lead : str
        The name of the best network.
    epochs : int, optional
        The most that any network was allowed.
    """

    blend: Blend
    copies: dict[str, int]
    lead: str
    epochs: int | None

    @classmethod
    def read(cls, folder: Path) -> Lineup:
        """Read the file."""
        if not (folder / BLEND).exists():
            raise ValueError(f"{folder} has no {BLEND}. Repeat its training command to finish it.")
        try:
            return msgspec.convert(read_json(folder / BLEND), cls)
        except msgspec.ValidationError as error:
            raise ValueError(f"{folder / BLEND} is damaged: {error}") from None

    def write(self, folder: Path) -> None:
        """Write the file, which shows that the ensemble is whole."""
        write_json(folder / BLEND, {"format": FORMAT} | vars(self))


@dataclass(repr=False)
class Ensemble(Trained):
    """Models that share their data and their split, and whose predictions are averaged.

    It predicts and evaluates as a `Run` does, and adds the column "uncertainty".

    Attributes
    ----------
    folder : Path
    members : dict
        By name. Each lives in ``folder/members/NAME``, and any further copy in ``NAME.K``.
    blend : Blend
    lead : Run
        The best network. It serves for `embed` and ``start_from``.
    calibration : Task, optional
    """

    folder: Path
    members: dict[str, Member]
    blend: Blend
    lead: Run
    calibration: AnyTask | None = None

    def __post_init__(self) -> None:
        seed = describe(self.folder)["seed"]
        self.experiment = replace(self.lead.experiment, seed=seed, inner_fold=None)
        self.coding, self.data_digest = self.lead.coding, self.lead.data_digest

    def __repr__(self) -> str:
        return f"Ensemble({', '.join(self.members)}; {self.coding.task.name}, in {self.folder})"

    @property
    def model(self) -> Predictor:
        """The best network's module."""
        return self.lead.model

    @property
    def networks(self) -> list[Run]:
        """The members, and their copies, that are runs."""
        groups = (m.members if isinstance(m, Copies) else [m] for m in self.members.values())
        return [m.run for group in groups for m in group if isinstance(m, NetworkMember)]

    @classmethod
    def load(cls, folder: str | Path, device: str | torch.device | None = None) -> Ensemble:
        """Read an ensemble from its folder."""
        folder = Path(folder)
        lineup = Lineup.read(folder)
        members: dict[str, Member] = {
            name: Copies(
                [load_member(member_folder(folder, name, k), device) for k in range(count)]
            )
            for name, count in lineup.copies.items()
        }
        lead = Run.load(member_folder(folder, lineup.lead, 0), device)
        return cls(folder, members, lineup.blend, lead, stored_calibration(folder))

    def answer(self, question: Question) -> Estimates:
        """See `Trained`."""
        means, deviations = self.blend(values_of(self.members.values(), question))
        return Estimates(self.coding.task.from_expected(means), deviations)

    def _lifting(self, graphs: Graphs) -> Lifting:
        return own_cells(graphs)

    def on_altered(self, question: Question) -> NDArray:
        """See `Trained`. Descriptors follow from a molecule's SMILES, so only networks answer."""
        if not self.coding.of_molecules:
            return super().on_altered(question)
        values = values_of(map(NetworkMember, self.networks), question)
        return self.coding.task.from_expected(values.mean(0))

    @property
    def cell_lifting(self) -> Lifting:
        """See `Trained`."""
        return msgspec.convert(describe(self.folder)["lifting"], Lifting | None) or Lifting(
            max_rank=1
        )

    def _embedded(self, graphs: Graphs, asked: Any) -> NDArray:
        return self.lead._embedded(graphs, asked)

    def _outputs_to_score(self, graphs: Graphs, scored: Scored) -> Outputs:
        question = Question(graphs, self.coding, scored.data, np.zeros(0, int))
        question = question.scoring(scored.part, scored.known)
        return [(torch.from_numpy(self.answer(question).outputs), question.items)]
