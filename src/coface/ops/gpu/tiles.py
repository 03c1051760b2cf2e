"""Launch kernels, choose their tiles, and read and write the rows of a tile."""

import math
from typing import Any

import numpy as np
import torch
import triton
import triton.language as tl
from torch import Tensor

from coface.ops._compiler.launch import padded
from coface.ops.resident import resident
from coface.ops.sparse import Sparse

#: Numbers per tile: 16 registers in each thread of four warps.
TILE = 2048


def check_driver(device: torch.device) -> None:
    """Raise if Triton cannot compile for this GPU."""
    if (capability := torch.cuda.get_device_capability(device)) < (8, 0):
        raise RuntimeError("it needs compute capability 8.0, not {}.{}".format(*capability))
    if tuple(map(int, triton.__version__.split(".")[:2])) < (3, 3):
        raise RuntimeError(f"the kernels need Triton 3.3 or later, not {triton.__version__}")
    triton.runtime.driver.active.get_current_target()


def launch(kernel: Any, grid: tuple[int, ...], *args: Any, **constants: Any) -> None:
    """Run a kernel on the device of its last tensor. Arrays of structure move there once."""
    if math.prod(grid):
        device = next(arg.device for arg in reversed(args) if isinstance(arg, Tensor))
        moved = [resident(arg, device) if isinstance(arg, np.ndarray) else arg for arg in args]
        with torch.cuda.device(device.index if device.type == "cuda" else -1):
            kernel[grid](*moved, **constants)


def precision() -> str:
    """Return the precision of `tl.dot`: TF32 only where torch's own products may use it."""
    products = torch.backends.cuda.matmul
    if torch.__version__ >= "2.9":  # Its older switch raises once the newer one has been set.
        return "tf32" if products.fp32_precision == "tf32" else "ieee"
    return "tf32" if products.allow_tf32 else "ieee"


def link_tile(links: Sparse, width: int, most: int = 64) -> dict[str, int]:
    """Return a tile of rows, of links per row and of columns, for rows as long as in ``links``."""
    columns = padded(width, 1, most)
    # Few sizes, as each is a kernel to compile. Long rows, such as a graph's nodes, fill the tile.
    per_row = 2 if links.mean_count <= 3 else 8 if links.mean_count <= 40 else 64
    per_row = min(per_row, max(2, 2 * TILE // columns))
    return {"ROWS": min(64, max(1, TILE // (per_row * columns))), "LINKS": per_row, "WIDE": columns}


def over_links(kernel: Any, tile: dict[str, int], out: Tensor, *args: Any) -> None:
    """Launch ``kernel(*args, out, rows, width)`` on every tile of ``out``, ``[rows, width]``."""
    rows, width = out.shape
    grid = -(-rows // tile["ROWS"]), -(-width // tile["WIDE"]), tile.get("PIECES", 1)
    launch(kernel, grid, *args, out, rows, width, **tile)


@triton.jit
def span(axis: tl.constexpr, SIZE: tl.constexpr) -> Any:
    """Return this program's positions along one axis of the grid."""
    return tl.program_id(axis) * SIZE + tl.arange(0, SIZE)


@triton.jit
def extent(ptr: tl.tensor, rows: tl.tensor, inside: tl.tensor) -> Any:
    """Return where each row's entries start, and how many there are."""
    start = tl.load(ptr + rows, inside, 0)
    return start, tl.load(ptr + rows + 1, inside, 0) - start


@triton.jit
def neighbours(
    index: tl.tensor, start: tl.tensor, count: tl.tensor, step: tl.tensor, LINKS: tl.constexpr
) -> Any:
    """Return the entries ``step:step + LINKS`` of each row, which exist, and their columns."""
    within = step + tl.arange(0, LINKS)[None, :]
    entries, exist = start[:, None] + within, within < count[:, None]
    return entries, exist, tl.load(index + entries, exist, 0)


@triton.jit
def places(x: tl.tensor, rows: tl.tensor, columns: tl.tensor, width: tl.tensor) -> Any:
    """Return the addresses of ``x[rows, columns]``, with one axis more than ``rows``."""
    return x + tl.expand_dims(rows.to(tl.int64), -1) * width + columns


@triton.jit
def read(
    x: tl.tensor, rows: tl.tensor, inside: tl.tensor, columns: tl.tensor, width: tl.tensor
) -> Any:
    """Return ``x[rows, columns]``, with zeros outside."""
    mask = tl.expand_dims(inside, -1) & (columns < width)
    return tl.load(places(x, rows, columns, width), mask, 0.0)


@triton.jit
def write(
    x: tl.tensor,
    rows: tl.tensor,
    inside: tl.tensor,
    columns: tl.tensor,
    width: tl.tensor,
    values: tl.tensor,
) -> None:
    """Set ``x[rows, columns]``."""
    tl.store(places(x, rows, columns, width), values, inside[:, None] & (columns < width))


@triton.jit
def add_to(
    x: tl.tensor,
    rows: tl.tensor,
    inside: tl.tensor,
    columns: tl.tensor,
    width: tl.tensor,
    values: tl.tensor,
) -> None:
    """Add to ``x[rows, columns]``, which other programs may add to as well."""
    mask = tl.expand_dims(inside, -1) & (columns < width)
    tl.atomic_add(places(x, rows, columns, width), values, mask, sem="relaxed")


@triton.jit
def relu(x: tl.tensor) -> Any:
    """Return ``x`` with zero for each negative number. Unlike `tl.maximum`, it keeps a NaN."""
    return tl.where(x < 0, 0.0, x)
