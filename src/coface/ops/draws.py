"""Counter-based random numbers: each draw is a hash of a seed, a row and a column.

Nothing is stored, because the backward pass can draw the same numbers again. The formulas run on
tensors and, inside kernels, on traced values, so every backend sees the same draws.
"""

import contextlib
import math
from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from typing import Any

import torch
from torch import Tensor

_LOW = 0xFFFFFFFF  # Tensors hold the 32 bits in 64.
_supply: ContextVar[Iterator[Tensor] | None] = ContextVar("seeds", default=None)
_generator: ContextVar[torch.Generator | None] = ContextVar("generator", default=None)


def current_generator() -> torch.Generator | None:
    """Return the generator of the enclosing `drawing_from` block, or None for torch's own."""
    return _generator.get()


@contextlib.contextmanager
def drawing_from(generator: torch.Generator | None) -> Iterator[None]:
    """Draw the seeds of this thread's ops from ``generator``, which no other thread disturbs."""
    token = _generator.set(generator)
    try:
        yield
    finally:
        _generator.reset(token)


def draw_seeds(*shape: int, generator: torch.Generator | None = None) -> Tensor:
    """Draw ``[*shape, 2]`` words: the seeds that so many calls of `new_seed` would give."""
    generator = generator or current_generator()
    device = "cpu" if generator is None else generator.device
    size = (*shape, 2)
    return torch.randint(2**31 - 1, size, generator=generator, dtype=torch.int32, device=device)


def new_seed(generator: torch.Generator | None = None) -> Tensor:
    """Draw the two words that seed one op's random numbers, by default from `current_generator`."""
    supply = _supply.get()
    return draw_seeds(generator=generator) if supply is None or generator else next(supply)


@contextlib.contextmanager
def supplying(seeds: Iterable[Tensor]) -> Iterator[None]:
    """Have `new_seed` hand out ``seeds``. A CUDA graph then reads them anew in each replay."""
    token = _supply.set(iter(seeds))
    try:
        yield
    finally:
        _supply.reset(token)


def _mix(x: Any) -> Any:
    """Scramble 32 bits, with the constants of Chris Wellons's public-domain ``lowbias32``."""
    x = ((x ^ (x >> 16)) * 0x7FEB352D) & _LOW
    x = ((x ^ (x >> 15)) * 0x846CA68B) & _LOW
    return x ^ (x >> 16)


def bits(first: Any, second: Any, row: Any, column: Any) -> Any:
    """Return 32 random bits for each ``(row, column)``, given the two words of a seed."""
    return _mix(((_mix(row ^ first) + second) & _LOW) ^ ((column * 0x9E3779B1) & _LOW))


def uniform(word: Any, dtype: Any) -> Any:
    """Turn random bits into a number strictly between 0 and 1."""
    return ((word >> 9).to(dtype) + 0.5) * 2.0**-23


def rayleigh(word: Any, dtype: Any) -> Any:
    """Turn random bits into a Rayleigh number whose mean square is 1."""
    return (-uniform(word, dtype).log()).sqrt()


def normal(word: Any, dtype: Any) -> Any:
    """Turn random bits into a standard normal number, by the Box-Muller transform."""
    angle = (uniform(_mix(word), dtype) - 0.5) * math.pi
    return rayleigh(word, dtype) * angle.sin() * math.sqrt(2)
