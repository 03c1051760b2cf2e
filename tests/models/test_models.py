"""What each model's equations say."""

from dataclasses import replace

import networkx as nx
import numpy as np
import pytest
import torch
from samples import lifted, slow
from torch import nn
from torch.testing import assert_close

import coface
from coface import GCN, MPSN, AirTNN, BiSCNN, Channel, Complex, Polynormer, Problem, configure, ops
from coface.models import MODELS
from coface.testing import check_batch_isolation, check_orientation, check_relabelling

IDEAL = Channel(ideal=True)
WHEEL = lifted(nx.wheel_graph(7))


def sparse(operator):
    return operator.to_dense().float().to_sparse()


@pytest.mark.usefixtures("either_ops")
@pytest.mark.parametrize(
    ("backbone", "ranks"),
    [
        (lambda: GCN(4), 1),
        (lambda: Polynormer(4, heads=2), 1),
        (lambda: AirTNN(4, channel=IDEAL), 2),
        (lambda: BiSCNN(4, ranks=4), 4),
        (lambda: MPSN(4, ranks=4), 4),
    ],
)
@pytest.mark.parametrize("check", [check_batch_isolation, check_relabelling, check_orientation])
def test_backbones_pass_the_public_checks(backbone, ranks, check):
    check(backbone(), 4, ranks=ranks)


@pytest.mark.usefixtures("either_ops")
@pytest.mark.parametrize("check", [check_relabelling, check_orientation])
def test_signed_operators_suit_flows_and_nothing_else(check):
    check(BiSCNN(4, signed=True), 4, signed=True)
    with pytest.raises(AssertionError, match="rank 1"):
        check(BiSCNN(4, signed=True), 4)
    with pytest.raises(AssertionError, match="rank 1"):
        check(BiSCNN(4), 4, signed=True)


@pytest.mark.parametrize("check", [check_batch_isolation, check_relabelling])
def test_the_checks_catch_a_leak(check):
    class Leaky(nn.Module):
        def forward(self, features, complex):
            return [x.cumsum(0) for x in features]

    with pytest.raises(AssertionError, match="rank 0"):
        check(Leaky(), 4)


@pytest.mark.usefixtures("either_ops")
@pytest.mark.parametrize("shifts", ["pattern", "laplacian"])
@pytest.mark.parametrize(("order", "upper"), [(0, True), (3, True), (2, False)])
def test_the_ideal_channel_is_the_polynomial_filter(shifts, order, upper):
    options = {"order": order, "upper": upper, "shifts": shifts, "normalise": False}
    model = AirTNN(5, in_channels=2, layers=1, channel=IDEAL, **options)
    laplacians = [sparse(WHEEL.laplacian(1, side, signed=False)) for side in ("lower", "upper")]
    x, matrices = torch.randn(12, 2), iter(model.layers[0].weight.split(2))
    expected = x @ next(matrices)
    for laplacian in laplacians[: 1 + upper]:
        s = laplacian.to_dense()
        s = (s != 0).float().fill_diagonal_(0) if shifts == "pattern" else s
        for power in range(1, order + 1):
            expected = expected + s.matrix_power(power) @ x @ next(matrices)
    assert_close(model(x, *laplacians), expected, atol=1e-4, rtol=1e-5)


def test_order_zero_is_pointwise_even_on_a_noisy_channel():
    model, x = AirTNN(4, order=0), torch.randn(12, 4)
    links, none = sparse(WHEEL.adjacency(1, "lower")), torch.empty(2, 0, dtype=torch.int64)
    assert_close(model(x, links, links)[:1], model(x[:1], none, none))


@pytest.mark.usefixtures("either_ops")
def test_airtnn_reads_complexes_sparse_tensors_and_edge_indices():
    model, x = AirTNN(4, channel=IDEAL), torch.randn(12, 4)
    expected = model([None, x], WHEEL)[1]
    operators = [sparse(WHEEL.adjacency(1, side)) for side in ("lower", "upper")]
    assert_close(model(x, *operators), expected)
    assert_close(model(x, *(operator.indices() for operator in operators)), expected)


def test_an_edge_index_lists_senders_first():
    one_way = ops.normalised(ops.as_operator(torch.tensor([[0], [1]]), 2))
    assert IDEAL(torch.tensor([[3.0], [5.0]]), one_way).tolist() == [[0], [3]]


def test_seeded_noise_repeats_and_is_redrawn_in_inference():
    generator = torch.Generator().manual_seed(7)
    model, x = AirTNN(4, channel=Channel(generator=generator)).eval(), [None, torch.randn(12, 4)]
    first, second = model(x, WHEEL)[1], model(x, WHEEL)[1]
    generator.manual_seed(7)
    assert torch.equal(model(x, WHEEL)[1], first)
    assert not torch.allclose(first, second)


