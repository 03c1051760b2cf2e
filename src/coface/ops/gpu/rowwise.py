"""Write the forward and backward Triton kernels of a row-wise formula."""

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any

from torch import Tensor

from coface.ops import draws
from coface.ops._compiler.fusion import Fusion, Slot
from coface.ops._compiler.launch import padded
from coface.ops._compiler.rows import Row, gradients
from coface.ops.backends import Function, first_order
from coface.ops.gpu.symbols import FLOAT, WORD, Symbol, as_triton
from coface.ops.gpu.tiles import TILE, launch
from coface.ops.rowwise import describe, evaluate

#: A tile holds whole rows.
_WIDEST = 4096
_ROW = Symbol("(tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS))[:, None]")
_COLUMN = Symbol("tl.arange(0, WIDE)[None, :]", lanes=1)
_FIRST = Symbol("tl.zeros((1, 1), tl.int32)")
_IN_ROWS, _IN_WIDTH = Symbol("{} < rows", [_ROW]), Symbol("{} < width", [_COLUMN], lanes=1)


class _Arrays:
    """Names a kernel's arrays as they are asked for. Each comes with its rows' stride."""

    def __init__(self) -> None:
        self.names: list[str] = []

    def take(self) -> str:
        name = f"a{len(self.names) // 2}"
        self.names += [name, f"{name}_stride"]
        return name

    def place(self, row: Symbol, wide: int) -> list[Symbol]:
        """Return the next array's addresses in ``row``, and which of them exist."""
        name, column = self.take(), _COLUMN if wide else _FIRST
        inside = Symbol("{} < width", [column])
        mask = inside if row is _FIRST else Symbol("{} & {}", [_IN_ROWS, inside])
        return [Symbol(f"{name} + {{}} * {name}_stride + {{}}", [row, column]), mask]

    def load(self, row: Symbol, wide: int) -> Symbol:
        return Symbol("tl.load({}, {}, 0)", self.place(row, wide), lanes=int(wide))

    def store(self, value: Symbol) -> Symbol:
        return Symbol("tl.store({0}, {2}, {1})", [*self.place(_ROW, value.lanes), value])

    def add(self, row: Symbol, value: Symbol) -> Symbol:
        if row is _FIRST:
            value = Symbol("tl.sum({}, 0)[None, :]", [value.where(_IN_ROWS, 0)], lanes=value.lanes)
        place = self.place(row, value.lanes)
        return Symbol("tl.atomic_add({0}, {2}, {1}, sem='relaxed')", [*place, value])


def _read(slot: Slot, arrays: _Arrays) -> tuple[Symbol, Symbol]:
    """Return one argument's value, and the row of its array that it came from."""
    if slot.source in ("uniform", "normal"):
        name = arrays.take()
        seed = (Symbol(f"tl.load({name} + {word})") for word in range(2))
        bits = draws.bits(*(x.to(WORD) for x in (*seed, _ROW, _COLUMN)))
        return getattr(draws, slot.source)(bits, FLOAT), _ROW
    row = _FIRST if slot.source == "shared" else _ROW
    if slot.source == "taken":
        row = arrays.load(_ROW, False).to("tl.int64")
    return arrays.load(row, slot.wide), row


@functools.cache
def _kernel(fused: Fusion, wanted: tuple[bool, ...] | None) -> Any:
    """Mirror `Fusion.run`. An index comes before its array."""
    formula, slots = fused.formula, fused.slots
    arrays: Any = _Arrays()
    read: Any = [_read(slot, arrays) for slot in slots]
    mask: Any = _IN_WIDTH
    inputs = [Row(value, mask) for value, _ in read]
    outputs = formula(*inputs)
    if wanted is None:
        statements = [arrays.store(output.value) for output in outputs]
    else:
        seeds = [(output, arrays.load(_ROW, output.value.lanes)) for output in outputs]
        statements = [
            arrays.store(gradient) if row is _ROW else arrays.add(row, gradient)
            for (_, row), gradient, needed in zip(
                read, gradients(seeds, inputs), wanted, strict=True
            )
            if needed
        ]
    parameters = ["rows", "width", *arrays.names, "ROWS: tl.constexpr", "WIDE: tl.constexpr"]
    name = "".join(filter(str.isidentifier, formula.name)) + "_back" * (wanted is not None)
    return as_triton(f"fused_{name}", parameters, statements)


def _run(call: Any, wanted: Any, tensors: Sequence[Tensor], others: Sequence[Tensor]) -> None:
    (fused, indices, rows), like = call, tensors[0]
    arrays: list[Any] = []
    taken = iter(indices)
    for slot, x in itertools.zip_longest(fused.slots, [*tensors, *others]):
        x = x if x.stride(-1) == 1 or x.shape[-1] == 1 else x.contiguous()
        arrays += [next(taken), 1] if slot and slot.source == "taken" else []
        arrays += [x.to(like.device), x.stride(0) * (x.ndim == 2)]
    wide = padded(like.shape[1])
    tall = min(128, max(1, TILE // 2 // wide))
    grid = (-(-rows // tall),)
    launch(_kernel(fused, wanted), grid, rows, like.shape[1], *arrays, ROWS=tall, WIDE=wide)


class _Fused(Function):
    @staticmethod
    def forward(ctx: Any, call: Any, *tensors: Tensor) -> Any:
        fused, _, rows = ctx.call = call
        ctx.save_for_backward(*tensors)
        like = tensors[0]
        outputs = [like.new_empty(rows, like.shape[1] if wide else 1) for wide in fused.wide]
        _run(call, None, tensors, outputs)
        return outputs[0] if len(outputs) == 1 else tuple(outputs)

    @staticmethod
    @first_order
    def backward(ctx: Any, *incoming: Tensor) -> Any:
        tensors, wanted = ctx.saved_tensors, ctx.needs_input_grad[1:]
        needed = [(s, x) for s, x, w in zip(ctx.call[0].slots, tensors, wanted, strict=True) if w]
        # One launch clears all the sums. Each starts at a multiple of 16 bytes.
        sizes = [-(-x.numel() // 4) * 4 for slot, x in needed if slot.source != "own"]
        sums = iter(incoming[0].new_zeros(sum(sizes)).split(sizes) if sizes else ())
        found = [
            x.new_empty(x.shape) if slot.source == "own" else next(sums)[: x.numel()].view(x.shape)
            for slot, x in needed
        ]
        _run(ctx.call, wanted, tensors, [*incoming, *found])
        results = iter(found)
        return None, *(next(results) if needs else None for needs in wanted)


@evaluate.kernel("triton")
def _(like: Tensor, formula: Callable[..., Any], rows: int, args: tuple[Any, ...]) -> Any:
    if like.shape[1] > _WIDEST:
        return evaluate.plain(like, formula, rows, args)
    fused, tensors, indices = describe(like, formula, rows, args)
    return _Fused.apply((fused, indices, rows), *tensors)
