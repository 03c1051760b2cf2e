"""The choice of a lifting, and the entry point for one graph."""

from dataclasses import dataclass
from typing import Any, Literal, get_args

from coface import ops
from coface.complexes import Complex, from_edges
from coface.liftings.cliques import with_cliques
from coface.liftings.cycles import with_cycle_basis
from coface.liftings.rings import with_rings

LiftingName = Literal["clique", "cycle", "ring"]
_NAMES = get_args(LiftingName)
#: The default limit on a complex's size, in faces summed over its cells: about 1.3 GB.
MAX_SIZE = 200_000_000
_DEFAULT_LENGTH = {"cycle": 10, "ring": 6}


@dataclass(frozen=True)
class Lifting:
    """A rule that adds cells to graphs. Call it on a `Complex`.

    Parameters
    ----------
    name : {"clique", "cycle", "ring"}
        Cliques as simplices; the cycle basis of NetworkX, which depends on the order of the
        nodes; or all cycles without a chord.
    max_rank : int
        The highest rank. 1 is the graph itself. Cycles and rings have rank 2.
    max_length : int, optional
        The most nodes in a cycle (default 10) or ring (default 6). Longer ones are not cells.
    max_size : int
        Refuse a complex whose cells have more than this many faces in all.
    """

    name: LiftingName = "clique"
    max_rank: int = 2
    max_length: int | None = None
    max_size: int = MAX_SIZE

    def __post_init__(self) -> None:
        if self.name not in _NAMES:
            raise ValueError(f"Expected a lifting among {', '.join(_NAMES)}; got {self.name!r}.")
        highest = 32 if self.name == "clique" else 2
        if not isinstance(self.max_rank, int) or not 1 <= self.max_rank <= highest:
            raise ValueError(
                f"Expected max_rank from 1 to {highest} for the {self.name} lifting, "
                f"got {self.max_rank!r}."
            )
        if self.max_length is not None and self.max_length < 3:
            raise ValueError(f"Expected max_length of at least 3, got {self.max_length}.")
        if not 0 < self.max_size < 2**31:
            raise ValueError(f"Expected max_size from 1 to 2**31 - 1, got {self.max_size}.")

    @property
    def length(self) -> int:
        """The most nodes in a 2-cell."""
        return 3 if self.name == "clique" else self.max_length or _DEFAULT_LENGTH[self.name]

    def __call__(self, graphs: Complex) -> Complex:
        """Lift the nodes and edges of ``graphs``."""
        graphs = graphs if graphs.max_rank == 1 else graphs.skeleton(1)
        if self.name == "clique" or self.max_rank == 1:
            return with_cliques(graphs, self.max_rank, self.max_size)
        length = min(self.length, max(3, int(graphs.sizes[:, 0].max(initial=0))))
        if self.name == "cycle":
            return with_cycle_basis(graphs, length, self.max_size)
        return with_rings(graphs, length, self.max_size)


def lift(
    edge_index: Any,
    num_nodes: int | None = None,
    lifting: LiftingName = "clique",
    max_rank: int = 2,
    *,
    max_length: int | None = None,
    max_size: int = MAX_SIZE,
) -> Complex:
    """Lift one graph to a complex.

    Parameters
    ----------
    edge_index : integer tensor or array, shape (2, edges)
        An edge may be listed in one direction or both. Repeats merge, and self-loops are left out.
    num_nodes : int, optional
        By default, one more than the highest node number.
    lifting, max_rank, max_length, max_size
        See `Lifting`.

    Examples
    --------
    >>> lift([[0, 0, 1, 2], [1, 2, 2, 3]]).num_cells
    (4, 4, 1)
    """
    rule = Lifting(lifting, max_rank, max_length, max_size)
    if num_nodes is None:
        num_nodes = int(ops.as_edge_index(edge_index, None).max(initial=-1)) + 1
    return rule(from_edges(edge_index, [0, num_nodes]))
