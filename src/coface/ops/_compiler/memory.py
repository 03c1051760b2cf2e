"""The arrays and loops of a function being compiled."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from coface.ops._compiler.values import INT32, Operand, Value, call, mangled


@contextlib.contextmanager
def counting(start: Value, stop: Value, step: Operand) -> Iterator[Value]:
    """Emit the block as a loop over ``range(start, stop, step)``, which LLVM will not unroll.

    These blocks fill the registers. Two copies, once interleaved, would spill to memory.
    """
    builder, bounds = start.builder, (start.raw, stop.raw, (start.constant(0) + step).raw)
    with cgutils.for_range_slice(builder, *bounds) as (index, _):
        yield Value(builder, index)
        last = builder.block
    module = builder.module
    rolled = module.add_metadata([ir.MetaDataString(module, "llvm.loop.unroll.disable")])
    # A loop's metadata begins with itself.
    loop = ir.MDValue(module, [], str(len(module.metadata)))
    loop.operands = loop, rolled
    last.terminator.set_metadata("llvm.loop", loop)


class Memory:
    """The rows of an array in a function being compiled. Entries of a row must be adjacent.

    A vector starts within its row, or at the end. Past that it reads zeros and writes nothing.
    """

    #: A promise that no vector reaches past the end of its row.
    fitting = False

    def __init__(self, context: Any, builder: ir.IRBuilder, kind: Any, raw: Any) -> None:
        array = context.make_array(kind)(context, builder, raw)
        self.builder, self._data = builder, array.data
        self.element = context.get_data_type(kind.dtype)
        self.shape = [Value(builder, n) for n in cgutils.unpack_tuple(builder, array.shape)]
        self._strides = [Value(builder, n) for n in cgutils.unpack_tuple(builder, array.strides)]
        self._strides[-1] = self._strides[-1].constant(context.get_abi_sizeof(self.element))

    def _pointer(self, place: Sequence[Operand], kind: ir.Type) -> Any:
        steps = [stride * index for stride, index in zip(self._strides, place, strict=True)]
        start = self.builder.bitcast(self._data, cgutils.voidptr_t)
        offset = sum(steps[1:], steps[0])
        return self.builder.bitcast(self.builder.gep(start, [offset.raw]), kind.as_pointer())

    def cases(self, column: Operand, lanes: int) -> Any:
        """Emit a block for a vector that passes the end of its row, and one for all others."""
        return self.builder.if_else((self.shape[-1] - column < lanes).raw)

    def _mask(self, column: Operand, lanes: int) -> Any:
        # The remainder changes nothing, but in a row of known length LLVM then sees a constant.
        # With AVX2, a mask that it must compute makes a kernel several times slower.
        rest = (self.shape[-1] - column) & (lanes - 1)
        return (Value(self.builder, INT32(0)).count_up(lanes) < rest).raw

    def prefetch(self, place: Sequence[Operand], lanes: int = 1) -> None:
        """Start to bring ``lanes`` entries into the second-level cache. They need not exist."""
        read, level, data = map(INT32, (0, 2, 1))
        for column in range(0, lanes, 16):
            pointer = self._pointer([*place[:-1], place[-1] + column], ir.IntType(8))
            call(self.builder, "prefetch.p0", ir.VoidType(), pointer, read, level, data)

    def load(self, place: Sequence[Operand], lanes: int = 0) -> Value:
        """Read ``lanes`` entries from ``place`` onwards, or one number."""
        builder = self.builder
        if not lanes:
            return Value(builder, builder.load(self._pointer(place, self.element)))
        kind = ir.VectorType(self.element, lanes)
        pointer = self._pointer(place, kind)
        if self.fitting:
            return Value(builder, builder.load(pointer, align=4))
        # Masks are slow, so whole vectors take a plain instruction.
        with self.cases(place[-1], lanes) as (partly, wholly):
            with partly:
                mask, zero = self._mask(place[-1], lanes), ir.Constant(kind, None)
                name = f"masked.load.{mangled(kind)}.p0"
                part = call(builder, name, kind, pointer, INT32(4), mask, zero), builder.block
            with wholly:
                whole = builder.load(pointer, align=4), builder.block
        merged = builder.phi(kind)
        merged.add_incoming(*part)
        merged.add_incoming(*whole)
        return Value(builder, merged)

    def store(self, place: Sequence[Operand], value: Value) -> None:
        """Write ``value`` from ``place`` onwards."""
        value = value.to(self.element)
        builder, pointer = self.builder, self._pointer(place, value.raw.type)
        if not value.lanes or self.fitting:
            builder.store(value.raw, pointer, align=4)
            return
        with self.cases(place[-1], value.lanes) as (partly, wholly):
            with partly:
                mask = self._mask(place[-1], value.lanes)
                name = f"masked.store.{mangled(value.raw.type)}.p0"
                call(builder, name, ir.VoidType(), value.raw, pointer, INT32(4), mask)
            with wholly:
                builder.store(value.raw, pointer, align=4)


def traced(context: Any, builder: ir.IRBuilder, kinds: Any, raws: Any) -> list[Any]:
    """Wrap the arguments of a function being compiled: arrays as `Memory`, the rest as `Value`."""
    return [
        Memory(context, builder, kind, raw)
        if isinstance(kind, types.Array)
        else Value(builder, raw)
        for kind, raw in zip(kinds, raws, strict=True)
    ]
