"""Compile kernels once, keep them on disk, and launch them."""

import functools
import inspect
from collections.abc import Callable
from types import FunctionType
from typing import Annotated, Any

import numba
import xxhash
from llvmlite import ir
from numba import types
from numba.core import cgutils, compiler
from numba.core.registry import cpu_target
from numba.extending import intrinsic
from numpy.typing import NDArray
from torch import Tensor

from coface.ops._compiler.memory import traced
from coface.ops._compiler.pool import ROUTINE, call_at, launch_guard, spreader
from coface.ops._compiler.values import without_subnormals
from coface.ops.loops import compiled
from coface.ops.source import ops_digest

#: Marks a kernel's argument whose rows are often short. The kernel is compiled for each length up
#: to `_NARROW`, which unrolls the loops along a row and removes their masks.
Narrow = Annotated[NDArray, "narrow"]
_NARROW = 256


def padded(size: int, least: int = 1, most: int = 2**20) -> int:
    """Round up to a power of two between ``least`` and ``most``."""
    return min(most, max(least, 1 << max(size - 1, 0).bit_length()))


@functools.cache
def lanes_for(width: int, most: int = 64, least: int = 8) -> int:
    """Return the vector length for rows of ``width``."""
    return padded(width, least, most)


@functools.cache
def _processor() -> str:
    """Name the processor and its features. Machines of several kinds may share a cache."""
    return str(cpu_target.target_context.codegen().magic_tuple())


# `Kernel` copies `_run` with this global replaced, which makes it a compile-time constant.
_CALL: Any = None


def _run(spread: int, parts: int, args: tuple[Any, ...]) -> bool:
    return _CALL(spread, parts, args)


def as_array(x: Tensor) -> NDArray:
    """View a tensor as an array in which the entries of a row are adjacent."""
    array = x.numpy()
    return array if array.strides[-1] == array.itemsize else array.copy()


def _row_layout(array: NDArray) -> tuple[int, ...]:
    return (length, array.strides[-2]) if (length := array.shape[-1]) <= _NARROW else ()