@pytest.mark.parametrize(("delta_is", "power"), [("rms", 4), ("mode", 8)])
def test_the_gains_have_the_stated_power(delta_is, power):
    channel, links = Channel(delta=2, delta_is=delta_is), ops.Sparse.identity(50_000)
    assert channel.fade(torch.ones(50_000, 1), links).square().mean() == pytest.approx(
        power, rel=0.02
    )


@pytest.mark.parametrize("snr_db", [0, 20, 100])
def test_noise_follows_each_complexs_own_power(snr_db):
    x = torch.cat([torch.full((2000, 16), 1e3), torch.full((2000, 16), 1e4)])
    graphs = ops.Segments.from_batch(torch.arange(4000) // 2000, 4000)
    silence = ops.as_operator(torch.empty(2, 0, dtype=torch.int64), 4000)
    for scope, powers in (("complex", [1e6, 1e8]), ("batch", [5.05e7, 5.05e7])):
        noise = Channel(snr_db=snr_db, power_over=scope)(x, silence, graphs).view(2, -1)
        assert (noise.var(1) * 10 ** (snr_db / 10)).tolist() == pytest.approx(powers, rel=0.03)


@pytest.mark.usefixtures("either_ops")
def test_gradients_flow_through_the_channel():
    def transmit(x):
        channel = Channel(snr_db=3, power_gradient=True, generator=torch.Generator().manual_seed(0))
        return channel(x, WHEEL.adjacency(1, "lower"))

    assert torch.autograd.gradcheck(transmit, torch.randn(12, 2).double().requires_grad_())


@pytest.mark.usefixtures("either_ops")
def test_biscnn_is_its_formula_at_any_rank_and_width():
    complex, widths = lifted(nx.complete_graph(5), max_rank=4), (2, 3, 4, 5)
    model = BiSCNN(widths, in_channels=3, layers=3, normalise=False, signed=True)
    xs = [0.2 * torch.randn(cells, 3) for cells in complex.num_cells[:4]]
    sides = [(rank, side) for rank in range(4) for side in ("lower", "upper")][1:]
    dense = {key: complex.laplacian(*key).to_dense().float() for key in sides}
    expected = []
    for rank, (q, stack) in enumerate(zip(xs, model.stacks, strict=True)):
        magnitude = 1
        for weight in stack.weights:
            p = torch.cat([q, *(m @ q for (r, _), m in dense.items() if r == rank)], 1) @ weight
            q, magnitude = p.clamp(-1, 1), magnitude * p.abs().mean(1, keepdim=True)
        expected.append(magnitude * q)
    for given in (complex, list(dense.values()), [m.to_sparse() for m in dense.values()]):
        assert_close(list(model(xs, given, None)), expected, atol=1e-4, rtol=1e-4)


@pytest.mark.usefixtures("either_ops")
@pytest.mark.parametrize("global_layers", [0, 2])
def test_polynormer_in_pygs_form(global_layers):
    model = Polynormer(
        12, in_channels=3, out_channels=5, heads=4, global_layers=global_layers
    ).eval()
    both = Complex.batch([lifted(nx.path_graph(9)), WHEEL])
    x, batch = torch.randn(16, 3), (torch.arange(16) >= 9).long()
    output = model(x, both.edge_index, batch)
    assert_close(output, model([x], both)[0])
    louder = model(torch.cat([x[:9], 100 * x[9:]]), both.edge_index, batch)
    assert_close(louder[:9], output[:9])
    assert_close(model(x[9:], WHEEL.edge_index), output[9:])
    # Three local layers reach three steps along the path; only global ones reach its far end.
    changed = model(x.index_fill(0, torch.tensor(0), 9.0), both.edge_index, batch)
    assert torch.equal(changed[8], output[8]) == (global_layers == 0)


@pytest.mark.usefixtures("either_ops")
@pytest.mark.parametrize(
    "call",
    [
        lambda: AirTNN(0),
        lambda: AirTNN(4, order=-1),
        lambda: AirTNN(4, layers=1.5),
        lambda: AirTNN(4, shifts="hodge"),
        lambda: AirTNN(4)(torch.ones(3, 4), torch.eye(3)),
        lambda: AirTNN(4)(torch.ones(3, 5), torch.eye(3), torch.eye(3)),
        lambda: Channel(delta=-1),
        lambda: Channel(snr_db=float("inf")),
        lambda: BiSCNN((4, 4), ranks=3),
        lambda: BiSCNN(4)([torch.ones(1, 4)], []),
        lambda: BiSCNN(4)([torch.ones(1, 4)] * 3, [torch.eye(1)]),
        lambda: BiSCNN(4)([torch.ones(1, 4)] * 3, [torch.eye(2)] * 5),
        lambda: Polynormer(10, heads=3),
        lambda: Polynormer(8, dropout=1),
        lambda: Polynormer(8)(torch.ones(2, 8), torch.tensor([[0], [2]])),
        lambda: Polynormer(8)(torch.ones(2, 8), torch.tensor([[0], [1]]), torch.tensor([1, 0])),
        lambda: Polynormer(8)(
            torch.ones(2, 8), torch.tensor([[0], [1]]), edge_weight=torch.ones(1)
        ),
        lambda: MPSN(4)([torch.ones(7, 4)], WHEEL),
        lambda: coface.BeliefNetwork(Problem(features=1, outputs=2, level="graph")),
        lambda: configure("belief", encoder_layers=1),
        lambda: configure("gcn", max_rank=1, structure="triangles"),
        lambda: configure("gcn").build(Problem(features=1, outputs=2))(torch.ones(7, 1)),
        lambda: replace(MODELS["gcn"], levels=("graph",)).check("node"),
        lambda: configure("airtnn", order=0, snr_db=3).build(Problem(features=1, outputs=2)),
        lambda: configure("gnn"),
        lambda: configure("gcn", "best"),
        lambda: configure("gcn", widht=3),
        lambda: configure("gcn", width="wide"),
        lambda: configure("gcn", "published", input_dropout=0.1),
        lambda: configure("airtnn-laplacian", snr_db=10),
        lambda: configure("math:pi"),
        lambda: BiSCNN(4, top_upper=False)([torch.ones(1, 4)] * 3, [torch.eye(1)] * 5),
    ],
)
def test_invalid_arguments_say_what_was_expected(call):
    with pytest.raises((TypeError, ValueError), match="Expected"):
        call()


@pytest.mark.usefixtures("either_ops")
@pytest.mark.parametrize("classes", [2, 20, slow(200)])
@pytest.mark.parametrize("raw_features", [True, False])
def test_beliefs_stay_bounded_at_a_hub(classes, raw_features):
    config = configure("belief", layers=12, class_width=8, raw_features=raw_features)
    model = config.build(Problem(features=3, outputs=classes))
    for layer in model.layers:  # Couplings as strong as they can get.
        nn.init.constant_(layer.messages.coupling.bias, 9)
    stars = lifted(nx.disjoint_union(nx.star_graph(1000), nx.star_graph(1000)))
    x = 5 * torch.randn(2, 3).repeat_interleave(1001, 0)
    # A message lies within log(1e6) of zero, and a node trusts at most 1 / correlation of them.
    tempered = model(x, stars).abs().max()
    assert tempered < 14 / model.log_correlation[0].exp()
    nn.init.constant_(model.log_correlation, -30)
    assert model(x, stars).abs().max() > 3 * tempered


@pytest.mark.usefixtures("plain_ops")
def test_the_belief_network_needs_no_encoder():
    problem, x = Problem(features=3, outputs=5), torch.randn(7, 3)
    plain, raw = coface.BeliefNetwork(problem), configure("belief").build(problem)
    plain.load_state_dict(raw.state_dict())
    assert plain(x, WHEEL).equal(raw(x, WHEEL))


def test_a_fault_that_only_rings_show_is_caught():
    class ForTriangles(nn.Module):
        def forward(self, features, complex):
            ptr, sides, _ = complex.faces[1]
            three = np.array([np.sort(own)[:3] for own in np.split(sides, ptr[1:-1])])
            return [*features[:2], features[1][three].sum(1)]

    check_relabelling(ForTriangles(), 4, liftings=["clique"])
    with pytest.raises(AssertionError, match="ring lifting, the output at rank 2"):
        check_relabelling(ForTriangles(), 4)


@pytest.mark.usefixtures("plain_ops")
def test_belief_treats_all_classes_alike():
    model, order = coface.BeliefNetwork(Problem(features=3, outputs=5)).double(), torch.randperm(5)
    x = torch.randn(7, 3).double()
    expected = model(x, WHEEL)[:, order]
    model.prior.weight.data = model.prior.weight.data[:, order]
    model.classes.data = model.classes.data[order]
    assert_close(model(x, WHEEL), expected)


def test_belief_runs_on_a_graph_without_cells():
    model = configure("belief", "small", max_rank=1).build(Problem(features=3, outputs=2))
    assert model(torch.randn(7, 3), WHEEL.skeleton(1)).isfinite().all()


def test_the_belief_state_cannot_grow_from_layer_to_layer():
    model = configure("belief", layers=40, class_width=8).build(Problem(features=3, outputs=4))
    for layer in model.layers:
        layer.update.weight.data *= 1000
    with ops.backend("plain"):
        model(torch.randn(7, 3), WHEEL).square().mean().sqrt().backward()
    assert all(parameter.grad.isfinite().all() for parameter in model.parameters())
