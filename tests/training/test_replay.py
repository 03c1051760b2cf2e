"""Padded, replayed and concurrent training against plain training on the CPU.

Without a GPU, Triton's interpreter runs the kernels and a `Tape` stands in for each CUDA graph.
"""

import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import networkx as nx
import numpy as np
import pytest
import tape
import torch
from samples import DEVICE, SELDOM, lifted, needs_triton, seldom
from torch.testing import assert_close

import coface
from coface import ops
from coface.data import Dataset, Split, padding
from coface.data.matrices import packed
from coface.data.splits import part_of
from coface.models.cell.topotune import Route
from coface.models.custom import CustomConfig
from coface.nn import BatchNorm
from coface.tasks import Classes, Labels, Values
from coface.training import TrainConfig, fit
from coface.training.cuda import replay

pytestmark = [
    needs_triton,
    pytest.mark.filterwarnings("ignore::RuntimeWarning"),
    pytest.mark.filterwarnings("error:Training without CUDA graphs"),
]
TRAINING = TrainConfig(epochs=2, batch_size=2, halve_every=1, learning_rate=0.01)


@pytest.fixture(autouse=True)
def replays(monkeypatch):
    """List the shapes of the steps that Python ran: twice each, however long training goes on."""
    if DEVICE.type == "cpu":
        tape.install(monkeypatch)
    monkeypatch.setattr(padding, "_SPARE", 2)
    shapes, step = [], replay.ReplayedSteps._step
    monkeypatch.setattr(
        replay.ReplayedSteps,
        "_step",
        lambda self, *shape: (shapes.append(shape), step(self, *shape)),
    )
    return shapes


def task(config, level):
    random = np.random.default_rng(0)
    graphs = [nx.wheel_graph(6), nx.empty_graph(2), nx.path_graph(4), nx.complete_graph(4)]
    graphs += [nx.cycle_graph(5), nx.house_graph()]
    if alone := level == "one graph":
        graphs, level = [nx.wheel_graph(12)], "node"
    complex = config.rule(coface.Complex.batch([lifted(graph, max_rank=1) for graph in graphs]))
    x, edge_x = (random.normal(size=(n, 2)).astype(np.float32) for n in complex.num_cells[:2])
    targets = random.integers(-1, 3, len(x)) if level == "node" else x[:6] ** 2
    kind = Classes.numbered("node", 3)
    if level == "graph":
        kind, targets[0, 1] = Values(level="graph", labels=["a", "b"], names=["a", "b"]), np.nan
    if level == "cell":  # Two labels with gaps, and sparse inputs.
        targets = random.integers(-1, 2, (complex.num_cells[2], 2))
        kind = Labels(level="cell", labels=["a", "b"], parts=[Classes.numbered("cell", 2)] * 2)
        x, edge_x = (packed([np.pad(y, ((0, 0), (100, 100)))]) for y in (x, edge_x))
    data = Dataset(complex=complex, inputs=[x, edge_x], task=kind, targets=targets)
    in_training = np.arange(len(targets)) < 6 if alone else data.owners < 3
    labelled = kind.is_labelled(targets)
    train, held = (part_of(labelled & (in_training == first), data.owners) for first in (1, 0))
    return data, Split(train, held, held), data.problem()


def prepared(config, level, seed=0, training=TRAINING):
    """Return a function that trains a new model with a backend, and returns all its numbers."""
    data, split, problem = task(config, level)
    torch.manual_seed(seed)
    start = config.build(problem).state_dict()
    models = {"plain": config.build(problem), "triton": config.build(problem).to(DEVICE)}
    for layer in torch.nn.ModuleDict(models).modules():
        if isinstance(layer, Route) and isinstance(layer.norm, BatchNorm):
            # The norm leaves this bias only rounding errors for a gradient, which Adam follows.
            layer.first.bias.requires_grad_(False)

    def train(backend):
        models[backend].load_state_dict(start)
        with ops.backend(backend):
            history = fit(
                models[backend], data, split, training, averaging=config.averaging, seed=seed
            )
        return torch.tensor([epoch[:3] for epoch in history.epochs])

    return train


