"""Gather the signals of all columns, rank by rank."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from coface import ops
from coface.columns import is_sparse
from coface.complexes import Complex, Domain, Signal
from coface.data.edge_rows import RowSummary
from coface.data.features import Feature
from coface.data.graphs import Graphs, rank_of, unit_of
from coface.data.matrices import Matrix, group_means, group_sums, joined, joined_densely, packed

#: With more inputs than this, a node does not get the means of its senders' and receivers'.
_WIDEST_SHARED = 256


class Inputs(NamedTuple):
    """The signals of a data set: see `coface.complexes.Batch`."""

    inputs: list[Matrix | None]
    signed: list[Matrix | None]
    legend: tuple[Signal, ...]


class Block(NamedTuple):
    """One signal's columns, from NumPy or SciPy. A graph's, of rank None, lie on its nodes."""

    name: str
    rank: int | None
    values: Any
    kind: Literal["dense", "sparse", "codes"] = "dense"
    signed: bool = False


def per_edge(graphs: Graphs, values: Any) -> Any:
    """Average the rows that name each edge."""
    return group_means(values, graphs.edge_of_row + 1, graphs.complex.num_cells[1] + 1)[1:]


def _of_columns(graphs: Graphs, features: Sequence[Feature]) -> Iterator[Block]:
    for feature in features:
        values, name, rank = feature.encode(graphs), feature.title, rank_of(feature.unit)
        if feature.is_flow:
            flow = per_edge(graphs, values[:, :1] * graphs.directions[:, None].astype(np.float32))
            yield Block(name, 1, flow, signed=True)
            values, name = values[:, 1:], f"{name} is missing"
        if not values.shape[1]:
            continue
        if rank is None:
            values = values[graphs.owners("node")]
        if feature.unit == "incidence":
            yield from _of_incidences(graphs, name, values)
        else:
            is_edge = feature.unit == "edge"
            yield Block(name, rank, per_edge(graphs, values) if is_edge else values, feature.form)


def _of_incidences(graphs: Graphs, name: str, values: Any, ranks: Any = (0, 1)) -> Iterator[Block]:
    """Give each node and each hyperedge the mean of the values of its incidences."""
    assert graphs.hyperedges is not None
    for rank in ranks:
        means = group_means(values, graphs.hyperedges.rows[rank], graphs.domain.num_cells[rank])
        title = f"{name} at {'hyperedges' if rank else 'nodes'}"
        yield Block(title, rank, means, "sparse" if is_sparse(means) else "dense")


def _of_members(graphs: Graphs, x: Any, features: Sequence[Feature]) -> Iterator[Block]:
    """Tell a hyperedge which member has which weight or role, by their products with ``x``."""
    assert graphs.hyperedges is not None
    for feature in features:
        if 0 < x.shape[1] * feature.columns <= _WIDEST_SHARED:
            members, own = (joined_densely([y]) for y in (x, feature.encode(graphs)))
            products = own[:, :, None] * members[graphs.hyperedges.rows[0], None]
            name = f"{feature.title} times members"
            yield from _of_incidences(graphs, name, products.reshape(len(own), -1), ranks=[1])


def inflow(complex: Complex, flows: NDArray) -> NDArray:
    """Return what ``[edges, any]`` flows leave at each node."""
    (u, v), nodes = complex.edges.T, complex.num_cells[0]
    return group_sums(flows, v, nodes) - group_sums(flows, u, nodes)


def _of_flow(graphs: Graphs, x: Any, flow: NDArray) -> Iterator[Block]:
    """Describe a flow by signals that do not depend on which way the edges point."""
    u, v = graphs.complex.edges.T
    yield Block("inflow", 0, inflow(graphs.complex, flow))
    yield Block("flow size", 1, np.abs(flow))
    kind: Any = "sparse" if is_sparse(x) else "dense"
    yield Block("flow times change", 1, (x[v] - x[u]) * flow, kind)


def _of_rows(
    graphs: Graphs, x: Any, features: Sequence[Feature], summary: RowSummary
) -> Iterator[Block]:
    totals, signs = summary.encode(graphs, features)
    yield from (Block(*total) for total in totals)
    if signs is None:
        return
    yield Block("direction", 1, signs[:, None].astype(np.float32), signed=True)
    if x.shape[1] <= _WIDEST_SHARED:
        x = x.toarray() if is_sparse(x) else x
        sources, targets = graphs.edge_rows[:, graphs.edge_of_row >= 0]
        yield Block("receivers", 0, _neighbour_means(x, sources, targets))
        yield Block("senders", 0, _neighbour_means(x, targets, sources))


def _neighbour_means(x: NDArray, own: NDArray, other: NDArray) -> NDArray:
    """Give each node the mean of ``x`` at the ``other`` end of the rows where it is ``own``."""
    from scipy import sparse

    links = sparse.csr_array((np.ones(len(own), np.float32), (own, other)), (len(x), len(x)))
    return links @ x / np.maximum(np.bincount(own, minlength=len(x)), 1)[:, None]


def _legend(blocks: Sequence[Block]) -> tuple[Signal, ...]:
    """Place the blocks. A name that occurs twice gets its table in front, and then a number."""
    mentions = Counter(block.name for block in blocks)
    signals: dict[str, Signal] = {}
    ends: Counter[tuple[int, bool]] = Counter()
    for name, rank, values, kind, signed in blocks:
        name = name if mentions[name] == 1 else f"{unit_of(rank)} {name}"
        name = f"{name} {len(signals)}" if name in signals else name
        place, width = (rank or 0, signed), values.shape[1]
        signals[name] = Signal(
            name=name, rank=rank, kind=kind, width=width, signed=signed, start=ends[place]
        )
        ends[place] += width
    return tuple(signals.values())


def _side_by_side(blocks: Sequence[Block], rank: int, signed: bool = False) -> list[Any]:
    return [block.values for block in blocks if (block.rank or 0, block.signed) == (rank, signed)]


def encode_features(
    graphs: Graphs, features: Sequence[Feature], rows: RowSummary | None = None
) -> Inputs:
    """Return the signals of all columns, and those that follow from flows and from ``rows``.

    Nodes without any column get ``log(1 + degree)``.
    """
    blocks = list(_of_columns(graphs, features))
    if not _side_by_side(blocks, 0):
        blocks.append(Block("degree", 0, np.log1p(graphs.domain.cells_at_nodes(1))[:, None]))
    flows = _side_by_side(blocks, 1, signed=True)
    if flows or rows is not None:
        x = joined(_side_by_side(blocks, 0))
        blocks += _of_flow(graphs, x, flows[0]) if flows else []
        blocks += _of_rows(graphs, x, features, rows) if rows is not None else []
    if of_incidences := [feature for feature in features if feature.unit == "incidence"]:
        blocks += _of_members(graphs, joined(_side_by_side(blocks, 0)), of_incidences)

    def by_rank(signed: bool) -> list[Matrix | None]:
        ranks = 1 + max((block.rank or 0 for block in blocks if block.signed == signed), default=-1)
        found = (_side_by_side(blocks, rank, signed) for rank in range(ranks))
        return [packed(columns) if columns else None for columns in found]

    return Inputs(by_rank(signed=False), by_rank(signed=True), _legend(blocks))


def extended(signals: Inputs, blocks: Iterable[Block], *, are_labels: bool = False) -> Inputs:
    """Return the signals with further dense ones after them."""
    inputs, signed, legend = [*signals.inputs], [*signals.signed], [*signals.legend]
    added: dict[tuple[bool, int], list[Any]] = {}
    for name, rank, values, _, is_signed in blocks:
        assert rank is not None
        matrices = signed if is_signed else inputs
        matrices += [None] * (rank + 1 - len(matrices))
        x = matrices[rank]
        before = [] if x is None else [x.to_scipy() if isinstance(x, ops.Sparse) else x]
        columns = added.setdefault((is_signed, rank), before)
        place = {"width": values.shape[1], "start": sum(own.shape[1] for own in columns)}
        legend.append(Signal(name=name, rank=rank, signed=is_signed, is_label=are_labels, **place))
        columns.append(values)
    for (is_signed, rank), columns in added.items():
        (signed if is_signed else inputs)[rank] = (joined_densely if is_signed else packed)(columns)
    return Inputs(inputs, signed, tuple(legend))


def on_nodes(signals: Inputs, domain: Domain) -> Inputs:
    """Average the inputs of every rank down to the nodes, for a lifting that replaces the cells."""
    blocks, starts = [], [0]
    for rank, x in enumerate(signals.inputs):
        if x is not None:
            rows = x.to_scipy() if isinstance(x, ops.Sparse) else x
            for below in range(rank, 0, -1):
                rows = domain.boundary(below, signed=False).averaged.to_scipy() @ rows
            blocks.append(rows)
        starts.append(starts[-1] + (0 if x is None else x.shape[1]))
    legend = tuple(
        replace(s, rank=0, kind="dense", start=starts[s.rank] + s.start) if s.rank else s
        for s in signals.legend
        if not s.signed
    )
    return Inputs([packed(blocks) if len(blocks) > 1 else signals.inputs[0]], [], legend)


def encode_rows(graphs: Graphs, features: Sequence[Feature], rows: NDArray) -> Matrix | None:
    """Return the inputs of some rows of the table of edges, each with its own values."""
    blocks = [feature.encode(graphs)[rows] for feature in features if feature.unit == "edge"]
    return packed(blocks) if any(block.shape[1] for block in blocks) else None
