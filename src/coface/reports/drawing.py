"""A picture of one lifted graph."""

from pathlib import Path

import numpy as np

from coface.data import Categories, Graphs
from coface.data.storage import replacing
from coface.liftings import Lifting

#: Of a larger graph, the picture shows this many nodes around the one with the most edges.
MAX_NODES = 150
#: And the first so many of their 2-cells.
MAX_CELLS = 20_000


def draw_complex(
    graphs: Graphs, rule: Lifting, path: str | Path, graph: str | None = None, label: str = "label"
) -> None:
    """Draw a graph's nodes, edges and 2-cells, with the nodes coloured by their class.

    Parameters
    ----------
    graphs : Graphs
    rule : Lifting
    path : path
        A PNG, SVG or PDF file.
    graph : str, optional
        The id of the graph to draw. By default the first.
    label : str
    """
    import networkx as nx
    from matplotlib import colormaps
    from matplotlib.collections import LineCollection, PolyCollection
    from matplotlib.figure import Figure

    names = graphs.graph_names(np.arange(graphs.complex.num_graphs)).astype(str).tolist()
    if graph is not None and graph not in names:
        raise ValueError(f"{graphs.name} has no graph {graph!r}; its first is {names[0]!r}.")
    number = 0 if graph is None else names.index(graph)
    complex = graphs.complex.take([number])
    total, shown = complex.num_cells[0], np.arange(complex.num_cells[0])
    if total > MAX_NODES:
        from scipy.sparse import csgraph

        links = complex.neighbours
        nearest = csgraph.breadth_first_order(links.to_scipy(), links.counts.argmax())[0]
        shown = np.sort(nearest[:MAX_NODES])
        complex = complex.without(1, np.asarray(~np.isin(complex.edges, shown).all(1)))
    complex = rule(complex) if complex.max_rank == 1 else complex
    network = nx.Graph(complex.edges.tolist())
    network.add_nodes_from(shown.tolist())
    layout = (
        nx.kamada_kawai_layout(network)
        if nx.is_connected(network)
        else nx.spring_layout(network, seed=0)
    )
    place = np.zeros((total, 2))
    place[list(layout)] = list(layout.values())

    figure = Figure((8, 8), layout="constrained")
    axes = figure.subplots()
    cells = complex.skeleton(2).cells(2)
    opacity = float(np.clip(0.4 * complex.num_cells[1] / (3 * len(cells) + 1), 0.01, 0.35))
    polygons = [place[cell] for cell in cells[:MAX_CELLS]]
    axes.add_collection(PolyCollection(polygons, facecolors="#f28e2b", alpha=opacity))
    axes.add_collection(LineCollection(list(place[complex.edges]), colors="0.3", linewidths=0.7))
    nodes = shown + graphs.complex.offsets[0, number]
    classes = graphs.tables["node"].get(label.lower())
    shades = (
        classes.codes[nodes] % 20 if isinstance(classes, Categories) else np.zeros(len(nodes), int)
    )
    x, y = place[shown].T
    axes.scatter(x, y, s=60, c=colormaps["tab20"](shades), edgecolors="white", zorder=3)
    for node, name in zip(shown, graphs.ids(nodes), strict=True) if total <= 60 else ():
        axes.annotate(
            str(name), place[node], (5, 5), textcoords="offset points", size=8, parse_math=False
        )
    title = Path(graphs.name).name + f", graph {names[number]}" * (len(names) > 1)
    extent = f"{len(shown)} of {total:,}" if len(shown) < total else total
    drawn = f"{MAX_CELLS:,} of " * (len(cells) > MAX_CELLS) + f"{len(cells):,}"
    axes.set_title(
        f"{title}\n{extent} nodes, {complex.num_cells[1]:,} edges, {drawn} 2-cells",
        parse_math=False,
    )
    axes.set_aspect("equal")
    axes.set_axis_off()
    with replacing(Path(path)) as temporary:
        figure.savefig(temporary, dpi=110)
