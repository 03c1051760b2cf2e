"""Graphs given as arrays: in a dict or in an npz file."""

import io
import math
import warnings
from collections.abc import Mapping, Sized
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from coface import ops
from coface.columns import Categories, Column, Table, is_sparse, length, narrowed
from coface.complexes import Complex, find_edges, from_cells
from coface.data.graphs import Graphs, StoredSplit, Unit, check_node_count
from coface.data.label_rules import LABELLED_UNITS
from coface.data.matrices import is_mostly_zero
from coface.data.readers.cells import with_listed_cells
from coface.data.readers.files import Source, check_archive, open_bytes, read_bytes
from coface.data.readers.incidences import with_hyperedges
from coface.data.readers.masks import part_named, stored_splits
from coface.data.readers.matrices import from_matrix
from coface.data.readers.request import Request
from coface.storage import mapped

#: Other names for the arrays, as in the heterophilous-graphs and gnn-benchmark collections.
_ALIASES = {
    **dict.fromkeys(("node_features", "features", "attr_matrix", "attr"), "x"),
    **dict.fromkeys(("node_labels", "labels", "label"), "y"),
    "face_attr": "cell_attr",
    "face_label": "cell_label",
    **dict.fromkeys(("adj_matrix", "adjacency", "A"), "adj"),
}
_KNOWN = {"x", "y", "edge_index", "edges", "adj", "cells", "batch", "ptr", "num_nodes", "flow"}
_KNOWN |= {
    "edge_attr",
    "edge_weight",
    "edge_label",
    "edge_label_index",
    "node_names",
    "class_names",
    "cell_attr",
    "cell_label",
    "hyperedge_index",
    "hyperedge_attr",
    "hyperedge_weight",
    "hyperedge_label",
    "num_hyperedges",
}
#: The matrices of features, and their tables.
_MATRICES = {"x": "node", "edge_attr": "edge", "edge_weight": "edge", "cell_attr": "cell"}
_MATRICES |= {"hyperedge_attr": "hyperedge", "hyperedge_weight": "hyperedge"}
#: With a type of whole numbers, these hold category codes.
_CODES = ("x", "edge_attr", "cell_attr", "hyperedge_attr", "z")
#: Positions in a data set say nothing about a graph, but are often sorted by its label.
_POSITIONS = ("idx", "index", "id", "n_id", "e_id")
#: So many dense features take 8 GB.
MAX_FEATURES = 2_000_000_000
#: A sparse matrix with over 100 million entries is made dense only if this share is stored.
_LEAST_DENSITY = 1e-4
#: Each column of sparse features has a row of weights in the first layer.
MAX_SPARSE_COLUMNS = 2_000_000


def dense(values: Any) -> NDArray:
    """Return a tensor, a sparse matrix or nested lists as an array."""
    size = np.prod(getattr(values, "shape", 0), dtype=np.float64)
    limit = min(MAX_FEATURES, max(1e8, getattr(values, "nnz", size) / _LEAST_DENSITY))
    if size > limit:
        raise ValueError(
            f"features of shape {tuple(values.shape)} pass the limit of {limit:,.0f} values."
        )
    if isinstance(values, Tensor):
        values = values.detach().cpu().to_dense()
        return (values.float() if values.dtype is torch.bfloat16 else values).numpy()
    return values.toarray() if hasattr(values, "toarray") else np.asarray(values)


def _compressed(values: Any) -> Any:
    """Return a sparse matrix of SciPy's or torch's as compressed rows, in float32 if that holds."""
    from scipy import sparse

    if values.shape[1] > MAX_SPARSE_COLUMNS:
        raise ValueError(
            f"features of shape {tuple(values.shape)} pass the limit of {MAX_SPARSE_COLUMNS:,} "
            "columns."
        )
    if isinstance(values, Tensor):
        entries = values.detach().cpu().to_sparse_coo().coalesce()
        values = sparse.coo_array(
            (dense(entries.values()), entries.indices().numpy()), values.shape
        )
    matrix = sparse.csr_array(values, copy=True)
    matrix.sum_duplicates()
    matrix.data = narrowed(matrix.data[:, None])[:, 0]
    return matrix


def _holds_integers(values: Any) -> bool:
    if isinstance(values, Tensor):
        return not values.is_floating_point() and values.dtype is not torch.bool
    return not is_sparse(values) and np.asarray(values).dtype.kind in "iu"


def _matrix(values: Any) -> Column:
    """Return features as a matrix. One that comes sparse and is mostly zero stays sparse."""
    has_entries = is_sparse(values) or getattr(values, "layout", torch.strided) != torch.strided
    if has_entries and len(values.shape) == 2:
        values = _compressed(values)
        if is_mostly_zero(values) and np.isfinite(values.data).all():
            return values
    array = dense(values)
    return narrowed(array.reshape(len(array), int(np.prod(array.shape[1:]))))