def _with_layout(context: Any, builder: Any, kind: Any, raw: Any, length: int, stride: int) -> Any:
    """Return the same array, with constants for the length and the stride of its rows."""
    array, last = context.make_array(kind)(context, builder, raw), kind.ndim - 1
    array.shape = builder.insert_value(array.shape, cgutils.intp_t(length), last)
    for axis, step in ((last - 1, stride), (last, kind.dtype.bitwidth // 8)):
        array.strides = builder.insert_value(array.strides, cgutils.intp_t(step), axis)
    return array._getvalue()


def _general(arg: Any) -> Any:
    """Type matrices as strided, so that one compilation serves slices and broadcasts too."""
    kind = numba.typeof(arg)
    return kind.copy(layout="A") if isinstance(kind, types.Array) and kind.ndim > 1 else kind


def _frame_type(context: Any, kinds: Any) -> Any:
    """Return what a launch shares with its threads: the arguments, and a flag for a failure."""
    return ir.LiteralStructType([context.get_value_type(kinds), cgutils.bool_t])


def _fields(builder: Any, frame: Any) -> list[Any]:
    return [cgutils.gep_inbounds(builder, frame, 0, field) for field in range(2)]


class Kernel:
    """A function ``body(part, parts, lanes, *args)``, called as ``kernel(parts, lanes, *args)``.

    Each of ``parts`` threads runs the body once, with its own ``part``. Tensors arrive as arrays.
    The last argument is an array, and its dtype selects the compiled version.

    Parameters
    ----------
    body : callable
        Numba code that returns nothing.
    variant : str
        For a generated body: all that determines it.
    """

    def __init__(self, body: Callable[..., None], variant: str = "") -> None:
        self._body, self._variant = body, variant
        hints = [hint for name, hint in body.__annotations__.items() if name != "return"]
        self._narrow = [place for place, hint in enumerate(hints[3:]) if hint is Narrow]
        self._versions: dict[tuple[Any, ...], Any] = {}

    def __call__(self, parts: int, lanes: int, *args: Any) -> None:
        """Run the body on ``parts`` threads."""
        arrays = tuple([as_array(arg) if isinstance(arg, Tensor) else arg for arg in args])
        key: Any = (lanes, arrays[-1].dtype, len(arrays))
        for place in self._narrow:
            key += (_row_layout(arrays[place]),)
        if (version := self._versions.get(key)) is None:
            version = self._versions[key] = self._compile(lanes, arrays)
        if parts == 1:
            failed = version(0, 1, arrays)
        else:
            spread = spreader(parts)
            with launch_guard():
                failed = version(spread, parts, arrays)
        if failed:
            raise RuntimeError(f"The kernel {self._body.__name__} raised an exception.")

    def _compile(self, lanes: int, arrays: tuple[Any, ...]) -> Any:
        kinds = types.Tuple([_general(array) for array in arrays])
        signature = types.boolean(types.intp, types.intp, kinds)
        layouts = {n: layout for n in self._narrow if (layout := _row_layout(arrays[n]))}

        def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
            spread, parts, args = values
            frame = cgutils.alloca_once(builder, _frame_type(context, kinds), zfill=True)
            given, flag = _fields(builder, frame)
            builder.store(args, given)
            task = self._task(context, builder.module, lanes, kinds, layouts)
            address, arguments = (builder.ptrtoint(at, cgutils.intp_t) for at in (task, frame))
            with builder.if_else(builder.icmp_signed(">", parts, parts.type(1))) as (many, one):
                with many:
                    call_at(builder, spread, address, parts, arguments)
                with one:
                    builder.call(task, [parts.type(0), parts, arguments])
            return builder.load(flag)

        @intrinsic
        def call(context: Any, spread: Any, parts: Any, args: Any) -> Any:
            return signature, generate

        run = FunctionType(_run.__code__, {**globals(), "_CALL": call})
        # Numba notices edits to one file only, but a kernel holds code and constants from others.
        version = f"{ops_digest()} {self._variant} {lanes} {layouts} {_processor()}"
        # Numba names cache files after the function. With one version per file, processes that
        # compile at the same time cannot mix up its index.
        digest = xxhash.xxh64_hexdigest(f"{version} {signature}".encode())
        run.__qualname__ = f"{self._body.__name__}_{digest}"
        dispatcher = compiled(run, no_cfunc_wrapper=True, _nrt=False)
        dispatcher.compile(signature)
        dispatcher.disable_compile()
        return dispatcher

    def _task(self, context: Any, module: Any, lanes: int, kinds: Any, layouts: Any) -> Any:
        """Emit the `ROUTINE` that runs one part. Its last word points to a `_frame_type`."""
        task = ir.Function(module, ROUTINE, "task")
        task.linkage = "internal"
        task.attributes.add("noinline")  # A second copy would take as long to compile again.
        builder, (part, parts, arguments) = ir.IRBuilder(task.append_basic_block()), task.args
        frame = builder.inttoptr(arguments, _frame_type(context, kinds).as_pointer())
        args, flag = _fields(builder, frame)
        given = cgutils.unpack_tuple(builder, builder.load(args), len(kinds))
        for n, layout in layouts.items():
            given[n] = _with_layout(context, builder, kinds[n], given[n], *layout)
        with without_subnormals(builder):
            failed = self._lower(context, builder, lanes, kinds, [part, parts, *given])
        with builder.if_then(failed, likely=False):
            builder.store(cgutils.true_bit, flag)
        builder.ret_void()
        return task

    def _lower(self, context: Any, builder: Any, lanes: int, kinds: Any, values: list[Any]) -> Any:
        """Emit a call of the body, with ``lanes`` as a constant. Return whether it raised."""
        typed = [types.intp, types.intp, types.literal(lanes), *kinds]
        values.insert(2, cgutils.intp_t(lanes))
        if (spec := inspect.getfullargspec(self._body)).varargs:
            named = len(spec.args)
            typed[named:] = [types.Tuple(typed[named:])]
            values[named:] = [context.make_tuple(builder, typed[-1], values[named:])]
        # In a library of its own, the body would be turned into machine code twice.
        library, flags = context.active_code_library, compiler.Flags()
        flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
        flags.forceinline, flags.error_model = True, "numpy"
        body = compiler.compile_extra(
            context.typing_context, context, self._body, typed, types.none, flags, {}, library
        )
        library.get_function(body.fndesc.llvm_func_name).linkage = "linkonce_odr"
        status, _ = context.call_internal_no_propagate(builder, body.fndesc, body.signature, values)
        return status.is_error


class Emitted(Kernel):
    """A `Kernel` whose body runs once, on `Value` and `Memory` objects, and so writes its code."""

    def _lower(self, context: Any, builder: Any, lanes: int, kinds: Any, values: list[Any]) -> Any:
        part, parts, *args = traced(context, builder, (types.intp, types.intp, *kinds), values)
        self._body(part, parts, lanes, *args)
        return cgutils.false_bit
