"""APPNP against PyG's layer."""

import networkx as nx
import numpy as np
import torch
from torch_geometric.nn import APPNP

import coface


def test_logits_are_those_of_a_hidden_layer_smoothed_by_pyg():
    complex = coface.lift(np.array(nx.karate_club_graph().edges).T, num_nodes=34, max_rank=1)
    config = coface.configure("appnp", steps=4, restart=0.3)
    model = config.build(coface.Problem(features=5, outputs=3)).double().eval()
    x, (hidden,) = torch.randn(34, 5, dtype=torch.float64), model.layers
    smoothed = APPNP(4, 0.3)((x @ hidden.weight + hidden.bias).relu(), complex.edge_index)
    torch.testing.assert_close(model(x, complex), smoothed @ model.head.weight + model.head.bias)
