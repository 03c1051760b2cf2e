"""Run a compiled function on Numba's threads, as many as torch uses."""

import contextlib
import functools
import os
import threading
from typing import Any

import numba
import torch
from llvmlite import ir
from numba import prange, types
from numba.core import cgutils
from numba.extending import intrinsic

from coface.ops.loops import compiled

#: The type of a function of three words. A *task* is one: ``task(part, parts, arguments)``.
ROUTINE = ir.FunctionType(ir.VoidType(), [cgutils.intp_t] * 3)
_local, _one_launch = threading.local(), threading.Lock()
#: The process that started Numba's threads, once one has.
_owners: set[int] = set()


def call_at(builder: ir.IRBuilder, address: Any, *words: Any) -> None:
    """Emit a call of the `ROUTINE` at ``address``."""
    builder.call(builder.inttoptr(address, ROUTINE.as_pointer()), words)


@intrinsic
def _call_task(context: Any, task: Any, part: Any, parts: Any, arguments: Any) -> Any:
    return types.none(*[types.intp] * 4), lambda _, builder, __, words: call_at(builder, *words)


def _spread(task: int, parts: int, arguments: int) -> None:
    for part in prange(parts):
        _call_task(task, part, parts, arguments)


@functools.cache
def _compiled_spread() -> Any:
    """Compile `_spread` as a C function. Its address holds for as long as the result lives."""
    loop = compiled(_spread, parallel=True).get_compile_result(types.none(*[types.intp] * 3))
    return types.CompileResultWAP(loop)


def spreader(parts: int) -> int:
    """Return the address of a `ROUTINE` that runs each of a task's ``parts`` on its own thread.

    It takes the task's address, ``parts`` and the task's ``arguments``. A parallel loop is slow to
    compile, so this one serves all kernels.
    """
    if getattr(_local, "threads", None) != parts:
        before = torch.get_num_threads()  # Starting Numba's pool can reset torch's.
        numba.set_num_threads(parts)
        torch.set_num_threads(before)
        _local.threads = parts
        _owners.add(os.getpid())
    return _compiled_spread().__wrapper_address__()


@functools.cache
def launch_guard() -> contextlib.AbstractContextManager[Any]:
    """Without OpenMP or TBB, Numba's pool aborts the process if two threads launch at once."""
    return _one_launch if numba.threading_layer() == "workqueue" else contextlib.nullcontext()


def inherited_threads() -> bool:
    """Say whether this process was forked from one with running threads, which it cannot use."""
    return bool(_owners) and os.getpid() not in _owners
