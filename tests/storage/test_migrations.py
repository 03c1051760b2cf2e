"""Folders from every released format load, predict the same numbers and continue."""

import json
import shutil
import zipfile
from dataclasses import replace
from pathlib import Path

import old_folders
import pytest
from old_folders import RUNS, numbers

import coface
from coface import ops, storage
from coface.reports import Findings, Grid

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
#: Other processors round in another order.
CLOSE = {"rel": 1e-4, "abs": 1e-5}


@pytest.fixture(params=range(1, storage.FORMAT))
def expected(request, tmp_path, monkeypatch):
    shutil.unpack_archive(Path(__file__).with_name(f"format-{request.param}.zip"), tmp_path)
    monkeypatch.chdir(tmp_path)
    with ops.backend("plain"):  # It gives the same draws, and compiles nothing.
        yield json.loads(Path("expected.json").read_text()) | {"format": request.param}


def as_released(run, expected):
    """A run that is trained on gets a calibration, which formats 1 and 2 did not have."""
    return run if expected["format"] > 2 else replace(run, calibration=None)


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def stored_runs():
    for version in range(1, storage.FORMAT):
        with zipfile.ZipFile(Path(__file__).with_name(f"format-{version}.zip")) as archive:
            yield from ((version, name) for name in RUNS if f"{name}/" in archive.namelist())


@pytest.mark.parametrize(("expected", "name"), list(stored_runs()), indirect=["expected"])
def test_a_run_predicts_scores_and_continues_as_it_did(name, expected):
    (data, _), was, before = RUNS[name], expected[name], contents(name)
    run = coface.load(name, "cpu")
    assert numbers(run, data) == pytest.approx(was["predicted"], **CLOSE)
    scores = run.evaluate(data)
    assert scores["part"] == was["scores"].pop("part")
    assert {key: scores[key] for key in was["scores"]} == pytest.approx(was["scores"], **CLOSE)
    assert contents(name) == before
    assert old_folders.train(name, 3).metrics["test"] == run.metrics["test"]
    continued = old_folders.train(name, 6)
    for key in ("best_epoch", "epochs", "task"):
        assert continued.metrics[key] == was["metrics"][key]
    losses = (metrics["history"]["train_loss"] for metrics in (continued.metrics, was["metrics"]))
    assert next(losses) == pytest.approx(next(losses), rel=1e-3)
    if name != "label-inputs":  # Its split is now stored, and so its test labels are hidden.
        assert numbers(as_released(coface.load(name, "cpu"), expected), data) == pytest.approx(
            was["continued"], rel=1e-3, abs=1e-3
        )


def test_a_half_finished_run_ends_as_an_unbroken_one_did(expected):
    run = old_folders.train("noisy", 6, "interrupted")
    assert numbers(as_released(run, expected), "rings") == pytest.approx(
        expected["noisy"]["continued"], abs=1e-3
    )
    assert (
        run.metrics["history"]["seconds"][0]
        == storage.read_arrays(Path("interrupted/state.safetensors"))["epochs"][0, -1]
    )


def test_folds_a_grid_and_a_study_open_and_grow(expected):
    assert len(Grid.read("grid").runs) == 2
    assert Findings.read("study").points[0].repeats == 1
    assert "gcn" in coface.report("folds", "grid", "study", "classes").read_text()
    weights = {path: path.read_bytes() for path in Path().glob("*/runs/*/model.safetensors")}
    scores, was = old_folders.folds(6)["test"], expected["folds"]["test"]
    del was["loss"]  # That is now of the calibrated probabilities.
    assert {key: scores[key] for key in was} == pytest.approx(was, rel=1e-3)
    losses = [run["test_loss"] for run in old_folders.grid([42, 43]).runs]
    assert losses == pytest.approx(expected["grid"], rel=1e-3, abs=1e-6)
    means = [point.mean for point in old_folders.study([42, 43]).points]
    assert means == pytest.approx(expected["study"], abs=0.005)
    assert weights == {path: path.read_bytes() for path in weights}


def test_a_half_finished_grid_and_study_end_as_unbroken_ones_did(expected):
    for pattern in ("scores.json", "measurements.json", "metrics.json", "model.safetensors"):
        for path in Path().glob(f"*/runs/*/{pattern}"):
            path.unlink()
    losses = [run["test_loss"] for run in old_folders.grid([42, 43]).runs]
    assert losses == pytest.approx(expected["grid"], rel=1e-3, abs=1e-6)
    means = [point.mean for point in old_folders.study([42, 43]).points]
    assert means == pytest.approx(expected["study"], abs=0.005)


@pytest.mark.parametrize("expected", [3], indirect=True)
def test_ensembles_of_flows_predict_and_grow_without_known_flows_as_inputs(expected):
    old, new = old_folders.ensembles([42, 43]).runs
    assert numbers(old, "pipes.csv") == pytest.approx(expected["ensembles"], **CLOSE)
    assert not old.metrics["label_inputs"]
    assert not new.metrics["label_inputs"]


def test_an_old_folder_still_refuses_another_experiment(expected):
    for change in ({"seed": 1}, {"exclude": ["size"]}, {"label": "colour"}, {"loss_weight": 1}):
        options = RUNS["classes"][1] | old_folders.TINY | change
        with pytest.raises(ValueError, match="another experiment"):
            coface.train("tables", "classes", epochs=3, **options)


@pytest.mark.parametrize("expected", [1], indirect=True)
def test_old_links_are_scored_on_a_copy_only_once_their_split_is_stored(expected):
    header, *rows = Path("tables/nodes.csv").read_text().splitlines(keepends=True)
    shutil.copytree("tables", "copy")
    Path("copy/nodes.csv").write_text("".join([header, *reversed(rows)]))
    with pytest.raises(ValueError, match="Repeat its training command"):
        coface.load("links").evaluate("copy")
    scores = old_folders.train("links", 3).evaluate("copy")
    assert scores["loss"] == pytest.approx(expected["links"]["scores"]["loss"], **CLOSE)


@pytest.mark.parametrize("version", [0, storage.FORMAT + 1, "x"])
def test_an_unknown_format_is_refused(version, tmp_path):
    storage.write_json(tmp_path / "a.json", {"format": version})
    with pytest.raises(ValueError, match=f"has format {version}"):
        storage.read_json(tmp_path / "a.json")
