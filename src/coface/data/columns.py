"""The two kinds of column: numbers, and values from a list of names."""

from __future__ import annotations

import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray


def number(text: str) -> float:
    """Return the number that ``text`` spells, or NaN."""
    try:
        return float(text) if "_" not in text else np.nan
    except ValueError:
        return np.nan


@dataclass(eq=False)
class Categories:
    """A column whose row ``i`` holds ``names[codes[i]]``, or nothing where the code is -1.

    Attributes
    ----------
    codes : integer array, shape (rows,)
    names : list of str
    guessed : bool
        The source does not say whether names that spell numbers are classes or quantities.
    """

    codes: NDArray
    names: list[str]
    guessed: bool = False

    @classmethod
    def of(cls, values: Iterable[Any] | NDArray, *, guessed: bool = False) -> Categories:
        """Collect values as text. None and the empty string are missing."""
        if isinstance(values, np.ndarray) and values.dtype.kind in "iub":
            distinct, codes = np.unique(values, return_inverse=True)
            return cls(codes.reshape(-1), [str(value) for value in distinct.tolist()], guessed)
        seen = {"": -1}
        texts = ("" if value is None else str(value) for value in values)
        codes = np.array([seen.setdefault(text, len(seen) - 1) for text in texts], np.int64)
        return cls(codes, list(seen)[1:], guessed)

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Any) -> Categories:
        return Categories(self.codes[rows], self.names, self.guessed)

    def warn_of_twins(self, where: str) -> None:
        """Point out names that differ in letter case alone. They may be typos, or "Co" and "CO"."""
        first: dict[str, str] = {}
        for name in self.names:
            if (twin := first.setdefault(name.lower(), name)) != name:
                warnings.warn(f"{where} has {twin!r} and {name!r}: they stay apart.", stacklevel=2)
                return

    def lookup(self, values: Iterable[Any], missing: Any) -> NDArray:
        """Return each row's entry of ``values``, which has one per name."""
        return np.array([*values, missing])[self.codes]


#: Numbers come as ``[rows]`` with NaN where one is missing, or as a ``[rows, width]`` matrix.
Column: TypeAlias = np.ndarray | Categories
Table: TypeAlias = dict[str, Column]