def _labels(values: Any, names: Any = None) -> Column:
    labels = np.atleast_1d(dense(values))
    labels = labels[:, 0] if labels.shape[1:] == (1,) else labels
    if labels.dtype.kind == "f" or labels.ndim > 1:
        return labels.astype(np.float64)
    if names is None:
        return Categories.of(labels, guessed=True)
    codes = ops.as_indices(np.maximum(labels, 0), len(names), "labels")
    return Categories(np.where(labels < 0, np.int32(-1), codes), list(map(str, names)))


def _edge_labels(arrays: Mapping[str, Any], found: Graphs) -> Column:
    """Return a label for each listed edge. Those in ``edge_label_index`` alone have one."""
    labels = _labels(arrays["edge_label"])
    if "edge_label_index" not in arrays:
        return labels
    ends = ops.as_edge_index(arrays["edge_label_index"], found.count("node"), "edge_label_index")
    edges = find_edges(found.complex, ends if found.node_order is None else found.node_order[ends])
    if len(edges) != len(labels) or (edges < 0).any():
        raise ValueError(
            "expected edge_label_index to name one edge of edge_index for each edge_label. To "
            "predict links, give all edges, with the task link-prediction: coface holds some out."
        )
    values = labels.codes if isinstance(labels, Categories) else labels
    gap = -1 if isinstance(labels, Categories) else np.nan
    per_edge = np.full((found.complex.num_cells[1] + 1, *values.shape[1:]), gap)
    per_edge[edges] = values
    if not np.array_equal(per_edge[edges], values, equal_nan=True):
        raise ValueError("edge_label_index lists an edge twice, with different labels.")
    rows = per_edge[found.edge_of_row]
    return replace(labels, codes=rows) if isinstance(labels, Categories) else rows


def _other_column(name: str, values: Any) -> Column | None:
    """Return an array without a meaning of its own as a column, if it can be one."""
    try:
        array = dense(values)
    except (ValueError, TypeError):
        return None
    if not array.ndim or name in _POSITIONS or name.endswith(("_index", "_mask")):
        return None
    if array.ndim == 1 and (array.dtype.kind in "USOM" or name.endswith("_type")):
        return Categories.of(array.astype(str) if array.dtype.kind in "SM" else array)
    if array.dtype.kind not in "biuf":
        return None
    return array.astype(np.float64) if array.ndim == 1 else _matrix(array)


def _add_others(
    others: Mapping[str, Any], tables: dict[Unit, Table], rows: dict[Unit, int]
) -> None:
    """Give each further array to the table that has as many rows."""
    left_out = []
    for name, values in others.items():
        column = _other_column(name, values)
        units = [unit for unit in rows if column is not None and length(column) == rows[unit]]
        named = [unit for unit in units if unit in name.replace("face", "cell")]
        named = named[-1:] if "hyperedge" in named else named
        units = named or [unit for unit in units if unit != "cell"] or units
        if column is not None and len(units) == 1 and name.lower() not in tables[units[0]]:
            tables[units[0]][name] = column
        else:
            left_out.append(name)
    if left_out:
        warnings.warn(
            f"Left out: {', '.join(left_out)}. Only numbers or text that plainly belong to each "
            "node, each edge, each cell or each graph become columns.",
            stacklevel=2,
        )


def _structure(arrays: dict[str, Any]) -> tuple[NDArray, int, Complex | None]:
    """Return the listed edges, the number of nodes and any cells. This may add to ``arrays``."""
    sizes = [
        np.shape(arrays[key])[0] for key in ("x", "batch", "node_names", "pos") if key in arrays
    ]
    count = arrays.get("num_nodes", sizes[0] if sizes else None)
    count, cells = None if count is None else int(np.sum(dense(count))), arrays.get("cells")
    if cells is not None:
        cells = cells if isinstance(cells, Complex) else from_cells(cells, count)
        count, arrays["batch"] = cells.num_cells[0], cells.segments(0).index.array
        arrays.setdefault("edge_index", cells.edges.T)
    elif "edges" in arrays:
        arrays.setdefault("edge_index", dense(arrays["edges"]).T)
    elif "adj" in arrays and "edge_index" not in arrays:
        matrix = arrays["adj"] if hasattr(arrays["adj"], "tocoo") else dense(arrays["adj"])
        adjacency = from_matrix(matrix, Request())
        count, arrays["edge_index"] = adjacency.count("node"), adjacency.edge_rows
        if "weight" in adjacency.tables["edge"]:
            arrays["edge_weight"] = adjacency.tables["edge"]["weight"]
    labels = math.prod(np.shape(arrays.get("y", 0)))
    if "hyperedge_index" in arrays:
        if "edge_index" in arrays:
            raise ValueError("expected either edges or 'hyperedge_index', and it has both.")
        rows = ops.as_edge_index(arrays["hyperedge_index"], None, "hyperedge_index")
        count = int(rows[0].max(initial=-1)) + 1 if count is None else count
        ops.as_indices(rows[0], count, "the nodes of hyperedge_index")
        check_node_count(count, rows.shape[1] + sum(sizes) + labels)
        arrays["hyperedge_index"] = rows
        return rows[:, :0], count, None
    if "edge_index" not in arrays and "pos" not in arrays:
        names = ", ".join(map(str, arrays)) or "nothing"
        raise ValueError(
            f"expected 'edge_index', 'edges', 'adj', 'cells' or 'hyperedge_index' among {names}."
        )
    edge_index = ops.as_edge_index(arrays.get("edge_index", []), count)
    count = int(edge_index.max(initial=-1)) + 1 if count is None else count
    if not sizes and cells is None:
        check_node_count(count, edge_index.shape[1] + labels)
    return edge_index, count, cells


