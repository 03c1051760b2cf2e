"""The kinds of column: numbers, sparse rows of numbers, and values from a list of names."""

from __future__ import annotations

import re
import unicodedata
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

#: How people write a gap among numbers, in lower case. Among text, these are text.
GAPS = ("na", "n/a", "#n/a", "nan", "<na>", "null", "none", "?", "-", "\u2013", "\u2014")


def column_name(header: Any) -> str:
    """Spell a header one way: in lower case, with single spaces."""
    return " ".join(str(header).lower().split())


def plain_word(text: str) -> str:
    """Spell a value without what varies as people type it: case, width and a final full stop."""
    return unicodedata.normalize("NFKC", text).casefold().removesuffix(".")


def narrowed(matrix: NDArray) -> NDArray:
    """Return a matrix in float32, which halves its memory, unless a column needs float64."""
    with np.errstate(over="ignore", invalid="ignore"):
        narrow = matrix.astype(np.float32, copy=False)
        if np.can_cast(matrix.dtype, np.float32) or len(matrix) < 2:
            return narrow
        sample = np.nan_to_num(matrix[:: max(1, len(matrix) // 1000)].astype(np.float64))
        error = np.median(np.abs(sample.astype(np.float32) - sample), axis=0)
        difference = np.median(np.abs(np.diff(sample, axis=0)), axis=0)
    is_blurred = (error > 1e-4 * difference)[difference > 0].any()
    overflows = np.count_nonzero(np.isinf(narrow)) > np.count_nonzero(np.isinf(matrix))
    least = np.finfo(np.float32).smallest_normal  # Smaller numbers lose their digits one by one.
    vanishes = np.any(matrix, where=(-least < narrow) & (narrow < least))
    return matrix.astype(np.float64) if is_blurred or overflows or vanishes else narrow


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

    def counts(self) -> NDArray:
        """Return how many rows hold each name."""
        return np.bincount(self.codes + 1, minlength=len(self.names) + 1)[1:]

    def compacted(self) -> Categories:
        """Return the column without the names that no row holds."""
        is_used = self.counts() > 0
        names = [name for name, used in zip(self.names, is_used.tolist(), strict=True) if used]
        return Categories(np.r_[is_used.cumsum() - 1, -1][self.codes], names, self.guessed)

    def respelled(self, where: str) -> Categories:
        """Return the column with one spelling, the commonest, for names with one `plain_word`.

        Short codes stay apart, since "Co" and "CO" differ, and get a warning.
        """
        counts = self.counts().tolist()
        usual: dict[str, int] = {}
        merged = list(range(len(self.names)))
        for n in sorted(merged, key=lambda n: (-counts[n], self.names[n])):
            word = plain_word(self.names[n])
            if (twin := usual.setdefault(word, n)) == n:
                continue
            if len(word) > 2 or word in ("no", "ok"):
                merged[n] = twin
            else:
                first, second = self.names[twin], self.names[n]
                warnings.warn(
                    f"{where} has {first!r} and {second!r}: they stay apart.", stacklevel=2
                )
        return Categories(self.lookup(merged, -1), self.names, self.guessed).compacted()

    def places(self, names: Sequence[str], absent: Any, missing: Any) -> NDArray:
        """Return each row's place in ``names``: by its spelling, or else by its `plain_word`."""
        known = {key: n for spell in (plain_word, str) for n, key in enumerate(map(spell, names))}
        found = (
            known[name] if name in known else known.get(plain_word(name), absent)
            for name in self.names
        )
        return self.lookup(found, missing)

    def lookup(self, values: Iterable[Any], missing: Any) -> NDArray:
        """Return each row's entry of ``values``, which has one per name."""
        return np.array([*values, missing])[self.codes]


#: Numbers come as ``[rows]`` with NaN where one is missing, or as a ``[rows, width]`` matrix, which
#: may be SciPy's ``csr_array``.
Column: TypeAlias = np.ndarray | Categories
Table: TypeAlias = dict[str, Column]


def is_sparse(column: Any) -> bool:
    """Say whether a column is a SciPy matrix, without the time that importing SciPy takes."""
    return hasattr(column, "tocsr")


def length(column: Column) -> int:
    """Return the number of rows. SciPy's matrices refuse `len`."""
    return len(column) if isinstance(column, Categories) else column.shape[0]


def is_matrix(column: Column) -> bool:
    """Say whether a column has a vector in each row."""
    return not isinstance(column, Categories) and column.ndim == 2


def width_of(column: Any) -> int:
    """Return the number of values in each row."""
    return column.shape[1] if is_matrix(column) else 1


def single_columns(columns: Sequence[Column], count: int | None = None) -> list[Column]:
    """Return labels with each matrix cut into its columns, of which there must be ``count``."""
    singles: list[Any] = []
    for column in columns:
        singles += list(np.transpose(column)) if is_matrix(column) else [column]  # type: ignore[arg-type]
    if count not in (None, len(singles)):
        raise ValueError(f"Expected {count} labels in each row, got {len(singles)}.")
    return singles


def class_name(text: str) -> str:
    """Spell a whole number one way, since spreadsheets and pandas write 1 as 1.0."""
    whole, _, fraction = text.partition(".")
    return whole if fraction and not fraction.strip("0") and np.isfinite(number(text)) else text


def as_categories(column: Column) -> Categories:
    """Return labels as text. Numbers may be classes or quantities, as they may in a table."""
    if isinstance(column, Categories):
        return column
    if column.ndim > 1:
        raise ValueError("Expected one class per row, got several label columns.")
    is_known = ~np.isnan(column)
    distinct, places = np.unique(column[is_known], return_inverse=True)
    codes = np.full(len(column), -1)
    codes[is_known] = places
    return Categories(codes, [str(value) for value in distinct.tolist()], guessed=True)


def without_value(column: Column, no_label: str | None) -> Column:
    """Return the labels with a gap in place of the value that stands for none."""
    if not no_label:
        return column
    if not isinstance(column, Categories):
        return np.where(column == number(no_label), np.nan, column)
    is_gap = [class_name(name).lower() == class_name(no_label).lower() for name in column.names]
    return replace(column, codes=np.where(column.lookup(is_gap, False), -1, column.codes))


#: A number with a currency or a percent sign, whose only separators are a point and thousands.
_AMOUNT = re.compile(r"(-?)([$€£¥]?) ?(-?(?:\d+|[1-9]\d{0,2}(?:,\d{3})+)(?:\.\d+)?) ?([$€£¥%]?)")


def quantities(column: Categories) -> NDArray | None:
    """Return each row's number if all are amounts with one sign, such as $1,200.50 or 12%."""
    values, signs = [], set()
    for name in column.names:
        if name.lower() in GAPS:
            values.append(np.nan)
        elif found := _AMOUNT.fullmatch(name):
            size = float(found[3].replace(",", "")) / (100 if found[4] == "%" else 1)
            values.append(-size if found[1] else size)
            signs.add(found[2] + found[4])
        else:
            return None
    return column.lookup(values, np.nan) if len(signs) == 1 and all(signs) else None
