"""Choose the reader for a source."""

import os
import zipfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from coface.data.columns import Categories
from coface.data.graphs import Graphs, StoredSplit
from coface.data.graphuniverse import COMMUNITIES, TRIANGLES, Universe
from coface.data.labels import task_name
from coface.data.readers import arrays, drifters, folder, named, networks, objects, tu
from coface.data.readers.edge_list import read_edge_list
from coface.data.readers.files import Source, listing, suffix

_BY_SUFFIX: dict[str, Callable[[Any, str], Graphs]] = {
    ".npz": arrays.read_npz,
    ".mtx": arrays.read_matrix_market,
    ".g6": networks.read_graph6,
    ".gml": networks.read_gml,
    **dict.fromkeys((".graphml", ".xml"), networks.read_graphml),
    **dict.fromkeys((".jld2", ".h5", ".hdf5"), drifters.read_drifters),
    ".parquet": lambda path, label: folder.read_tables({"edges": path}, label),
}
_UNREAD = {
    **dict.fromkeys((".pt", ".pth", ".pkl", ".pickle", ".gpickle"), "coface never loads a pickle"),
    **dict.fromkeys((".xlsx", ".xls", ".ods"), "save the sheets as edges.csv and nodes.csv"),
}
_PURPOSES = {"train": 0, "training": 0, "val": 1, "valid": 1, "validation": 1, "test": 2}


def read(
    data: Any, *, label: str = "label", task: str | None = None, graphs: int | None = None
) -> Graphs:
    """Read graphs.

    Parameters
    ----------
    data : path, name or object
        A folder or zip of tables or of TU files; a file of edges, npz, GraphML, GML, Matrix Market,
        graph6 or the drifters' HDF5; a known data set's name; ``"graphuniverse:SETTING"``; a PyG,
        NetworkX, SciPy or TopoNetX object, a `Complex` or a dict of arrays; or a list of graphs.
    label : str
        The column that holds labels, whose values are kept as text.
    task, graphs : optional
        For GraphUniverse: the task, which chooses the labels, and the number of graphs.
    """
    label, task = label.strip().lower(), task_name(task)
    if isinstance(data, str) and data.lower().startswith("graphuniverse:"):
        universe = Universe() if graphs is None else Universe(graphs=graphs)
        counting = task in ("regression", "graph-regression")
        return universe.load(data.partition(":")[2], TRIANGLES if counting else COMMUNITIES)
    if graphs is not None:
        raise ValueError("The number of graphs can be set for graphuniverse:SETTING alone.")
    if isinstance(data, Graphs):
        return data
    if not isinstance(data, str | os.PathLike):
        return _with_split_column(objects.from_object(data, label))
    path = Path(data).expanduser()
    path = path if path.exists() else named.locate(str(data))
    try:
        found = _read_path(path, label)
        if not found.count("node"):
            raise ValueError("it has no nodes.")
        return _with_split_column(replace(found, name=str(data)))
    except (OSError, MemoryError):
        raise
    except Exception as error:  # Each format's library has its own errors for a broken file.
        cause = f"it has no {error}" if isinstance(error, KeyError) else error
        raise ValueError(f"Cannot read {data}: {cause}") from error


def _read_path(path: Path, label: str) -> Graphs:
    if path.is_dir():
        return _read_folder(path, label)
    if suffix(path) == ".zip":
        with zipfile.ZipFile(path) as archive:
            return _read_folder(zipfile.Path(archive), label)
    if suffix(path) in _UNREAD:
        raise ValueError(f"{_UNREAD[suffix(path)]}.")
    return _BY_SUFFIX.get(suffix(path), read_edge_list)(path, label)


def _read_folder(place: Source, label: str) -> Graphs:
    entries = listing(place)
    if tables := folder.find_tables(entries):
        return folder.read_tables(tables, label)
    if any(entry.name.endswith("_A.txt") for entry in entries):
        return tu.read_tu(entries)
    inner = [entry for entry in entries if entry.name == "raw"] or entries  # As PyG stores them.
    if len(inner) == 1 and inner[0].is_dir():
        return _read_folder(inner[0], label)
    if len(inner) == 1 and isinstance(inner[0], Path):
        return _read_path(inner[0], label)
    names = ", ".join(entry.name for entry in entries[:8]) or "nothing"
    raise ValueError(f"expected edges.csv, TU files or a single data file in it; found {names}.")


def _with_split_column(graphs: Graphs) -> Graphs:
    """Turn a column named "split" into a stored split."""
    for unit, table in graphs.tables.items():
        if (column := table.pop("split", None)) is None:
            continue
        column = (
            column if isinstance(column, Categories) else Categories.of(column[~np.isnan(column)])
        )
        if unknown := [name for name in column.names if name.lower() not in _PURPOSES]:
            raise ValueError(f"Expected train, validation or test in 'split', got {unknown[0]!r}.")
        purposes = column.lookup([_PURPOSES[name.lower()] for name in column.names], -1)
        if column.names:
            graphs.splits = [StoredSplit(unit, *(np.flatnonzero(purposes == p) for p in range(3)))]
    return graphs
