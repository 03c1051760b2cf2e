"""Outputs and gradients of the baselines of TopoBench's paper, on every backend."""

import numpy as np
import pytest
import torch
from golden import VECTORS, Translation, assert_matches
from samples import DEVICE, needs_triton, seldom

from coface import ops
from coface.complexes import from_edges
from coface.models import configure
from coface.nn import Problem

#: Parameters for 20 node classes and for one graph target, with 15 features.
TOTALS = {
    "gin": (3_393, 2_766),
    "gat": (3_457, 2_830),
    "scn": (11_931, 11_304),
    "sccnn": (31_483, 30_856),
    "san": (37_166, 35_931),
    "cwn": (108_123, 106_888),
    "cccn": (17_742, 17_115),
    "topotune": (26_267, 25_640),
    "allsettransformer": (405_358, 402_907),
    "edgnn": (20_142, 18_907),
    "unignn2": (89_070, 86_619),
}
FILES = [*TOTALS, *(f"{name}_paper" for name in ("gin", "gat", "edgnn", "scn", "sccnn", "cwn"))]
SCCNN_TERMS = [
    ["self self_upper", "above above_upper"],
    [
        "below below_lower below_upper",
        "self self_lower self_lower2",
        "above above_lower above_upper",
    ],
    ["below below_upper below_upper2", "self self_lower self_upper"],
]


def gin(t, i, ours, theirs):
    t.linear(f"{ours}.first", f"{theirs}.fc1")
    t.linear(f"{ours}.second", f"{theirs}.fc2")


def gat(t, i, ours, theirs):
    t.state[f"{ours}.weight"] = t.joined(theirs, ["source", "target"], axis=1)
    t.state[f"{ours}.bias"] = t.joined(theirs, ["source", "target"], "b")
    t.copy(f"{ours}.attention.vectors", f"{theirs}.att")
    t.copy(f"{ours}.shift", f"{theirs}.b")


def scn(t, i, ours, theirs):
    for r in range(3):
        t.linear(f"backbone.stacks.{r}.{i}", f"backbone.rank{r}.layer{i}")


def sccnn(t, i, ours, theirs):
    for r, inputs in enumerate(SCCNN_TERMS):
        rows = [t.joined(f"backbone.rank{r}.layer{i}", terms.split(), axis=1) for terms in inputs]
        t.state[f"{ours}.{r}.weight"] = np.vstack(rows)
        t.linear(f"backbone.inputs.{r}", f"backbone.rank{r}.input")


def san(t, i, ours, theirs):
    t.linear(f"backbone.harmonics.{i}", f"{theirs}.harmonic")
    for n, side in enumerate(("lower", "upper")):
        own = f"backbone.filters.{i}.{n}"
        t.state[f"{own}.weight"] = t.joined(theirs, [f"{side}1", f"{side}2"], axis=1)
        ends = [t.w[f"{theirs}.{side}.a_{end}"] for end in ("src", "dst")]
        t.state[f"{own}.attention"] = np.column_stack(ends)


def cwn(t, i, ours, theirs):
    for part in ("upper", "coboundary", "boundary", "update"):
        t.linear(f"{ours}.0.{part}", f"{theirs}.{part}")
    for r in range(3):
        t.linear(f"backbone.inputs.{r}", f"backbone.rank{r}.input")


def cccn(t, i, ours, theirs):
    for n, part in enumerate(("self", "lower", "upper")):
        t.linear(f"{ours}.{n}", f"{theirs}.{part}")


def topotune(t, i, ours, theirs):
    for route in ("node_to_node", "edge_to_edge", "node_to_edge", "face_to_edge"):
        t.linear(f"{ours}.{route}.first", f"{theirs}.{route}.conv0")
        t.linear(f"{ours}.{route}.second", f"{theirs}.{route}.conv1")
        t.norm(f"{ours}.{route}.norm", f"{theirs}.{route}.norm")
        t.copy(f"{ours}.{route}.norm.mean", f"{theirs}.{route}.norm.mean")
        t.copy(f"{ours}.{route}.norm.variance", f"{theirs}.{route}.norm.var")


