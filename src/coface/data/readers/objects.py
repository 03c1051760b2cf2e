"""Objects from PyG, NetworkX, SciPy and TopoNetX, recognised without importing those libraries."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from coface.complexes import Complex, from_cells
from coface.data.graphs import Graphs
from coface.data.readers.arrays import from_arrays, from_sparse
from coface.data.readers.networks import from_networkx


def _libraries(value: Any) -> set[str]:
    return {kind.__module__.partition(".")[0] for kind in type(value).__mro__}


def _is_pyg_graph(value: Any) -> bool:
    return "torch_geometric" in _libraries(value) and hasattr(value, "to_dict")


def from_object(data: Any, label: str) -> Graphs:
    """Read one graph or complex, or a collection of them."""
    if isinstance(data, Complex):
        return from_arrays({"cells": data})
    if isinstance(data, Mapping):
        return from_arrays(data)
    if "scipy" in _libraries(data):
        return from_sparse(data)
    single = _is_pyg_graph(data) or _libraries(data) & {"networkx", "toponetx"}
    items = (
        [data]
        if single
        else list(data)
        if isinstance(data, Iterable) or hasattr(data, "__getitem__")
        else []
    )
    if items and all(map(_is_pyg_graph, items)):
        return _from_pyg(items[0].to_data_list() if hasattr(items[0], "to_data_list") else items)
    for library, convert in (("toponetx", _from_toponetx), ("networkx", from_networkx)):
        if items and all(library in _libraries(item) for item in items):
            return convert(items, label)
    raise ValueError(
        "Expected a path, a name, a dict of arrays, a Complex, a SciPy matrix, or one or more "
        f"graphs from PyG, NetworkX or TopoNetX; got {type(data).__name__}."
    )


def _from_pyg(graphs: Sequence[Any]) -> Graphs:
    from torch_geometric.data import Batch, Data

    if not all(isinstance(graph, Data) for graph in graphs):
        raise ValueError("Expected PyG's Data; convert other graphs with `to_homogeneous()`.")
    batch = Batch.from_data_list(list(graphs))
    arrays = batch.to_dict() | {"num_nodes": batch.num_nodes}
    arrays.setdefault("x", arrays.get("pos"))
    if "face" in arrays:
        meshes = [
            from_cells(
                [*g.face.T.tolist(), *(g.edge_index.T.tolist() if "edge_index" in g else ())],
                g.num_nodes,
            )
            for g in graphs
        ]
        arrays["cells"] = Complex.batch([mesh.skeleton(batch.face.shape[0] - 1) for mesh in meshes])
    elif "edge_index" not in arrays:
        arrays["edge_index"] = []
    return from_arrays(arrays)


def _from_toponetx(complexes: Sequence[Any], label: str) -> Graphs:
    import networkx as nx

    graphs, parts = [], []
    for complex in complexes:
        polygons = hasattr(complex, "remove_cell") and hasattr(complex, "is_regular")
        if not polygons and not hasattr(complex, "simplices"):
            raise ValueError(
                f"Expected a simplicial or cell complex, got {type(complex).__name__}."
            )
        graph = nx.Graph(**complex.complex)
        if polygons:
            graph.add_nodes_from(complex.nodes(data=True))
            graph.add_edges_from(complex.edges(data=True))
        else:
            own = {"is_maximal", "membership"}  # TopoNetX keeps these beside the attributes.
            for cell in (
                cell for rank in range(min(complex.dim, 1) + 1) for cell in complex.skeleton(rank)
            ):
                record = {key: value for key, value in complex[cell].items() if key not in own}
                (graph.add_node if len(cell) == 1 else graph.add_edge)(*cell, **record)
        numbers = {node: number for number, node in enumerate(graph)}
        listed = [*graph.edges, *(complex.cells if polygons else complex.simplices)]
        cells = [[numbers[node] for node in cell] for cell in listed]
        graphs.append(graph)
        parts.append(from_cells(cells, len(graph), polygons=polygons))
    rank = max(2, *(part.max_rank for part in parts))
    return from_networkx(graphs, label).with_cells(Complex.batch([p.skeleton(rank) for p in parts]))
