"""What every model guarantees. A new line in the catalogue adds its model to all of these."""

import copy
from dataclasses import fields, replace
from pathlib import Path
from typing import Literal, get_args, get_origin, get_type_hints

import networkx as nx
import numpy as np
import pytest
import torch
from samples import CLASSES, GENERAL, QUICK, arrays, command, lifted, random_graphs, slow, triangles
from torch.testing import assert_close

import coface
from coface import Batch, Complex, Problem, configure, ops
from coface.complexes import Faces
from coface.models import MODELS, ModelConfig, ModelEntry
from coface.models.config import Situation
from coface.nn import Predictor
from coface.reports.tables import models_table
from coface.tasks import LEVELS

WHEEL = lifted(nx.wheel_graph(7))
#: The presets that prescribe their training are a paper's large models, or a benchmark's.
PRESETS = [(n, p) for n, entry in GENERAL.items() for p in entry.presets if p not in entry.training]


def quiet(name, preset="tuned", **settings):
    """Return a small model's settings, without the noise of a channel."""
    ideal = {"ideal": True} if hasattr(MODELS[name].config, "ideal") else {}
    return replace(configure(name, preset, width=8, **ideal, **settings))


def with_cells(name):
    """Return the settings that give any model 2-cells. Those of hypergraphs then read the edges."""
    return {"max_rank": 2} | ({"lifting": "clique"} if configure(name).lifting == "khop" else {})


def random_batch(complex, problem):
    inputs = [torch.randn(n, problem.features_on(r)) for r, n in enumerate(complex.num_cells)]
    batch = Batch(domain=complex, inputs=[x if x.shape[1] else None for x in inputs])
    if problem.level == "row":
        batch.pairs = np.hstack([complex.edges.T, complex.edges.T[::-1], [[0], [0]]])
        batch.item_inputs = torch.randn(batch.pairs.shape[1], problem.row_features)
    return batch


@pytest.mark.usefixtures("either_ops")
@pytest.mark.parametrize("level", ["node", "graph"])
@pytest.mark.parametrize(("name", "preset"), PRESETS)
def test_a_graph_alone_equals_the_graph_in_a_batch(name, preset, level):
    config = quiet(name, preset)
    shapes = [nx.cycle_graph(6), nx.complete_graph(3), nx.path_graph(4), nx.complete_graph(4)]
    shapes += [nx.cycle_graph(6), nx.empty_graph(2), nx.empty_graph(1), nx.cycle_graph(6)]
    parts = [config.rule(lifted(graph)) for graph in shapes]
    xs = [torch.randn(len(graph), 3) * (100 if n == 3 else 1) for n, graph in enumerate(shapes)]
    edge_xs = [torch.randn(part.num_cells[1], 2) for part in parts]
    model = config.build(Problem(features=3, edge_features=2, outputs=4, level=level)).eval()
    together = model(torch.cat(xs), parts[0].batch(parts), torch.cat(edge_xs))
    assert together.isfinite().all()
    assert_close(together, torch.cat(list(map(model, xs, parts, edge_xs))), atol=1e-5, rtol=1e-5)


@pytest.mark.usefixtures("either_ops")
@pytest.mark.parametrize(("name", "preset"), PRESETS)
def test_relabelling_the_nodes_relabels_the_output_and_orientation_changes_nothing(name, preset):
    config = quiet(name, preset, lifting="ring")
    graph, order = nx.gnp_random_graph(12, 0.4, seed=1), torch.randperm(12)
    complex = config.rule(lifted(graph))
    other = config.rule(coface.lift(order.argsort()[complex.edge_index], 12))
    model = config.build(Problem(features=3, outputs=4)).double().eval()
    x = torch.randn(12, 3).double()
    assert_close(model(x[order], other), model(x, complex)[order])
    if complex.max_rank == 1:
        return
    edges, (ptr, index, sign) = complex.faces
    turned = sign * np.resize(np.int8([1, -1, -1]), len(ptr) - 1).repeat(np.diff(ptr))
    assert_close(
        model(x, replace(complex, faces=(edges, Faces(ptr, index, turned)))), model(x, complex)
    )


