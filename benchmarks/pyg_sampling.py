"""Four epochs with PyG's `NeighborLoader` on one thread, for `large.py`. It needs `pyg_lib`.

"residual" and "gcn" have the layers of coface's models, and "graphsage" is PyG's own. All
leave out the rows that reach no seed, by `trim_to_layer`.
"""

import json
import sys
import time
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch_geometric.data import Data
from torch_geometric.loader import NeighborLoader
from torch_geometric.nn import GCNConv, GraphSAGE, SAGEConv
from torch_geometric.utils import to_undirected, trim_to_layer

WIDTH, LAYERS = 64, 2


class Network(nn.Module):
    """An encoder, two layers, a norm and a head."""

    def __init__(self, features: int, classes: int, *, is_residual: bool) -> None:
        super().__init__()
        kind, self.is_residual = SAGEConv if is_residual else GCNConv, is_residual
        self.encoder, self.head = nn.Linear(features, WIDTH), nn.Linear(WIDTH, classes)
        self.layers = nn.ModuleList(kind(WIDTH, WIDTH) for _ in range(LAYERS))
        self.seconds = nn.ModuleList(nn.Linear(WIDTH, WIDTH) for _ in range(LAYERS))

    def forward(self, x: Tensor, links: Tensor, **sizes: Any) -> Tensor:
        """Return the logits of the seeds."""
        (nodes, edges), x = sizes.values(), self.encoder(x)
        x = start = x if self.is_residual else x.relu()
        for depth, (layer, second) in enumerate(zip(self.layers, self.seconds, strict=True)):
            links = trim_to_layer(depth, nodes, edges, start, links)[1]
            kept = sum(nodes[: LAYERS - depth])
            if self.is_residual:
                z = functional.layer_norm(x, (WIDTH,))
                hidden = layer((z, z[:kept]), links).relu()
                x = x[:kept] + second(functional.dropout(hidden, 0.2))
            else:
                x = layer(x.relu() if depth else x, links)[:kept]
        x = x if self.is_residual else x + start[: nodes[0]]
        return self.head(functional.layer_norm(x, (WIDTH,)))


if __name__ == "__main__":
    torch.set_num_threads(1)
    (file, name), seconds = sys.argv[1:], []
    arrays = {key: torch.from_numpy(array) for key, array in np.load(file).items()}
    data = Data(x=arrays["x"], y=arrays["y"], edge_index=to_undirected(arrays["edge_index"]))
    loader = NeighborLoader(
        data, [10] * LAYERS, input_nodes=arrays["train_mask"], batch_size=1024, shuffle=True
    )
    features, classes = data.num_features, int(data.y.max()) + 1
    model: nn.Module = Network(features, classes, is_residual=name == "residual")
    model = GraphSAGE(features, WIDTH, LAYERS, classes, 0.2) if name == "graphsage" else model
    optimiser = torch.optim.Adam(model.parameters(), 3e-3, fused=True)
    for _ in range(4):
        start = time.perf_counter()
        for batch in loader:
            optimiser.zero_grad()
            logits = model(
                batch.x,
                batch.edge_index,
                num_sampled_nodes_per_hop=batch.num_sampled_nodes,
                num_sampled_edges_per_hop=batch.num_sampled_edges,
            )
            seeds = slice(batch.batch_size)
            functional.cross_entropy(logits[seeds], batch.y[seeds]).backward()
            optimiser.step()
        seconds.append(time.perf_counter() - start)
    print(json.dumps(seconds))
