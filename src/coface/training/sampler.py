"""Which graphs and labels each step sees."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from coface.complexes import Batch
from coface.complexes.sample import sample_around
from coface.data import Dataset, Part
from coface.nn import checks
from coface.ops.draws import current_generator

#: With label inputs, the share of the training labels that a training epoch shows.
_SHOWN = 0.7
#: To learn the filling of blanks, an epoch hides this share of the known values.
_HIDDEN = 0.2
#: An epoch on samples has the steps that would read the graph about so many times. With few labels
#: it would otherwise be a step or two, and stop early after little but validation.
_LEAST_COVER = 10


class _Sampling(NamedTuple):
    """The neighbours to draw, the steps of one pass over the labels, and an epoch's passes."""

    neighbours: int
    steps: int
    passes: int


def _hidden(data: Dataset, part: Part) -> NDArray:
    """Draw the known values that an epoch asks about: one at least in each graph."""
    assert data.blanks is not None
    draws = torch.rand(len(part.items), generator=current_generator()).numpy()
    shares = np.full(data.num_graphs, _HIDDEN)
    if data.blanks.is_complete:
        # Complete graphs do not tell how much new ones will lack. Half of them lose everything.
        shares = 2 * torch.rand(len(shares), generator=current_generator()).numpy()
    hidden, known = part.items & (draws < shares[data.owners]), np.flatnonzero(part.items)
    known = known[draws[known].argsort()]
    hidden[known[np.unique(data.owners[known], return_index=True)[1]]] = True
    return hidden


@dataclass(frozen=True, kw_only=True)
class Sampler:
    """The part of a recipe that cuts the data into batches.

    Parameters
    ----------
    batch_size : int
        Graphs per batch.
    batch_cells : int, optional
        The most cells per batch. A graph with more goes alone.
    part_nodes : int, optional
        For node labels in a single graph: each step trains on a sample of at most this many nodes,
        around some labelled ones. That is the default from 300,000 nodes on.
    sampled_neighbours, sampled_hops : int
        How many neighbours such a sample draws for each node, and how many steps it reaches.
    label_inputs : bool
        Give the model known labels as inputs: node classes in a single graph, or values on any
        rank. That is the default for flows, and for values with blanks among them. Such scores are
        not comparable with those from features alone, and are marked.
    """

    batch_size: int = 16
    batch_cells: int | None = None
    part_nodes: int | None = None
    sampled_neighbours: int = 10
    sampled_hops: int = 2
    label_inputs: bool = False

    def __post_init__(self) -> None:
        sizes = {name: getattr(self, name) for name in ("batch_cells", "part_nodes")}
        given = {name: size for name, size in sizes.items() if size is not None}
        checks.at_least(1, batch_size=self.batch_size, **given)
        checks.at_least(1, sampled_neighbours=self.sampled_neighbours)
        checks.at_least(1, sampled_hops=self.sampled_hops)
        if self.part_nodes is not None:
            checks.at_least(self._reach(1), part_nodes=self.part_nodes)

    @property
    def has_fixed_inputs(self) -> bool:
        """Whether a graph looks the same to the model in every epoch."""
        return not self.label_inputs and self.part_nodes is None

    def _reach(self, neighbours: int) -> int:
        """Return the most nodes that a sample has for each seed."""
        return sum(neighbours**hop for hop in range(self.sampled_hops + 1))

    def _sampling(self, data: Dataset, part: Part) -> _Sampling:
        """Plan an epoch whose samples fit in `part_nodes`."""
        assert self.part_nodes is not None
        highest_degree = int(data.complex.cells_at_nodes(1).max(initial=1))
        neighbours = min(self.sampled_neighbours, highest_degree)
        while self._reach(neighbours) > self.part_nodes:
            neighbours -= 1
        seeds = self.part_nodes // self._reach(neighbours)
        steps = math.ceil(np.count_nonzero(part.items) / seeds)
        least_steps = _LEAST_COVER * data.complex.num_cells[0] // self.part_nodes
        return _Sampling(neighbours, steps, passes=max(1, least_steps // steps))

    def steps(self, data: Dataset, part: Part) -> int:
        """Return the number of `training_batches`."""
        if self.part_nodes is None:
            return len(self.groups(data, part.graphs))
        plan = self._sampling(data, part)
        return plan.passes * plan.steps

    def _samples(self, data: Dataset, part: Part, device: torch.device) -> Iterator[Batch]:
        """Yield samples that have each labelled node as a seed, once in each pass."""
        random = np.random.default_rng(int(torch.randint(2**62, (), generator=current_generator())))
        labelled, plan = np.flatnonzero(part.items), self._sampling(data, part)
        around = partial(sample_around, data.complex, hops=self.sampled_hops, random=random)
        for _ in range(plan.passes):
            for seeds in np.array_split(random.permutation(labelled), plan.steps):
                yield data.batch_on(around(np.sort(seeds), plan.neighbours), device)

    def groups(self, data: Dataset, graphs: NDArray) -> list[NDArray]:
        """Return the graphs of each batch."""
        return data.groups(graphs, self.batch_size, self.batch_cells)

    def batches(
        self,
        data: Dataset,
        part: Part,
        known: NDArray,
        device: torch.device,
        turns: int | None = None,
    ) -> Iterator[Batch]:
        """Yield the batches of a part, in order. ``known`` marks the labels that may be inputs.

        To score the filling of blanks, there may be several `coface.data.Dataset.turns`.
        """
        for shown, asked in data.turns(part, known, turns):
            showing = data.showing_labels(shown) if self.label_inputs else data
            yield from showing.batches(asked, self.batch_size, self.batch_cells, device)

    def shuffled(self, part: Part) -> Part:
        """Return the part with its graphs in a new order."""
        order = torch.randperm(len(part.graphs), generator=current_generator())
        return Part(part.graphs[order.numpy()], part.items)

    def training_batches(self, data: Dataset, part: Part, device: torch.device) -> Iterator[Batch]:
        """Yield an epoch's batches. The loss asks only about labels that the model cannot see."""
        if self.part_nodes is not None:
            return self._samples(data, part, device)
        shown = asked = part.items
        if data.blanks is not None:
            asked = _hidden(data, part)
        elif self.label_inputs:
            generator = current_generator()
            shown = asked & (torch.rand(len(asked), generator=generator) < _SHOWN).numpy()
            always_hidden = torch.randint(int(asked.sum()), (), generator=generator)
            shown[asked.nonzero()[0][always_hidden]] = False
            asked = asked & ~shown
        return self.batches(data, Part(part.graphs, asked), shown, device, turns=1)
