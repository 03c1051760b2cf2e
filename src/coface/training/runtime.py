"""The machine's side of training: device, threads and memory."""

import contextlib
import ctypes
import functools
import platform
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import psutil
import torch

from coface.nn import checks
from coface.storage import mapped

#: Where a container on Linux finds its limit, in the second and the first version of cgroups.
_CONTAINER_LIMITS = (
    Path("/sys/fs/cgroup/memory.max"),
    Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"),
)


def find_device(name: str | torch.device | None) -> torch.device:
    """Return the named device; by default the GPU if there is one, else the CPU."""
    try:
        device = torch.device(name or ("cuda" if torch.cuda.is_available() else "cpu"))
        torch.zeros(1, device=device).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise ValueError(f"Cannot use the device {name}: {str(error).splitlines()[0]}") from None
    return device


@contextlib.contextmanager
def using_threads(count: int | None) -> Iterator[None]:
    """Compute on ``count`` threads within the block, or on torch's current number if None."""
    before = torch.get_num_threads()
    count = before if count is None else count
    checks.at_least(1, threads=count)
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


@contextlib.contextmanager
def reusing_memory() -> Iterator[None]:
    """Have glibc keep freed memory for the next step, rather than fault it in page by page."""
    if _libc() is None:
        yield
        return
    trim_threshold, mmap_threshold, never = -1, -3, -1
    if not _libc().mallopt(mmap_threshold, 2**30):  # Up to 2.34, glibc accepts at most 32 MB.
        _libc().mallopt(mmap_threshold, 2**25)
    _libc().mallopt(trim_threshold, never)
    try:
        yield
    finally:
        _libc().mallopt(trim_threshold, 2**30)


@contextlib.contextmanager
def sparing_memory(model: torch.nn.Module) -> Iterator[None]:
    """If the inputs are so large that they lie on disk, free what we can around each layer."""
    with contextlib.ExitStack() as hooks:
        for layer in model.modules() if mapped.are_any() else ():
            hooks.enter_context(layer.register_forward_pre_hook(lambda *_: _release()))
            hooks.enter_context(layer.register_forward_hook(lambda *_: _release()))
        yield


def _release() -> None:
    mapped.release()
    if _libc() is not None:  # `reusing_memory` has kept all that the steps freed.
        _libc().malloc_trim(0)


@functools.cache
def _libc() -> Any:
    return ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def memory_limit() -> int:
    """Return the bytes that this process may use: the machine's, or its container's."""
    limits = (path.read_text().strip() for path in _CONTAINER_LIMITS if path.exists())
    return min([psutil.virtual_memory().total, *map(int, filter(str.isdigit, limits))])


def check_memory(needed: int, what: str, device: torch.device) -> None:
    """Refuse work that clearly exceeds the device's memory."""
    place, total = "machine", memory_limit()
    if device.type == "cuda":
        place, total = "GPU", torch.cuda.get_device_properties(device).total_memory
    if needed > total:
        raise ValueError(
            f"{what} needs about {needed / 1e9:,.0f} GB, and this {place} has {total / 1e9:,.0f}. "
            "Lower max_rank, width or batch_size, or set batch_cells or part_nodes."
        )
