"""A picture of one lifted graph."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from coface.columns import column_name
from coface.complexes import Complex, Hypergraph, find_edges, from_edges
from coface.data import Categories, Graphs
from coface.data.graphs import FLOW
from coface.data.points import coordinates, usual_coordinates
from coface.liftings import Lifting
from coface.reports.arrows import add_arrows, flows_to_draw
from coface.storage import check_replaceable, replacing

#: Of a larger graph without coordinates, the picture shows this many nodes around the best-linked.
MAX_NODES = 150
#: It shows the first so many 2-cells, and the first so many edges.
MAX_CELLS, MAX_EDGES = 20_000, 500_000
#: It shows so many hyperedges: more would hide each other.
MAX_HYPEREDGES = 300
#: Each format has this in its metadata, which marks a file as one that may be replaced.
_SIGNATURE = "coface inspect --plot"
_METADATA = {".png": "Software", ".svg": "Creator", ".pdf": "Creator"}


def _is_plot(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(2000)
        file.seek(max(0, path.stat().st_size - 200_000))  # A PDF's metadata is near its end.
        end = file.read()
    signature = _SIGNATURE.encode()
    in_image = b"Software\0" + signature in start or b"<dc:title>" + signature in start
    return in_image or b"/Creator (" + signature + b")" in end


def _coordinates(graphs: Graphs, nodes: NDArray) -> NDArray | None:
    """Return the places of some nodes, ``[nodes, 2]``, if their columns give all of them."""
    if (names := usual_coordinates(graphs)) is None:
        return None
    places = coordinates(graphs, names)[nodes, :2]
    is_usable = places.shape[1] == 2 and np.isfinite(places).all() and np.ptp(places, axis=0).any()
    return places if is_usable else None


def around(points: NDArray, margin: float) -> NDArray:
    """Return the corners of a rounded, convex outline around ``[count, 2]`` points."""
    from scipy.spatial import ConvexHull

    angles = np.linspace(0, 2 * np.pi, 24, endpoint=False)
    directions = np.column_stack([np.cos(angles), np.sin(angles)])
    outermost = points[np.unique((points @ directions.T).argmax(0))]
    corners = (outermost[:, None] + margin * directions).reshape(-1, 2)
    return corners[ConvexHull(corners).vertices]


def _arranged(complex: Complex) -> tuple[Complex, NDArray, NDArray]:
    """Choose the nodes to show, and places for them. Return their edges, them and all places."""
    import networkx as nx
    from scipy.sparse import csgraph

    total, shown = complex.num_cells[0], np.arange(complex.num_cells[0])
    if total > MAX_NODES:
        links = complex.neighbours
        nearest = csgraph.breadth_first_order(links.to_scipy(), links.counts.argmax())[0]
        shown = np.sort(nearest[:MAX_NODES])
        complex = complex.without(1, np.asarray(~np.isin(complex.edges, shown).all(1)))
    network = nx.Graph(complex.edges.tolist())
    network.add_nodes_from(shown.tolist())
    is_connected = nx.is_connected(network)
    layout = nx.kamada_kawai_layout(network) if is_connected else nx.spring_layout(network, seed=0)
    place = np.zeros((total, 2))
    place[list(layout)] = list(layout.values())
    return complex, shown, place


def _arranged_sets(hypergraph: Hypergraph) -> tuple[NDArray, NDArray]:
    """Choose the nodes to show, and all places, as for the graph that has a node per hyperedge."""
    (nodes, hyperedges), (members, owners) = hypergraph.num_cells, hypergraph.incidences
    _, shown, place = _arranged(from_edges([members, nodes + owners], [0, nodes + hyperedges]))
    return shown[shown < nodes], place[:nodes]


def _add_cells(axes: Any, complex: Complex, place: NDArray, fineness: float) -> list[str]:
    """Draw the edges and the 2-cells, and count them for the title."""
    from matplotlib.collections import LineCollection, PolyCollection

    cells, edges = complex.skeleton(2).cells(2), complex.edges[:MAX_EDGES]
    opacity = float(np.clip(0.4 * complex.num_cells[1] / (3 * len(cells) + 1), 0.01, 0.35))
    polygons = [place[cell] for cell in cells[:MAX_CELLS]]
    axes.add_collection(PolyCollection(polygons, facecolors="#f28e2b", alpha=opacity))
    axes.add_collection(LineCollection(list(place[edges]), colors="0.3", linewidths=0.7 * fineness))
    counts = (len(edges), complex.num_cells[1], "edges"), (len(polygons), len(cells), "2-cells")
    return [_share(*count) for count in counts]


def _add_hyperedges(axes: Any, hypergraph: Hypergraph, place: NDArray, shown: NDArray) -> list[str]:
    """Draw an outline around the members, of each hyperedge, that are shown."""
    from matplotlib import colormaps

    members = hypergraph.members.to_scipy()[:, shown]
    drawn = np.flatnonzero(np.diff(members.indptr) >= np.clip(hypergraph.members.counts, 1, 2))
    extent = np.ptp(place[shown], axis=0).max() or 1
    opacity = min(0.1, 2 / max(1, len(drawn[:MAX_HYPEREDGES])))
    for number, hyperedge in enumerate(drawn[:MAX_HYPEREDGES]):
        nodes, colour = shown[members[[hyperedge]].indices], colormaps["tab10"](number % 10)[:3]
        outline = around(place[nodes], extent * (0.014 + 0.004 * (number % 3)))
        axes.fill(*outline.T, facecolor=(*colour, opacity), edgecolor=colour, linewidth=0.8)
    return [_share(len(drawn[:MAX_HYPEREDGES]), hypergraph.num_cells[1], "hyperedges")]


def _add_nodes(
    axes: Any, graphs: Graphs, nodes: NDArray, places: NDArray, label: str, fineness: float
) -> None:
    """Draw some nodes in the colours of their classes and, if they are few, with their ids."""
    from matplotlib import colormaps

    classes = graphs.tables["node"].get(column_name(label))
    shades = classes.codes[nodes] % 20 if isinstance(classes, Categories) else 0 * nodes
    (x, y), colours = places.T, colormaps["tab20"](shades)
    axes.scatter(x, y, 60 * fineness**2, colours, linewidths=fineness, edgecolors="white", zorder=3)
    for place, name in zip(places, graphs.ids(nodes), strict=True) if len(nodes) <= 60 else ():
        axes.annotate(
            str(name), place, (5, 5), textcoords="offset points", size=8, parse_math=False
        )


def _share(shown: int, total: int, noun: str) -> str:
    return f"{shown:,} of {total:,} {noun}" if shown < total else f"{total:,} {noun}"


def draw_complex(
    graphs: Graphs, rule: Lifting, path: str | Path, graph: str | None = None, label: str = "label"
) -> None:
    """Draw a graph's nodes, coloured by class, and its edges and 2-cells or its hyperedges.

    Nodes with the columns x and y, lon and lat, or pos are all drawn, and at those places. A column
    "flow" of the edges is drawn as arrows, with the three parts of `coface.hodge` beside it.

    Parameters
    ----------
    graphs : Graphs
    rule : Lifting
    path : path
        A PNG, SVG or PDF file. It replaces an earlier plot, and no other file.
    graph : str, optional
        The id of the graph to draw. By default the first.
    label : str
    """
    from matplotlib.figure import Figure

    path = Path(path)
    if path.suffix.lower() not in _METADATA:
        raise ValueError(f"Expected a PNG, SVG or PDF file for the plot, got {path.name!r}.")
    check_replaceable(path, "plot", _is_plot)
    names = graphs.graph_names(np.arange(graphs.complex.num_graphs)).astype(str).tolist()
    if graph is not None and graph not in names:
        raise ValueError(f"{graphs.name} has no graph {graph!r}; its first is {names[0]!r}.")
    number = 0 if graph is None else names.index(graph)
    domain: Any = graphs.domain.take([number])
    if graphs.hyperedges is not None or rule.gives_hypergraph:
        domain = rule(domain)
    whole, flows = domain, {}
    if isinstance(domain, Complex) and FLOW in graphs.tables["edge"]:
        flows = flows_to_draw(graphs, number, domain if domain.max_rank > 1 else rule(domain))
    first, shown = graphs.complex.offsets[0, number], np.arange(total := domain.num_cells[0])
    place = _coordinates(graphs, first + shown)
    if place is None and isinstance(domain, Hypergraph):
        shown, place = _arranged_sets(domain)
    elif place is None:
        domain, shown, place = _arranged(domain)

    if isinstance(domain, Complex) and domain.max_rank == 1 and graphs.hyperedges is None:
        domain = rule(domain)
    side = 2 if len(flows) > 1 else 1
    figure = Figure((5 + 3 * side, 5 + 3 * side), layout="constrained")
    panels = figure.subplots(side, side, squeeze=False).ravel()
    fineness = min(1, (MAX_NODES / len(shown)) ** 0.5) / (2 if flows else 1)
    for axes in panels:
        if isinstance(domain, Hypergraph):
            counts = _add_hyperedges(axes, domain, place, shown)
        else:
            counts = _add_cells(axes, domain, place, fineness)
        _add_nodes(axes, graphs, first + shown, place[shown], label, fineness)
        axes.set_aspect("equal")
        axes.set_axis_off()
    for axes, (name, flow) in zip(panels, flows.items(), strict=False):
        own, largest = (
            flow[find_edges(whole, domain.edges.T)],
            np.nanmax(np.abs(next(iter(flows.values()))), initial=0) or 1,
        )
        add_arrows(axes, place[domain.edges], own, largest, fineness)
        axes.set_title(name)
    title = Path(graphs.name).name + f", graph {names[number]}" * (len(names) > 1)
    counts.insert(0, _share(len(shown), total, "nodes"))
    figure.suptitle(f"{title}\n{', '.join(counts)}", parse_math=False)
    with replacing(path) as temporary:
        figure.savefig(temporary, dpi=110, metadata={_METADATA[path.suffix.lower()]: _SIGNATURE})
