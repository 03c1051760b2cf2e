"""coface's graph networks, written with PyG's layers and torch's own."""

import copy
from typing import Any

import torch
from torch import Tensor, nn
from torch_geometric.nn import APPNP, GIN, GATConv, GATv2Conv, GCNConv, SAGEConv
from torch_geometric.utils import add_self_loops, to_dense_batch

from coface import Batch, Complex
from coface.models.graph.appnp import APPNPConfig
from coface.models.graph.polynormer import PolynormerConfig
from coface.models.graph.sage import SAGEConfig


class GCN(nn.Module):
    """Two `GCNConv` layers, which keep their normalised edges as coface's complex does."""

    def __init__(self, width: int, complex: Complex) -> None:
        super().__init__()
        self.first, self.second = (GCNConv(width, width, cached=True) for _ in range(2))
        self.register_buffer("edges", complex.edge_index)

    def forward(self, features: list[Tensor], complex: Complex) -> list[Tensor]:
        """Embed the nodes."""
        return [self.second(self.first(features[0], self.edges).relu(), self.edges)]


class OneLayer(nn.Module):
    """A backbone of one layer, on the given edges."""

    def __init__(self, layer: nn.Module, edges: Tensor) -> None:
        super().__init__()
        self.layer, self.edges = layer, edges

    def forward(self, features: list[Tensor], complex: Complex) -> list[Tensor]:
        """Embed the nodes."""
        return [self.layer(features[0], self.edges)]


class Sage(nn.Module):
    """`SAGEConv` layers on the inputs, and a linear head."""

    def __init__(self, config: SAGEConfig, complex: Complex, inputs: int, outputs: int) -> None:
        super().__init__()
        sizes = [inputs, *[config.width] * (config.layers - 1)]
        self.layers = nn.ModuleList(SAGEConv(size, config.width) for size in sizes)
        self.dropout, self.head = nn.Dropout(config.dropout), nn.Linear(config.width, outputs)
        self.edges = complex.edge_index

    def forward(self, batch: Batch) -> Tensor:
        """Return the logits."""
        x = batch.inputs[0]
        for layer in self.layers:
            x = self.dropout(layer(x, self.edges).relu())
        return self.head(x)


class Propagated(nn.Module):
    """A hidden layer and a linear head, whose logits `APPNP` smooths, as its paper does."""

    def __init__(self, config: APPNPConfig, complex: Complex, inputs: int, outputs: int) -> None:
        super().__init__()
        hidden = nn.Linear(inputs, config.width), nn.ReLU(), nn.Dropout(config.dropout)
        self.logits = nn.Sequential(*hidden, nn.Linear(config.width, outputs))
        self.smooth = APPNP(config.steps, config.restart, cached=True)
        self.edges = complex.edge_index

    def forward(self, batch: Batch) -> Tensor:
        """Return the logits."""
        return self.smooth(self.logits(batch.inputs[0]), self.edges)


class Polynormer(nn.Module):
    """`GATConv` layers, then linear attention on graphs padded to one length, as PyG does it."""

    def __init__(
        self, config: PolynormerConfig, complex: Complex, inputs: int, outputs: int
    ) -> None:
        super().__init__()
        self.config, width = config, config.width
        layers = config.local_layers + config.global_layers
        options = {"add_self_loops": config.self_loops, "bias": False}
        self.attentions = nn.ModuleList(
            GATConv(width, width // config.heads, config.heads, **options)
            for _ in range(config.local_layers)
        )
        self.maps = nn.ModuleList(
            nn.Linear(width, width * (2 + (n >= config.local_layers))) for n in range(layers)
        )
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(layers + 1))
        self.betas = nn.Parameter(torch.zeros(layers, width))
        self.input, self.shared = nn.Linear(inputs, width), nn.Linear(width, width)
        self.output = nn.Linear(width, outputs)
        self.register_buffer("edges", complex.edge_index)
        graphs = complex.segments(0)
        self.register_buffer("graph", graphs.index.on(torch.device("cpu")))
        self.sizes = {"batch_size": len(graphs), "max_num_nodes": int(graphs.sizes.max())}
        self.register_buffer(
            "real", to_dense_batch(self.graph, self.graph)[1].flatten().nonzero()[:, 0]
        )

    def _padded(self, x: Tensor) -> Tensor:
        rows = x.new_zeros(self.sizes["batch_size"] * self.sizes["max_num_nodes"], x.shape[1])
        shape = *self.sizes.values(), self.config.heads, -1
        return rows.index_copy(0, self.real, x).view(shape)

    def forward(self, features: list[Tensor], complex: Complex) -> list[Tensor]:
        """Embed the nodes."""
        config, total = self.config, 0

        def drop(x: Tensor, rate: float = config.dropout) -> Tensor:
            return nn.functional.dropout(x, rate, self.training)

        x, betas = drop(self.input(drop(features[0], config.in_dropout))), self.betas.sigmoid()
        for n, attention in enumerate(self.attentions):
            own, gate = self.maps[n](x).chunk(2, 1)
            u = drop((attention(x, self.edges) + own).relu())
            x = (1 - betas[n]) * self.norms[n](gate.relu() * u) + betas[n] * u
            total = total + x
        x = self.norms[-1](total)
        for n in range(config.local_layers, len(self.maps)):
            key, value, gate = self.maps[n](x).chunk(3, 1)
            key, value = self._padded(key.sigmoid()), self._padded(value)
            mixed = torch.einsum(
                "gnhk,ghkm->gnhm", key, torch.einsum("gnhk,gnhm->ghkm", key, value)
            )
            mixed = mixed / ((key * key.sum(1, keepdim=True)).sum(3, keepdim=True) + 1e-6)
            mixed = self.norms[n](mixed.flatten(0, 1)[self.real].flatten(1))
            x = drop(self.shared(mixed * (gate + betas[n])).relu())
        return [self.output(x)]


def peer_of(name: str, model: Any, config: Any, complex: Complex) -> nn.Module | None:
    """Return one of coface's models with PyG's layers in it, if PyG has them."""
    width, edges, theirs = config.width, complex.edge_index, copy.deepcopy(model)
    if name in ("graphsage", "appnp"):
        whole = Sage if name == "graphsage" else Propagated
        return whole(config, complex, model.problem.features, model.problem.outputs)
    if name == "gcn":
        theirs.backbone = GCN(width, complex)
    elif name == "gin":
        theirs.backbone = OneLayer(GIN(width, width, 1, width), edges)
    elif name == "gat":
        layer = GATv2Conv(width, width // config.heads, config.heads, add_self_loops=False)
        theirs.backbone = OneLayer(layer, add_self_loops(edges)[0])
    elif name == "polynormer":
        theirs.backbone = Polynormer(config, complex, width, width)
    else:
        return None
    return theirs
