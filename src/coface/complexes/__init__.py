"""Domains, their operators, and batches of signals on them."""

from coface.complexes.batch import Batch, Signal
from coface.complexes.building import find_cells, find_edges, from_cells, from_edges, with_polygons
from coface.complexes.complex import Complex, Side
from coface.complexes.decomposition import Hodge, hodge
from coface.complexes.domain import Domain, Faces, Hop
from coface.complexes.hypergraph import Hypergraph, from_hyperedges
from coface.complexes.topology import Spectrum, betti_numbers, spectrum

__all__ = [
    "Batch",
    "Complex",
    "Domain",
    "Faces",
    "Hodge",
    "Hop",
    "Hypergraph",
    "Side",
    "Signal",
    "Spectrum",
    "betti_numbers",
    "find_cells",
    "find_edges",
    "from_cells",
    "from_edges",
    "from_hyperedges",
    "hodge",
    "spectrum",
    "with_polygons",
]
