"""Gather the inputs of all columns on the nodes and the edges."""

import numpy as np
from numpy.typing import NDArray

from coface.complexes import Complex
from coface.data.features import Feature
from coface.data.graphs import Graphs


def _sums(index: NDArray, values: NDArray, count: int) -> NDArray:
    sums = np.zeros((count, values.shape[1]), np.float32)
    np.add.at(sums, index, values)
    return sums


def _per_edge(graphs: Graphs, values: NDArray) -> NDArray:
    """Average the rows that name each edge."""
    edges, count = graphs.edge_of_row + 1, graphs.complex.num_cells[1] + 1
    return _sums(edges, values, count)[1:] / np.bincount(edges, minlength=count)[1:, None]


def _with_flow(complex: Complex, x: NDArray, flow: NDArray) -> tuple[NDArray, NDArray]:
    """Describe a flow by inputs that do not depend on which way the edges point.

    An edge gets the flow's size and the flow times the change in its nodes' features. A node gets
    its net inflow.
    """
    u, v = complex.edges.T
    inflow = _sums(v, flow, len(x)) - _sums(u, flow, len(x))
    return np.hstack([x, inflow]), np.hstack([np.abs(flow), flow * (x[v] - x[u])])


def encode_features(graphs: Graphs, features: list[Feature]) -> tuple[NDArray, NDArray | None]:
    """Return the inputs of the nodes and of the edges, if they have any, as float32 matrices.

    A graph's columns go to each of its nodes. Nodes without any get ``log(1 + degree)``.
    """
    complex, nodes, edges, flow = graphs.complex, [], [], None
    for feature in features:
        inputs = feature.encode(graphs)
        if not inputs.shape[1]:
            continue
        if feature.is_flow:
            flow = _per_edge(graphs, inputs[:, :1] * graphs.directions[:, None])
            inputs = inputs[:, 1:]
        if feature.unit == "edge":
            edges.append(inputs)
        elif feature.unit == "graph":
            nodes.append(inputs[graphs.owners("node")])
        else:
            nodes.append(inputs)
    edges = [_per_edge(graphs, np.hstack(edges))] if edges else []
    nodes = nodes or [np.log1p(complex.neighbours.counts)[:, None]]
    x = nodes[0] if len(nodes) == 1 else np.hstack(nodes)
    if flow is not None:
        x, along = _with_flow(complex, x, flow)
        edges.append(along)
    return np.asarray(x, np.float32), np.hstack(edges).astype(np.float32) if edges else None