def allsettransformer(t, i, ours, theirs):
    for way in ("to_hyperedge", "to_node"):
        own, other = f"backbone.{way}.{i}", f"{theirs}.{way}"
        for part, name in (("key", "key"), ("value", "value"), ("hidden", "mlp")):
            t.linear(f"{own}.{part}", f"{other}.{name}")
        t.norm(f"{own}.first_norm", f"{other}.norm0")
        t.norm(f"{own}.second_norm", f"{other}.norm1")
        t.copy(f"{own}.seed.vectors", f"{other}.seed")


def edgnn(t, i, ours, theirs):
    for part in ("send", "message", "update"):
        t.linear(f"backbone.{part}", f"backbone.{part}")


def unignn2(t, i, ours, theirs):
    t.linear("backbone.input", "backbone.input")
    t.linear(ours, theirs)


def load(file, level):
    """Return the file's arrays, the model with its weights, and its domain."""
    z, name = dict(np.load(VECTORS / "baselines" / f"{file}.npz")), file.removesuffix("_paper")
    settings = {"width": int(z["width"]), "layers": int(z["layers"])}
    settings |= {"signed": True} if z["signed"] else {}
    has_cells = "edges" in z
    config = configure(
        name, "published", **settings | {"pass_down": bool(z["readout"])} if has_cells else settings
    )
    shapes = {"features": z["x"].shape[1], "outputs": z[f"logits_{level}"].shape[1]}
    shapes["edge_features"] = z["edge_features"].shape[1] if "edge_features" in z else 0
    model, t = config.build(Problem(level=level, **shapes)).double().eval(), Translation(z)
    t.around_backbone(config.ranks, level)
    if "op.M" in z:
        t.encoder("spare", 0, 1)
    for i in range(settings["layers"]):
        globals()[name](t, i, f"backbone.layers.{i}", f"backbone.layer{i}")
    model.load_state_dict(t.tensors())
    offsets = np.r_[0, np.bincount(z["graph_id"]).cumsum()]
    return z, model, config.rule(from_edges(z["edge_index"], offsets))


def logits_and_gradient(z, model, domain, backend):
    like = next(model.parameters())
    x = torch.from_numpy(z["x"]).to(like).requires_grad_()
    edge_x = torch.from_numpy(z["edge_features"]).to(like) if "edge_features" in z else None
    with ops.backend(backend):
        logits = model(x, domain, edge_x)
        logits.square().sum().backward()
    return logits, x.grad


@pytest.mark.parametrize("backend", ["auto", "plain"])
@pytest.mark.parametrize("level", ["node", "graph"])
@pytest.mark.parametrize("file", FILES)
def test_parity_of_outputs_and_gradients(file, level, backend):
    (z, model, domain), seen = load(file, level), []
    model.backbone.register_forward_hook(lambda _, args, outputs: seen.extend(outputs))
    logits, gradient = logits_and_gradient(z, model, domain, backend)
    for rank, output in enumerate(seen):
        if f"backbone_out{rank}" in z:
            assert_matches(output, z[f"backbone_out{rank}"])
    assert_matches(logits, z[f"logits_{level}"])
    assert_matches(gradient, z[f"grad_x_{level}"])


@needs_triton
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("file", [f if f in ("gat", "cwn") else seldom(f) for f in FILES])
def test_parity_on_triton_in_float32(file):
    z, model, domain = load(file, "node")
    logits, gradient = logits_and_gradient(z, model.to(DEVICE, torch.float32), domain, "triton")
    assert_matches(logits, z["logits_node"], 1e-4)
    assert_matches(gradient, z["grad_x_node"], 1e-3)


def test_parity_of_the_new_operators():
    for file, options in (("scn", {"signed": False}), ("scn_paper", {"signed": True})):
        z, _, complex = load(file, "node")
        np.testing.assert_array_equal(complex.hodge_laplacian(1, **options).to_dense(), z["op.L1"])
    z, _, hypergraph = load("edgnn", "node")
    np.testing.assert_array_equal(hypergraph.boundary(1).to_dense(), z["op.M"])
    np.testing.assert_array_equal(hypergraph.segments(1).index.array, z["hyperedge_graph_id"])


@pytest.mark.parametrize("name", TOTALS)
def test_parity_of_parameter_totals(name):
    problems = (
        Problem(features=15, outputs=20),
        Problem(features=15, outputs=1, level="graph", regression=True),
    )
    models = [configure(name, "published").build(problem) for problem in problems]
    assert tuple(sum(p.numel() for p in m.parameters()) for m in models) == TOTALS[name]
