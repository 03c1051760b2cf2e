"""Generate the forward and backward kernels of a row-wise formula."""

import functools
from collections.abc import Callable, Iterator
from typing import Any, Literal, NamedTuple

import xxhash
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from coface.ops import draws
from coface.ops.jit.launch import Kernel, share
from coface.ops.jit.rows import Row, gradients
from coface.ops.jit.values import INT32, Memory, Value
from coface.ops.jit.vectors import literal


class Slot(NamedTuple):
    """How a kernel reads one argument of its formula."""

    #: Which row: the current one, the only one, the one that an index names, or a random draw.
    source: Literal["own", "shared", "taken", "uniform", "normal"]
    #: Whether a row holds ``width`` numbers or one.
    wide: bool


class _Recipe:
    """Stands in for a tensor, and hashes what is done to it.

    That identifies a formula by its arithmetic and its constants, wherever they were written.
    """

    def __init__(self, *steps: Any) -> None:
        self.digest = xxhash.xxh3_128_hexdigest(repr(steps).encode())

    def __repr__(self) -> str:
        return self.digest


def _recording(name: str) -> Callable[..., _Recipe]:
    return lambda *args, **options: _Recipe(name, args, options)


for _name, _method in vars(Row).items():
    if callable(_method) and _name != "__init__":
        setattr(_Recipe, _name, _recording(_name))


def _read(
    slot: Slot, arrays: Iterator[Memory], row: Value, element: Any, lanes: int
) -> tuple[Value, Value]:
    """Return one argument's value, and the row of its array that it came from."""
    array = next(arrays)
    if slot.source in ("uniform", "normal"):
        columns = row.constant(0).count_up(lanes)
        bits = draws.bits(array.load([0]), array.load([1]), row.to(INT32), columns)
        return getattr(draws, slot.source)(bits, element), row
    if slot.source == "taken":
        row = next(arrays).load([row]).to(row.element)
    elif slot.source == "shared":
        row = row.constant(0)
    return array.load([row, 0], lanes * slot.wide), row


@functools.cache
def formula_kernel(
    formula: Callable[..., Any], slots: tuple[Slot, ...], wanted: tuple[bool, ...] | None
) -> Kernel:
    """Return the kernel that evaluates ``formula`` or, given ``wanted``, its gradients.

    It takes the number of rows, the width, each slot's array (and index, if it has one), and then
    the outputs. The gradient kernel takes the outputs' gradients there, followed by one array per
    wanted gradient. Gradients of shared and taken rows add up in ``[parts, rows, width]`` arrays.
    """

    def one_row(part: Value, row: Value, width: Value, lanes: int, memory: list[Memory]) -> None:
        arrays, mask = iter(memory), width.constant(0).count_up(lanes) < width
        read = [_read(slot, arrays, row, memory[-1].element, lanes) for slot in slots]
        inputs = [Row(value, mask) for value, _ in read]
        result = formula(*inputs)
        outputs = result if isinstance(result, tuple) else (result,)
        if wanted is None:
            for output in outputs:
                next(arrays).store([row, 0], output.value)
            return
        seeds = [(output, next(arrays).load([row, 0], output.value.lanes)) for output in outputs]
        found = gradients(seeds, inputs)
        for slot, (_, origin), gradient, needed in zip(slots, read, found, wanted, strict=True):
            if needed and slot.source == "own":
                next(arrays).store([row, 0], gradient)
            elif needed:
                sums, place = next(arrays), (part, origin, 0)
                sums.store(place, sums.load(place, gradient.lanes) + gradient)

    @intrinsic(prefer_literal=True)
    def step(context: Any, part: Any, row: Any, width: Any, lanes: Any, arrays: Any) -> Any:
        count = literal(lanes)

        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            raws = cgutils.unpack_tuple(builder, args[-1])
            memory = [Memory(context, builder, *pair) for pair in zip(arrays, raws, strict=True)]
            part, row, width = (Value(builder, raw) for raw in args[:3])
            one_row(part, row, width, count, memory)
            return context.get_dummy_value()

        return types.none(types.intp, types.intp, types.intp, lanes, arrays), generate

    def fused(part: int, parts: int, lanes: int, rows: int, width: int, *arrays: Any) -> None:
        for row in share(rows, part, parts):
            step(part, row, width, lanes, arrays)

    recipe = formula(*(_Recipe(f"argument {number}") for number in range(len(slots))))
    return Kernel(fused, f"{recipe} {slots} {wanted}")
