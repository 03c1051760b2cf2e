"""The binary Bi-SCNN, Polynormer as in its paper, signals side by side, and parameter budgets."""

import networkx as nx
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from samples import GENERAL, command, communities, lifted, random_graphs, same_weights, triangles
from torch.testing import assert_close

import coface
from coface import AirTNN, BiSCNN, Channel, Problem, configure, ops
from coface.models.simplicial.biscnn import BinaryStack
from coface.models.sizing import with_parameters
from coface.testing import check_batch_isolation, check_orientation
from coface.training.learner import Learner

WHEEL = lifted(nx.wheel_graph(9))
PAPER = {"model": "polynormer", "preset": "tolokers", "width": 8, "heads": 2, "warm_up": 6}
PAPER |= {"local_layers": 2, "global_layers": 1, "learning_rate": 0.05}


@given(st.integers(0, 9), st.integers(1, 140), st.integers(1, 140), st.booleans())
def test_packed_signs_multiply_as_floats_do(rows, width, outputs, keep_zeros):
    x, weight = (
        torch.randint(-1, 2, (rows, width)) * 0.3,
        torch.randint(-1, 2, (width, outputs)) / 2,
    )
    signs = x.sign() if keep_zeros else torch.where(x < 0, -1.0, 1.0)
    packed = ops.pack_signs(x, keep_zeros=keep_zeros)
    assert ops.sign_product(packed, weight).equal(signs @ torch.where(weight < 0, -1.0, 1.0))


def test_signs_take_a_32nd_of_the_memory_and_a_16th_with_zeros():
    x = torch.randn(50, 256)
    assert [x.nbytes / ops.pack_signs(x, keep_zeros=k).nbytes for k in (False, True)] == [32, 16]


@pytest.mark.parametrize("signed", [False, True])
def test_binary_inference_on_bits_equals_the_float_path(signed, monkeypatch):
    model = BiSCNN(70, layers=4, form="binary", signed=signed)
    x = [torch.randn(n, 70) * (torch.rand(n, 1) < 0.2) for n in WHEEL.num_cells]
    floats, products, product = model(x, WHEEL), [], ops.sign_product
    monkeypatch.setattr(ops, "sign_product", lambda *args: products.append(1) or product(*args))
    with torch.no_grad():
        assert all(map(torch.equal, model(x, WHEEL), floats))
    assert products


@pytest.mark.usefixtures("either_ops")
@pytest.mark.parametrize("form", ["binary", "float"])
def test_each_form_is_its_formula_with_the_straight_through_gradient(form):
    def sign(p):
        return p.clamp(-1, 1) + (torch.where(p < 0, -1.0, 1.0) - p.clamp(-1, 1)).detach()

    stack, laplacian = BinaryStack(3, 5, 2, 2, form).double(), WHEEL.laplacian(0, "upper")
    x, (first, second), dense = torch.randn(9, 3).double(), stack.weights, laplacian.to_dense()
    p = torch.cat([x, dense @ x], 1) @ first
    if form == "binary":
        weight = torch.cat([sign(w) * w.abs().mean(0) for w in second.chunk(2)])
        last = torch.cat([sign(p), dense @ sign(p)], 1) @ weight
        expected = sign(last) * p.abs().mean(1, keepdim=True) * last.abs().mean(1, keepdim=True)
    else:
        expected = (torch.cat([p.tanh(), dense @ p.tanh()], 1) @ second).tanh()
    actual, pull = stack(x, [laplacian]), torch.randn(9, 5)
    assert_close(actual, expected)
    assert_close(
        *(torch.autograd.grad((y * pull).sum(), stack.weights) for y in (actual, expected))
    )


@pytest.mark.usefixtures("either_ops")
@pytest.mark.parametrize("form", ["clipped", "binary", "float"])
def test_flipping_edges_of_a_sparse_flow_changes_nothing(form):
    check_orientation(BiSCNN(8, signed=True, form=form, layers=3), width=8, signed=True)
    check_batch_isolation(BiSCNN(8, form=form), width=8)
    path = lifted(nx.path_graph(12))
    flow, flips = torch.eye(11)[:, :1], torch.randint(2, (11, 1)) * 2.0 - 1
    stack, lower = BinaryStack(1, 8, 3, 2, form, keep_zeros=True), path.laplacian(1, "lower")
    flipped = ops.as_operator(flips * lower.to_dense() * flips.T, 11)
    assert_close(stack(flips * flow, [flipped]), flips * stack(flow, [lower]))
    assert not stack(flow, [lower])[4:].any()


@pytest.mark.parametrize("width", [1, 200])
def test_signals_side_by_side_are_filtered_as_each_alone(width):
    sides = [WHEEL.adjacency(1, side) for side in ("lower", "upper")]
    x = torch.randn(16, 3, width)
    model = AirTNN(4, in_channels=width, out_channels=5, channel=Channel(ideal=True))
    assert_close(model(x, *sides), torch.stack([model(one, *sides) for one in x.unbind(1)], 1))


