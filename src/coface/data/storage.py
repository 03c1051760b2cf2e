"""Files that are whole or absent: atomic writes, and arrays with a version and a checksum."""

import contextlib
import json
import os
import uuid
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import xxhash
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

#: The version of every stored format. Raise it together with a migration for the older files.
FORMAT = 1
#: How the name of a file starts while it is being written.
UNFINISHED = ".unfinished-"


@contextlib.contextmanager
def replacing(path: Path, *, durable: bool = True) -> Iterator[Path]:
    """Yield a temporary path that takes the place of ``path`` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f"{UNFINISHED}{uuid.uuid4().hex}{path.suffix}")
    try:
        yield temporary
        if durable:
            with temporary.open("r+b") as file:
                os.fsync(file.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def write_json(path: Path, content: Any) -> None:
    """Write JSON atomically, with null for any number that is not finite."""
    with replacing(path) as temporary:
        temporary.write_bytes(msgspec.json.format(msgspec.json.encode(content), indent=1) + b"\n")


def read_json(path: Path) -> Any:
    """Read a JSON file, refusing one in a later format."""
    try:
        content = json.loads(path.read_bytes())
    except ValueError as error:
        raise ValueError(f"{path} is damaged: {error}.") from None
    _check_format(path, content.get("format", FORMAT) if isinstance(content, dict) else None)
    return content


def _check_format(path: Path, version: Any) -> None:
    if str(version) != str(FORMAT):
        raise ValueError(f"{path} has format {version}; this coface reads format {FORMAT}.")


def digest(arrays: Mapping[str, NDArray]) -> str:
    """Return a hash of the names, shapes, types and contents of numeric arrays."""
    state = xxhash.xxh3_128()
    for name, array in sorted(arrays.items()):
        state.update(f"{name} {array.shape} {array.dtype}".encode())
        state.update(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
    return state.hexdigest()


def write_arrays(path: Path, arrays: Mapping[str, NDArray], *, durable: bool = True) -> None:
    """Write a safetensors file atomically."""
    arrays = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    with replacing(path, durable=durable) as temporary:
        try:
            save_file(arrays, temporary, {"format": str(FORMAT), "digest": digest(arrays)})
        except SafetensorError as error:
            raise OSError(f"Cannot write {path}: {error}") from None


def read_arrays(path: Path) -> dict[str, NDArray]:
    """Map a file from `write_arrays` into memory, and check that it is intact."""
    try:
        with safe_open(path, "pt") as file:  # Torch's reader maps the file; NumPy's copies it.
            header, names = file.metadata() or {}, file.keys()
            arrays = {name: file.get_tensor(name).numpy() for name in names}
    except SafetensorError as error:
        raise ValueError(f"{path} is damaged or cut short: {error}.") from None
    _check_format(path, header.get("format"))
    if header.get("digest") != digest(arrays):
        raise ValueError(f"{path} is damaged: its contents do not match its checksum.")
    return arrays
