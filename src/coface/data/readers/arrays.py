"""Graphs given as arrays: in a dict, in an npz file, or as a sparse matrix."""

import io
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from coface import ops
from coface.complexes import Complex, from_cells
from coface.data.columns import Categories, Column, Table
from coface.data.graphs import Graphs, StoredSplit, Unit
from coface.data.readers.files import read_bytes

#: Other names for the arrays, as in the heterophilous-graphs and gnn-benchmark collections.
_ALIASES = {
    "node_features": "x",
    "features": "x",
    "attr_matrix": "x",
    "node_labels": "y",
    "labels": "y",
    "label": "y",
    "train_masks": "train_mask",
    "val_masks": "val_mask",
    "test_masks": "test_mask",
}
#: Features are dense in memory. This many take 8 GB.
MAX_FEATURES = 2_000_000_000


def _dense(values: Any) -> NDArray:
    if np.prod(getattr(values, "shape", 0), dtype=np.float64) > MAX_FEATURES:
        raise ValueError(
            f"features of shape {values.shape} pass the limit of {MAX_FEATURES:,} values."
        )
    if isinstance(values, Tensor):
        return values.detach().cpu().to_dense().numpy()
    return values.toarray() if hasattr(values, "toarray") else np.asarray(values)


def _matrix(values: Any) -> NDArray:
    dense = _dense(values)
    return dense.reshape(len(dense), int(np.prod(dense.shape[1:]))).astype(np.float32, copy=False)


def _labels(values: Any, names: Any = None) -> Column:
    """Read whole numbers and text as classes, and floats as quantities."""
    labels = np.atleast_1d(_dense(values))
    labels = labels[:, 0] if labels.shape[1:] == (1,) else labels
    if labels.dtype.kind == "f" or labels.ndim > 1:
        return labels.astype(np.float64)
    if names is not None:
        return Categories(ops.as_indices(labels, len(names), "labels"), list(map(str, names)))
    return Categories.of(labels, guessed=True)


def _splits(arrays: Mapping[str, Any], unit: Unit, count: int) -> list[StoredSplit]:
    if "train_mask" not in arrays or "test_mask" not in arrays:
        return []
    train, test = _dense(arrays["train_mask"]), _dense(arrays["test_mask"])
    masks = train, _dense(arrays.get("val_mask", np.zeros_like(train))), test
    if any(count not in mask.shape for mask in masks):
        raise ValueError(f"expected masks with an entry for each of the {count} {unit}s.")
    # PyG has a column per split, and the npz files a row. A single mask serves every split.
    rows = np.broadcast_arrays(*(m.reshape(count, -1).T if len(m) == count else m for m in masks))
    return [StoredSplit(unit, *map(np.flatnonzero, parts)) for parts in zip(*rows, strict=True)]


