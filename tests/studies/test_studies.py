"""The studies: their data, their statistics, and each one from end to end at a small size."""

import json
import math
from pathlib import Path

import nbclient
import nbformat
import networkx as nx
import numpy as np
import pytest
import torch
from matplotlib.image import imread
from samples import SHARED, command, needs_data
from scipy import stats
from torch.testing import assert_close

import coface
from coface import Channel, ops
from coface.data.datasets.diffusion import diffused_sources
from coface.reports import Findings
from coface.reports.findings import Measurement, summarise
from coface.studies import STUDIES, expressivity
from coface.studies.binary import FlowClassifier, harmonic_flows
from coface.studies.localization import DESIGNS, Localiser
from coface.studies.robustness import Metered, with_triangles_per_node
from coface.studies.topobench import paper_splits

TINY = {"graphs": 20, "epochs": 1, "settings": ["h_mid__d_lo__pl_hi"]}
SIZES = {
    "source-localization": {"samples": 60, "epochs": 1, "models": ["AirTNN-tuned", "TNN"]},
    "robustness": TINY,
    "snr": TINY | {"snrs": [10]},
    "budget": TINY | {"budgets": ["10k"]},
    "binary": TINY,
    "heterophily": {"epochs": 2, "warm_up": 1, "nodes": [100]},
    "expressivity": {},
    "molecules": {"data": "zinc12k,freesolv,bace", "zinc_epochs": [1], "splits": [0], "epochs": 1},
    "topobench": {"data": "MUTAG,Cora", "models": "gin,scn", "epochs": 2},
}


MARKS = {name: [needs_data] for name in ("heterophily", "topobench")}
MARKS |= {name: [needs_data, pytest.mark.slow] for name in ("binary", "molecules")}
MARKS |= {"budget": [pytest.mark.slow]}


@pytest.mark.usefixtures("either_ops")
@pytest.mark.parametrize("name", [pytest.param(n, marks=MARKS.get(n, [])) for n in STUDIES])
def test_study_fills_every_panel(name, tmp_path, monkeypatch):
    if SHARED.is_dir():
        monkeypatch.setenv("COFACE_DATA", str(SHARED))
    found = coface.study(name, tmp_path, quick=True, seeds=[1], workers=1, **SIZES[name])
    assert not found.problems
    assert {point.panel for point in found.points} == set(found.axes)
    assert all(math.isfinite(point.mean) for point in found.points)
    assert any(cut.startswith("seeds 1") for cut in found.cuts)
    assert Findings.read(tmp_path).points == found.points
    assert imread(tmp_path / "figure.png").std() > 0.05
    assert str(found.points[0]) in (tmp_path / "table.md").read_text("utf-8")


def test_topobench_has_the_papers_splits():
    first, *_, last = paper_splits("graph", 188)
    assert [len(part) for part in first[1:]] == [94, 47, 47]
    assert (first.train[:3].tolist(), last.train[:3].tolist()) == ([183, 162, 18], [172, 42, 134])


def test_the_full_budget_study_has_432_runs():
    assert len({(trial.name, trial.seed) for trial in STUDIES["budget"]().trials()}) == 432


def test_a_study_continues_grows_and_reports_a_failed_run(tmp_path, monkeypatch, capsys):
    arguments = "study", "expressivity", "--quick", "--workers", 1, "--out", tmp_path
    assert not command(*arguments)
    monkeypatch.setattr(expressivity, "_embed", lambda *_: 1 / 0)
    assert not command(*arguments)
    assert command(*arguments, "--set", "seeds=0, 1,2,2") == 1
    found = Findings.read(tmp_path)
    assert len(found.problems) == 5
    assert {point.repeats for point in found.points} == {2}
    assert command(*arguments, "--seeds", 5) == 1
    assert "another experiment" in capsys.readouterr().err
    assert "ZeroDivisionError" in coface.report(tmp_path).read_text("utf-8")
    assert json.loads((tmp_path / "results.json").read_text())["sizes"]["seeds"] == [0, 1, 2]


@pytest.mark.parametrize(
    ("name", "sizes", "cause"),
    [
        ("noise", {}, "source-localization"),
        ("snr", {"width": 3}, "Unknown setting"),
        ("snr", {"settings": "h_lo"}, "h_lo__d_lo__pl_lo"),
        ("snr", {"seeds": []}, "one seed"),
        ("snr", {"tasks": ""}, "nothing to run"),
        ("budget", {"budgets": "lots"}, "30k"),
        ("heterophily", {"seeds": [10]}, "seeds"),
    ],
)
def test_bad_sizes_are_refused_before_anything_is_written(name, sizes, cause, tmp_path):
    with pytest.raises(ValueError, match=cause):
        coface.study(name, tmp_path / "out", **sizes)
    assert not (tmp_path / "out").exists()


