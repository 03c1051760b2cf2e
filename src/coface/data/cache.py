"""The cache of generated and lifted graphs, which any number of processes can share."""

import contextlib
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import xxhash
from filelock import FileLock
from numpy.typing import NDArray

from coface.complexes import Complex, Domain, Hypergraph
from coface.liftings import Lifting
from coface.locations import cache_folder
from coface.storage import digest, read_arrays, write_arrays

Arrays = dict[str, NDArray]
#: Raise this when a cached computation changes its result. Older entries are then ignored.
_VERSION = 1
#: With fewer edges, a lifting is quicker than a file. Single predictions would also fill the cache.
_WORTH_CACHING = 1000


def cache_entry(kind: str, key: str) -> Path:
    """Return the file for a result that ``key`` determines completely."""
    name = f"{kind}-{xxhash.xxh3_128_hexdigest(key.encode())}.safetensors"
    return cache_folder() / f"v{_VERSION}" / name


def cached(path: Path, build: Callable[[], Arrays]) -> Arrays:
    """Read a cache entry. If it is missing or damaged, one process builds it while others wait."""
    with contextlib.suppress(OSError, ValueError):
        return read_arrays(path)
    arrays = None
    try:
        with FileLock(path.with_suffix(".lock")):
            with contextlib.suppress(OSError, ValueError):
                return read_arrays(path)
            arrays = build()
            write_arrays(path, arrays, durable=False)  # The checksum catches a torn write.
    except OSError as error:
        warnings.warn(f"Continuing without the cache: {error}", stacklevel=2)
    return build() if arrays is None else arrays


def lifted(graphs: Domain, rule: Lifting, *, is_cached: bool = True) -> Any:
    """Lift graphs through the cache, unless they have cells of their own.

    Entries are named by content, so an edited file never meets a stale one.
    """
    if rule.gives_hypergraph:  # That is as quick as reading it would be.
        return rule(graphs)
    if isinstance(graphs, Complex) and (graphs.max_rank > 1 or rule.max_rank == 1):
        return graphs.skeleton(rule.max_rank)
    if not is_cached or graphs.num_cells[1] < _WORTH_CACHING:
        return rule(graphs)
    sizes = {"ptr": graphs.faces[0].ptr} if isinstance(graphs, Hypergraph) else {}
    content = digest({"nodes": graphs.offsets, "edges": graphs.faces[0].index} | sizes)
    path = cache_entry(rule.name, f"{content} {rule}")
    return Complex.from_arrays(cached(path, lambda: rule(graphs).to_arrays()))
