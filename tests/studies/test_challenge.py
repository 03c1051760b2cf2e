"""The challenge's grid and its official layout, the command line, and the report."""

import json
import os
import random
import shutil
import signal
import subprocess
import sys
import time
from functools import partial

import numpy as np
import pytest
import torch
from matplotlib.image import imread
from samples import GENERAL, SHARED, as_tables, command, communities, needs_data, slow, write

import coface
from coface.models import MODELS
from coface.reports import Grid, tables
from coface.reports.grid import published
from coface.studies import tdl

SETTINGS = ["h_mid__d_lo__pl_hi", "h_hi__d_hi__pl_lo"]
SMALL = {"settings": SETTINGS, "universe": coface.Universe(graphs=20), "epochs": 2, "workers": 1}
OWN_MODEL = """
import torch

class Net(torch.nn.Module):
    def __init__(self, width):
        super().__init__()
        self.layer = torch.nn.Linear(width, width)

    def forward(self, features, complex):
        return [self.layer(x) for x in features]

class Fragile(Net):
    def forward(self, features, complex):
        if self.training and complex.num_cells[2] > 3000:
            raise RuntimeError("too many triangles")
        return super().forward(features, complex)

class Narrow(Net):
    def forward(self, features, complex):
        return features[:1]
"""


def scores(folder):
    return [{**run, "wandb_config": None} for run in Grid.read(folder).runs]


@pytest.fixture(scope="module")
def grid(tmp_path_factory):
    folder = tmp_path_factory.mktemp("grid")
    coface.challenge(folder, "gcn", preset="published", seeds=[42, 43], **SMALL)
    return folder


@pytest.fixture
def own_model(tmp_path, monkeypatch):
    (tmp_path / "my_file.py").write_text(OWN_MODEL)
    monkeypatch.chdir(tmp_path)
    yield
    sys.modules.pop("my_file", None)


def test_results_have_the_official_layout(grid):
    content = json.loads((grid / "results.json").read_text())
    metadata, first, last = content["metadata"], content["results"][0], content["results"][-1]
    assert (metadata["model_config"], metadata["n_runs"]) == ("graph/gcn", 8)
    assert "graphs = 20 (protocol: 1000)" in metadata["protocol_departures"]
    assert "epochs = 2 (protocol: 500)" in metadata["protocol_departures"]
    assert list(first) == [
        *("experiment", "wandb_project", "wandb_run_name", "train_seed", "homophily", "avg_degree"),
        *("power_law", "run_slug", "test_loss", "test_best_rerun_accuracy", "test_best_rerun_mse"),
        *("test_triangles_total_structural", "test_mse_by_total_triangles", "ood_test"),
        *("output_dir", "wandb_config"),
    ]
    assert first["wandb_run_name"] == "gcn_hom_0.4-0.6__deg_1-2.5__gamma_4-5__s42"
    assert first["wandb_config"]["model/params/total"] == 10_817
    assert first["wandb_config"]["AvgTime/train_epoch_mean"] > 0
    assert list(first["ood_test"][SETTINGS[1]]) == [
        "test_best_rerun_accuracy",
        "test_best_rerun_mse",
    ]
    # An OOD score is the restored model's error on the other setting's test graphs.
    other = SMALL["universe"].load(SETTINGS[0], "triangle_counting")
    test, truth = other.splits[0].test, other.tables["graph"]["label"]
    errors = (coface.load(grid / last["output_dir"]).predict(other)["prediction"] - truth)[test]
    expected = np.mean(errors**2) / truth[test].sum()
    assert last["ood_test"][SETTINGS[0]]["test_mse_by_total_triangles"] == pytest.approx(
        expected, rel=1e-4
    )
    assert len({imread(path).std() for path in grid.glob("*.png")}) == 4


def test_epoch_times_are_marked_if_runs_shared_a_gpu(grid, tmp_path, monkeypatch):
    class OnAGPU(tdl.Runner):
        def __init__(self, *given, **options):
            super().__init__(*given, **options)
            self.places = [torch.device("cuda", 0)]

    def is_marked(folder):
        metadata = json.loads((folder / "results.json").read_text())["metadata"]
        return metadata["epoch_times_include_waits"]

    monkeypatch.setattr(tdl, "Runner", OnAGPU)
    finished = shutil.copytree(grid, tmp_path / "grid")
    coface.challenge(finished, "gcn", preset="published", seeds=[42, 43], **SMALL)
    assert (is_marked(grid), is_marked(finished)) == (False, True)


