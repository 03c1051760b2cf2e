"""A SIMD vector type for Numba, so that a kernel can keep a row of features in registers.

Inside a kernel, vectors support ``+ - * /`` with each other and with numbers.
``lanes`` is always the kernel's compile-time argument of that name. No index is checked.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core.errors import TypingError
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from coface.ops._compiler.memory import traced
from coface.ops._compiler.values import Value


class Vector(types.Type):
    """The Numba type of ``lanes`` numbers side by side."""

    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"Vector({dtype}, {lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Vector) -> None:
        element = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(element, kind.lanes))


def emit(function: Callable[..., Value | None]) -> Callable[..., Any]:
    """Make Numba's code generator for a function of `Memory` and `Value` arguments."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        result = function(*traced(context, builder, signature.args, args))
        return context.get_dummy_value() if result is None else result.raw

    return generate


def literal(lanes: Any) -> int:
    """Return the value of a compile-time integer or flag."""
    if not isinstance(lanes, types.IntegerLiteral | types.BooleanLiteral):
        raise TypingError("The number of lanes must be known when the kernel is compiled.")
    return lanes.literal_value


def _register(symbol: Any, function: Callable[..., Value]) -> None:
    def result(a: Any, b: Any) -> Vector | None:
        return next((kind for kind in (a, b) if isinstance(kind, Vector)), None)

    type_callable(symbol)(lambda context: result)
    for kinds in ((Vector, Vector), (Vector, types.Number), (types.Number, Vector)):
        lower_builtin(symbol, *kinds)(emit(function))


for _name in ("add", "sub", "mul", "truediv"):
    for _symbol in (_name, f"i{_name}"):
        _register(getattr(operator, _symbol), getattr(operator, _name))


@intrinsic(prefer_literal=True)
def zeros(context: Any, like: Any, lanes: Any) -> Any:
    """Return a vector of zeros with the number type of the array ``like``."""
    count = literal(lanes)
    return Vector(like.dtype, count)(like, lanes), emit(
        lambda like, lanes: Value(like.builder, like.element(None)).spread(count)
    )


@intrinsic(prefer_literal=True)
def doubled(context: Any, lanes: Any) -> Any:
    """Return twice ``lanes``, still as a compile-time integer."""
    count = 2 * literal(lanes)
    return types.literal(count)(lanes), lambda context, *_: context.get_constant(types.intp, count)


@intrinsic(prefer_literal=True)
def load(context: Any, x: Any, row: Any, column: Any, lanes: Any) -> Any:
    """Return ``x[row, column : column + lanes]``, with zeros past the end of the row."""
    count = literal(lanes)
    return Vector(x.dtype, count)(x, types.intp, types.intp, lanes), emit(
        lambda x, row, column, lanes: x.load((row, column), count)
    )


@intrinsic(prefer_literal=True)
def prefetch(context: Any, x: Any, row: Any, column: Any, lanes: Any) -> Any:
    """Ask for what a later `load` will read. The row need not exist."""
    count = literal(lanes)
    return types.none(x, types.intp, types.intp, lanes), emit(
        lambda x, row, column, lanes: x.prefetch((row, column), count)
    )


@intrinsic
def store(context: Any, x: Any, row: Any, column: Any, vector: Any) -> Any:
    """Write ``vector`` at ``x[row, column:]``, as far as the row goes."""
    return types.none(x, types.intp, types.intp, vector), emit(
        lambda x, row, column, vector: x.store((row, column), vector)
    )


@intrinsic
def entry(context: Any, x: Any, row: Any, column: Any) -> Any:
    """Return ``x[row, column]`` without the test for a negative index."""
    return x.dtype(x, types.intp, types.intp), emit(lambda x, row, column: x.load((row, column)))


@intrinsic
def total(context: Any, vector: Any) -> Any:
    """Add the lanes of a vector."""
    return vector.dtype(vector), emit(Value.sum)


@intrinsic
def exp(context: Any, vector: Any) -> Any:
    """Return the exponential of each lane."""
    return vector(vector), emit(Value.exp)


@intrinsic
def maximum(context: Any, vector: Any, other: Any) -> Any:
    """Return the larger of ``vector`` and ``other`` in each lane."""
    return vector(vector, other), emit(Value.maximum)


@intrinsic
def gate(context: Any, test: Any, vector: Any) -> Any:
    """Return ``vector`` where ``test`` is positive and zero elsewhere: the gradient of ReLU."""
    return test(test, vector), emit(lambda test, vector: vector.where(test > 0, 0.0))
