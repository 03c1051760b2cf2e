"""Draw the manual's pictures, with coface's own liftings. The colours suit light and dark pages."""

from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np

import coface

FOLDER = Path(__file__).parents[1] / "pictures"
INK, NODE, CELL = "#7d8896", "#12a594", "#f5a524"


def on_circle(count: int, centre: float = 0.0, radius: float = 1.0) -> np.ndarray:
    """Return the corners of a regular polygon, from its top."""
    angles = np.pi / 2 + 2 * np.pi * np.arange(count) / count
    return np.column_stack([centre + radius * np.cos(angles), radius * np.sin(angles)])


def draw(axes: Any, complex: coface.Complex, places: np.ndarray, title: str) -> None:
    """Draw the nodes, the edges and any 2-cells."""
    for cell in complex.cells(2) if complex.max_rank > 1 else ():
        axes.fill(*places[cell].T, color=CELL, alpha=0.45, linewidth=0)
    for edge in complex.edges:
        axes.plot(*places[edge].T, color=INK, linewidth=2)
    axes.scatter(*places.T, s=70, color=NODE, zorder=3)
    axes.set_title(title, color=INK)
    axes.set(aspect="equal")
    axes.margins(0.12)
    axes.axis("off")


def liftings(panels: Any) -> None:
    """Show a graph, and what two liftings add to it."""
    places = np.vstack([on_circle(6), [[1.75, 0.0], [2.6, 0.5], [2.6, -0.5]]])
    pairs = [(n, (n + 1) % 6) for n in range(6)] + [(4, 6), (5, 6), (6, 7), (6, 8), (7, 8)]
    edges = np.array(pairs).T
    draw(panels[0], coface.lift(edges, max_rank=1), places, "A graph")
    draw(panels[1], coface.lift(edges), places, "clique: its triangles")
    draw(panels[2], coface.lift(edges, lifting="ring"), places, "ring: its short cycles")


def boundary(panels: Any) -> None:
    """Show the kite of the manual with its directions, and its two boundary matrices."""
    kite = coface.lift([[0, 0, 1, 2], [1, 2, 2, 3]])
    places = np.array([[0.0, 1], [0, -1], [1.5, 0], [3, 0]])
    draw(panels[0], kite, places, "Edges point to the higher node")
    for node, place in enumerate(places):
        panels[0].text(*(place + [0.15, 0.15 if place[1] == 0 else 0]), str(node), color=INK)
    for start, end in places[kite.edges]:
        tip = {"arrowstyle": "-|>", "color": INK, "mutation_scale": 20}
        panels[0].annotate("", 0.4 * start + 0.6 * end, 0.5 * (start + end), arrowprops=tip)
    for rank, title in ((1, "B1: nodes by edges"), (2, "B2: edges by triangles")):
        rows, columns = (["".join(map(str, c)) for c in kite.cells(r)] for r in (rank - 1, rank))
        axes, matrix = panels[rank], kite.boundary(rank).to_dense().numpy()
        axes.imshow(np.ma.masked_equal(matrix, 0), cmap="BrBG", vmin=-2, vmax=2, alpha=0.6)
        for (row, column), value in np.ndenumerate(matrix):
            if value:
                axes.text(column, row, f"{value:+.0f}", ha="center", va="center")
        axes.set_xticks(range(len(columns)), columns)
        axes.set_yticks(range(len(rows)), rows)
        axes.tick_params(colors=INK, length=0)
        axes.spines[:].set_color(INK)
        axes.set_title(title, color=INK)


def alike(panels: Any) -> None:
    """Show two graphs that no message between neighbours tells apart."""
    hexagon = np.array([range(6), [1, 2, 3, 4, 5, 0]])
    triangles = np.array([range(6), [1, 2, 0, 4, 5, 3]])
    apart = np.vstack([on_circle(3, -1.2), on_circle(3, 1.2)])
    draw(panels[0], coface.lift(hexagon), on_circle(6), "6 nodes, 6 edges, no triangle")
    draw(panels[1], coface.lift(triangles), apart, "6 nodes, 6 edges, 2 triangles")


if __name__ == "__main__":
    plt.rcParams["svg.hashsalt"] = "coface"  # The same picture gives the same file.
    for picture, count in ((liftings, 3), (boundary, 3), (alike, 2)):
        figure, panels = plt.subplots(1, count, figsize=(3 * count, 2.1), layout="constrained")
        picture(panels)
        figure.savefig(
            FOLDER / f"{picture.__name__}.svg", transparent=True, metadata={"Date": None}
        )