def from_arrays(given: Mapping[str, Any]) -> Graphs:
    """Read arrays with PyG's names.

    The structure is ``edge_index`` (``[2, E]``), ``edges`` (``[E, 2]``), or a `Complex` or list of
    simplices as ``cells``. The rest is optional: ``x``, ``edge_attr``, ``edge_weight``, ``flow``,
    ``y``, ``edge_label``, ``batch``, ``num_nodes``, ``node_names``, ``class_names`` and the masks.
    """
    arrays = {_ALIASES.get(key, key): value for key, value in given.items() if value is not None}
    nodes: Table = {"x": _matrix(arrays["x"])} if "x" in arrays else {}
    sizes = [len(arrays[key]) for key in ("batch", "node_names") if key in arrays]
    count = arrays.get("num_nodes", next(iter([*map(len, nodes.values()), *sizes]), None))
    cells = arrays.get("cells")
    if cells is not None:
        cells = cells if isinstance(cells, Complex) else from_cells(cells, count)
        count = cells.num_cells[0]
        arrays.setdefault("edge_index", cells.edges.T)
        arrays["batch"] = cells.segments(0).index.array
    if "edge_index" not in arrays and "edges" not in arrays:
        raise ValueError(f"expected 'edge_index', 'edges' or 'cells' among {', '.join(given)}.")
    edge_index = arrays["edge_index"] if "edge_index" in arrays else _dense(arrays["edges"]).T
    edge_index = ops.as_edge_index(edge_index, None if count is None else int(count))
    count = int(edge_index.max(initial=-1)) + 1 if count is None else int(count)
    owners = ops.as_indices(arrays.get("batch", []), max(count, 1), "batch")
    num_graphs = int(owners.max(initial=0)) + 1
    edges: Table = {
        key: _matrix(arrays[key]) for key in ("edge_attr", "edge_weight") if key in arrays
    }
    if "flow" in arrays:
        edges["flow"] = _dense(arrays["flow"]).astype(np.float64).ravel()
    if "edge_label" in arrays:
        edges["label"] = _labels(arrays["edge_label"])
    graphs: Table = {}
    if "y" in arrays:
        labels = _labels(arrays["y"], arrays.get("class_names"))
        if len(labels) not in (num_graphs, count):
            raise ValueError(f"expected {count} or {num_graphs} labels in 'y', got {len(labels)}.")
        (graphs if len(labels) == num_graphs else nodes)["label"] = labels
    found = Graphs.build(
        edge_index,
        owners if num_graphs > 1 else count,
        nodes=nodes,
        edges=edges,
        graphs=graphs,
        node_ids=_dense(arrays["node_names"]) if "node_names" in arrays else None,
        graph_ids=np.arange(num_graphs) if num_graphs > 1 else None,
    )
    unit: Unit = (
        "graph" if graphs else "edge" if "label" in edges and "label" not in nodes else "node"
    )
    found.splits = _splits(arrays, unit, found.count(unit))
    if unit == "node" and found.node_order is not None:
        found.splits = [
            StoredSplit(unit, *(found.node_order[p] for p in s[1:])) for s in found.splits
        ]
    return found if cells is None else found.with_cells(cells)


def from_sparse(matrix: Any) -> Graphs:
    """Read a SciPy adjacency matrix. Values other than ones become the edge column "weight"."""
    if matrix.shape[0] != matrix.shape[1]:
        raise ValueError(f"expected a square adjacency matrix, got the shape {matrix.shape}.")
    entries = matrix.tocoo()
    if np.iscomplexobj(entries.data) or not np.isfinite(entries.data).all():
        raise ValueError("expected finite, real entries in the adjacency matrix.")
    stored = entries.data != 0
    weights = entries.data[stored].astype(np.float64)
    edges: Table = {} if (weights == 1).all() else {"weight": weights}
    return Graphs.build(
        np.stack([entries.row, entries.col])[:, stored], matrix.shape[0], edges=edges
    )


def read_matrix_market(file: Path, label: str) -> Graphs:
    """Read an adjacency matrix. Its nodes count from 1."""
    from scipy import io as matrix_io
    from scipy import sparse

    graphs = from_sparse(sparse.coo_array(matrix_io.mmread(io.BytesIO(read_bytes(file)))))
    return replace(graphs, node_ids=np.arange(1, graphs.count("node") + 1))


def read_npz(file: Path, label: str) -> Graphs:
    """Read the arrays of `from_arrays`, or adjacency and features as the parts of CSR matrices."""
    from scipy import sparse

    with np.lib.npyio.NpzFile(io.BytesIO(read_bytes(file)), allow_pickle=False) as stored:
        arrays: dict[str, Any] = dict(stored)

    def matrix(name: str) -> Any:
        parts = tuple(arrays[f"{name}_{part}"] for part in ("data", "indices", "indptr"))
        found = sparse.csr_array(parts, shape=arrays[f"{name}_shape"])
        found.check_format()  # SciPy itself trusts the indices.
        return found

    if "attr_data" in arrays:
        arrays["x"] = matrix("attr")
    if "adj_data" in arrays:
        adjacency = from_sparse(matrix("adj"))
        arrays |= {"edge_index": adjacency.edge_rows, "num_nodes": adjacency.count("node")}
        arrays["edge_weight"] = adjacency.tables["edge"].get("weight")
    return from_arrays(arrays)
