"""Simplicial and cell complexes, their batches and their operators."""

from coface.complexes.building import find_edges, from_cells, from_edges, with_polygons
from coface.complexes.complex import Complex, Faces, Side

__all__ = ["Complex", "Faces", "Side", "find_edges", "from_cells", "from_edges", "with_polygons"]
