"""Compile kernels once, keep them on disk, and run them on torch's number of threads."""

import contextlib
import functools
import os
import threading
from collections.abc import Callable
from types import FunctionType
from typing import Annotated, Any

import numba
import torch
import xxhash
from numba import prange, types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic
from numpy.typing import NDArray
from torch import Tensor

from coface.ops._compiler.memory import traced
from coface.ops._compiler.values import without_subnormals
from coface.ops.loops import compiled, helper
from coface.ops.source import ops_digest

#: Marks a kernel's argument whose rows are often short. The kernel is compiled for each length up
#: to `_NARROW`, which unrolls the loops along a row and removes their masks.
Narrow = Annotated[NDArray, "narrow"]
_NARROW = 256
_pool, _one_launch = threading.local(), threading.Lock()
#: The process that started Numba's threads, once one has.
_pool_owners: set[int] = set()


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


@functools.cache
def _launch_guard() -> contextlib.AbstractContextManager[Any]:
    """Without OpenMP or TBB, Numba's pool aborts the process if two threads launch at once."""
    return _one_launch if numba.threading_layer() == "workqueue" else contextlib.nullcontext()


def _use_threads(count: int) -> None:
    if getattr(_pool, "threads", None) != count:
        before = torch.get_num_threads()  # Starting Numba's pool can reset torch's.
        numba.set_num_threads(count)
        torch.set_num_threads(before)
        _pool.threads = count
        _pool_owners.add(os.getpid())


def inherited_threads() -> bool:
    """Say whether this process was forked from one with running threads, which it cannot use."""
    return bool(_pool_owners) and os.getpid() not in _pool_owners


# `Kernel` copies `_run` with this global replaced, which makes it a compile-time constant.
_CALL: Any = None


def _run(parts: int, args: tuple[Any, ...]) -> None:
    for part in prange(parts):
        _CALL(part, parts, args)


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
        key: Any = (lanes, parts > 1, arrays[-1].dtype, len(arrays))
        for place in self._narrow:
            key += (_row_layout(arrays[place]),)
        if parts > 1:
            _use_threads(parts)
        if (version := self._versions.get(key)) is None:
            version = self._versions[key] = self._compile(lanes, parts > 1, arrays)
        if parts == 1:
            version(parts, arrays)
            return
        with _launch_guard():
            version(parts, arrays)

    def _compile(self, lanes: int, parallel: bool, arrays: tuple[Any, ...]) -> Any:
        signature = (types.intp, types.Tuple([_general(array) for array in arrays]))
        layouts = {n: layout for n in self._narrow if (layout := _row_layout(arrays[n]))}

        def generate(context: Any, builder: Any, called: Any, values: Any) -> Any:
            kinds, given = called.args[2], cgutils.unpack_tuple(builder, values[2])
            for n, layout in layouts.items():
                given[n] = _with_layout(context, builder, kinds[n], given[n], *layout)
            with without_subnormals(builder):
                self._lower(context, builder, lanes, kinds, [*values[:2], *given])
            return context.get_dummy_value()

        @intrinsic
        def call(context: Any, part: Any, parts: Any, args: Any) -> Any:
            return types.none(types.intp, types.intp, args), generate

        run = FunctionType(_run.__code__, {**globals(), "_CALL": call})
        # Numba notices edits to one file only, but a kernel holds code and constants from others.
        version = f"{ops_digest()} {self._variant} {lanes} {parallel} {layouts} {_processor()}"
        # Numba names cache files after the function. With one version per file, processes that
        # compile at the same time cannot mix up its index.
        digest = xxhash.xxh64_hexdigest(f"{version} {signature}".encode())
        run.__qualname__ = f"{self._body.__name__}_{digest}"
        dispatcher = compiled(run, parallel=parallel, no_cfunc_wrapper=True)
        dispatcher.compile(signature)
        dispatcher.disable_compile()
        return dispatcher

    @functools.cached_property
    def _helper(self) -> Any:
        return helper(self._body)

    def _lower(self, context: Any, builder: Any, lanes: int, kinds: Any, values: list[Any]) -> None:
        """Emit a call of the body. In Numba code, ``lanes`` would cease to be a constant."""
        body, typed = types.Dispatcher(self._helper), (types.intp, types.intp, types.literal(lanes))
        inner = body.get_call_type(context.typing_context, (*typed, *kinds), {})
        values.insert(2, cgutils.intp_t(lanes))
        if isinstance(inner.args[-1], types.BaseTuple):  # The body ends in a starred argument.
            named = len(inner.args) - 1
            values[named:] = [context.make_tuple(builder, inner.args[-1], values[named:])]
        context.get_function(body, inner)(builder, values)


class Emitted(Kernel):
    """A `Kernel` whose body runs once, on `Value` and `Memory` objects, and so writes its code."""

    def _lower(self, context: Any, builder: Any, lanes: int, kinds: Any, values: list[Any]) -> None:
        part, parts, *args = traced(context, builder, (types.intp, types.intp, *kinds), values)
        self._body(part, parts, lanes, *args)