def test_the_published_entries_have_their_published_means():
    settings = list(coface.data.datasets.graphuniverse.SETTINGS)
    best, *others = published("community_detection", settings)
    assert (best.model, round(best.score, 4), len(others)) == ("GRIT", 0.5207, 31)
    best = published("triangle_counting", settings)[0]
    assert (best.model, round(best.score, 5), round(best.ood, 4)) == (
        "CTNN-copresheaf",
        0.00241,
        0.0562,
    )


def test_only_a_networks_own_score_on_the_protocols_graphs_has_a_rank(grid):
    found, task = Grid.read(grid), "triangle_counting"
    assert found.metadata["coface"]["config"]["readout"] != "fitted_counts"
    assert found.rank(task) is None
    found.metadata["coface"]["universe"] = {}
    better = [entry.score < found.standing(task).score for entry in published(task, SETTINGS)]
    assert found.rank(task) == 1 + sum(better)
    assert tables.ranking_table(found, task).title == f"Rank {1 + sum(better)} of 33"
    found.metadata["coface"]["config"]["readout"] = "fitted_counts"
    assert (found.rank(task), found.rank("community_detection") is None) == (None, False)


def test_the_fit_to_the_cell_counts_stands_apart_from_the_network(tmp_path):
    options = SMALL | {"settings": SETTINGS[1:], "tasks": ["triangle_counting"], "seeds": [42]}
    found = coface.challenge(tmp_path, "gcn", max_rank=2, width=8, **options)
    assert found.count_fit(SETTINGS[1]) < 1e-12 < 1e-3 < found.standing("triangle_counting").score
    assert "no network" in tables.settings_table(found, "triangle_counting").header[-1]


def test_a_grid_continues_and_grows_without_repeating_runs(grid, tmp_path):
    run = partial(coface.challenge, tmp_path, "gcn", preset="published")
    run(seeds=[42], **SMALL | {"settings": SETTINGS[:1]})
    before = {path: path.stat().st_mtime_ns for path in tmp_path.glob("runs/*/model.safetensors")}
    run(seeds=[42, 43], **SMALL | {"workers": 2})
    assert len(before) == 2
    assert before == {path: path.stat().st_mtime_ns for path in before}
    assert scores(tmp_path) == scores(grid)
    for change in ({"seeds": [42]}, {"epochs": 3}, {"width": 8}):
        with pytest.raises(ValueError, match="another experiment"):
            run(**SMALL | {"seeds": [42, 43]} | change)


def test_a_users_model_runs_and_a_failed_run_is_never_averaged_away(own_model, capsys):
    options = [
        "--graphs",
        20,
        "--epochs",
        2,
        "--seeds",
        42,
        "--workers",
        1,
        "--settings",
        *SETTINGS,
    ]
    assert command("challenge", "--model", "my_file:Net", "--out", "a", *options) == 0
    assert "No rank: not the protocol" in " ".join(capsys.readouterr().out.split())
    assert command("challenge", "--model", "my_file.py:Fragile", "--out", "b", *options) == 1
    assert "too many triangles" in capsys.readouterr().out
    grid = Grid.read("b")
    assert np.isnan(grid.by_setting("community_detection")[0][:, 0]).tolist() == [False, True]
    assert (grid.rank("community_detection"), len(grid.problems)) == (None, 2)
    with pytest.raises(ValueError, match="Expected the backbone to return the shapes"):
        coface.train(communities(), "c", "my_file:Narrow")


def test_an_edited_model_is_another_experiment(own_model, tmp_path):
    coface.train(communities(), "run", "my_file:Net", epochs=1)
    (tmp_path / "my_file.py").write_text(OWN_MODEL + "# edited")
    with pytest.warns(UserWarning, match="has changed since training"):
        coface.load("run")
    with pytest.raises(ValueError, match="another experiment: its source"):
        coface.train(communities(), "run", "my_file:Net", epochs=1)


