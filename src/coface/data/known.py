"""Known values as signals, for a model that fills in the blanks between them."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from coface.complexes import Complex
from coface.complexes.batch import KNOWN, KNOWN_VALUES
from coface.data.inputs import Block, inflow
from coface.data.matrices import group_sums
from coface.tasks import Task

#: How far known values spread for the signal that stands in where no neighbour has one.
_STEPS = 10


def _of_flows(complex: Complex, flows: NDArray, known: NDArray) -> Iterator[Block]:
    """Yield ``[edges, labels]`` flows, zero unless ``known``, and what they leave at each node."""
    (u, v), nodes = complex.edges.T, complex.num_cells[0]
    yield Block(KNOWN_VALUES, 1, flows, signed=True)
    yield Block(KNOWN, 1, known)
    yield Block("Known size", 1, np.abs(flows))
    yield Block("Known inflow", 0, inflow(complex, flows))
    blanks = group_sums(1 - known, v, nodes) + group_sums(1 - known, u, nodes)
    yield Block("Blank edges", 0, np.log1p(blanks))


def _around(meetings: Any, values: NDArray, known: NDArray) -> list[NDArray]:
    """Return each cell's mean of the known values near it, their weight, and the same from afar.

    ``meetings`` has a row for each cell, and a column for each place where cells meet.
    """
    start = np.hstack([values, known])
    sizes, counts = (np.maximum(meetings.sum(axis), 1)[:, None] for axis in (0, 1))

    def spread(x: NDArray) -> NDArray:
        return meetings @ (meetings.T @ x / sizes) / counts

    near = spread(start)
    far = (start + 3 * near) / 4
    for _ in range(_STEPS - 1):
        far = (start + 3 * spread(far)) / 4
    found = []
    for total, weight in (np.hsplit(near, 2), np.hsplit(far, 2)):
        found += [total / np.maximum(weight, 1e-12), np.sqrt(weight)]
    return found


def _of_values(complex: Complex, rank: int, values: NDArray, known: NDArray) -> Iterator[Block]:
    """Yield ``[cells, labels]`` values, zero unless ``known``, and their means over neighbours."""
    yield Block(KNOWN_VALUES, rank, values)
    yield Block(KNOWN, rank, known)
    faces, cofaces = complex.meetings(rank)  # Above the nodes, cofaces depend on the lifting.
    means = _around((faces if rank else cofaces).to_scipy(), values, known)
    yield Block("Known neighbours", rank, np.hstack(means))


def known_signals(complex: Complex, task: Task, values: NDArray, known: NDArray) -> Iterator[Block]:
    """Yield the signals of ``[items, labels]`` values. ``known`` is 1 for each that is shown."""
    if task.level == "flow":
        return _of_flows(complex, values, known)
    return _of_values(complex, task.rank, values, known)
