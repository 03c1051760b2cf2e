"""What a model is called on: a domain, the signals on its cells, and what to predict."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from coface import ops
from coface.complexes.building import find_edges
from coface.complexes.complex import Complex
from coface.complexes.domain import Domain

#: The signals of a task that fills in blanks. The names of columns are in lower case.
KNOWN, KNOWN_VALUES, AMOUNTS, AMOUNTS_GIVEN = "Known", "Known values", "Amounts", "Amounts given"


@dataclass(frozen=True, kw_only=True)
class Signal:
    """What one named signal is, and where it lies in a `Batch`.

    Attributes
    ----------
    name : str
    rank : int, optional
        The rank of its cells, or None for whole graphs.
    kind : {"dense", "sparse", "codes"}
        `Batch.signals` gives a ``[cells, width]`` tensor, `coface.ops.SparseRows`, or ``[cells]``
        int64 codes below ``width``, with -1 for none.
    width : int
    signed : bool
        It changes sign when its cell is turned around, as a flow does.
    start : int
        Its first column in the matrix of its rank. A graph's signal lies on each of its nodes.
    is_label : bool
        It follows from the labels that the model is shown.
    """

    name: str
    rank: int | None
    kind: Literal["dense", "sparse", "codes"] = "dense"
    width: int = 1
    signed: bool = False
    start: int = 0
    is_label: bool = False


@dataclass(eq=False, kw_only=True)
class Batch:
    """Some graphs, ready for a model.

    Attributes
    ----------
    domain : Complex or Hypergraph
    inputs : sequence
        For each rank from the nodes up, all its signals that ignore orientation, side by side:
        a tensor, `coface.ops.SparseRows`, or None. A category has a column of its own, so the
        first layer holds its embedding.
    signed : sequence
        The same for the signals that follow orientation, as tensors.
    legend : sequence of Signal
        Names the columns of both.
    pairs : integer array, shape (2, count), optional
        For edges, flows and links: the pairs of nodes to predict, by default the edges.
    sets : Sparse, shape (count, nodes), optional
        For hyperedges, old or new: the sets of nodes to predict, by default the hyperedges.
    item_inputs : Tensor or SparseRows, optional
        Any inputs of those pairs or sets that lie on no cell of the domain.
    targets : Tensor, optional
        A row for each item that counts: see `coface.tasks.Task`.
    items : integer array
        The data set's numbers for those items.
    rows : Tensor, optional
        Their rows among all nodes, cells or graphs of the batch, unless all count.
    """

    domain: Domain
    inputs: Sequence[Any]
    signed: Sequence[Tensor | None] = ()
    legend: Sequence[Signal] = ()
    pairs: NDArray | None = None
    sets: ops.Sparse | None = None
    item_inputs: ops.Rows | None = None
    targets: Tensor | None = None
    items: NDArray = field(default_factory=lambda: np.empty(0, np.int64))
    rows: Tensor | None = None

    @property
    def complex(self) -> Complex:
        """The domain, for a model that needs a `Complex`."""
        if not isinstance(self.domain, Complex):
            raise ValueError(
                "Expected a Complex, got a Hypergraph: apply a lifting such as closure."
            )
        return self.domain

    @property
    def asked_edges(self) -> NDArray:
        """The edge of each of the `pairs`."""
        return find_edges(self.complex, self.pairs)

    def on(self, rank: int) -> list[ops.Rows]:
        """Return the `inputs` of one rank as a list of blocks of columns: one, or none."""
        return [x for x in self.inputs[rank : rank + 1] if x is not None]

    @property
    def signals(self) -> Mapping[str, Any]:
        """Each signal by its name: see `Signal`."""
        return _Signals(self)

    def select(self, outputs: Tensor) -> Tensor:
        """Return the rows of a model's outputs that count, unless it has given no others."""
        if self.rows is None or len(outputs) == len(self.rows):
            return outputs
        return outputs.index_select(0, self.rows)


class _Signals(Mapping[str, Any]):
    """Cuts a signal from its rank's matrix when it is asked for."""

    def __init__(self, batch: Batch) -> None:
        self._batch, self._legend = batch, {signal.name: signal for signal in batch.legend}

    def __len__(self) -> int:
        return len(self._legend)

    def __iter__(self) -> Iterator[str]:
        return iter(self._legend)

    def __getitem__(self, name: str) -> Any:
        if name not in self._legend:
            raise KeyError(f"Expected a signal among {', '.join(self._legend)}; got {name!r}.")
        signal, batch = self._legend[name], self._batch
        matrix: Any = (batch.signed if signal.signed else batch.inputs)[signal.rank or 0]
        if isinstance(matrix, Tensor):
            values: Any = matrix[:, signal.start : signal.start + signal.width]
        else:
            values = matrix.columns(signal.start, signal.width)
        if signal.rank is None:
            values = ops.moved(values, batch.domain.segments(0).members.averaged)
        if signal.kind == "codes":
            return ops.codes(values)
        return values if signal.kind == "sparse" else values.to_dense()