@pytest.mark.parametrize(
    ("name", "preset", "level", "settings"),
    [
        seldom("airtnn", "published", "graph", {"order": 1, "layers": 1}),
        seldom("airtnn", "tuned", "node", {"order": 1, "layers": 1, "encoder": "linear"}),
        seldom("biscnn", "tuned", "graph", {"encoder": "linear", "layers": 1}),
        seldom("appnp", "tuned", "node", {"steps": 2}),
        seldom("residual", "tuned", "graph", {"layers": 1, "convolution": "attention"}),
        seldom(
            "polynormer", "published", "node", {"heads": 2, "local_layers": 1, "global_layers": 1}
        ),
        seldom("gcn", "tuned", "node", {"output_dropout": 0.5}),
        *(
            seldom(name, preset, "graph", {"layers": 1})
            for name in ("gin", "gat", "scn", "sccnn", "san", "cwn", "cccn", "topotune")
            for preset in ("published", "tuned")
        ),
        seldom("mpsn", "tuned", "node", {"layers": 1, "encoder": "linear"}),
        seldom("ring", "tuned", "graph", {"layers": 1, "pooling": "mixed"}),
        seldom("biscnn", "tuned", "cell", {"layers": 1, "encoder": "linear", "input_dropout": 0.3}),
        seldom("belief", "small", "node", {"layers": 2, "class_width": 4, "width": 32}),
        seldom("belief", "small", "graph", {"layers": 1, "encoder": "linear"}),
    ],
)
def test_triton_replays_of_padded_batches_match_plain_training(
    name, preset, level, settings, replays
):
    train = prepared(coface.configure(name, preset, **{"width": 4} | settings), level)
    assert_close(train("triton"), train("plain"), rtol=2e-3, atol=1e-5)
    assert 0 < len(replays) == 2 * len(set(replays))


@SELDOM
def test_triton_replays_follow_muon_and_a_rate_that_changes_with_each_step(replays):
    training = replace(TRAINING, optimiser="muon", schedule="decay", weight_decay=0.1, loss="huber")
    config = coface.configure("gcn", width=4, layers=1, encoder="linear", output_dropout=0.5)
    train = prepared(config, "graph", training=training)
    assert_close(train("triton"), train("plain"), rtol=2e-3, atol=1e-5)
    assert replays


@SELDOM
def test_triton_replays_on_one_graph_through_a_warm_up(replays):
    shape = {"width": 4, "heads": 2, "local_layers": 1, "global_layers": 1, "warm_up": 2}
    config = coface.configure("polynormer", "tolokers", **shape)
    train = prepared(config, "one graph", training=replace(TRAINING, epochs=4))
    assert_close(train("triton"), train("plain"), rtol=2e-3, atol=1e-5)
    assert replays == [(True, 0), (True, 0), (False, 0), (False, 0)] * 2


@SELDOM
def test_triton_runs_at_once_match_runs_alone_and_a_nan_stays_in_its_run():
    config = coface.configure("gcn", width=4, layers=1, encoder="linear", output_dropout=0.5)
    runs = [
        prepared(config, "node", 1, replace(TRAINING, epochs=3)),
        prepared(config, "node", 2, replace(TRAINING, learning_rate=1e30)),
        prepared(config, "node", 3, replace(TRAINING, halve_every=None, monitor="loss")),
    ]
    with ThreadPoolExecutor(3) as threads:
        first, broken, last = (threads.submit(run, "triton") for run in runs)
    assert isinstance(broken.exception(), FloatingPointError)
    assert_close(first.result(), runs[0]("plain"), rtol=1e-3, atol=1e-5)
    assert_close(last.result(), runs[2]("plain"), rtol=1e-3, atol=1e-5)


class Unfit(torch.nn.Module):
    capturable = True
    faults = {  # noqa: RUF012
        "padding changes": lambda x, complex: x - x.mean(0),
        "reads a value": lambda x, complex: x * math.copysign(1, x.max().item()),
        "has no": lambda x, complex: x * len(complex.edges),
        "generator": lambda x, complex: x + 0 * torch.rand_like(x),
        "host and device": lambda x, complex: x * torch.from_numpy(np.ones(4)).to(x),
    }

    def __init__(self, width):
        super().__init__()

    def forward(self, features, complex):
        return [self.fault(features[0], complex), *features[1:]]


@pytest.mark.parametrize("fault", Unfit.faults)
def test_triton_model_that_cannot_be_captured_still_trains(fault, replays, monkeypatch):
    monkeypatch.setattr(Unfit, "fault", staticmethod(Unfit.faults[fault]), raising=False)
    config = CustomConfig(target="test_replay:Unfit", width=4, max_rank=1, encoder="linear")
    train = prepared(config, "node", training=replace(TRAINING, epochs=1))
    with pytest.warns(UserWarning, match=fault):
        assert_close(train("triton"), train("plain"), rtol=2e-3, atol=1e-5)
    assert not replays
