"""A flow and its three parts, as arrows."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray

from coface.complexes import Complex, hodge
from coface.data import Graphs, encode_labels
from coface.data.graphs import FLOW
from coface.tasks import Flows

#: The largest so many flows are drawn.
_MOST_ARROWS = 20_000
#: The corners of an arrow, as shares of an edge's length along it and across it.
_ARROW = (0.1, 0.06), (0.6, 0.06), (0.6, 0.18), (0.9, 0), (0.6, -0.18), (0.6, -0.06), (0.1, -0.06)


def flows_to_draw(graphs: Graphs, number: int, complex: Complex) -> dict[str, NDArray]:
    """Return any flow on one graph's edges by title and, if it has no blank, its parts."""
    try:
        flows = encode_labels(graphs, Flows(level="flow", labels=[FLOW], names=[FLOW]))
    except ValueError as reason:
        warnings.warn(f"The picture shows no flow. {reason}", stacklevel=2)
        return {}
    flow = flows[graphs.complex.rows(1, np.array([number])), 0]
    if blanks := np.isnan(flow).sum():
        return {f"Flow. {blanks:,} blanks are dashed, and hide its three parts": flow}
    parts, total = hodge(complex, flow), np.square(flow).sum() or 1
    named = {"Gradient": parts.gradient, "Curl": parts.curl, "Harmonic": parts.harmonic}
    return {"Flow": flow} | {f"{k}: {np.square(v).sum() / total:.0%}": v for k, v in named.items()}


def add_arrows(axes: Any, ends: NDArray, flow: NDArray, largest: float, fineness: float) -> None:
    """Draw a flow between ``[edges, 2, 2]`` places: the larger, the wider and the darker."""
    from matplotlib.collections import LineCollection, PolyCollection

    blanks = list(ends[np.isnan(flow)][:_MOST_ARROWS])
    axes.add_collection(
        LineCollection(blanks, colors="#d62728", linestyles="--", linewidths=fineness)
    )
    kept = np.flatnonzero(np.abs(flow) > 0.01 * largest)
    kept = kept[np.abs(flow[kept]).argsort()][-_MOST_ARROWS:]
    tail, head = np.where(flow[kept, None, None] > 0, ends[kept], ends[kept, ::-1]).swapaxes(0, 1)
    strength = np.sqrt(np.minimum(1, np.abs(flow[kept]) / largest))[:, None]
    along, lengths = head - tail, np.linalg.norm(ends[:, 1] - ends[:, 0], axis=1)
    own = np.linalg.norm(along, axis=1, keepdims=True).clip(1e-300)
    across = along[:, ::-1] * (-1, 1) / own * np.minimum(own, np.median(lengths)) * strength
    outline = [tail + ahead * along + aside * across for ahead, aside in _ARROW]
    colours = np.column_stack([np.tile((0.05, 0.25, 0.6), (len(kept), 1)), 0.35 + 0.65 * strength])
    axes.add_collection(PolyCollection(list(np.stack(outline, 1)), facecolors=colours, zorder=4))