def _listed_cells(cells: Any) -> Any:
    """Return the nodes of the cells that arrays may have a row for: all but nodes and edges."""
    if isinstance(cells, Complex):
        return cells.cells(2) if cells.max_rank > 1 else []
    if getattr(cells, "ndim", None) == 2:
        return dense(cells) if cells.shape[1] > 2 else []
    return [cell for cell in cells if len(cell) > 2]


def _hyperedge_count(arrays: Mapping[str, Any]) -> int:
    """Return the number of hyperedges, of which the last may be empty."""
    rows = arrays["hyperedge_index"]
    keys = [key for key in ("hyperedge_attr", "hyperedge_label") if key in arrays]
    least = int(rows[1].max(initial=-1)) + 1
    count = int(
        np.sum(arrays.get("num_hyperedges", np.shape(arrays[keys[0]])[0] if keys else least))
    )
    check_node_count(count, rows.shape[1] + count * len(keys))
    if count < least:
        raise ValueError(f"hyperedge_index names the hyperedge {least - 1}, of {count}.")
    return count


def _add_labels(
    arrays: Mapping[str, Any], tables: dict[Unit, Table], rows: dict[Unit, int]
) -> Unit:
    """Put ``y`` and the other labels in their tables, and return the table that has the labels."""
    unit = "edge" if "edge_label" in arrays else "node"
    for own in ("cell", "hyperedge"):
        if f"{own}_label" in arrays:
            unit, tables[own]["label"] = own, _labels(arrays[f"{own}_label"])
    if "y" in arrays:
        labels = _labels(arrays["y"], arrays.get("class_names"))
        fitting = [
            unit for unit in ("graph", "node", "cell", "hyperedge") if rows.get(unit) == len(labels)
        ]
        if not fitting:
            expected = f"{rows['node']} or {rows['graph']}"
            raise ValueError(f"expected {expected} labels in 'y', got {len(labels)}.")
        unit = fitting[0]
        tables[unit]["label"] = labels
    return unit