@pytest.mark.usefixtures("either_ops")
@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("name", GENERAL)
def test_tuned_presets_have_no_dead_weights_and_survive_empty_ranks(name, level):
    if level not in MODELS[name].levels:
        pytest.skip(f"{name} takes no {level} labels")
    config = configure(name, width=16, **with_cells(name))
    shapes = {"edge_features": 2, "cell_features": (2,), "row_features": 2 * (level == "row")}
    problem = Problem(features=3, outputs=4, level=level, regression=level == "flow", **shapes)
    model = config.build(problem)
    for graph in (nx.empty_graph(2), nx.path_graph(3), nx.gnp_random_graph(30, 0.3, seed=0)):
        batch = random_batch(config.rule(lifted(graph)), problem)
        (outputs := model(batch)).sin().sum().backward()
        assert len(model.embed(batch)) == len(outputs)
        assert all(p.grad.isfinite().all() for p in model.parameters() if p.grad is not None)
    assert [n for n, p in model.named_parameters() if p.grad is None or not p.grad.any()] == []


@pytest.mark.usefixtures("either_ops")
@pytest.mark.parametrize(("name", "preset"), [(n, p) for n in GENERAL for p in MODELS[n].presets])
def test_the_signals_of_every_rank_count_whether_dense_or_sparse(name, preset):
    config = replace(quiet(name, preset, **with_cells(name)), width=16)
    problem = Problem(features=3, edge_features=2, cell_features=(2,), outputs=4, level="graph")
    model, batch = config.build(problem).eval(), random_batch(config.rule(WHEEL), problem)
    expected = model(batch)
    assert len(model.embed(batch)) == 1
    assert list(model.hidden_matrices())
    for rank, x in enumerate(batch.inputs):
        pattern = ops.Sparse(
            *(
                np.int32(a)
                for a in (
                    np.arange(0, x.numel() + 1, x.shape[1]),
                    np.tile(np.arange(x.shape[1]), len(x)),
                )
            ),
            np.ones(x.numel()),
            x.shape[1],
        )
        for given, is_same in ((ops.SparseRows(pattern, x.view(-1, 1)), True), (x.flip(0), False)):
            inputs = [*batch.inputs[:rank], given, *batch.inputs[rank + 1 :]]
            assert (
                torch.allclose(model(replace(batch, inputs=inputs)), expected, 1e-4, 1e-5)
                == is_same
            )


@pytest.mark.parametrize("level", ["node", "graph", slow("edge")])
@pytest.mark.parametrize(("name", "preset"), PRESETS)
def test_the_plain_backend_agrees_and_keeps_to_its_device(name, preset, level):
    config = configure(name, preset, width=8)
    problem = Problem(features=3, outputs=4, level=level, regression=level == "graph")
    model, x = config.build(problem).double(), torch.randn(14, 3).double()
    complex = config.rule(Complex.batch([WHEEL, WHEEL]))

    def gradients(backend):
        torch.manual_seed(1)
        with ops.backend(backend):
            loss = model(x, complex).sin().sum()
        return torch.autograd.grad(loss, list(model.parameters()), materialize_grads=True)

    assert_close(gradients("auto"), gradients("plain"))
    # On the meta device, as on a GPU, a tensor that was left on the CPU is an error.
    model.to("meta")(x.to("meta"), complex).sum().backward()


@pytest.mark.usefixtures("plain_ops")
@pytest.mark.parametrize("optimiser", ["adam", slow("muon")])
@pytest.mark.parametrize("name", GENERAL)
def test_the_loss_falls_and_the_stored_run_predicts_the_same(name, optimiser):
    graphs = random_graphs(lambda graph: triangles(graph) > 8, 24)
    options = {"width": 8, "epochs": 8, "learning_rate": 0.01, "optimiser": optimiser}
    run = coface.train(graphs, "run", name, progress=False, **options)
    losses = run.metrics["history"]["train_loss"]
    assert min(losses[-3:]) < 0.95 * losses[0]
    again, found = (r.predict(graphs)["probability_True"] for r in (coface.load("run"), run))
    assert again.tolist() == found.tolist()


