"""A data set ready for a model: packed cells, inputs and targets, and batches cut from them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from coface import ops
from coface.complexes import Batch, Complex, Domain, Hypergraph, Signal, find_edges, indexing
from coface.complexes.sample import Sample
from coface.data.cache import lifted
from coface.data.graphs import rank_of
from coface.data.hyperedges import set_keys
from coface.data.inputs import Block, Inputs, extended, on_nodes
from coface.data.items import pair_keys
from coface.data.known import known_signals
from coface.data.matrices import Matrix, on_device, packed, take
from coface.data.splits import Part, Split, part_of, refolded
from coface.liftings import Lifting
from coface.nn import Problem
from coface.nn.inputs import log_degree
from coface.tasks import Blanks, Task, Values


def _width(matrix: Matrix | None) -> int:
    return 0 if matrix is None else matrix.shape[1]


@dataclass(eq=False, kw_only=True)
class Dataset:
    """Lifted graphs with their signals and targets. The task says what an item is.

    Attributes
    ----------
    complex : Complex or Hypergraph
    inputs, signed, legend, item_inputs
        As in `coface.complexes.Batch`, for all graphs and on the host.
    task : Task
    targets : array, shape (items,) or (items, entries), optional
    pairs : int32 array, shape (2, items), optional
        For edges, rows, flows and links, graph by graph.
    sets : Hypergraph, optional
        For hyperedges and hyperlinks: one hyperedge for each item, on the same nodes.
    places : integer array, shape (items,), optional
        If the split goes by them: see `coface.data.items.places_of`.
    """

    complex: Any
    inputs: Sequence[Any]
    signed: Sequence[Any] = ()
    legend: tuple[Signal, ...] = ()
    task: Task
    targets: NDArray | None = None
    pairs: NDArray | None = None
    sets: Hypergraph | None = None
    item_inputs: Matrix | None = None
    places: NDArray | None = None
    _moved: dict[torch.device, Any] = field(default_factory=dict, init=False)

    @property
    def num_graphs(self) -> int:
        """How many graphs the batches are drawn from."""
        return self.complex.num_graphs

    @property
    def blanks(self) -> Blanks | None:
        """The task's, if it fills in blanks."""
        return self.task.blanks if isinstance(self.task, Values) else None

    def problem(self, *, directed: bool = False) -> Problem:
        """Return the shapes of a model for this data."""
        widths, task = [*map(_width, self.inputs), 0], self.task
        return Problem(
            features=widths[0],
            edge_features=widths[1],
            cell_features=tuple(widths[2:-1]),
            row_features=_width(self.item_inputs),
            signals=self.legend,
            directed=directed and task.level == "row",
            level=task.level,
            outputs=task.outputs,
            regression=task.is_regression,
            labels=1 if task.is_regression else task.entries,
            cell_rank=task.cell_rank,
            blanks=self.blanks,
        )

    def lifted(self, rule: Lifting, *, is_cached: bool = True) -> Dataset:
        """Return the data on the domain that a rule gives.

        If that turns edges into hyperedges, or back, the signals of the old cells go to the nodes.
        An edge that is an item also keeps its own.
        """
        old, new = self.complex, lifted(self.complex, rule, is_cached=is_cached)
        if type(new) is type(old):
            is_thinned = rule.edges_per_node is not None and new.max_rank > old.max_rank
            return self._on_fewer_edges(new) if is_thinned else replace(self, complex=new)
        own = self.item_inputs
        if self.task.level in ("edge", "flow") and any(x is not None for x in self.inputs[1:2]):
            own = take(self.inputs[1], find_edges(old, self.pairs))
        signals = on_nodes(Inputs([*self.inputs], [*self.signed], self.legend), old)
        return replace(self, complex=new, item_inputs=own, **signals._asdict())

    def _on_fewer_edges(self, thinned: Complex) -> Dataset:
        """Keep the signals of the remaining edges, and tell each node its degree in the whole."""
        kept = find_edges(self.complex, thinned.edges.T)
        inputs, signed = (
            [take(x, kept) if rank and x is not None else x for rank, x in enumerate(matrices)]
            for matrices in (self.inputs, self.signed)
        )
        degree = Block("Whole degree", 0, log_degree(self.complex))
        signals = extended(Inputs(inputs, signed, self.legend), [degree])
        return replace(self, complex=thinned, **signals._asdict())

    def showing_labels(self, shown: NDArray) -> Dataset:
        """Append the labels of the items marked in ``shown`` to the inputs."""
        assert self.targets is not None
        if self.blanks is not None:
            is_known = shown[:, None] & ~np.isnan(self.targets)
            values = np.where(is_known, (self.targets - self.blanks.centre) / self.blanks.spread, 0)
            blocks = known_signals(self.complex, self.task, values, is_known.astype(np.float64))
            signals = Inputs([*self.inputs], [*self.signed], self.legend)
            return replace(self, **extended(signals, blocks, are_labels=True)._asdict())
        x, *others = self.inputs
        labels = np.where(shown, self.targets, -1)[:, None] == np.arange(self.task.outputs)
        columns = x.to_scipy() if isinstance(x, ops.Sparse) else x, labels.astype(np.float32)
        return replace(self, inputs=[packed(columns), *others])

    def turns(
        self, part: Part, known: NDArray, most: int | None = None
    ) -> Iterator[tuple[NDArray, Part]]:
        """Hide the labels of a part in turns. Yield the labels to show, and the part to ask about.

        ``known`` marks the other labels that may be shown, and ``most`` limits the turns.
        """
        if self.blanks is None:
            return iter([(known, part)])
        asked = np.flatnonzero(part.items)
        count = self.blanks.rounds(len(asked), len(self.items(part.graphs)))
        if (count := min(count, most or count)) > 1:
            return self.hidden_in_turns(asked, known, count)
        return iter([(known & ~part.items, part)])

    def hidden_in_turns(
        self, items: NDArray, known: NDArray, count: int
    ) -> Iterator[tuple[NDArray, Part]]:
        """Yield `turns` that each hide one of ``count`` shares of the items, and show the rest."""
        dealt, known = np.random.default_rng(0).permutation(items), known | self.part(items).items
        for turn in range(min(count, len(items))):
            hidden = self.part(dealt[turn::count])
            yield known & ~hidden.items, hidden

    def known_at_test(self, split: Split) -> NDArray:
        """Mark the labels that may be inputs while the test part is scored."""
        return split.train.items | (split.validation.items & self.task.fills_blanks)

    @cached_property
    def owners(self) -> NDArray:
        """The graph of each item."""
        if self.pairs is not None:
            return self.complex.segments(0).index.array[self.pairs[0]]
        if self.sets is not None:
            return self.sets.segments(1).index.array
        if (rank := rank_of(self.task.unit)) is None:
            return np.arange(self.num_graphs)
        return self.complex.segments(rank).index.array

    def units(self, split: Split) -> NDArray:
        """Return a number for each item, which those share that a split keeps together."""
        if self.places is not None:
            return self.places
        if not np.isin(split.test.graphs, split.train.graphs).any() and len(split.test.graphs) > 1:
            return self.owners
        if self.sets is not None:
            return set_keys(self.sets.members)
        return np.arange(len(self.owners)) if self.pairs is None else pair_keys(self.pairs)

    def refolded(self, split: Split, fold: int | None) -> Split:
        """Return `coface.data.splits.refolded`, or the split itself for None."""
        if fold is None:
            return split
        assert self.targets is not None
        return refolded(split, self.task.strata(self.targets), self.units(split), self.owners, fold)

    @cached_property
    def _offsets(self) -> NDArray:
        return np.searchsorted(self.owners, np.arange(self.num_graphs + 1))

    @cached_property
    def paddable(self) -> bool:
        """Whether `coface.data.padding` can cut the batches."""
        return self.pairs is None and self.sets is None and isinstance(self.complex, Complex)

    def items(self, graphs: NDArray, counts: NDArray | None = None) -> NDArray:
        """Return the items of some graphs in order, or those of them that ``counts`` marks."""
        items = indexing.ranges(self._offsets, graphs.astype(np.int64, copy=False))
        return items if counts is None else items[counts[items]]

    def part(self, items: NDArray | None = None) -> Part:
        """Return the part that holds some items, or all. Without any, it still has a graph."""
        is_asked = np.zeros(len(self.owners), bool)
        is_asked[slice(None) if items is None else items] = True
        return (
            part_of(is_asked, self.owners) if is_asked.any() else Part(np.zeros(1, int), is_asked)
        )

    def of_graphs(self, graphs: NDArray) -> tuple[Domain, list[Matrix | None]]:
        """Return the complex and the inputs of some graphs, on the host."""
        ranks = enumerate(self.inputs)
        inputs = [None if x is None else take(x, self.complex.rows(r, graphs)) for r, x in ranks]
        return self.complex.take(graphs), inputs

    def groups(self, graphs: NDArray, size: int, max_cells: int | None = None) -> list[NDArray]:
        """Cut ``graphs`` into runs of at most ``size`` graphs and ``max_cells`` cells.

        A graph that exceeds ``max_cells`` goes alone.
        """
        if max_cells is None:
            return [graphs[start : start + size] for start in range(0, len(graphs), size)]
        ends, groups, start = np.r_[0, self.complex.sizes[graphs].sum(1).cumsum()], [], 0
        while start < len(graphs):
            fitting = int(np.searchsorted(ends, ends[start] + max_cells, side="right")) - 1
            groups.append(graphs[start : max(start + 1, min(start + size, fitting))])
            start += len(groups[-1])
        return groups

    def batches(
        self, part: Part, size: int, max_cells: int | None, device: torch.device
    ) -> Iterator[Batch]:
        """Yield the batches of a part, in the order of its graphs."""
        for graphs in self.groups(part.graphs, size, max_cells):
            yield self._batch(graphs, part.items, device)

    def batch_on(self, sample: Sample, device: torch.device) -> Batch:
        """Return the batch that asks for the labels of a sample's seeds."""
        (inputs, signed), items = self._signals(sample.origins, device), sample.nodes[sample.seeds]
        return Batch(
            domain=sample,
            inputs=inputs,
            signed=signed,
            legend=self.legend,
            items=items,
            targets=self._targets(items, device),
            rows=torch.from_numpy(sample.seeds).to(device, torch.int64),
        )

    def _targets(self, items: NDArray, device: torch.device) -> Tensor | None:
        if self.targets is None:
            return None
        dtype = torch.float32 if self.task.is_regression else torch.int64
        return torch.from_numpy(self.targets[items]).to(device, dtype)

    def _signals(
        self, cells: Callable[[int], NDArray] | None, device: torch.device
    ) -> list[list[Any]]:
        """Return the inputs and the signed signals of some cells of each rank, or of all."""

        def cut(rank: int, matrix: Matrix) -> ops.Rows:
            return on_device(matrix if cells is None else take(matrix, cells(rank)), device)

        return [
            [None if matrix is None else cut(rank, matrix) for rank, matrix in enumerate(matrices)]
            for matrices in (self.inputs, self.signed)
        ]

    def _batch(self, graphs: NDArray, counts: NDArray, device: torch.device) -> Batch:
        if self.num_graphs > 1:
            domain = self.complex.take(graphs)
            inputs, signed = self._signals(partial(self.complex.rows, graphs=graphs), device)
        else:  # A single graph is its own batch, and keeps its operators from epoch to epoch.
            if device not in self._moved:
                self._moved[device] = self._signals(None, device)
            domain, (inputs, signed) = self.complex, self._moved[device]
        items = self.items(graphs)
        kept = counts[items]
        batch = Batch(
            domain=domain, inputs=inputs, signed=signed, legend=self.legend, items=items[kept]
        )
        batch.targets = self._targets(batch.items, device)
        if self.pairs is not None:
            sizes = self._offsets[graphs + 1] - self._offsets[graphs]
            moved = domain.offsets[0, :-1] - self.complex.offsets[0, graphs]
            batch.pairs = (self.pairs[:, items] + moved.repeat(sizes))[:, kept]
        elif self.sets is not None:
            batch.sets = self.sets.take(graphs).members.take(np.flatnonzero(kept))
        elif len(batch.items) < len(items):
            batch.rows = torch.from_numpy(np.flatnonzero(kept)).to(device)
        if self.item_inputs is not None:
            batch.item_inputs = on_device(take(self.item_inputs, batch.items), device)
        return batch
