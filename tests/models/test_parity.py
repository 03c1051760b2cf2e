"""Outputs and gradients of TopoBench's published models, in float64, on both backends."""

import dataclasses

import numpy as np
import pytest
import torch
from golden import VECTORS, Translation, assert_matches
from samples import DEVICE, SELDOM, needs_triton

from coface import ops
from coface.complexes import from_edges
from coface.liftings import lift_features
from coface.models import configure
from coface.nn import Channel, Problem

# The vectors come from a later TopoBench than the Laplacian entry, with a shorter limit on cycles.
FILES = {
    "gcn": ("gcn", {}),
    "polynormer": ("polynormer", {}),
    "airtnn": ("airtnn", {"ideal": True}),
    "airtnn_noisy": ("airtnn", {}),
    "airtnn_r2": ("airtnn-laplacian", {"max_length": 10}),
    "airtnn_r2_noisy": ("airtnn-laplacian", {"max_length": 10, "ideal": False}),
    "biscnn": ("biscnn", {}),
    "mpsn": ("mpsn", {}),
}


def state_dict(z, name, ranks, level):
    """Translate the files' weights to ours."""
    t = Translation(z)
    w, state, linear, norm, joined = t.w, t.state, t.linear, t.norm, t.joined
    t.around_backbone(ranks, level)
    for i in range(2):
        ours, theirs = f"backbone.layers.{i}", f"backbone.layer{i}"
        if name == "gcn":
            linear(ours, theirs)
        if name.startswith("airtnn"):
            parts = ["self", "lower0", "lower1", "lower2", "upper1", "upper2"]
            state[f"{ours}.weight"] = joined(theirs, parts)
        if name == "airtnn":
            state[f"{ours}.twin"] = w[f"{theirs}.upper0.W"]
        for r in range(ranks):
            theirs = f"backbone.rank{r}.layer{i}"
            if name == "biscnn":
                weight = joined(theirs, ["self", "lower", "upper"])
                state[f"backbone.stacks.{r}.weights.{i}"] = weight
            if name == "mpsn":
                linear(f"backbone.inputs.{r}", f"backbone.rank{r}.input")
                sides = [("boundary", "lower")] * (r > 0) + [("coboundary", "upper")] * (r < 2)
                networks = {"update": "update"}
                for n, (pairs, triples) in enumerate(sides):
                    networks |= {pairs: f"sides.{n}.pairs", triples: f"sides.{n}.triples"}
                for role, owner in networks.items():
                    linear(f"{ours}.{r}.{owner}.first", f"{theirs}.{role}.fc1")
                    linear(f"{ours}.{r}.{owner}.second", f"{theirs}.{role}.fc2")
                # They order the update's inputs by kind, and we by side.
                key, order = (
                    f"{ours}.{r}.update.first.weight",
                    [0, 1, 3, 2, 4] if r == 1 else [0, 1, 2],
                )
                state[key] = np.vstack(np.array(np.split(state[key], len(order)))[order])
    if name == "polynormer":
        linear("backbone.input", "backbone.input")
        linear("backbone.output", "backbone.output")
        linear("backbone.shared", "backbone.global_shared")
        norm("backbone.norm", "backbone.mid_norm")
        for kind, i in [("local", 0), ("local", 1), ("local", 2), ("global", 0), ("global", 1)]:
            ours, theirs = f"backbone.{kind}s.{i}", f"backbone.{kind}{i}"
            norm(f"{ours}.norm", f"{theirs}.norm")
            state[f"{ours}.beta"] = w[f"{theirs}.beta"]
            parts = ["att", "self", "key", "value", "gate"]
            state[f"{ours}.project.weight"] = joined(theirs, parts, axis=1)
            if kind == "global":
                state[f"{ours}.project.bias"] = joined(theirs, parts, "b")
            else:
                state[f"{ours}.own_bias"] = w[f"{theirs}.self.b"]
                state[f"{ours}.gate_bias"] = w[f"{theirs}.gate.b"]
                state[f"{ours}.source"] = w[f"{theirs}.att.a_src"][None]
                state[f"{ours}.target"] = w[f"{theirs}.att.a_dst"][None]
    return t.tensors()


def replaying(channel, z):
    """Return the channel with the file's gains and unit noise in place of its own draws."""
    hops = [(i, side, p) for i in range(2) for side in ("lower", "upper") for p in (1, 2)]

    class Replay(Channel):
        def fade(self, x, links, apart):
            i, side, p = hops[0]
            gains = torch.zeros(links.shape, dtype=torch.float64)
            gains[tuple(z[f"channel.{side}_index"])] = torch.from_numpy(
                z[f"channel.layer{i}.{side}{p}.gain"]
            )
            assert torch.equal(gains != 0, links.to_dense() != 0)
            return ops.shift(x, ops.as_operator(gains * links.to_dense(), len(x)))

        def add_noise(self, received, deviation, apart):
            key = "channel.layer{}.{}{}".format(*hops.pop(0))
            noise = deviation.x[deviation.index.array] * torch.from_numpy(z[f"{key}.unit_noise"])
            assert_matches(noise, z[f"{key}.noise"])
            return received + noise

    settings = dataclasses.asdict(channel) | {"snr_db": float(z["snr_db"])}
    return Replay(**settings)


