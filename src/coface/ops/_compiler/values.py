"""Arithmetic that emits LLVM instructions: ``a * b + c`` on `Value` objects compiles it."""

from __future__ import annotations

import contextlib
import functools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from llvmlite import binding, ir
from numba import config
from numba.core import cgutils

from coface.ops._compiler.numbers import Number

Operand: TypeAlias = "Value | float"
INT32, FLOAT32, FLOAT64 = ir.IntType(32), ir.FloatType(), ir.DoubleType()
# No flag that assumes finite numbers: a NaN must reach the loss, where training notices it.
_FLAGS = ("contract", "arcp")


@functools.cache
def longest_vector() -> int:
    """Return the bytes of the longest vector of which six fit in registers, with room to spare."""
    features = config.CPU_FEATURES or binding.get_host_cpu_features().flatten()
    return 256 if "+avx512f" in features else 64


@functools.cache
def integers(*numbers: int) -> Any:
    """Return a constant vector of 32-bit numbers. Long ones are slow to build and to print."""
    return ir.Constant(ir.VectorType(INT32, len(numbers)), numbers)


def mangled(kind: ir.Type) -> str:
    """Return how the names of LLVM's intrinsics spell a type."""
    if isinstance(kind, ir.VectorType):
        return f"v{kind.count}{kind.element.intrinsic_name}"
    return kind.intrinsic_name


def call(builder: ir.IRBuilder, name: str, result: ir.Type, *args: Any, **options: Any) -> Any:
    """Emit a call of one of LLVM's intrinsics."""
    signature = ir.FunctionType(result, [arg.type for arg in args])
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}")
    return builder.call(function, args, **options)


@contextlib.contextmanager
def without_subnormals(builder: ir.IRBuilder) -> Iterator[None]:
    """Emit a block that rounds results below 1e-38 to zero, on the processors where they are slow.

    Saturated activations give many such gradients.
    """
    if not binding.get_process_triple().startswith("x86_64"):
        yield
        return
    flush_to_zero = INT32(0x8000)
    before, during = (cgutils.alloca_once(builder, INT32) for _ in range(2))

    def control(instruction: str, word: Any) -> None:
        pointer = builder.bitcast(word, cgutils.voidptr_t)
        call(builder, f"x86.sse.{instruction}", ir.VoidType(), pointer)

    control("stmxcsr", before)
    builder.store(builder.or_(builder.load(before), flush_to_zero), during)
    control("ldmxcsr", during)
    yield
    control("ldmxcsr", before)


