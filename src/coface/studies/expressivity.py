"""Which strongly regular graphs an untrained network tells apart (Bodnar et al., 2021)."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from coface.complexes import Complex, from_edges
from coface.data.readers import read
from coface.liftings import Lifting
from coface.models import GCN, MPSN
from coface.reports.findings import Measurement
from coface.studies.base import Measurements, Study, Trial, among
from coface.training.seeding import seeded

_TIED, _COPIES = "Pairs left tied", "Relabelled copies told apart"
#: For each family: its graphs, its top rank, and the pairs that colour refinement ties at rank 3.
#: No network that passes such messages ties fewer. Up to rank 2 it ties all.
_FAMILIES = {
    "16-6-2-2": (2, 3, 0),
    "25-12-5-6": (15, 4, 0),
    "26-10-3-4": (10, 3, 1),
    "28-12-6-4": (4, 6, 0),
    "29-14-6-7": (41, 4, 0),
    "35-16-6-8": (3854, 4, None),
    "35-18-9-9": (227, 6, 0),
    "36-14-4-6": (180, 3, 92),
    "40-12-2-4": (28, 3, 3),
}
#: Each network's rank, where None is the family's top rank, its layers and its activation. The
#: paper's 5 layers with ELU fall short of the floors: the refinement takes more rounds than that,
#: and where an activation is linear, differences between cells cancel in their sum.
_NETWORKS = {
    "GCN": (1, 9, torch.relu),
    "MPSN, rank 2": (2, 9, torch.sin),
    "MPSN, rank 3": (3, 9, torch.sin),
    "MPSN, all ranks": (None, 9, torch.sin),
    "MPSN, rank 3, 5 layers of ELU": (3, 5, nn.functional.elu),
}
_WIDTH, _THRESHOLD = 16, 0.01
#: How many graphs of a family are checked against a relabelled copy.
_CHECKED = 32


def _family(name: str) -> Complex:
    if name != "16-6-2-2":
        return read(f"sr{name.replace('-', '')}").complex
    # The rook's graph and Shrikhande's, which are Cayley graphs of Z4 x Z4, need no file.
    x, y = np.divmod(np.arange(16), 4)
    moves = [(0, 1), (0, 2), (1, 0), (2, 0)], [(0, 1), (1, 0), (1, 1)]
    pairs = ([[4 * x + y, (x + a) % 4 * 4 + (y + b) % 4] for a, b in graph] for graph in moves)
    return Complex.batch([from_edges(np.hstack(edges), [0, 16]) for edges in pairs])


@torch.no_grad()
def _embed(model: nn.Module, graphs: Complex, rank: int) -> NDArray:
    """Start every cell at ones, and sum the outputs of all ranks over each graph."""
    sums = []
    for chosen in np.array_split(np.arange(graphs.num_graphs), -(-graphs.num_graphs // 8)):
        complex = Lifting("clique", rank)(graphs.take(chosen))
        sizes = complex.num_cells[: 1 if isinstance(model, GCN) else None]
        ones = [torch.ones(size, _WIDTH, dtype=torch.float64) for size in sizes]
        sums.append(sum(complex.segments(r).sum(y) for r, y in enumerate(model(ones, complex))))
    return torch.cat(sums).numpy()  # type: ignore[arg-type]


def _measure(network: str, family: str, graphs: Complex, seed: int, *place: object) -> Measurements:
    from scipy.spatial import KDTree

    rank, layers, activation = _NETWORKS[network]
    rank = rank or _FAMILIES[family][1]
    with seeded(torch.device("cpu"), seed):
        model: nn.Module = GCN(_WIDTH, layers=layers)
        if rank > 1:
            model = MPSN(_WIDTH, ranks=rank + 1, layers=layers, activation=activation)
        for weight in (weight for weight in model.parameters() if weight.ndim == 2):
            nn.init.kaiming_uniform_(weight.detach().T)  # Or differences would fade with depth.
    embeddings = _embed(model.double(), graphs, rank)
    tree = KDTree(embeddings)
    yield Measurement(_TIED, network, family, (tree.count_neighbors(tree, _THRESHOLD) - tree.n) / 2)
    some = graphs.take(np.arange(min(_CHECKED, graphs.num_graphs)))
    noise = np.random.default_rng(seed).random(some.num_cells[0])
    relabelled = from_edges(
        (some.segments(0).index.array + noise).argsort()[some.edges.T], some.offsets[0]
    )
    moved = np.linalg.norm(_embed(model, relabelled, rank) - embeddings[:_CHECKED], axis=1)
    yield Measurement(_COPIES, network, family, int((moved > _THRESHOLD).sum()))


@dataclass(frozen=True, kw_only=True)
class Expressivity(Study):
    """Embed each of ``families`` with untrained networks, in float64 on the CPU."""

    quick: ClassVar[dict[str, Any]] = {"seeds": (0, 1), "families": ("16-6-2-2",)}
    axes: ClassVar[dict[str, str]] = {_TIED: "Family", _COPIES: "Family"}

    seeds: tuple[int, ...] = tuple(range(10))
    families: tuple[str, ...] = tuple(_FAMILIES)

    def trials(self) -> Iterator[Trial]:
        """Yield a run for each family, network and seed."""
        among(tuple(_FAMILIES), families=self.families)
        for family in self.families:
            graphs = _family(family)
            for network, seed in itertools.product(_NETWORKS, self.seeds):
                name = f"{family}__{network.replace(',', '').replace(' ', '-')}"
                yield Trial(name, seed, partial(_measure, network, family, graphs, seed))

    def published(self) -> dict[tuple[str, str, str], float]:
        """Return the floors that colour refinement sets."""
        floors: dict[tuple[str, str, str], float] = {}
        for family, (graphs, _, tied) in _FAMILIES.items():
            pairs = graphs * (graphs - 1) // 2
            for network, floor in zip(
                _NETWORKS, (pairs, pairs, tied, tied or 0, tied), strict=True
            ):
                floors |= {} if floor is None else {(_TIED, network, family): float(floor)}
        return floors