@pytest.mark.parametrize("width", [50, 400])
@pytest.mark.parametrize("over", ["complex", "batch"])
def test_each_signal_has_its_own_noise_power(width, over):
    x = torch.ones(300, 2, width) * torch.tensor([1.0, 7.0])[:, None]
    noise = Channel(delta=0, snr_db=10, power_over=over)(x, ops.Sparse.identity(300))
    expected = [0.1, 4.9] if over == "complex" else [2.5, 2.5]
    assert noise.square().mean((0, 2)).tolist() == pytest.approx(expected, rel=0.05)


@pytest.mark.usefixtures("plain_ops")
def test_a_trained_airtnn_meets_another_channel(tmp_path, capsys):
    graphs = random_graphs(triangles)
    options = {"task": "graph-regression", "width": 8, "epochs": 2, "readout": "nodes"}
    run = coface.train(graphs, tmp_path, "airtnn-laplacian", **options)
    errors = [
        run.with_channel(**channel).evaluate(graphs)["mse"] for channel in ({}, {"snr_db": -10})
    ]
    assert errors[0] == run.metrics["test"]["mse"] != errors[1]
    assert run.with_channel(snr_db=0).with_channel(ideal=True).evaluate(graphs)["mse"] == errors[0]
    assert run.model.backbone.channel.ideal
    for channel in ("width=3", "snr_db=loud"):
        assert command("evaluate", tmp_path, "graphuniverse:x", "--channel", channel) == 1
        assert channel.partition("=")[0] in capsys.readouterr().err


@pytest.mark.usefixtures("plain_ops")
def test_the_warm_up_trains_local_layers_and_returns_to_its_best_epoch(tmp_path, monkeypatch):
    graph, seen, end = communities(), {}, Learner.end_warm_up
    warm = coface.train(graph, tmp_path / "warm", epochs=6, **PAPER)

    def spy(self):
        end(self)
        seen.update({name: x.clone() for name, x in self._state().items()})

    monkeypatch.setattr(Learner, "end_warm_up", spy)
    run = coface.train(graph, tmp_path / "whole", epochs=10, **PAPER)
    assert warm.model.warm_up.active
    assert not coface.load(tmp_path / "whole").model.warm_up.active
    assert warm.metrics["best_epoch"] < 6 < run.metrics["best_epoch"]
    for n, (name, weight) in enumerate(warm.model.named_parameters()):
        assert seen[f"model/{name}"].equal(weight)
        late = name.split(".")[1] in ("globals", "norm", "shared", "output")
        assert seen[f"adam/{n}/step"] == (0 if late else warm.metrics["best_epoch"])
    assert same_weights(coface.train(graph, tmp_path / "warm", epochs=10, **PAPER), run)


@pytest.mark.usefixtures("plain_ops")
def test_patience_starts_after_the_warm_up(tmp_path):
    run = coface.train(communities(), tmp_path, patience=2, **PAPER | {"learning_rate": 0})
    assert (run.metrics["best_epoch"], run.metrics["epochs"]) == (7, 9)


@pytest.mark.usefixtures("either_ops")
def test_the_papers_polynormer_attends_to_each_node_itself():
    config = configure("polynormer", "minesweeper", width=8, warm_up=0)
    model, x = config.build(Problem(features=3, outputs=2)).eval(), torch.randn(9, 3)
    edges = torch.cat([WHEEL.edge_index, torch.arange(9).expand(2, -1)], 1)
    assert_close(model(x, WHEEL), model.backbone(x, edges))
    with pytest.raises(ValueError, match="node or graph labels"):
        config.build(Problem(features=3, outputs=2, level="edge"))


@pytest.mark.parametrize("name", GENERAL)
@pytest.mark.parametrize("budget", [30_000, 130_000])
@pytest.mark.parametrize("level", ["node", "graph"])
def test_every_model_meets_a_budget_of_parameters(name, budget, level):
    problem = Problem(features=15, outputs=20, level=level)
    config = configure(name, **{"heads": 4} if name == "polynormer" else {})
    model = with_parameters(config, problem, budget).build(problem)
    assert sum(p.numel() for p in model.parameters()) == pytest.approx(budget, rel=0.1)


def test_a_model_that_no_width_suits_says_why():
    with pytest.raises(ValueError, match="local_layers"):
        with_parameters(
            configure("polynormer", local_layers=0), Problem(features=1, outputs=2), 999
        )


@pytest.mark.usefixtures("plain_ops")
def test_params_on_the_command_line(tmp_path, capsys):
    arguments = (
        "train",
        "graphuniverse:h_mid__d_lo__pl_hi",
        "--graphs",
        20,
        "--epochs",
        1,
        "--model",
        "gcn",
    )
    for _ in range(2):
        assert not command(*arguments, "--params", "20k", "--out", tmp_path)
    assert coface.load(tmp_path).metrics["parameters"] == pytest.approx(20_000, rel=0.05)
    for wrong, cause in (
        (["10"], "nearest"),
        (["many"], "30k"),
        (["9k", "--set", "width=4"], "either"),
    ):
        assert command(*arguments, "--out", tmp_path / "other", "--params", *wrong) == 1
        assert cause in capsys.readouterr().err


def test_airtnn_settings_refuse_an_unknown_channel():
    with pytest.raises(ValueError, match="snr_db"):
        configure("airtnn").with_channel(layers=3)
