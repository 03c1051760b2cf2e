"""The source localisation task of Fiorellino, Battiloro and Di Lorenzo (arXiv:2502.10070)."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray

from coface.complexes import Batch, Complex, from_cells
from coface.data.dataset import Dataset
from coface.data.splits import Split, part_of
from coface.tasks import Classes

BLOCKS, _BLOCK_NODES = 10, 7
#: The edges inside each block, and all those between blocks.
CLASSES = BLOCKS + 1


@dataclass(eq=False, kw_only=True)
class Signals(Dataset):
    """Many labelled signals on the edges of one complex. Its input is ``[signals, edges]``.

    Each signal stands where another data set has a graph. A batch is ``[edges, signals, 1]``.
    """

    paddable = False

    @property
    def num_graphs(self) -> int:
        """The number of signals."""
        return len(self.inputs[0])

    def _batch(self, graphs: NDArray, counts: NDArray, device: torch.device) -> Batch:
        assert self.targets is not None
        x = torch.from_numpy(np.ascontiguousarray(self.inputs[0][graphs].T)).to(device)
        targets = torch.from_numpy(self.targets[graphs]).to(device)
        return Batch(
            domain=self.complex, inputs=[None, x[..., None]], targets=targets, items=graphs
        )


def block_complex() -> Complex:
    """Return the paper's stochastic block model, with its cycle basis as 2-cells."""
    import networkx as nx

    chances = np.where(np.eye(BLOCKS), 0.9, 0.01)
    graph = nx.stochastic_block_model([_BLOCK_NODES] * BLOCKS, chances.tolist(), seed=1418)
    return from_cells([*graph.edges, *nx.cycle_basis(graph)], len(graph), polygons=True)


def diffused_sources(samples: int) -> tuple[Signals, Split]:
    """Draw signals whose class is where their sources were, and split them 4:1:1."""
    from scipy import stats

    complex, random = block_complex(), np.random.default_rng(0)
    first, second = complex.edges.T // _BLOCK_NODES
    classes, edges = np.where(first == second, first, BLOCKS), len(first)
    b1, b2 = (complex.boundary(rank).to_dense().numpy() for rank in (1, 2))
    background = np.vstack([b1, b2.T]) / (2 * edges**0.5)
    x = random.normal(size=(samples, len(background))) @ background
    labels = random.integers(CLASSES, size=samples)
    for label in range(CLASSES):
        rows = np.flatnonzero(labels == label)
        shape = len(rows), int(0.85 * (edges // CLASSES))
        sizes = stats.truncnorm.rvs(1, np.inf, size=shape, random_state=random)
        sources = random.choice(np.flatnonzero(classes == label), shape)
        np.add.at(x, (rows[:, None], sources), sizes * random.choice([-1, 1], shape))
    noise = np.sqrt(np.square(x).mean(1, keepdims=True) / 1e4) * random.normal(size=x.shape)
    # Inverting the distribution below 50 steps is the same as drawing again above them.
    chances = random.uniform(0.5, stats.t.cdf(50 / 2.5, 10), samples)
    steps = (2.5 * stats.t.ppf(chances, 10)).astype(int)
    values, vectors = np.linalg.eigh(
        complex.adjacency(1, "lower").to_dense().numpy() + np.eye(edges)
    )
    powers = np.where(steps > 0, steps + 1, 0)[:, None]
    x = ((x @ vectors) * (values / values.max()) ** powers) @ vectors.T + noise
    data = Signals(
        complex=complex,
        inputs=[x.astype(np.float32)],
        task=Classes.numbered("graph", CLASSES),
        targets=labels,
    )
    part = np.searchsorted([samples * 4 // 6, samples * 5 // 6], data.owners, side="right")
    return data, Split(*(part_of(part == number, data.owners) for number in range(3)))
