"""Tell one state of this package's code from another, for what is remembered on disk."""

import functools
from pathlib import Path

import xxhash


@functools.cache
def ops_digest(folder: Path = Path(__file__).parent) -> str:
    """Digest all the Python files below ``folder``, which is that of `coface.ops` by default."""
    sources = sorted(folder.rglob("*.py"))
    return xxhash.xxh64_hexdigest(b"".join(source.read_bytes() for source in sources))
