"""The choice of a lifting, and the entry point for one graph."""

from dataclasses import dataclass
from typing import Any, Literal, get_args

from coface import ops
from coface.complexes import Complex, Domain, Hypergraph, from_edges
from coface.liftings.cliques import with_cliques
from coface.liftings.cycles import with_cycle_basis
from coface.liftings.hypergraphs import closure, expansion, k_hops
from coface.liftings.rings import with_rings
from coface.liftings.thinning import thinned

LiftingName = Literal["clique", "cycle", "ring", "khop", "closure"]
_NAMES = get_args(LiftingName)
#: The default limit on a complex's size, in faces summed over its cells: about 1.3 GB.
MAX_SIZE = 200_000_000
_DEFAULT_LENGTH = {"cycle": 10, "ring": 6}


@dataclass(frozen=True)
class Lifting:
    """A rule that gives a model its domain. Call it on a `Complex` or a `Hypergraph`.

    Parameters
    ----------
    name : {"clique", "cycle", "ring", "khop", "closure"}
        Cliques as simplices; the cycle basis of NetworkX, which depends on the order of the
        nodes; or all cycles without a chord. For these, a hypergraph first becomes the graph that
        links two nodes if they share a hyperedge. "khop" gives a hypergraph: each node has a
        hyperedge with its surroundings, unless the data has hyperedges of its own. "closure" makes
        a simplex of each subset of a hyperedge.
    max_rank : int
        The highest rank. 1 is the graph itself. Cycles and rings have rank 2, and hyperedges 1.
    max_length : int, optional
        The most nodes in a cycle (default 10) or ring (default 6). Longer ones are not cells.
    max_size : int
        Refuse a complex whose cells have more than this many faces in all.
    hops : int
        For "khop": how many steps a node's surroundings reach.
    edges_per_node : int, optional
        For a graph that is too dense to lift: each node keeps a sample of so many edges, and the
        cells lie on those.
    """

    name: LiftingName = "clique"
    max_rank: int = 2
    max_length: int | None = None
    max_size: int = MAX_SIZE
    hops: int = 1
    edges_per_node: int | None = None

    def __post_init__(self) -> None:
        if self.name not in _NAMES:
            raise ValueError(f"Expected a lifting among {', '.join(_NAMES)}; got {self.name!r}.")
        if not isinstance(self.hops, int) or self.hops < 1:
            raise ValueError(f"Expected 1 or more hops, got {self.hops!r}.")
        if self.edges_per_node is not None and self.edges_per_node < 1:
            raise ValueError(f"Expected 1 or more edges_per_node, got {self.edges_per_node}.")
        if self.gives_hypergraph:
            object.__setattr__(self, "max_rank", 1)
        highest = 2 if self.name in _DEFAULT_LENGTH else 32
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
    def gives_hypergraph(self) -> bool:
        """Whether the result is a `Hypergraph`, and not a `Complex`."""
        return self.name == "khop"

    @property
    def length(self) -> int:
        """The most nodes in a 2-cell."""
        usual = _DEFAULT_LENGTH.get(self.name)
        return 3 if usual is None else self.max_length or usual

    def __call__(self, graphs: Domain) -> Any:
        """Lift the nodes and the edges, or the hyperedges, of ``graphs``."""
        if isinstance(graphs, Hypergraph):
            if self.name == "closure":
                return closure(graphs, self.max_rank, self.max_size)
            return graphs if self.gives_hypergraph else self(expansion(graphs, self.max_size))
        assert isinstance(graphs, Complex)
        if self.name == "closure":
            raise ValueError("Expected a hypergraph for the closure lifting, got a graph.")
        if self.gives_hypergraph:
            return k_hops(graphs, self.hops, self.max_size)
        graphs = graphs if graphs.max_rank == 1 else graphs.skeleton(1)
        if self.edges_per_node is not None and self.max_rank > 1:
            graphs = thinned(graphs, self.edges_per_node)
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
    hops: int = 1,
) -> Any:
    """Lift one graph to a `Complex` or, with "khop", to a `Hypergraph`.

    Parameters
    ----------
    edge_index : integer tensor or array, shape (2, edges)
        An edge may be listed in one direction or both. Repeats merge, and self-loops are left out.
    num_nodes : int, optional
        By default, one more than the highest node number.
    lifting, max_rank, max_length, max_size, hops
        See `Lifting`.

    Examples
    --------
    >>> lift([[0, 0, 1, 2], [1, 2, 2, 3]]).num_cells
    (4, 4, 1)
    """
    rule = Lifting(lifting, max_rank, max_length, max_size, hops)
    if num_nodes is None:
        num_nodes = int(ops.as_edge_index(edge_index, None).max(initial=-1)) + 1
    return rule(from_edges(edge_index, [0, num_nodes]))