def test_intervals_run_over_seeds_or_else_over_test_items():
    values = np.random.default_rng(0).normal(size=(4, 3))
    found = [(seed, Measurement("p", "s", "x", v, 0.3)) for seed in range(4) for v in values[seed]]
    (point,) = summarise(found, {})
    low, high = stats.ttest_1samp(values.mean(1), 0).confidence_interval()
    assert (point.mean - point.interval, point.mean + point.interval) == pytest.approx((low, high))
    assert summarise(found[:3], {})[0].interval == pytest.approx(1.96 * 0.3 / 3**0.5)
    assert summarise([*found, (0, Measurement("p", "s", "x", None))], {})[0].mean is None


@pytest.mark.skipif(
    not nx.__version__.startswith("3.6"), reason="the cycle basis varies by version"
)
def test_source_localization_has_the_papers_complex_and_sizes():
    data, split = diffused_sources(600)
    assert data.complex.num_cells == (70, 213, 144)
    patterns = [data.complex.adjacency(1, side).to_dense() for side in ("lower", "upper")]
    assert [pattern.sum() for pattern in patterns] == [2228, 1486]
    assert [len(part.graphs) for part in split] == [400, 100, 100]
    models = (Localiser(DESIGNS[name], data.complex, Channel()) for name in ("AirTNN", "AirGNN"))
    assert [sum(p.numel() for p in m.parameters()) for m in models] == [31_131, 106_955]


def test_labels_are_each_nodes_triangles():
    graphs = with_triangles_per_node(coface.Universe(graphs=20).load("h_hi__d_hi__pl_lo"))
    expected = nx.triangles(nx.Graph(graphs.complex.edges.tolist()))
    assert dict(enumerate(graphs.tables["node"]["label"])) == expected


def test_the_meter_reads_the_snr_after_the_shift():
    channel, ones = Metered(snr_db=5), torch.ones(4000, 8)
    channel(ones, ops.as_operator(10 * torch.eye(4000).to_sparse(), 4000))
    assert channel.readings == pytest.approx([25], abs=0.3)


@pytest.mark.parametrize("form", ["clipped", "binary", "float"])
def test_the_class_of_a_flow_ignores_which_way_edges_point(form):
    cells = np.array([[0, 1, 2], [2, 3, 4], [4, 5, 0]])
    complex, relabel = coface.from_cells(cells), np.array([3, 5, 0, 4, 1, 2])
    other, ends = coface.from_cells(relabel[cells]), relabel[complex.edges]
    holes = harmonic_flows(complex).float()
    edge_x, moved = torch.cat([torch.randn(9, 1), holes], 1), torch.empty(9, 2)
    flips = torch.from_numpy(np.sign(ends[:, 1:] - ends[:, :1]))
    moved[coface.complexes.find_edges(other, ends.T)] = flips * edge_x
    assert flips.min() < 0
    assert holes.shape == (9, 1)
    model = FlowClassifier(1, form, 2)
    batches = (
        coface.Batch(domain=c, inputs=[], signed=[None, x])
        for c, x in ((other, moved), (complex, edge_x))
    )
    assert_close(*map(model, batches))


@needs_data
def test_mpsn_reaches_the_floor_of_colour_refinement_at_rank_3(tmp_path, monkeypatch):
    monkeypatch.setenv("COFACE_DATA", str(SHARED))
    families = ["25-12-5-6", "26-10-3-4", "40-12-2-4"]
    found = coface.study("expressivity", tmp_path, seeds=[0], families=families, workers=1)
    assert len(found.points) == 30
    assert all(
        point.mean == (point.published or 0) for point in found.points if "ELU" not in point.series
    )


@pytest.mark.parametrize(
    "name",
    [
        "airtnn",
        "biscnn",
        *(pytest.param(n, marks=needs_data) for n in ("polynormer", "molecules", "drifters")),
    ],
)
@pytest.mark.slow
def test_tutorial_runs(name, tmp_path, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    if SHARED.is_dir():
        monkeypatch.setenv("COFACE_DATA", str(SHARED))
    notebook = nbformat.read(Path(__file__).parents[2] / "docs" / "tutorials" / f"{name}.ipynb", 4)
    nbclient.execute(notebook, cwd=tmp_path, timeout=300)
    assert notebook.cells[-1].outputs
