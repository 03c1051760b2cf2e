"""Tell one state of this package's code from another, for what is remembered on disk."""

import functools
from pathlib import Path

import xxhash


@functools.cache
def ops_digest() -> str:
    """Digest all the Python files of `coface.ops`."""
    sources = sorted(Path(__file__).parent.rglob("*.py"))
    return xxhash.xxh64_hexdigest(b"".join(source.read_bytes() for source in sources))