def test_a_run_folder_cannot_bring_its_own_code(own_model, tmp_path):
    (tmp_path / "run").mkdir()
    (tmp_path / "my_file.py").rename(tmp_path / "run" / "my_file.py")
    coface.train(communities(), "run", "run/my_file.py:Net", epochs=1)
    with pytest.raises(ValueError, match="runs no code from a run folder"):
        coface.load("run")


#: Runs a command that saves after every epoch, and dies at its n-th step of writing a file.
KILLED = """
import os, pathlib, signal, sys
from coface.cli import main
from coface.training import loop
loop.SECONDS_BETWEEN_CHECKPOINTS, left = 0, [int(sys.argv[1])]
def mortal(function):
    def call(*args, **options):
        left[0] -= 1
        if not left[0]:
            os.kill(os.getpid(), signal.SIGKILL)
        return function(*args, **options)
    return call
pathlib.Path.replace = mortal(pathlib.Path.replace)
pathlib.Path.unlink = mortal(pathlib.Path.unlink)
main(sys.argv[2:])
"""
COMMANDS = {
    "train": ["train", f"graphuniverse:{SETTINGS[0]}", "--threads", "1"],
    "challenge": ["challenge", "--seeds", "42", "--settings", *SETTINGS],
}


def outcome(folder):
    return {
        path.relative_to(folder): path.read_bytes()[-4096:]
        for path in folder.rglob("model.safetensors")
    }


@pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL")
@pytest.mark.slow
def test_killed_while_writing_a_grid_continues_to_the_same_result(tmp_path):
    options = [
        *COMMANDS["challenge"],
        "--model",
        "airtnn",
        "--graphs",
        "20",
        "--epochs",
        "3",
        "--workers",
        "1",
    ]
    assert command(*options, "--out", tmp_path / "whole") == 0
    for steps in (7, 6, 12, 0):
        process = subprocess.run(
            [sys.executable, "-c", KILLED, str(steps), *options, "--out", tmp_path / "cut"]
        )
        assert process.returncode == (-signal.SIGKILL if steps else 0)
    assert scores(tmp_path / "cut") == scores(tmp_path / "whole")


@pytest.mark.slow
@pytest.mark.parametrize("name", COMMANDS)
def test_killed_twenty_times_at_random(name, tmp_path):
    length = {"train": 3000, "challenge": 1400}[name]
    options = [*COMMANDS[name], "--model", "airtnn", "--graphs", "20", "--epochs", str(length)]
    start = [
        sys.executable,
        "-m",
        "coface",
        *options,
        "--set",
        f"patience={length}",
        "width=16",
        "--out",
    ]
    subprocess.run([*start, tmp_path / "whole"], check=True)
    moments, kills = random.Random(0), 0
    for _ in range(20):
        process = subprocess.Popen([*start, tmp_path / "cut"])
        time.sleep(moments.uniform(0.5, 7))
        process.kill()
        kills += process.wait() == -signal.SIGKILL
    subprocess.run([*start, tmp_path / "cut"], check=True)
    assert kills >= 10
    assert outcome(tmp_path / "cut") == outcome(tmp_path / "whole") != {}


@pytest.mark.slow
def test_two_commands_give_predictions(tmp_path, capsys):
    data, run, out = (
        as_tables(communities(), tmp_path / "data"),
        tmp_path / "run",
        tmp_path / "p.csv",
    )
    assert command("train", data, "--out", run, "--epochs", 3, "--set", "layers=2", "width=8") == 0
    metrics = json.loads((run / "metrics.json").read_text())
    assert (metrics["epochs"], metrics["model"]) == (3, "belief")
    assert metrics["parameters"] > 0 < metrics["seconds_per_epoch"]
    assert command("predict", run, data, "--out", out) == 0
    assert out.read_text().startswith(
        "id,prediction,probability_ant,probability_bee,probability_cat\nn0,"
    )
    assert command("predict", run, data, "--out", out) == 0
    assert command("predict", run, data, "--out", data / "nodes.csv") == 1
    assert "holds no predictions" in capsys.readouterr().err
    assert command("evaluate", run, data, "--json") == 0
    assert json.loads(capsys.readouterr().out)["accuracy"] == metrics["test"]["accuracy"]


