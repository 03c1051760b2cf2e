"""Arrays that are too large to hold, and so lie in temporary files."""

import math
import mmap
import shutil
import tempfile
import weakref
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

#: An array of so many bytes goes to disk.
LARGE = 2**28
_maps: weakref.WeakSet[mmap.mmap] = weakref.WeakSet()


def _mapped(file: IO[bytes]) -> mmap.mmap:
    file.flush()
    _maps.add(memory := mmap.mmap(file.fileno(), 0))
    return memory


def empty(shape: tuple[int, ...], dtype: Any) -> NDArray:
    """Like `numpy.empty`, on disk if the array is `LARGE`."""
    if (size := math.prod(shape) * np.dtype(dtype).itemsize) < LARGE:
        return np.empty(shape, dtype)
    with tempfile.TemporaryFile() as file:
        # A full disk raises here. In a file with holes, it would kill the process later.
        for start in range(0, size, 2**24):
            file.write(bytes(min(2**24, size - start)))
        return np.frombuffer(_mapped(file), dtype).reshape(shape)


def stored(array: NDArray) -> NDArray:
    """Return an array itself or, if it is `LARGE`, a copy on disk."""
    if array.nbytes < LARGE:
        return array
    copy = empty(array.shape, array.dtype)
    copy[...] = array
    return copy


def copy_of_npy(source: IO[bytes]) -> NDArray:
    """Return the array in a stream of NumPy's format, on disk. A pickle is refused."""
    is_first = npy.read_magic(source) == (1, 0)
    read_header = npy.read_array_header_1_0 if is_first else npy.read_array_header_2_0
    shape, is_fortran, dtype = read_header(source)
    with tempfile.TemporaryFile() as file:
        shutil.copyfileobj(source, file, 2**24)
        return np.frombuffer(_mapped(file), dtype).reshape(shape, order="F" if is_fortran else "C")


def are_any() -> bool:
    """Say whether any array is on disk."""
    return bool(_maps)


def release() -> None:
    """Give back the memory of all arrays on disk. They keep their values, and are read again."""
    for memory in list(_maps) if hasattr(mmap, "MADV_DONTNEED") else ():
        memory.madvise(mmap.MADV_DONTNEED)