def from_arrays(given: Mapping[str, Any], listed: Any = None) -> Graphs:
    """Read arrays with PyG's names.

    The structure is ``edge_index`` (``[2, E]``), ``edges`` (``[E, 2]``), the matrix ``adj``, or a
    `Complex` or list of simplices as ``cells``. A hypergraph has ``hyperedge_index``, and perhaps
    ``hyperedge_attr``, ``hyperedge_weight`` and ``hyperedge_label``. Points have ``pos`` alone.
    The rest is optional: ``x``, ``edge_attr``,
    ``edge_weight``, ``flow``, ``y``, ``edge_label``, ``edge_label_index``, ``batch``,
    ``cell_attr``, ``cell_label``, ``num_nodes``, ``node_names``, ``class_names``, the masks, and
    columns of any other name. Those of cells have a row for each of ``listed``: by default, for
    each of ``cells`` with more than two nodes, or for each 2-cell of a `Complex`.
    """
    arrays = {key: value for key, value in given.items() if value is not None}
    for alias, name in _ALIASES.items():
        if alias in arrays and name not in arrays:
            arrays[name] = arrays.pop(alias)
    if "cells" in arrays and not isinstance(arrays["cells"], Complex | Sized):
        arrays["cells"] = list(arrays["cells"])
    edge_index, count, cells = _structure(arrays)
    if listed is None:
        listed = [] if cells is None else _listed_cells(arrays["cells"])
    owners = ops.as_indices(arrays.get("batch", []), max(count, 1), "batch")
    num_graphs = int(owners.max(initial=0)) + 1
    tables: dict[Unit, Table] = {unit: {} for unit in LABELLED_UNITS}
    for key in filter(arrays.__contains__, _MATRICES):
        tables[_MATRICES[key]][key] = _matrix(arrays[key])
    if "flow" in arrays:
        tables["edge"]["flow"] = dense(arrays["flow"]).astype(np.float64).ravel()
    rows = {"node": count, "edge": edge_index.shape[1], "graph": num_graphs, "cell": len(listed)}
    if is_hypergraph := "hyperedge_index" in arrays:
        rows["hyperedge"] = _hyperedge_count(arrays)
    unit = _add_labels(arrays, tables, rows)
    for own in ("cell", "hyperedge"):
        for name, column in tables[own].items():
            if length(column) != (count_of := rows.get(own, 0)):
                raise ValueError(f"expected {count_of} {own}s in {name!r}, got {length(column)}.")
    if num_graphs == 1 and unit != "graph":
        del rows["graph"]
    if not len(listed):
        del rows["cell"]
    masks = {key: dense(value) for key, value in arrays.items() if part_named(key) is not None}
    _add_others({k: arrays[k] for k in arrays if k not in _KNOWN and k not in masks}, tables, rows)
    found = Graphs.build(
        edge_index,
        owners if num_graphs > 1 else count,
        nodes=tables["node"],
        edges=tables["edge"],
        graphs=tables["graph"],
        node_ids=dense(arrays["node_names"]) if "node_names" in arrays else None,
        graph_ids=np.arange(num_graphs) if num_graphs > 1 else None,
    )
    if "edge_label_index" in arrays and "edge_label" not in arrays:
        warnings.warn("Left out: edge_label_index, which has no edge_label.", stacklevel=2)
    if "edge_label" in arrays:
        edges = found.tables["edge"] | {"label": _edge_labels(arrays, found)}
        found = replace(found, tables=found.tables | {"edge": edges})
    found.splits = stored_splits(masks, unit, rows)
    if found.node_order is not None:
        found.splits = [_repacked(split, found.node_order) for split in found.splits]
    codes = [key for key in _CODES if key in arrays and _holds_integers(arrays[key])]
    found.integers = frozenset(
        (unit, key) for unit in tables for key in codes if key in tables[unit]
    )
    if is_hypergraph:
        incidences = arrays["hyperedge_index"]
        return with_hyperedges(found, incidences, rows["hyperedge"], columns=tables["hyperedge"])
    found.are_points = "edge_index" not in arrays
    return found if cells is None else with_listed_cells(found, cells, listed, tables["cell"])


def _repacked(split: StoredSplit, order: NDArray) -> StoredSplit:
    return StoredSplit("node", *(order[p] for p in split[1:])) if split.unit == "node" else split


def _csr(arrays: dict[str, Any], prefix: str) -> Any:
    """Take the four parts of a sparse matrix out of ``arrays``."""
    from scipy import sparse

    *parts, shape = (arrays.pop(prefix + part) for part in ("data", "indices", "indptr", "shape"))
    matrix = sparse.csr_array(tuple(parts), shape=tuple(shape))
    matrix.check_format()  # SciPy itself trusts the indices.
    return matrix


def _member(stored: Any, key: str) -> NDArray:
    """Read one array of an npz file. A large one stays on disk."""
    entry = stored.zip.NameToInfo.get(f"{key}.npy")
    if entry is None or entry.file_size < mapped.LARGE:
        return stored[key]
    with stored.zip.open(entry) as source:
        return mapped.copy_of_npy(source)


def read_npz(file: Source, request: Request) -> Graphs:
    """Read the arrays of `from_arrays`, where a matrix may be the parts of a CSR matrix."""
    from scipy import sparse

    arrays: dict[str, Any] = {}
    with open_bytes(file) as stream, np.lib.npyio.NpzFile(stream, allow_pickle=False) as stored:
        check_archive(stored.zip)  # type: ignore[arg-type]
        if {"format", "shape", "data"} <= set(stored):  # From `scipy.sparse.save_npz`.
            matrix = sparse.load_npz(io.BytesIO(read_bytes(file)))
            if hasattr(matrix, "check_format"):
                matrix.check_format()
            return from_matrix(matrix, request)
        for key in stored:
            try:
                arrays[key] = _member(stored, key)
            except ValueError as error:
                is_needed = _ALIASES.get(key, key) in _KNOWN or part_named(key) is not None
                if is_needed or "allow_pickle" not in str(error):
                    raise ValueError(f"{key}: {error}") from None
                warnings.warn(f"Left out: {key}. coface never loads a pickle.", stacklevel=2)
    for key in [key for key in arrays if key.endswith("_indptr")]:
        arrays[key.removesuffix("_indptr")] = _csr(arrays, key.removesuffix("indptr"))
    return from_arrays(arrays)
