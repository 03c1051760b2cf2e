"""Checks that a backbone respects the symmetries of a complex.

Each runs a float64 copy of the backbone, in evaluation mode, on small clique complexes with random
features, and raises AssertionError with the rank at fault. All take these arguments:

- ``backbone``: takes and returns one ``[cells, width]`` tensor per rank;
- ``width``: its input width;
- ``ranks``: how many ranks it takes, from the nodes up.
"""

import copy
import itertools
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from coface.complexes import Complex, Faces
from coface.liftings import lift


class _Probe:
    def __init__(self, backbone: nn.Module, width: int, ranks: int) -> None:
        self.backbone = copy.deepcopy(backbone).to("cpu", torch.float64).eval()
        self.width, self.ranks, self.max_rank = width, ranks, max(2, ranks - 1)
        self.random = np.random.default_rng(0)

    def complex(self, nodes: int, density: float) -> Complex:
        pairs = np.array(list(itertools.combinations(range(nodes), 2)))
        return lift(
            pairs[self.random.random(len(pairs)) < density].T, nodes, max_rank=self.max_rank
        )

    def features(self, complex: Complex) -> list[Tensor]:
        shapes = [(cells, self.width) for cells in complex.num_cells[: self.ranks]]
        return [torch.from_numpy(self.random.standard_normal(shape)) for shape in shapes]

    @torch.no_grad()
    def __call__(self, features: Sequence[Tensor], complex: Complex) -> list[Tensor]:
        return list(self.backbone([x.clone() for x in features], complex))


def _compare(actual: Sequence[Tensor], expected: Sequence[Tensor], fault: str) -> None:
    for rank, (found, wanted) in enumerate(zip(actual, expected, strict=True)):
        if not torch.allclose(found, wanted, rtol=1e-7, atol=1e-7):
            error = (found - wanted).abs().max()
            raise AssertionError(f"The output at rank {rank} {fault}: it is off by {error:.2g}.")


def check_batch_isolation(backbone: nn.Module, width: int, *, ranks: int = 3) -> None:
    """Check that a complex's output is the same alone as in a batch, empty ranks included."""
    probe = _Probe(backbone, width, ranks)
    parts = [probe.complex(*shape) for shape in ((8, 0.7), (3, 0), (6, 0.3), (11, 0.6))]
    features = [probe.features(part) for part in parts]
    features[-1] = [100 * x for x in features[-1]]
    together = probe(
        [torch.cat(rank) for rank in zip(*features, strict=True)], Complex.batch(parts)
    )
    alone = [torch.cat(rank) for rank in zip(*map(probe, features, parts), strict=True)]
    _compare(together, alone, "depends on the other complexes in the batch")


def check_relabelling(
    backbone: nn.Module, width: int, *, ranks: int = 3, signed: bool = False
) -> None:
    """Check that renumbering the nodes only reorders the output.

    Renumbering also turns some cells around. Set ``signed`` for signals that then change sign.
    """
    probe = _Probe(backbone, width, ranks)
    complex, renamed = probe.complex(10, 0.6), probe.random.permutation(10)
    other = lift(renamed[complex.edges.T], 10, max_rank=probe.max_rank)

    def moved(signals: Sequence[Tensor]) -> list[Tensor]:
        result = []
        for rank, x in enumerate(signals):
            cells = renamed[np.asarray(complex.cells(rank))]
            swaps = np.triu(cells[:, :, None] > cells[:, None]).sum((1, 2))
            signs = torch.from_numpy((-1) ** (swaps * signed))[:, None]
            result.append((x * signs)[np.lexsort(np.sort(cells).T[::-1])])
        return result

    features = probe.features(complex)
    expected = moved(probe(features, complex))
    _compare(probe(moved(features), other), expected, "depends on how the nodes are numbered")


def check_orientation(
    backbone: nn.Module, width: int, *, ranks: int = 3, signed: bool = False
) -> None:
    """Check that the direction chosen for each edge and cell does not matter.

    By default no output may change. With ``signed``, as for flows, the input on a turned cell is
    negated, and its output must be negated too.
    """
    probe = _Probe(backbone, width, ranks)
    complex = probe.complex(10, 0.6)
    flips = [probe.random.choice(np.array([-1, 1], np.int8), cells) for cells in complex.num_cells]
    flips[0][:] = 1
    faces = tuple(
        Faces(ptr, index, sign * flips[rank][index] * flips[rank + 1].repeat(np.diff(ptr)))
        for rank, (ptr, index, sign) in enumerate(complex.faces)
    )

    def turned(signals: Sequence[Tensor]) -> list[Tensor]:
        signs = (torch.from_numpy(flip)[:, None] if signed else 1 for flip in flips)
        return [x * sign for x, sign in zip(signals, signs, strict=False)]

    features = probe.features(complex)
    actual = probe(turned(features), Complex(complex.offsets, faces))
    _compare(actual, turned(probe(features, complex)), "depends on the orientation of the cells")
