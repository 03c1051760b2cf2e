"""Graphs as they were read: structure, columns, ids and stored splits."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from coface import ops
from coface.columns import Categories, Table, column_name, length
from coface.complexes import Complex, Domain, find_edges, from_edges
from coface.data.hyperedges import Hyperedges
from coface.data.molecules.smiles import Molecules
from coface.layout import Layout
from coface.storage import digest, mapped

#: What a table has a row for: "node", "edge", "graph", "cell" for 2-cells, or "3-cell" and so on.
#: A hypergraph has "hyperedge" and "incidence", which is one member of one hyperedge.
Unit: TypeAlias = str
_RANKS = {"graph": None, "node": 0, "edge": 1, "hyperedge": 1, "incidence": 1, "cell": 2}
#: The tables whose rows are as the source lists them, and may repeat.
_LISTS = "edge", "incidence"
#: The edge column whose values run from source to target.
FLOW = "flow"
#: Data without a row for each node may have this many nodes, and 20 more for each edge.
_FREE_NODES = 1_000_000
_LARGE_GRAPH = 300_000


def rank_of(unit: Unit) -> int | None:
    """Return the rank of a table's rows, or None for graphs."""
    return _RANKS[unit] if unit in _RANKS else int(unit.removesuffix("-cell"))


def unit_of(rank: int | None) -> Unit:
    """Invert `rank_of`."""
    return next((unit for unit in _RANKS if _RANKS[unit] == rank), f"{rank}-cell")


def check_node_count(nodes: int, edges: int) -> None:
    """Refuse a few edges whose node numbers would take gigabytes."""
    if nodes > (limit := _FREE_NODES + 20 * edges):
        raise ValueError(
            f"it numbers {nodes:,} nodes, nearly all without an edge, and the limit for so little "
            f"data is {limit:,}. If the numbers are ids, give the edges as a table."
        )


class StoredSplit(NamedTuple):
    """The numbers of the nodes, edge rows or graphs that are for each purpose."""

    unit: Unit
    train: NDArray
    validation: NDArray
    test: NDArray


