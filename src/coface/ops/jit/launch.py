"""Compile kernels once, keep them on disk, and run them on torch's number of threads."""

import contextlib
import functools
import inspect
import threading
from collections.abc import Callable
from pathlib import Path
from types import FunctionType
from typing import Any

import numba
import numpy as np
import torch
import xxhash
from numba import prange, types
from numba.core import cgutils
from numba.extending import intrinsic

#: Below this many multiply-adds, waking other threads costs more than it saves.
_WORTH_THREADS = 100_000
_pool = threading.local()


def compiled(function: Callable[..., Any], **options: Any) -> Any:
    """Compile ``function`` with Numba at its first call, and cache it if a folder is writable."""
    dispatcher = numba.njit(nogil=True, error_model="numpy", **options)(function)
    with contextlib.suppress(RuntimeError):
        dispatcher.enable_caching()
    return dispatcher


def helper(function: Callable[..., Any]) -> Any:
    """Compile a function that only other compiled functions call, and that allocates nothing."""
    # Without the runtime, taking a view of an array costs no atomic reference count.
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False}
    return numba.njit(error_model="numpy", **options)(function)


@helper
def share(count: int, part: int, parts: int) -> range:
    """Return the items, of ``count`` in all, that one of ``parts`` threads works on."""
    return range(count * part // parts, count * (part + 1) // parts)


def parts_for(work: int) -> int:
    """Return how many threads to use for about ``work`` multiply-adds."""
    if work < _WORTH_THREADS:
        return 1
    return min(torch.get_num_threads(), numba.config.NUMBA_NUM_THREADS)


def lanes_for(width: int, most: int = 64) -> int:
    """Return the vector length, a power of two from 8 to ``most``, for rows of ``width``."""
    return min(most, max(8, 1 << (width - 1).bit_length()))


@functools.cache
def _source_digest(path: str) -> str:
    """Numba notices edits to one file only, but a kernel also contains the code that it calls."""
    here = Path(__file__).parent
    sources = [Path(path), here.parent / "draws.py", *sorted(here.glob("*.py"))]
    return xxhash.xxh64_hexdigest(b"".join(source.read_bytes() for source in sources))


def _use_threads(count: int) -> None:
    if getattr(_pool, "threads", None) != count:
        before = torch.get_num_threads()  # Starting Numba's pool can reset torch's.
        numba.set_num_threads(count)
        torch.set_num_threads(before)
        _pool.threads = count


@intrinsic(prefer_literal=True)
def _call(context: Any, body: Any, part: Any, parts: Any, lanes: Any, args: Any) -> Any:
    """Call ``body(part, parts, lanes, *args)``. Written so, Numba forgets that lanes is fixed."""
    inner = body.get_call_type(context, (types.intp, types.intp, lanes, *args), {})

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        flat = [*values[1:4], *cgutils.unpack_tuple(builder, values[4])]
        if isinstance(inner.args[-1], types.BaseTuple):  # The body ends in a starred argument.
            named = len(inner.args) - 1
            flat[named:] = [context.make_tuple(builder, inner.args[-1], flat[named:])]
        context.get_function(body, inner)(builder, flat)
        return context.get_dummy_value()

    return types.none(body, types.intp, types.intp, lanes, args), generate


# `Kernel` copies `_run` with these two globals replaced, which makes them compile-time constants.
_BODY: Any = None
_LANES = 0


def _run(parts: int, args: tuple[Any, ...]) -> None:
    for part in prange(parts):
        _call(_BODY, part, parts, _LANES, args)


def as_array(arg: Any) -> Any:
    """View a tensor as an array whose rows are adjacent in memory; pass anything else on."""
    if type(arg) is np.ndarray or not isinstance(arg, torch.Tensor):
        return arg
    array = arg.numpy()
    return array if array.strides[-1] == array.itemsize else arg.contiguous().numpy()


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
        self._body, self._variant = helper(body), variant
        self._versions: dict[tuple[int, bool, Any, int], Any] = {}

    def __call__(self, parts: int, lanes: int, *args: Any) -> None:
        """Run the body on ``parts`` threads."""
        arrays = tuple([as_array(arg) for arg in args])
        key = (lanes, parts > 1, arrays[-1].dtype, len(arrays))
        if parts > 1:
            _use_threads(parts)
        if key not in self._versions:
            self._versions[key] = self._compile(lanes, parts > 1, arrays)
        self._versions[key](parts, arrays)

    def _compile(self, lanes: int, parallel: bool, arrays: tuple[Any, ...]) -> Any:
        signature = (types.intp, types.Tuple([_general(array) for array in arrays]))
        run = FunctionType(_run.__code__, {**globals(), "_BODY": self._body, "_LANES": lanes})
        # Numba names cache files after the function. With one version per file, processes that
        # compile at the same time cannot mix up its index.
        source = _source_digest(inspect.getfile(self._body.py_func))
        version = f"{source} {self._variant} {lanes} {parallel}"
        digest = xxhash.xxh64_hexdigest(f"{version} {signature}".encode())
        run.__qualname__ = f"{self._body.__name__}_{digest}"
        dispatcher = compiled(run, parallel=parallel)
        dispatcher.compile(signature)
        dispatcher.disable_compile()
        return dispatcher
