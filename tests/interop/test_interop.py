"""PyG's loader, and the calls that TopoBench's three wrappers make."""

from importlib import resources

import networkx as nx
import numpy as np
import pytest
import torch
from hydra import compose, initialize
from hydra.utils import instantiate
from samples import lifted
from torch.testing import assert_close
from torch_geometric.data import Data
from torch_geometric.loader import DataLoader

from coface import Complex, Lifting, lift_features
from coface.interop import Lift, to_complex

GRAPHS = [nx.complete_graph(5), nx.empty_graph(2), nx.cycle_graph(6), nx.wheel_graph(6)]
BATCH = Complex.batch([lifted(graph) for graph in GRAPHS])


@pytest.mark.parametrize("rule", [("clique", 3), ("cycle", 2), ("ring", 2)])
def test_lifted_graphs_batch_in_pygs_loader(rule):
    graphs = [Data(torch.randn(len(g), 3), lifted(g).edge_index, y=torch.ones(1)) for g in GRAPHS]
    (batch,) = DataLoader([Lift(*rule)(graph) for graph in graphs], 4, follow_batch=["x_2"])
    expected = Lifting(*rule)(BATCH)
    np.testing.assert_equal(to_complex(batch).to_arrays(), expected.to_arrays())
    assert_close(batch.x_2, lift_features(expected, batch.x, 2))
    assert batch.x_2_batch.tolist() == expected.segments(2).index.array.tolist()
    assert to_complex(batch[3]).num_cells == expected.take([3]).num_cells
    assert "num_cells" not in graphs[0]


def backbone(name):
    """Build a backbone as Hydra does, from the config that the plugin puts on its search path."""
    with initialize(version_base="1.3"):
        model = compose(f"model/{name}")
    model = model.model[name.partition("/")[0]]
    model.backbone.width = model.feature_encoder.out_channels
    return instantiate(model.backbone).eval(), model.backbone_wrapper.wrapper_name


def laplacian(rank, side):
    return BATCH.laplacian(rank, side, signed=False).to_dense().float().to_sparse()


FEATURES = tuple(torch.randn(cells, 64, generator=torch.Generator()) for cells in BATCH.num_cells)


def test_the_gnn_wrappers_call():
    model, wrapper = backbone("graph/coface_polynormer")
    batch = BATCH.segments(0).index.on(torch.device("cpu"))
    output = model(FEATURES[0], BATCH.edge_index, batch=batch, edge_weight=None)
    assert wrapper == "GNNWrapper"
    assert_close(output, model(FEATURES[:1], BATCH)[0])


@pytest.mark.parametrize("name", ["coface_airtnn", "coface_airtnn_laplacian"])
def test_the_cccn_wrappers_call(name):
    model, wrapper = backbone(f"cell/{name}")
    assert (wrapper, model.channel.ideal) == ("CCCNWrapper", name.endswith("laplacian"))
    model.channel = type(model.channel)(ideal=True)
    output = model(FEATURES[1], laplacian(1, "lower"), laplacian(1, "upper"))
    assert_close(output, model(FEATURES[:2], BATCH)[1])


def test_the_sccnn_wrappers_call():
    model, wrapper = backbone("simplicial/coface_biscnn")
    sides = [(0, "upper"), (1, "lower"), (1, "upper"), (2, "lower"), (2, "upper")]
    incidences = tuple(BATCH.boundary(rank).to_dense().float().to_sparse() for rank in (1, 2))
    outputs = model(FEATURES, tuple(laplacian(*side) for side in sides), incidences)
    assert wrapper == "SCCNNWrapper"
    assert_close(outputs, model(FEATURES, BATCH))


def test_hydra_plugins_stays_a_shared_namespace():
    assert not (resources.files("hydra_plugins.coface_topobench").parent / "__init__.py").exists()
