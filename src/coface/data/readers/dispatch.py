"""Choose the reader for a source."""

import os
import re
import zipfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from coface.data.datasets import named
from coface.data.datasets.graphuniverse import COMMUNITIES, TRIANGLES, Universe
from coface.data.graphs import Graphs
from coface.data.labels import label_names, task_name
from coface.data.points import joined_by_distance
from coface.data.readers import (
    arrays,
    benson,
    drifters,
    folder,
    graph6,
    matrices,
    meshes,
    molecules,
    network_files,
    objects,
    tu,
    xml_files,
)
from coface.data.readers.files import Source, check_archive, listing, read_text, suffix
from coface.data.readers.masks import with_split_columns
from coface.data.readers.request import Request
from coface.data.readers.sheets import TYPED, read_typed
from coface.data.readers.tables import holds_points, read_tables
from coface.layout import TABLES, Layout

_BY_SUFFIX = {
    ".npz": arrays.read_npz,
    ".npy": matrices.read_npy,
    ".mtx": matrices.read_matrix_market,
    **dict.fromkeys((".g6", ".s6", ".graph6", ".sparse6"), graph6.read_graph6),
    **dict.fromkeys((".graphml", ".gexf", ".xml"), xml_files.read_xml),
    ".gml": network_files.read_gml,
    **dict.fromkeys((".net", ".paj", ".pajek"), network_files.read_pajek),
    **dict.fromkeys((".json", ".hif"), network_files.read_json),
    ".obj": meshes.read_obj,
    ".off": meshes.read_off,
    ".ply": meshes.read_ply,
    **dict.fromkeys((".jld2", ".h5", ".hdf5"), drifters.read_drifters),
}
#: How text of another format starts, whatever its suffix.
_BY_START = {
    r"%+MatrixMarket": matrices.read_matrix_market,
    r"<\?xml|<graphml|<gexf": xml_files.read_xml,
    r"(?i)\*(vertices|network)": network_files.read_pajek,
    r"(Creator .*\s+)?graph\s*\[": network_files.read_gml,
    r'\[?\s*\{\s*"': network_files.read_json,
    r"OFF\s+\d+\s+\d+": meshes.read_off,
}
_OTHER_FORMATS = {
    "SIF": (".sif",),
    "DOT": (".dot", ".gv"),
    "an adjacency list": (".adjlist", ".adj", ".lgl"),
    "METIS": (".graph", ".metis", ".hgr"),
    "DIMACS": (".dimacs", ".col", ".clq", ".gr"),
    "GDF, DL, TGF or VNA": (".gdf", ".dl", ".tgf", ".vna"),
    "digraph6": (".d6",),
    "MATLAB's": (".mat",),
    "a mesh that is not OBJ, OFF or PLY": (".stl", ".vtk", ".vtu", ".glb", ".msh"),
}
_UNREAD = {
    **dict.fromkeys((".pt", ".pth", ".pkl", ".pickle", ".gpickle"), "coface never loads a pickle"),
    **dict.fromkeys((".xlsx", ".xls", ".ods"), "save the sheets as edges.csv and nodes.csv"),
    **dict.fromkeys((".tar", ".tgz", ".bz2", ".xz", ".7z", ".zst"), "unpack it first"),
    **{
        ending: f"its format is {name}, which coface does not read. Save it as GraphML or tables"
        for name, endings in _OTHER_FORMATS.items()
        for ending in endings
    },
}