def other_values(config, name):
    """Yield values of a setting that differ from the config's."""
    kind, value = get_type_hints(type(config))[name], getattr(config, name)
    if get_origin(kind) is Literal:
        yield from (choice for choice in get_args(kind) if choice != value)
    elif isinstance(value, bool):
        yield not value
    elif isinstance(value, float):
        yield value / 2 or 0.4
    else:
        yield {"width": 16, "max_length": 4}.get(name, 1 + (value or 0))


def behaviour(config, problem):
    """Return a model's outputs and gradients in training, its warm-up, and its size."""
    graph = nx.disjoint_union(nx.gnp_random_graph(12, 0.5, seed=0), nx.cycle_graph(6))
    complex = config.rule(
        Complex.batch([lifted(graph), *(lifted(nx.complete_graph(n)) for n in range(2, 8))])
    )
    torch.manual_seed(0)
    batch, model = random_batch(complex, problem), config.build(problem)
    model.calibrate(np.arange(7.0)[:, None] % 3, complex.sizes)
    outputs = model(batch)
    outputs.sum().backward()
    gradients = [p.grad.sum().item() for p in model.parameters() if p.grad is not None]
    return (
        outputs.tolist(),
        gradients,
        getattr(model.warm_up, "epochs", 0),
        sum(p.numel() for p in model.parameters()),
    )


@pytest.mark.usefixtures("plain_ops")
@pytest.mark.parametrize("level", ["node", slow("graph")])
@pytest.mark.parametrize(("name", "preset"), [(n, p) for n in GENERAL for p in MODELS[n].presets])
def test_every_setting_changes_something_or_is_refused(name, preset, level):
    small = {"width": 8} | ({"heads": 2} if preset in ("minesweeper", "tolokers") else {})
    config, idle = configure(name, preset, **small), []
    outputs = {"outputs": 3} if level == "node" else {"outputs": 1, "regression": True}
    problem = Problem(features=3, edge_features=2 * (level == "graph"), level=level, **outputs)
    usual = behaviour(copy.copy(config), problem)
    # One is a limit, and the other acts in training.
    for setting in {field.name for field in fields(config)} - {"max_size", "averaging"}:
        for value in other_values(config, setting):
            try:
                changed = behaviour(configure(name, preset, **small | {setting: value}), problem)
            except ValueError as error:
                refusal = str(error)
                assert "Expected" in refusal
                continue
            idle += [(setting, value)] if changed == usual else []
    assert idle == []


def test_the_help_and_the_manual_list_the_catalogue(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    assert command("models") == 0
    printed = capsys.readouterr().out
    assert all(name in printed for name in MODELS)
    page = Path(__file__).parents[2] / "docs" / "models.md"
    assert models_table().markdown() in page.read_text("utf-8"), "run python docs/api.py"


@pytest.mark.usefixtures("plain_ops")
@pytest.mark.parametrize("features", [slow(3), 300])
@pytest.mark.parametrize("name", GENERAL)
def test_the_defaults_for_one_graph_train_with_muon(name, features):
    data = arrays(
        x=np.random.default_rng(0).normal(size=(60, features)) + CLASSES[:, None], y=CLASSES
    )
    run = coface.train(data, "run", name, optimiser="muon", **QUICK | {"epochs": 6})
    losses = run.metrics["history"]["train_loss"]
    assert min(losses[1:]) < losses[0]


def test_a_model_of_its_own_kind_needs_only_a_predictor():
    class Mean(Predictor):
        def predict(self, batch):
            return batch.inputs[0].mean(1, keepdim=True)

    class MeanConfig(ModelConfig):
        def predictor(self, problem):
            return Mean(problem)

    entry = ModelEntry(name="mean", config=MeanConfig, sees="nodes", suits="")
    config = entry.configure("tuned", {"width": 2}, MeanConfig.suited(Situation(True, True, True)))
    model = config.build(Problem(features=2, outputs=1, regression=True))
    assert model(torch.ones(7, 2), WHEEL).tolist() == [[1]] * 7