@dataclass(eq=False, repr=False, kw_only=True)
class Graphs:
    """One or more graphs with their columns. `coface.read` returns this.

    Attributes
    ----------
    complex : Complex
        The nodes and edges, and any cells that the source lists. Such cells replace the lifting.
    tables : dict
        The columns of each "node", "edge" and "graph". Names are in lower case. Edge columns
        have a row per `edge_rows`. Listed cells may have columns too, under "cell" for rank 2,
        "3-cell" and so on, and a hypergraph has them under "hyperedge" and "incidence".
    edge_rows : integer array, shape (2, rows)
        The edges as listed, with their directions, repeats and self-loops.
    node_ids, graph_ids : array, optional
        The source's names. By default a node is named by its position in its graph.
    node_order : integer array, optional
        The nodes in the order that the source lists them, if that is not graph by graph.
    cell_order : integer array, optional
        The same for the 2-cells.
    splits : list of StoredSplit
    directed : bool, optional
        Whether the source says that its edges have a direction, if it says either.
    integers : set of (str, str)
        The table and the name of each column that came with a type of whole numbers. In PyG's
        arrays, those are category codes.
    sides : int8 array, shape (nodes,), optional
        In a two-sided graph, such as users and items: 0 or 1 for each node, or -1 if not known.
    prefixes : pair of str
        What was put before the ids of each side, to keep them apart.
    hyperedges : Hyperedges, optional
        If the graphs are hypergraphs. ``complex`` then holds their nodes, and no edge.
    are_points : bool
        The source lists nodes alone, for a lifting to join them.
    molecules : Molecules, optional
        If the graphs are molecules: their SMILES, and the rows of the source that they come from.
    unreadable : dict
        The source's columns that are left out, each with the error that using it raises.
    layout : Layout
        The options that the data was read with.
    copies : bool
        The graphs are copies of one complex, each with another signal on it.
    has_protocol : bool
        The data is the challenge's, and `coface.train` keeps to its protocol.
    name : str
        What to call the source in messages.
    """

    complex: Complex
    tables: dict[Unit, Table]
    edge_rows: NDArray
    node_ids: NDArray | None = None
    graph_ids: NDArray | None = None
    node_order: NDArray | None = None
    cell_order: NDArray | None = None
    splits: list[StoredSplit] = field(default_factory=list)
    directed: bool | None = None
    integers: frozenset[tuple[Unit, str]] = frozenset()
    sides: NDArray | None = None
    prefixes: tuple[str, str] = ("", "")
    hyperedges: Hyperedges | None = None
    are_points: bool = False
    molecules: Molecules | None = None
    unreadable: dict[str, str] = field(default_factory=dict)
    layout: Layout = field(default_factory=Layout)
    copies: bool = False
    has_protocol: bool = False
    name: str = "the data"

    def __post_init__(self) -> None:
        given, self.tables = self.tables, {}
        for unit in dict.fromkeys(["node", "edge", "graph", *filter(given.get, given)]):
            columns = given.get(unit, {})
            self.tables[unit] = {column_name(name): columns[name] for name in columns}
            if len(self.tables[unit]) < len(columns):
                raise ValueError(f"Some {unit} columns differ in case alone: {', '.join(columns)}.")
            for name, column in self.tables[unit].items():
                if length(column) != (count := self.count(unit)):
                    raise ValueError(
                        f"Expected {count} {unit} rows in {name!r}, got {length(column)}."
                    )

    def __repr__(self) -> str:
        columns = {unit: list(table) for unit, table in self.tables.items() if table}
        return f"Graphs({self.domain}, columns={columns})"

    @classmethod
    def build(
        cls,
        edge_index: Any,
        owners: NDArray | int,
        *,
        nodes: Table | None = None,
        edges: Table | None = None,
        graphs: Table | None = None,
        node_ids: NDArray | None = None,
        graph_ids: NDArray | None = None,
    ) -> Graphs:
        """Pack graphs. ``owners`` is each node's graph number, or one graph's node count."""
        if isinstance(owners, np.ndarray):
            count = 1 if graph_ids is None else len(graph_ids)
            sizes = np.bincount(owners, minlength=count)
        else:
            sizes = np.array([owners])
        offsets = np.r_[0, sizes.cumsum()]
        rows, nodes, order = ops.as_edge_index(edge_index, sizes.sum()), nodes or {}, None
        if isinstance(owners, np.ndarray) and (owners[1:] < owners[:-1]).any():
            packed = owners.argsort(kind="stable")
            order = packed.argsort()
            rows, nodes = order[rows], {name: column[packed] for name, column in nodes.items()}
            node_ids = None if node_ids is None else node_ids[packed]
        return cls(
            complex=from_edges(rows, offsets),
            tables={"node": nodes, "edge": edges or {}, "graph": graphs or {}},
            edge_rows=mapped.stored(rows),
            node_ids=node_ids,
            graph_ids=graph_ids,
            node_order=order,
        )

    @property
    def domain(self) -> Domain:
        """The `complex`, or else the `coface.Hypergraph`."""
        return self.complex if self.hyperedges is None else self.hyperedges.hypergraph

    @property
    def is_large(self) -> bool:
        """Whether this is one graph, with too many nodes to train on all at once."""
        is_one_graph = self.complex.num_graphs == 1 and self.hyperedges is None
        return is_one_graph and self.complex.num_cells[0] >= _LARGE_GRAPH

    def count(self, unit: Unit) -> int:
        """Return the number of rows in a table."""
        if (rank := rank_of(unit)) is None:
            return self.complex.num_graphs
        return len(self._first_nodes(unit)) if unit in _LISTS else self.domain.num_cells[rank]

    def owners(self, unit: Unit) -> NDArray:
        """Return the graph of each row of a table."""
        if (rank := rank_of(unit)) is None:
            return np.arange(self.complex.num_graphs)
        if unit in _LISTS:
            return self.owners("node")[self._first_nodes(unit)]
        return self.domain.segments(rank).index.array

    def _first_nodes(self, unit: Unit) -> NDArray:
        is_edge = unit == "edge" or self.hyperedges is None
        return self.edge_rows[0] if is_edge else self.hyperedges.rows[0]  # type: ignore[union-attr]

    @cached_property
    def edge_of_row(self) -> NDArray:
        """The edge that each of `edge_rows` names, or -1 for a self-loop."""
        return find_edges(self.complex, self.edge_rows)

    @cached_property
    def first_rows(self) -> NDArray:
        """The first of `edge_rows` that names each edge."""
        edges, rows = np.unique(self.edge_of_row, return_index=True)
        return rows[edges >= 0]

    @property
    def directions(self) -> NDArray:
        """For each of `edge_rows`, 1 if it runs along its edge and -1 if against it."""
        return np.where(self.edge_rows[0] < self.edge_rows[1], 1, -1)

    def sides_by_direction(self) -> NDArray | None:
        """Return `sides` for sources and targets, unless some node is both."""
        sides = np.full(self.count("node"), -1, np.int8)
        sides[self.edge_rows[0]] = 0
        sides[self.edge_rows[1]] = 1
        return None if sides[self.edge_rows[0]].any() else sides

    def merged(self) -> dict[str, int]:
        """Count the listed edges that did not become an edge of their own."""
        u, v = self.edge_rows
        keys = (u.astype(np.int64) << 32 | v)[u != v]
        keys.sort()
        directed = len(keys) - int(np.count_nonzero(keys[1:] == keys[:-1]))
        return {
            "self_loops": len(u) - len(keys),
            "duplicates": len(keys) - directed,
            "reverse_directions": directed - self.complex.num_cells[1],
        }

    def ids(self, nodes: NDArray) -> NDArray:
        """Return the source's names for some nodes."""
        if self.node_ids is not None:
            return self.node_ids[nodes]
        return nodes - self.complex.offsets[0][self.owners("node")[nodes]]

    def graph_names(self, graphs: NDArray) -> NDArray:
        """Return the source's names for some graphs."""
        return graphs if self.graph_ids is None else self.graph_ids[graphs]

    def describe(self, unit: Unit, row: int) -> str:
        """Name a node, edge row, cell or graph for a message."""
        if (rank := rank_of(unit)) is None:
            kind = "graph" if self.molecules is None else "molecule"
            return f"{kind} {self.graph_names(np.array([row]))[0]}"
        if unit == "hyperedge" and self.hyperedges is not None:
            names = self.hyperedges.names(np.array([row]))
        elif unit == "incidence":
            names = self.ids(self._first_nodes(unit)[[row]])
        else:
            names = self.ids(self.edge_rows[:, row] if rank == 1 else self.complex.cells(rank)[row])
        text, owner = f"{unit} {' - '.join(map(str, names))}", self.owners(unit)[row]
        return (
            text if self.complex.num_graphs == 1 else f"{text} of {self.describe('graph', owner)}"
        )

    def refuse_unreadable(self, *names: str) -> None:
        """Raise the error of any of these columns that is `unreadable`."""
        for name in filter(self.unreadable.__contains__, names):
            raise ValueError(self.unreadable[name])

    def with_cells(self, complex: Complex) -> Graphs:
        """Return the graphs with the source's own cells, which must lie on the same edges."""
        if not np.array_equal(complex.edges, self.complex.edges):
            raise ValueError("Expected the listed edges to be exactly the edges of the cells.")
        return replace(self, complex=complex)

    def without_edges(self, edge_index: Any) -> Graphs:
        """Return the graphs without some edges, their columns, and every cell that they bound."""
        gone = np.zeros(self.complex.num_cells[1] + 1, bool)  # The last entry stands for -1.
        gone[find_edges(self.complex, edge_index)] = True
        return self.with_rows(~gone[self.edge_of_row])

    def without_held_out_edges(self, split: int | None) -> Graphs:
        """Return the graphs without the edges or hyperedges that a stored split holds out."""
        if split is None or not 0 <= split < len(self.splits):
            return self
        unit, _, validation, test = self.splits[split]
        if unit not in ("edge", "hyperedge"):
            return self
        is_held = np.isin(np.arange(self.count(unit)), np.r_[validation, test])
        return self.with_rows(~is_held) if unit == "edge" else self.without_hyperedges(is_held)

    def without_hyperedges(self, gone: NDArray) -> Graphs:
        """Return the hypergraphs without the marked hyperedges, and without stored splits."""
        assert self.hyperedges is not None
        old, kept, numbers = self.hyperedges, np.flatnonzero(~gone), (~gone).cumsum() - 1
        marks = {"hyperedge": ~gone, "incidence": ~gone[old.rows[1]]}
        tables = {
            unit: {name: column[marks[unit]] for name, column in self.tables.get(unit, {}).items()}
            for unit in marks
        }
        nodes, hyperedges = old.rows[:, marks["incidence"]]
        listed, rows = (
            numbers[old.listed[~gone[old.listed]]],
            np.stack([nodes, numbers[hyperedges]]),
        )
        new = Hyperedges(old.hypergraph.without(1, gone), listed, rows, old.names(kept))
        return replace(self, hyperedges=new, tables=self.tables | tables, splits=[])

    def with_rows(self, kept: NDArray) -> Graphs:
        """Return the graphs with the `edge_rows` that ``kept`` marks, and without stored splits."""
        is_listed = np.zeros(self.complex.num_cells[1] + 1, bool)
        is_listed[self.edge_of_row[kept]] = True
        edges = {name: column[kept] for name, column in self.tables["edge"].items()}
        tables = self.tables | {"edge": edges}
        for rank, gone in enumerate(self.complex.bounded_by(1, ~is_listed[:-1])[1:], 2):
            columns = self.tables.get(unit_of(rank), {})
            tables[unit_of(rank)] = {name: column[~gone] for name, column in columns.items()}
        return replace(
            self,
            complex=self.complex.without(1, ~is_listed[:-1]),
            tables=tables,
            cell_order=None,
            edge_rows=self.edge_rows[:, kept],
            splits=[],
        )

    def with_columns(self, keep: Callable[[Unit, str], bool]) -> Graphs:
        """Return the graphs with the columns for which ``keep(unit, name)`` is true."""
        tables = {
            unit: {name: column for name, column in table.items() if keep(unit, name)}
            for unit, table in self.tables.items()
        }
        return replace(self, tables=tables)

    @property
    def digest(self) -> str:
        """A hash of all that training reads, as it is now."""
        arrays = self.complex.to_arrays() | {"rows": self.edge_rows}
        if self.hyperedges is not None:
            arrays |= {"incidences": self.hyperedges.rows, "hyperedges": self.domain.offsets}
        for unit, table in self.tables.items():
            for name, column in table.items():
                if isinstance(column, Categories):
                    name, column = f"{name} {column.names}", column.codes
                arrays[f"{unit} {name}"] = column
        for number, split in enumerate(self.splits):
            arrays |= {f"split {number} {part}": rows for part, rows in enumerate(split[1:])}
        return digest(arrays)