def read(
    data: Any,
    *,
    label: str | Sequence[str] = "label",
    task: str | None = None,
    graphs: int | None = None,
    **layout: Any,
) -> Graphs:
    """Read graphs.

    Parameters
    ----------
    data : path, name or object
        A folder or zip of tables or of TU files; a file of edges, a matrix, a mesh, npz, GraphML,
        GEXF, GML, Pajek, node-link JSON, graph6, sparse6 or the drifters' HDF5; a known data set's
        name; ``"graphuniverse:SETTING"``; a data frame of edges, or a dict of frames under "edges",
        "nodes" and "graphs"; a PyG, NetworkX, SciPy or TopoNetX object, a `Complex` or a dict of
        arrays; or a list of graphs. Hypergraphs are tables with incidences, HIF, XGI's JSON or
        objects, a folder in Benson's format, or arrays with ``hyperedge_index``. Points are a table
        of nodes with coordinates. Molecules are a table with a column "smiles", an SDF or SMILES
        file, or a list of SMILES or of RDKit's molecules.
    label : str or sequence of str
        The columns that hold labels. The values of the first are kept as text.
    task, graphs : optional
        For GraphUniverse: the task, which chooses the labels, and the number of graphs.
    **layout
        Fields of `coface.data.Layout`, such as ``source_column="payer"`` or ``nodes="people.csv"``.
    """
    return read_like(Layout(), data, label, task, graphs, layout)


def read_like(
    earlier: Layout,
    data: Any,
    label: str | Sequence[str],
    task: str | None,
    graphs: int | None,
    options: dict[str, Any],
) -> Graphs:
    """Do as `read`, and use the ``earlier`` layout of a run wherever the data fits it."""
    given = {key: value for key, value in options.items() if value is not None}
    request, task = Request(label_names(label)[0], given, earlier), task_name(task)
    if isinstance(data, str) and data.lower().startswith("graphuniverse:"):
        universe = Universe() if graphs is None else Universe(graphs=graphs)
        counting = task in ("regression", "graph-regression")
        data = universe.load(data.partition(":")[2], TRIANGLES if counting else COMMUNITIES)
    elif graphs is not None:
        raise ValueError("The number of graphs can be set for graphuniverse:SETTING alone.")
    if isinstance(data, Graphs):
        request = replace(request, earlier=data.layout.over(earlier))
        objects.refuse_table_options(request, "graphs that have been read")
        found = with_split_columns(data, request) if "split_column" in given else data
    elif isinstance(data, str | os.PathLike):
        found = _read_named(data, request)
    else:
        found = with_split_columns(objects.from_object(data, request), request)
    if found.molecules is None and (named := given.keys() & {"split_by", "smiles_column"}):
        raise ValueError(
            f"The option {min(named)} is for molecules, and {found.name} has no column "
            f"{given.get('smiles_column', 'smiles')!r}."
        )
    layout = _with_point_lifting(found, request.layout)
    if layout.point_lifting and _of_points(layout) != _of_points(found.layout):
        found = joined_by_distance(found, layout, label_names(label))
    return found if found.layout == layout else replace(found, layout=layout)


def _of_points(layout: Layout) -> dict[str, Any]:
    names = "point_lifting", "coordinates", "radius", "neighbours"
    return {name: value for name in names if (value := getattr(layout, name)) is not None}


def _with_point_lifting(graphs: Graphs, layout: Layout) -> Layout:
    """Give points a lifting, unless they have one, and refuse its options for other data."""
    if layout.point_lifting is None and graphs.are_points:
        name: Any = "rips" if layout.radius else "knn" if layout.neighbours else "delaunay"
        return replace(layout, point_lifting=name)
    if layout.point_lifting is None and (options := _of_points(layout)):
        raise ValueError(f"The option {min(options)} is for --lifting delaunay, rips or knn.")
    return layout


def is_plain_file(path: Path) -> bool:
    """Say whether a path is a file that would be read as a table or as text."""
    return path.is_file() and suffix(path) not in (*_BY_SUFFIX, *_UNREAD, ".zip")


