"""Generate the forward and backward kernels of a row-wise formula."""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Literal, NamedTuple

import torch

from coface.ops import draws
from coface.ops._compiler.launch import Emitted, Kernel, lanes_for
from coface.ops._compiler.memory import Memory, counting
from coface.ops._compiler.rows import Row, gradients
from coface.ops._compiler.tiles import Tile
from coface.ops._compiler.tracing import Trace, trace
from coface.ops._compiler.values import FLOAT32, INT32, Value, longest_vector

#: The longest row that a kernel holds as one vector.
WIDEST = 512
#: The lanes of a piece of a row.
_PIECE = 64
#: None for the formula itself; for its gradients, which arguments need one.
Wanted = tuple[bool, ...] | None


class Slot(NamedTuple):
    """How a kernel reads one argument of its formula."""

    #: Which row: the current one, the only one, the one that an index names, or a random draw.
    source: Literal["own", "shared", "taken", "uniform", "normal"]
    #: Whether a row holds ``width`` numbers or one.
    wide: bool


class _Step(NamedTuple):
    """One turn of a kernel's loop: ``lanes`` columns of a few rows."""

    part: Value
    #: Past the thread's last row, that row stands in. ``fresh`` is false there.
    rows: list[Value]
    fresh: list[Value]
    column: Value
    lanes: int

    def columns(self) -> Tile:
        return Tile.join([self.column.count_up(self.lanes)] * len(self.rows))

    def places(self, slot: Slot, indices: Iterator[Memory]) -> list[list[Any]]:
        """Return where each row lies in an argument's array, after reading any index."""
        column = self.column if slot.wide else 0
        if slot.source == "shared":
            return [[column]] * len(self.rows)
        if slot.source == "own":
            return [[row, column] for row in self.rows]
        index = next(indices)
        return [[index.load([row]).to(row.element), column] for row in self.rows]

    def load(self, array: Memory, places: list[list[Any]], wide: bool) -> Tile:
        return Tile.join([array.load(place, self.lanes * wide) for place in places])

    def read(
        self, slot: Slot, array: Memory, indices: Iterator[Memory], element: Any
    ) -> tuple[Value, Any]:
        """Return one argument's value, and its places."""
        if slot.source in ("uniform", "normal"):
            rows = Tile.join(self.rows).to(INT32)
            bits = draws.bits(array.load([0]), array.load([1]), rows, self.columns())
            return getattr(draws, slot.source)(bits, element), None
        places = self.places(slot, indices)
        return self.load(array, places, slot.wide), places

    def write(self, array: Memory, tile: Any) -> None:
        for row, value in zip(self.rows, tile.split(), strict=True):
            array.store([row, self.column if value.lanes else 0], value)

    def write_gradient(self, slot: Slot, array: Memory, places: Any, gradient: Any) -> None:
        if slot.source == "own":
            if not slot.wide:  # Earlier columns have left their share.
                gradient += self.load(array, places, False).where(self.column > 0, 0.0)
            self.write(array, gradient)
            return
        pairs = zip(gradient.split(), self.fresh, strict=True)
        terms = [term.where(fresh, 0.0) for term, fresh in pairs]
        if slot.source == "shared":
            terms = [sum(terms[1:], terms[0])]
        for place, term in zip(places, terms, strict=False):
            array.store([self.part, *place], array.load([self.part, *place], term.lanes) + term)


class Fusion:
    """A formula, and how each of its arguments is read. `fusion` returns each one once.

    Attributes
    ----------
    wide : tuple of bool
        For each output, whether it has the full width or one column.
    whole_rows : bool
        Whether a kernel has to hold a row at once. If not, it goes through it piece by piece.
    passes_gradient : bool
        Whether the first argument's gradient is the output's own.
    """

    def __init__(self, formula: Trace, slots: tuple[Slot, ...]) -> None:
        self.formula, self.slots = formula, slots
        sample = formula(*(torch.ones(1, 1 + slot.wide) for slot in slots))
        self.wide = tuple(y.shape[1] == 2 for y in sample)
        self.whole_rows = not all(self.wide) or formula.reduces
        self.passes_gradient = slots[0] == Slot("own", True) and formula.adds_to_first(len(slots))
        self._kernels: dict[Any, Kernel] = {}

    def run(self, parts: int, wanted: Wanted, rows: int, width: int, *arrays: Any) -> None:
        """Evaluate the formula or, given ``wanted``, its gradients.

        ``arrays`` holds each slot's array, each taken one's index, and then the outputs. For
        gradients it holds the outputs' gradients there, followed by one array per wanted gradient.
        Those of shared and taken rows add up, in arrays with a first axis for the ``parts``.
        """
        exact = self.whole_rows or width <= _PIECE
        if (kernel := self._kernels.get((wanted, exact))) is None:
            kernel = self._kernels[wanted, exact] = self._kernel(wanted, exact)
        kernel(parts, width if exact else _PIECE, rows, width, *arrays)

    def _tile_rows(self, lanes: int, element: Any) -> int:
        """Return how many rows to take at once. Float64 is there for exactness, and takes one."""
        room = longest_vector() // (2 if self.whole_rows else 8)
        return max(1, min(8, room // lanes_for(lanes, WIDEST))) if element == FLOAT32 else 1

    def _emit(self, step: _Step, width: Value, memory: Sequence[Memory], wanted: Wanted) -> None:
        arrays, mask = iter(memory[len(self.slots) :]), step.columns() < width
        given = zip(self.slots, memory, strict=False)
        read = [step.read(slot, array, arrays, memory[-1].element) for slot, array in given]
        inputs = [Row(value, mask) for value, _ in read]
        outputs = self.formula(*inputs)
        if wanted is None:
            for output in outputs:
                step.write(next(arrays), output.value)
            return
        seeds = [step.read(Slot("own", wide), next(arrays), arrays, None)[0] for wide in self.wide]
        found = gradients(list(zip(outputs, seeds, strict=True)), inputs)
        for slot, (_, places), gradient, needed in zip(
            self.slots, read, found, wanted, strict=True
        ):
            if needed:
                step.write_gradient(slot, next(arrays), places, gradient)

    def _kernel(self, wanted: Wanted, exact: bool) -> Kernel:
        """Return the kernel whose vectors are ``exact`` rows, or else pieces of longer ones."""

        def fused(
            part: Value, parts: Value, lanes: int, count: Value, width: Value, *memory: Memory
        ) -> None:
            tall, zero = self._tile_rows(lanes, memory[-1].element), count.constant(0)
            start, stop = (count * share // parts for share in (part, part + 1))
            width = width.constant(lanes) if exact else width
            for array in memory:
                array.fitting = exact
            with counting(start, stop, tall) as first, counting(zero, width, lanes) as column:
                rows = [(first + n).minimum(stop - 1) for n in range(tall)]
                fresh = [first + n < stop for n in range(tall)]
                step = _Step(part, rows, fresh, zero if exact else column, lanes)
                self._emit(step, width, memory, wanted)

        return Emitted(fused, f"{self.formula} {self.slots} {wanted} {exact}")


_fusion_of_trace = functools.cache(Fusion)


def fusion(formula: Callable[..., Any], slots: tuple[Slot, ...]) -> Fusion:
    """Return the kernels of what ``formula`` computes now."""
    return _fusion_of_trace(trace(formula, len(slots)), slots)


#: For a formula that always computes the same, and so is traced once.
constant_fusion = functools.cache(fusion)