def test_inspect_counts_what_it_merged(tmp_path, capsys):
    data = write(tmp_path, edges="source,target\na,b\nb,a\na,b\nc,c\nb,c\nc,a\n")
    assert command("inspect", data, "--json", "--max-rank", 3, "--plot", tmp_path / "a.png") == 0
    facts = json.loads(capsys.readouterr().out)
    assert (facts["graphs"], facts["cells"]) == (1, [3, 3, 1, 0])
    assert facts["merged"] == {"self_loops": 1, "duplicates": 1, "reverse_directions": 1}
    assert imread(tmp_path / "a.png").std() > 0


@needs_data
@pytest.mark.parametrize(
    ("model", "preset"),
    [(m, p) if m == "gcn" else slow(m, p) for m in GENERAL for p in MODELS[m].presets],
)
def test_every_model_trains_on_mutag(model, preset, tmp_path):
    options = ["--model", model, "--preset", preset, "--epochs", 8, "--threads", 1]
    options += [
        "--set",
        "batch_size=66",
    ]  # Two equal batches: a small last one makes the loss jump.
    if preset in ("minesweeper", "tolokers"):  # The paper's models are too large for a quick test.
        options += ["width=32", "heads=2", "warm_up=2"]
    assert command("train", SHARED / "MUTAG" / "MUTAG.zip", "--out", tmp_path, *options) == 0
    losses = coface.load(tmp_path).metrics["history"]["train_loss"]
    assert np.mean(losses[-2:]) < 0.98 * losses[0]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("train data --out run --epoch 3", "--epoch"),
        ("train data --out run --epochs many", "many"),
        ("train data --out run --epochs 0", "epochs"),
        ("train data --out run --set widht=3", "widht"),
        ("train data --out run --set seed=3", "seed"),
        ("train data --out run --set width", "key=value"),
        ("train data --out run --model gnn", "gnn"),
        ("train data --out run --model nowhere:Net", "nowhere"),
        ("train data --out run --device abacus", "abacus"),
        ("train data --out run --threads 0", "threads"),
        ("train data --out run --task sorting", "sorting"),
        ("train data --out run --label price", "price"),
        ("train data --out run --set monitor=mse", "monitor"),
        ("train one --out run", "1 class"),
        ("train missing --out run", "missing"),
        ("train graphuniverse:h_lo --out run", "h_lo"),
        ("predict data data --out p.csv", "not an output folder"),
        ("challenge --out run --settings heavy", "heavy"),
        ("challenge --out run --model polynormer --set heads=7", "heads"),
        ("report data", "no results.json"),
        ("inspect data --plot a.png --graph 9", "no graph"),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_nothing(
    arguments, cause, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    as_tables(communities(), tmp_path / "data")
    write(tmp_path / "one", edges="source,target\na,b\n", nodes="id,label\na,x\nb,x\n")
    assert command(*arguments.split()) in (1, 2)
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
    assert not (tmp_path / "run").exists()


def test_output_does_not_depend_on_the_locale():
    script = "import coface.cli as c; c.main = lambda: print('\\xeb'); c.run()"
    ascii_only = os.environ | {"PYTHONIOENCODING": "ascii"}
    assert subprocess.check_output([sys.executable, "-c", script], env=ascii_only) == "ë\n".encode()


def test_help_does_not_import_torch_and_importing_changes_no_state():
    script = """
import sys, coface.cli
try:
    coface.cli.main(["train", "--help"])
except SystemExit:
    assert "torch" not in sys.modules
import numpy, torch
def state():
    generators = torch.get_rng_state(), numpy.random.get_state()[1]
    return torch.get_num_threads(), [generator.tolist() for generator in generators]
before = state()
from coface import *
assert state() == before
"""
    assert "--max-rank" in subprocess.check_output([sys.executable, "-c", script], text=True)


def test_the_report_is_self_contained_and_keeps_text_as_text(grid, tmp_path):
    run = coface.train(communities(), tmp_path / "<b>$\\x$", "gcn", epochs=2).folder
    page = coface.report(run, grid, grid / "results.json", out=tmp_path / "page.html").read_text()
    assert "&lt;b&gt;" in page
    assert "<b>" not in page
    assert page.count("<img") == page.count('src="data:image/png') == 12
    assert all(text in page for text in ("side by side", "graphs = 20", "No rank"))
    assert "GRIT" not in page
    assert str(grid.parent) not in page