def _read_named(data: str | os.PathLike[str], request: Request) -> Graphs:
    path = Path(data).expanduser()
    path = path if path.exists() else named.locate(str(data))
    try:
        found = _read_path(path, request)
        if not found.count("node") and found.molecules is None:
            raise ValueError("it has no nodes.")
        return with_split_columns(replace(found, name=str(data)), request)
    except (OSError, MemoryError):
        raise
    except Exception as error:  # Each format's library has its own errors for a broken file.
        cause = f"it has no {error}" if isinstance(error, KeyError) else error
        raise ValueError(f"Cannot read {data}: {cause}") from error


def _read_path(path: Source, request: Request) -> Graphs:
    if path.is_dir() and suffix(path) not in (*TYPED, ".csv"):
        return _read_folder(path, request)
    if suffix(path) == ".zip" and isinstance(path, Path):
        with zipfile.ZipFile(path) as archive:
            check_archive(archive)
            return _read_folder(zipfile.Path(archive), request)
    if suffix(path) in _UNREAD:
        raise ValueError(f"{_UNREAD[suffix(path)]}.")
    reader, text = _BY_SUFFIX.get(suffix(path)), None
    if reader is None and suffix(path) not in TYPED and not path.is_dir():
        text = read_text(path)
        if files := benson.benson_files([path] if path.name.startswith("hyperedges-") else []):
            return benson.read_benson(files)
        if sheet := molecules.sheet_of_text(text, path.name, suffix(path), request):
            return objects.from_molecules(sheet, request)
        start = text[:1000].lstrip()
        reader = next((_BY_START[form] for form in _BY_START if re.match(form, start)), None)
    if reader is not None:
        objects.refuse_table_options(request, f"a {suffix(path)} file")
        return reader(path, request)
    table: Any = read_typed(path) if suffix(path) in TYPED else path
    if table is not path and molecules.smiles_header(list(table.columns), request):
        return objects.from_molecules(table, request)
    parent: Any = path.parent
    beside = {k: folder.named_table(v, parent) for k, v in request.given.items() if k in TABLES}
    if "edges" in beside:
        raise ValueError("--edges names a file in a folder, and this is a file of edges already.")
    if holds_points(path.name, text or list(getattr(table, "columns", ())), request):
        return read_tables({"nodes": table} | beside, request)
    if text is not None and (found := _read_special(text, path.name, request)):
        objects.refuse_table_options(request, "a matrix or a list with dicts")
        return found
    return read_tables({"edges": table} | beside, request, text)


def _read_special(text: str, file: str, request: Request) -> Graphs | None:
    """Read text that holds a matrix, or edges with dicts of attributes."""
    rows = re.sub(r"\A(\s*[#%].*)+", lambda comments: "\n" * comments[0].count("\n"), text)
    found = network_files.parse_attribute_list(rows, request)
    return found or matrices.parse_matrix(rows, file, request)


def _read_folder(place: Source, request: Request) -> Graphs:
    entries = listing(place)
    if any(entry.name.endswith("_A.txt") for entry in entries) and "edges" not in request.given:
        objects.refuse_table_options(request, "TU files")
        return tu.read_tu(entries)
    if tables := folder.find_tables(place, entries, request):
        folder.warn_of_unread(entries, list(tables.values()))
        if tables.keys() == {"edges"} and "edges" not in request.given:
            return _read_path(tables["edges"], request)
        return read_tables(tables, request)
    if files := benson.benson_files(entries):
        objects.refuse_table_options(request, "Benson's format")
        folder.warn_of_unread(entries, list(files.values()))
        return benson.read_benson(files)
    # PyG keeps its files in "raw", and KONECT calls the edges "out.NAME".
    inner = [e for e in entries if e.name == "raw" or e.name.startswith("out.")] or entries
    if len(inner) == 1:
        folder.warn_of_unread(entries, inner)
        return _read_path(inner[0], request)
    names = ", ".join(entry.name for entry in entries[:8]) or "nothing"
    raise ValueError(
        f"expected edges.csv, incidences.csv, TU files or a single data file in it; found {names}. "
        "Name its tables with --edges and --nodes."
    )
