"""The constant structure that ops read: indices, sparse matrices and their products.

Structure lives in NumPy arrays on the host, and is copied to a device when an op first needs it.
Constructors trust their arguments; `coface.ops.as_operator` checks what comes from outside.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from coface.ops.backends import is_ordinary
from coface.ops.loops import compiled

#: The most pairs that `Product.pairs` stores, at 12 bytes each.
MAX_PAIRS = 200_000_000
#: To a compiled loop, this stands for a vector of ones.
_UNSCALED = np.empty(0)


@dataclass(eq=False)
class Index:
    """Row numbers, as int32, that are known to lie in ``range(bound)``."""

    array: NDArray
    bound: int
    _copies: dict[torch.device, Tensor] = field(default_factory=dict, repr=False)

    def __len__(self) -> int:
        return len(self.array)

    def on(self, device: torch.device) -> Tensor:
        """Return the numbers as an int64 tensor on ``device``."""
        if (copy := self._copies.get(device)) is None:
            copy = torch.from_numpy(self.array).to(device, torch.int64)
            # A stand-in from a tracer, or a tensor for inference alone, would break later calls.
            if is_ordinary(copy):
                self._copies[device] = copy
        return copy

    @cached_property
    def select(self) -> Sparse:
        """The matrix that maps a signal ``x`` to ``x[array]``."""
        return Sparse.select(self)

    @cached_property
    def collect(self) -> Sparse:
        """The matrix that adds row ``i`` of a signal to row ``array[i]`` of the result."""
        return Sparse.select(self).T


@dataclass(eq=False, repr=False)
class Sparse:
    """A matrix in compressed rows. Row ``i`` holds the entries ``ptr[i]:ptr[i + 1]``.

    Attributes
    ----------
    ptr : int32 array, shape (rows + 1,)
    index : int32 array, shape (entries,)
        The column of each entry.
    weight : float64 array, shape (entries,)
    num_columns : int
    symmetric : bool
        A promise that spares the work of transposing.
    """

    ptr: NDArray
    index: NDArray
    weight: NDArray
    num_columns: int
    symmetric: bool = False
    _original: Sparse | None = field(default=None, init=False)

    @classmethod
    def select(cls, index: Index) -> Sparse:
        """Return the matrix that maps ``x`` to ``x[index]``."""
        ptr = np.arange(len(index) + 1, dtype=np.int32)
        return cls(ptr, index.array, np.ones(len(index)), index.bound)

    @classmethod
    def from_scipy(cls, matrix: Any, *, symmetric: bool = False) -> Sparse:
        """Convert any of SciPy's matrices."""
        rows = matrix.tocsr()
        ptr, index = rows.indptr.astype(np.int32), rows.indices.astype(np.int32)
        return cls(ptr, index, rows.data.astype(np.float64), rows.shape[1], symmetric)

    @classmethod
    def identity(cls, size: int) -> Sparse:
        """Return the identity matrix."""
        return cls.select(Index(np.arange(size, dtype=np.int32), size))

    def __repr__(self) -> str:
        return f"Sparse(shape={self.shape}, entries={len(self.index)})"

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and columns."""
        return len(self.ptr) - 1, self.num_columns

    @property
    def mean_count(self) -> float:
        """The mean number of entries in a row."""
        return len(self.index) / max(self.shape[0], 1)

    @cached_property
    def counts(self) -> NDArray:
        """The number of entries in each row."""
        return self.ptr[1:] - self.ptr[:-1]

    @cached_property
    def rows(self) -> Index:
        """The row of each entry."""
        return Index(_rows(self.ptr), self.shape[0])

    @cached_property
    def own_rows(self) -> Sparse:
        """The identity matrix that, on the left, makes this one a `Product`'s second factor."""
        return Sparse.identity(self.shape[0])

    @cached_property
    def columns(self) -> Index:
        """The column of each entry."""
        return Index(self.index, self.num_columns)

    @cached_property
    def _transposed(self) -> tuple[Sparse, NDArray]:
        ptr, index, order = _transpose(self.ptr, self.index, self.num_columns)
        transposed = Sparse(ptr, index, self.weight[order], self.shape[0])
        # A copy, since a cycle of references would keep every batch alive until a full collection.
        transposed._original = self.with_weight(self.weight)
        return transposed, order

    @property
    def transposed(self) -> Sparse:
        """The transposed matrix, with its entries in the order of `by_column`."""
        return self._transposed[0]

    @property
    def T(self) -> Sparse:
        """The transposed matrix."""
        return self if self.symmetric else self._original or self.transposed

    @cached_property
    def by_column(self) -> Sparse:
        """The ``[columns, entries]`` matrix that sums a value per entry over each column."""
        transposed, order = self._transposed
        return Sparse(transposed.ptr, order, np.ones(len(order)), len(order))

    def with_weight(self, weight: NDArray, *, symmetric: bool = False) -> Sparse:
        """Return the matrix with these entries and other values."""
        return Sparse(self.ptr, self.index, weight, self.num_columns, symmetric)

    def scaled(self, left: NDArray | None = None, right: NDArray | None = None) -> Sparse:
        """Return ``diag(left) @ self @ diag(right)``."""
        sides = [_UNSCALED if side is None else side for side in (left, right)]
        weight = _scale(self.ptr, self.index, self.weight, *sides)
        return self.with_weight(weight, symmetric=self.symmetric and left is right)

    def magnitudes(self, right: NDArray | None = None) -> NDArray:
        """Return ``abs(self) @ right``; by default each row's sum of absolute values."""
        return _magnitudes(self.ptr, self.index, self.weight, _UNSCALED if right is None else right)

    @cached_property
    def averaged(self) -> Sparse:
        """The matrix with each row divided by its number of entries."""
        return self.scaled(1 / np.maximum(self.counts, 1))

    def compacted(self) -> tuple[Sparse, Sparse | None]:
        """Return the matrix without its empty rows, and the selection of the rest, if that pays."""
        used, rows = np.flatnonzero(self.counts).astype(np.int32), self.shape[0]
        if len(used) > 0.8 * rows:
            return self, None
        ptr = np.append(self.ptr[used], self.ptr[-1])
        compact = Sparse(ptr, self.index, self.weight, self.num_columns)
        return compact, Sparse.select(Index(used, rows))

    def take(self, rows: NDArray) -> Sparse:
        """Return the matrix of some rows, given as int64."""
        ptr, entries = _take(self.ptr, rows)
        return Sparse(ptr, self.index.take(entries), self.weight.take(entries), self.num_columns)

    def beside(self, other: Sparse) -> Sparse:
        """Return the matrix with the columns of another after its own."""
        ptr, index = self.ptr + other.ptr, np.empty(len(self.index) + len(other.index), np.int32)
        ours = np.arange(len(self.index)) + other.ptr[self.rows.array]
        theirs = np.arange(len(other.index)) + self.ptr[1:][other.rows.array]
        weight = np.empty(len(index))
        index[ours], index[theirs] = self.index, other.index + self.num_columns
        weight[ours], weight[theirs] = self.weight, other.weight
        return Sparse(ptr, index, weight, self.num_columns + other.num_columns)

    def pairs(self) -> Sparse:
        """Return the matrix itself, whose entries are stored already."""
        return self

    def to_scipy(self) -> Any:
        """Return the matrix as a `scipy.sparse.csr_array`."""
        from scipy.sparse import csr_array

        return csr_array((self.weight, self.index, self.ptr), self.shape, copy=True)

    def to_dense(self) -> Tensor:
        """Return the matrix as a float64 tensor."""
        return torch.from_numpy(self.to_scipy().toarray())