def load(file):
    z = dict(np.load(VECTORS / f"{file}.npz"))
    name, settings = FILES[file]
    config = configure(name, "published", width=int(z["width"]), **settings)
    offsets = np.r_[0, np.bincount(z["graph_id"]).cumsum()]
    return z, name, config, config.rule(from_edges(z["edge_index"], offsets))


@pytest.mark.parametrize("backend", ["auto", "plain"])
@pytest.mark.parametrize("level", ["node", "graph"])
@pytest.mark.parametrize("file", FILES)
def test_parity_of_outputs_and_gradients(file, level, backend):
    z, name, config, complex = load(file)
    expected = z[f"logits_{level}"]
    problem = Problem(features=z["x"].shape[1], outputs=expected.shape[1], level=level)
    model = config.build(problem).double().eval()
    model.load_state_dict(state_dict(z, name, config.ranks, level))
    if not getattr(config, "ideal", True):
        model.backbone.channel = replaying(model.backbone.channel, z)
    seen = {}
    model.backbone.register_forward_hook(lambda _, args, out: seen.update(out=out, args=args[0]))
    x = torch.from_numpy(z["x"]).requires_grad_()
    with ops.backend(backend):
        logits = model(x, complex)
        logits.square().sum().backward()
    for rank in range(config.ranks):
        if f"backbone_out{rank}" in z:
            assert_matches(seen["args"][rank], z[f"backbone_in{rank}"])
            assert_matches(seen["out"][rank], z[f"backbone_out{rank}"])
    assert_matches(logits, expected)
    assert_matches(x.grad, z[f"grad_x_{level}"])


@needs_triton
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("file", [file for file in FILES if "noisy" not in file])
@SELDOM
def test_triton_gives_the_golden_vectors_in_float32(file):
    z, name, config, complex = load(file)
    model = config.build(Problem(features=z["x"].shape[1], outputs=z["logits_node"].shape[1]))
    model.load_state_dict(state_dict(z, name, config.ranks, "node"))
    x = torch.from_numpy(z["x"]).to(DEVICE, torch.float32).requires_grad_()
    with ops.backend("triton"):
        logits = model.to(DEVICE).eval()(x, complex)
        logits.square().sum().backward()
    assert_matches(logits, z["logits_node"], 1e-4)
    assert_matches(x.grad, z["grad_x_node"], 1e-3)


@pytest.mark.parametrize("file", ["airtnn", "airtnn_r2", "biscnn", "mpsn"])
def test_parity_of_cells_and_operators(file):
    z, _, _, complex = load(file)
    np.testing.assert_array_equal(complex.cells(1), z["edges"])
    np.testing.assert_array_equal(complex.segments(2).index.array, z["face_graph_id"])
    if "triangles" in z:
        np.testing.assert_array_equal(complex.cells(2), z["triangles"])
    else:
        cycles = np.split(z["cycle_nodes"], z["cycle_ptr"][1:-1])
        assert [c.tolist() for c in complex.cells(2)] == [c.tolist() for c in cycles]
    operators = {
        "B1": complex.boundary(1, signed=False),
        "B2": complex.boundary(2, signed=False),
        "L0": complex.laplacian(0, "upper", signed=False),
        "L1_lower": complex.laplacian(1, "lower", signed=False),
        "L1_upper": complex.laplacian(1, "upper", signed=False),
        "L2_lower": complex.laplacian(2, "lower", signed=False),
    }
    for key in (key for key in z if key.startswith("op.")):
        np.testing.assert_array_equal(operators[key[3:]].to_dense(), z[key])
    assert_matches(lift_features(complex, torch.from_numpy(z["x"]), 2), z["lifted_x2"])


@pytest.mark.parametrize(
    ("name", "community", "triangles"),
    [
        ("gcn", 10_817, 9_582),
        ("polynormer", 78_657, 77_422),
        ("airtnn", 65_326, 64_091),
        ("airtnn-laplacian", 57_134, 55_899),
        ("biscnn", 95_387, 94_152),
        ("mpsn", 389_211, 387_976),
    ],
)
def test_parity_of_parameter_totals(name, community, triangles):
    problems = (
        Problem(features=15, outputs=20),
        Problem(features=15, outputs=1, level="graph", regression=True),
    )
    models = [configure(name, "published").build(problem) for problem in problems]
    assert [sum(p.numel() for p in m.parameters()) for m in models] == [community, triangles]
