"""Describe a node by the known labels around it, as label propagation does (Zhou et al., 2004)."""

import numpy as np
import torch
from numpy.typing import NDArray

from coface import ops
from coface.complexes import Domain

#: A node whose label is known is described without the labels of its fold.
FOLDS = 10
_STEPS, _RESTART = 20, 0.1


def _shares(x: torch.Tensor) -> torch.Tensor:
    """Divide by the last column, which holds the weight of all labels, and keep its logarithm."""
    weight = x[:, -1:] + 1e-12
    return torch.cat([x[:, :-1] / weight, weight.log()], 1)


def _spread(domain: Domain, labels: NDArray) -> torch.Tensor:
    """Return the mean labels at one step, at two, and under personalised PageRank."""
    start = torch.from_numpy(labels)
    near = ops.shift(start, domain.neighbour_mean)
    far = ops.page_rank(start, domain.closed_neighbours, _RESTART, _STEPS)
    means = near, ops.shift(near, domain.neighbour_mean), far
    return torch.cat(list(map(_shares, means)), 1)


def labels_around(domain: Domain, labels: NDArray, folds: NDArray, nodes: NDArray) -> NDArray:
    """Return a row for each of some nodes, into which its own label never enters.

    Parameters
    ----------
    domain : Complex or Hypergraph
    labels : array, shape (all nodes, columns)
    folds : integer array, shape (all nodes,)
        From 0 up for a node whose label is known, and -1 for any other.
    nodes : integer array
    """
    weighted = np.column_stack([labels, np.ones(len(labels))]).astype(np.float32)
    rows = np.empty((len(nodes), 3 * weighted.shape[1]), np.float32)
    for fold in np.unique(folds[nodes]):
        is_shown, is_asked = (folds >= 0) & (folds != fold), folds[nodes] == fold
        rows[is_asked] = _spread(domain, weighted * is_shown[:, None]).numpy()[nodes[is_asked]]
    return rows