@dataclass(eq=False)
class Product:
    """The square matrix ``outer @ inner``, kept as its factors.

    A Laplacian has far more entries than its factors: for the edges of a star with 20,000 leaves,
    400 million against 40,000.

    Attributes
    ----------
    outer, inner : Sparse
    diagonal : float64 array, shape (rows,), optional
        If given, the diagonal of ``outer @ inner``, and the matrix is the product without it.
    symmetric : bool
        A promise that ``outer`` is the transpose of ``inner``.
    """

    outer: Sparse
    inner: Sparse
    diagonal: NDArray | None = None
    symmetric: bool = False

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and columns."""
        return self.outer.shape[0], self.inner.shape[1]

    @property
    def T(self) -> Product:
        """The transposed matrix."""
        return self if self.symmetric else Product(self.inner.T, self.outer.T, self.diagonal)

    @property
    def has_waist(self) -> bool:
        """Whether the matrix is the plain product of factors that meet in markedly fewer rows."""
        return self.diagonal is None and self.inner.shape[0] < 0.6 * self.shape[0]

    @cached_property
    def num_paths(self) -> int:
        """The number of terms in the product: an upper bound on its entries."""
        return int(self.inner.counts[self.outer.index].sum(dtype=np.int64))

    def scaled(self, left: NDArray, right: NDArray) -> Product:
        """Return ``diag(left) @ self @ diag(right)``."""
        diagonal = None if self.diagonal is None else left * self.diagonal * right
        outer, inner = self.outer.scaled(left), self.inner.scaled(None, right)
        return Product(outer, inner, diagonal, self.symmetric and left is right)

    def magnitudes(self) -> NDArray:
        """Return each row's sum of the absolute values of its terms."""
        total = self.outer.magnitudes(self.inner.magnitudes())
        return total if self.diagonal is None else total - np.abs(self.diagonal)

    def pairs(self) -> Sparse:
        """Multiply the factors out. Entries that cancel to zero are left out."""
        if self.num_paths > MAX_PAIRS:
            raise ValueError(
                f"This operator links up to {self.num_paths:,} pairs of cells; at most "
                f"{MAX_PAIRS:,} can be stored. Use smaller batches or a sparser lifting."
            )
        a, b, hollow = self.outer, self.inner, self.diagonal is not None
        parts = _multiply(
            a.ptr, a.index, a.weight, b.ptr, b.index, b.weight, hollow, self.num_paths
        )
        return Sparse(parts[0], parts[1], parts[2], self.shape[1], self.symmetric)

    def to_scipy(self) -> Any:
        """Multiply the factors out, into a `scipy.sparse.csr_array`."""
        return self.pairs().to_scipy()

    def to_dense(self) -> Tensor:
        """Return the matrix as a float64 tensor."""
        return self.pairs().to_dense()