@dataclass(eq=False)
class Value(Number):
    """A number or a SIMD vector in a function being compiled. Numbers broadcast over vectors."""

    builder: ir.IRBuilder
    raw: Any

    @property
    def lanes(self) -> int:
        """The length of a vector, or 0 for a number."""
        return getattr(self.raw.type, "count", 0)

    @property
    def element(self) -> ir.Type:
        """The type of one lane."""
        return self.raw.type.element if self.lanes else self.raw.type

    @property
    def _is_integer(self) -> bool:
        return isinstance(self.element, ir.IntType)

    def _new(self, raw: Any) -> Value:
        return Value(self.builder, raw)

    def _shaped(self, element: ir.Type) -> ir.Type:
        return ir.VectorType(element, self.lanes) if self.lanes else element

    def to(self, element: ir.Type) -> Value:
        """Convert each lane. Floats never become integers."""
        if element == self.element:
            return self
        if isinstance(element, ir.IntType):
            convert = "trunc" if element.width < self.element.width else "sext"
        elif self._is_integer:
            convert = "uitofp" if self.element.width == 1 else "sitofp"
        else:
            convert = "fptrunc" if element == FLOAT32 else "fpext"
        return self._new(getattr(self.builder, convert)(self.raw, self._shaped(element)))

    def _bits_as(self, element: ir.Type) -> Value:
        return self._new(self.builder.bitcast(self.raw, self._shaped(element)))

    def spread(self, lanes: int) -> Value:
        """Repeat a number over ``lanes`` lanes."""
        if self.lanes == lanes:
            return self
        empty = ir.Constant(ir.VectorType(self.element, lanes), None)
        first = self.builder.insert_element(empty, self.raw, INT32(0))
        order = ir.Constant(ir.VectorType(INT32, lanes), None)
        return self._new(self.builder.shuffle_vector(first, empty, order))

    def constant(self, number: float) -> Value:
        """Return a number of this value's lane type."""
        return self._new(self.element(number if self._is_integer else float(number)))

    def count_up(self, lanes: int) -> Value:
        """Return the 32-bit vector ``self + arange(lanes)``."""
        return self._new(integers(*range(lanes))) + self

    def _aligned(self, other: Operand) -> tuple[Any, Any]:
        other = other if isinstance(other, Value) else self.constant(other)
        widest = other if other.lanes > self.lanes else self
        a, b = (value.to(widest.element).spread(widest.lanes).raw for value in (self, other))
        return a, b

    def _arithmetic(self, name: str, other: Operand) -> Value:
        a, b = self._aligned(other)
        if self._new(a)._is_integer:
            return self._new(getattr(self.builder, name)(a, b))
        return self._new(getattr(self.builder, f"f{name}")(a, b, flags=_FLAGS))

    def __floordiv__(self, other: Operand) -> Value:
        return self._arithmetic("udiv", other)

    def _compare(self, relation: str, other: Operand) -> Value:
        compare = self.builder.icmp_signed if self._is_integer else self.builder.fcmp_ordered
        return self._new(compare(relation, *self._aligned(other)))

    def where(self, condition: Value, other: Operand) -> Value:
        """Keep the lanes where ``condition`` holds and take ``other`` elsewhere."""
        operands = [condition, *map(self._new, self._aligned(other))]
        lanes = max(operand.lanes for operand in operands)
        return self._new(self.builder.select(*(value.spread(lanes).raw for value in operands)))

    def _unary(self, name: str) -> Value:
        kind = self.raw.type
        return self._new(call(self.builder, f"{name}.{mangled(kind)}", kind, self.raw))

    def abs(self) -> Value:
        """Return the absolute value."""
        return self._unary("fabs")

    def count_bits(self) -> Value:
        """Return the number of set bits."""
        return self._unary("ctpop")

    def sqrt(self) -> Value:
        """Return the square root."""
        return self._unary("sqrt")

    def _polynomial(self, coefficients: Sequence[float]) -> Value:
        result = self.constant(coefficients[-1])
        for coefficient in reversed(coefficients[:-1]):
            result = result * self + coefficient
        return result

    # LLVM would call the C library once per lane for the next three. That suits float64, which
    # is there for exactness; float32 gets series that are right to its last digits.

    def exp(self) -> Value:
        """Return the exponential, as ``2**n * exp(r)`` with a small ``r``."""
        if self.element == FLOAT64:
            return self._unary("exp")
        x = self.maximum(-87.0).minimum(88.0)
        rounder = 1.5 * 2**23  # Adding it leaves the nearest integer in the low bits.
        shifted = x * math.log2(math.e) + rounder
        n = shifted - rounder
        r = x - n * 0.693359375 - n * (math.log(2) - 0.693359375)
        power = ((shifted._bits_as(INT32) + 127) << 23)._bits_as(FLOAT32)
        series = r._polynomial([1 / math.factorial(k) for k in range(7)])
        return (series * power).unless(self < -87.0, 0.0)

    def log(self) -> Value:
        """Return the logarithm of a positive number, as ``n log(2) + log(m)`` with ``m`` near 1."""
        if self.element == FLOAT64:
            return self._unary("log")
        bits = self._bits_as(INT32)
        n = ((bits + (0x3F800000 - 0x3F3504F3)) >> 23) - 127  # 0x3F3504F3 is sqrt(1/2).
        m = (bits - (n << 23))._bits_as(FLOAT32)
        s = (m - 1) / (m + 1)
        series = s * (s * s)._polynomial([2 / k for k in (1, 3, 5, 7, 9)])
        return (series + n.to(FLOAT32) * math.log(2) + self * 0).where(self > 0, math.nan)

    def sin(self) -> Value:
        """Return the sine of an angle between -pi/2 and pi/2."""
        if self.element == FLOAT64:
            return self._unary("sin")
        terms = [(-1) ** k / math.factorial(2 * k + 1) for k in range(6)]
        return self * (self * self)._polynomial(terms)

    def sum(self) -> Value:
        """Add the lanes."""
        name, zero = f"vector.reduce.fadd.{mangled(self.raw.type)}", self.element(-0.0)
        return self._new(
            call(self.builder, name, self.element, zero, self.raw, fastmath=("reassoc",))
        )
