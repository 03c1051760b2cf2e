"""A lifting as a PyG transform, whose output batches correctly in PyG's own loader."""

import re
from typing import Any

import numpy as np
import torch
from torch_geometric.data import Data
from torch_geometric.transforms import BaseTransform

from coface import ops
from coface.complexes import Complex, Faces, from_edges
from coface.complexes.domain import offsets_of
from coface.liftings import Lifting, LiftingName, lift_features
from coface.liftings.lifting import MAX_SIZE


class ComplexData(Data):
    """A PyG graph with cells. For each rank ``r`` from 1 up it also holds:

    Attributes
    ----------
    incidence_r_index : Tensor, shape (2, entries)
        The face and the cell of each entry of the boundary matrix.
    incidence_r_sign : Tensor, shape (entries,)
    x_r : Tensor, shape (cells, features)
        The summed features of each cell's faces, if the graph has ``x``.
    num_cells : Tensor, shape (graphs, ranks)
    simplicial : Tensor, shape (graphs,)
    """  # noqa: D400

    def __inc__(self, key: str, value: Any, *args: Any, **kwargs: Any) -> Any:
        # By default PyG would shift every index by the number of nodes.
        if match := re.fullmatch(r"incidence_(\d+)_index", key):
            rank = int(match[1])
            return self.num_cells.sum(0)[rank - 1 : rank + 1, None]
        return super().__inc__(key, value, *args, **kwargs)


class Lift(BaseTransform):
    """Add cells to a graph, and keep all of its attributes. The options are those of `Lifting`."""

    def __init__(
        self,
        lifting: LiftingName = "clique",
        max_rank: int = 2,
        *,
        max_length: int | None = None,
        max_size: int = MAX_SIZE,
    ) -> None:
        self.rule = Lifting(lifting, max_rank, max_length, max_size)
        if lifting in ("khop", "closure"):
            raise ValueError(f"Expected the lifting clique, cycle or ring; got {lifting!r}.")

    def __repr__(self) -> str:
        rule = self.rule
        limits = f"max_length={rule.max_length}, max_size={rule.max_size}"
        return f"Lift(lifting={rule.name!r}, max_rank={rule.max_rank}, {limits})"

    def forward(self, data: Data) -> ComplexData:
        """Lift one graph."""
        edges = [] if data.edge_index is None else data.edge_index
        complex = self.rule(from_edges(edges, [0, data.num_nodes]))
        lifted = ComplexData(**data.to_dict())
        lifted.num_nodes = data.num_nodes
        lifted.num_cells = torch.tensor([complex.num_cells])
        lifted.simplicial = torch.tensor([complex.simplicial])
        for rank, faces in enumerate(complex.faces, 1):
            index = np.stack([faces.index, complex.coboundary(rank).rows.array])
            lifted[f"incidence_{rank}_index"] = torch.from_numpy(index).long()
            lifted[f"incidence_{rank}_sign"] = torch.from_numpy(faces.sign)
            if data.x is not None:
                x = data.x if data.x.is_floating_point() else data.x.float()
                lifted[f"x_{rank}"] = lift_features(complex, x[:, None] if x.ndim == 1 else x, rank)
        return lifted


def to_complex(data: Data) -> Complex:
    """Return the `Complex` of a graph from `Lift`, or of a batch of them."""
    if "num_cells" not in data:
        raise ValueError("Expected a graph with cells: apply the transform `Lift` first.")
    sizes = ops.as_indices(data.num_cells, None, "num_cells")
    offsets = offsets_of(sizes)
    faces = []
    for rank in range(1, len(offsets)):
        name = f"incidence_{rank}_index"
        below, above = offsets[rank - 1 : rank + 1, -1].tolist()
        index = ops.as_indices(data[name][0], below, name)
        cells = ops.as_indices(data[name][1], above, name)
        sign = data[f"incidence_{rank}_sign"].cpu().numpy().astype(np.int8)
        ptr = np.r_[0, np.bincount(cells, minlength=above).cumsum()].astype(np.int32)
        if len(sign) != len(index) or (np.diff(cells) < 0).any() or (np.diff(ptr) < 2).any():
            raise ValueError(f"Expected `{name}` and its signs as `Lift` left them.")
        faces.append(Faces(ptr, index, sign))
    return Complex(offsets, tuple(faces), bool(data.simplicial.all()))