Operator = Sparse | Product


def inverse_root(values: NDArray) -> NDArray:
    """Return ``1 / sqrt(values)``, and 0 for 0."""
    return 1 / np.sqrt(np.where(values > 0, values, np.inf))


def normalised(operator: Operator) -> Operator:
    """Divide each entry by the roots of its row's and its column's sums of absolute values.

    The result makes no signal longer, however large the hubs.
    """
    left = inverse_root(operator.magnitudes())
    right = left if operator.symmetric else inverse_root(operator.T.magnitudes())
    return operator.scaled(left, right)


def pattern(operator: Operator) -> Sparse:
    """Return the matrix with ones at an operator's nonzero entries off the diagonal."""
    pairs, size = operator.pairs(), operator.shape[0]
    merged = Product(Sparse.identity(size), pairs, diagonal=np.zeros(size)).pairs()
    return merged.with_weight(np.ones(len(merged.index)), symmetric=operator.symmetric)


@compiled
def _rows(ptr: NDArray) -> NDArray:
    """Return each entry's row. A loop within each row would mispredict its end every time."""
    rows, row = np.zeros(ptr[-1] + 1, np.int32), 0
    for start in ptr[1:]:
        rows[np.uintp(start)] += 1
    for entry in range(len(rows)):
        row += rows[entry]
        rows[entry] = row
    return rows[:-1]


@compiled
def _take(ptr: NDArray, rows: NDArray) -> tuple[NDArray, NDArray]:
    starts = np.zeros(len(rows) + 1, np.int32)
    for place, row in enumerate(rows):
        starts[place + 1] = starts[place] + ptr[row + 1] - ptr[row]
    entries = np.empty(starts[-1], np.int64)
    for place, row in enumerate(rows):
        for step in range(ptr[row + 1] - ptr[row]):
            entries[starts[place] + step] = ptr[row] + step
    return starts, entries


@compiled
def _transpose(ptr: NDArray, index: NDArray, columns: int) -> tuple[NDArray, NDArray, NDArray]:
    starts = np.zeros(columns + 2, np.int32)
    for column in index:
        starts[column + 2] += 1
    for column in range(columns):
        starts[column + 2] += starts[column + 1]
    rows, order = np.empty_like(index), np.empty_like(index)
    for entry, row in enumerate(_rows(ptr)):
        column = np.uintp(index[entry] + 1)
        place = np.uintp(starts[column])
        starts[column] += 1
        rows[place], order[place] = row, entry
    return starts[:-1], rows, order


@compiled
def _magnitudes(ptr: NDArray, index: NDArray, weight: NDArray, right: NDArray) -> NDArray:
    result, rows = np.zeros(len(ptr) - 1), _rows(ptr)
    for entry in range(len(index)):
        factor = right[np.uintp(index[entry])] if len(right) else 1.0
        result[np.uintp(rows[entry])] += abs(weight[entry]) * factor
    return result


@compiled
def _scale(ptr: NDArray, index: NDArray, weight: NDArray, left: NDArray, right: NDArray) -> NDArray:
    result = weight.copy()
    if len(left):
        for entry, row in enumerate(_rows(ptr)):
            result[entry] *= left[np.uintp(row)]
    for entry in range(len(index) if len(right) else 0):
        result[entry] *= right[np.uintp(index[entry])]
    return result


@compiled
def _multiply(
    a_ptr: NDArray,
    a_index: NDArray,
    a_weight: NDArray,
    b_ptr: NDArray,
    b_index: NDArray,
    b_weight: NDArray,
    hollow: bool,
    paths: int,
) -> tuple[NDArray, NDArray, NDArray]:
    size = len(a_ptr) - 1
    ptr, index, weight = np.zeros(size + 1, np.int32), np.empty(paths, np.int32), np.empty(paths)
    sums, count = np.zeros(size), 0
    for row in range(size):
        stop = count
        for a in range(a_ptr[row], a_ptr[row + 1]):
            for b in range(b_ptr[a_index[a]], b_ptr[a_index[a] + 1]):
                sums[b_index[b]] += a_weight[a] * b_weight[b]
                index[stop] = b_index[b]
                stop += 1
        if hollow:
            sums[row] = 0.0
        # A column's first visit takes its sum and clears it, so that repeats read as zero.
        for visit in range(count, stop):
            column = index[visit]
            index[count], weight[count] = column, sums[column]
            count += sums[column] != 0.0
            sums[column] = 0.0
        ptr[row + 1] = count
    return ptr, index[:count], weight[:count]
