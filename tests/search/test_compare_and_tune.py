"""Many runs that end in one table, or in one model."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from samples import CLASSES, GENERAL, arrays, as_tables, command, communities, file_with

import coface
from coface.search import spaces
from coface.search.trials import Trial
from coface.storage.tables import Table

pytestmark = pytest.mark.usefixtures("plain_ops")
ALONE = {"workers": 1, "progress": False}
BACKBONE = """
from typing import Literal
from torch import nn

class Own(nn.Module):
    def __init__(self, width, hops=2, gate=True, kind: Literal["a", "b"] = "a", name="x",
                 dropout=0.1, share=0.5):
        super().__init__()
        self.layer = nn.Linear(width, width)

    def forward(self, features, complex):
        return [self.layer(x) for x in features]
"""


@pytest.fixture
def data():
    return as_tables(communities(), Path("data"))


@pytest.mark.slow
def test_the_table_holds_the_means_of_the_runs_at_equal_parameters(data, capsys):
    words = "compare", data, "--out", "c", "--epochs", 2, "--params", "3k", "--workers", 1
    rows = "--models", "appnp", "mpsn", "--liftings", "clique", "ring", "--set", "steps=2"
    assert command(*words, *rows, "--seed", 1, 2) == 0
    table = pd.read_csv("c/table.csv", index_col="model")
    assert sorted(table.index) == ["appnp", "mpsn clique", "mpsn ring"]
    assert table["validation_accuracy"].is_monotonic_decreasing
    assert table["parameters"].between(2700, 3300).all()
    runs = [coface.load(f"c/mpsn_ring/split-0/seed-{seed}") for seed in (1, 2)]
    scores = [run.metrics["test"]["f1"] for run in runs]
    found = table.loc["mpsn ring", ["test_f1", "test_deviation_f1"]]
    assert found.tolist() == pytest.approx([np.mean(scores), np.std(scores, ddof=1)])
    assert (runs[0].experiment.lifting.name, "mpsn ring" in capsys.readouterr().out) == (
        "ring",
        True,
    )
    assert Path("c/table.md").read_text("utf-8").count("\n") == 6
    assert r"$\pm$" in Path("c/table.tex").read_text("utf-8")
    stamp = Path("c/appnp/split-0/seed-1/model.safetensors").stat().st_mtime_ns
    assert (
        command(*words, "--models", "appnp", "--set", "steps=2", "--seed", 1, "--split", 0, 1) == 0
    )
    assert Path("c/appnp/split-0/seed-1/model.safetensors").stat().st_mtime_ns == stamp
    assert "c/mpsn_ring" in coface.report("c").read_text("utf-8")


def test_a_failed_model_costs_only_its_row(data):
    file_with(Path("bad.py"), BACKBONE.replace("self.layer(x)", "x / 0"))
    found = coface.compare(data, "c", ["gcn", "bad.py:Own"], seed=0, epochs=1, **ALONE)
    assert (found.ranking, len(found.problems)) == (["gcn"], 1)


@pytest.mark.parametrize(
    ("models", "options", "cause"),
    [
        (["gcn", "auto"], {"params": "3k"}, "no auto at equal parameters"),
        (["gcn"], {"steps": 2}, "none of gcn has it"),
        (["gcn"], {"presets": ["small"]}, "has the preset"),
        (["gcn", "nope"], {}, "Expected a model among"),
        (["gcn", "residual"], {"convolution": "attention", "width": 6}, "heads divide"),
    ],
)
def test_a_comparison_refuses_before_any_work(models, options, cause):
    with pytest.raises(ValueError, match=cause):
        coface.compare(arrays(y=CLASSES), "c", models, **options)
    assert not Path("c").exists()


def test_names_stay_text_in_tables():
    table = Table("", ["a|b"], [["<x>_1 & 2%"]])
    assert table.markdown().splitlines()[::2] == [r"| a\|b |", r"| \<x>_1 & 2% |"]
    assert r"\_1 \& 2\%" in table.latex()


def trials(folder):
    paths = sorted(Path(folder, "trials").glob("*/"), key=lambda path: int(path.name))
    return list(map(Trial.read, paths))


def test_the_best_trial_becomes_the_run_and_more_trials_continue(data, capsys):
    words = "tune", data, "--model", "gcn", "--epochs", 12, "--workers", 1
    assert command(*words, "--out", "t", "--trials", 1) == 0
    assert trials("t")[0].settings == {}
    assert command(*words, "--out", "t", "--trials", 13) == 0
    found, run = trials("t"), coface.load("t")
    assert {trial.state for trial in found} == {"complete", "pruned"}
    assert min(len(trial.curve) for trial in found) < 12
    best = json.loads(Path("t/trials/best.json").read_text())
    scores = [trial.score for trial in found if trial.score is not None]
    assert run.metrics["validation"]["accuracy"] == best["score"] == max(scores)
    assert best["trial"] > 0
    assert len(list(Path("t/trials").rglob("*.safetensors"))) == 1
    direct = coface.train(data, "direct", "gcn", epochs=12, progress=False, **best["settings"])
    assert direct.metrics["test"] == run.metrics["test"]
    assert "--set " in capsys.readouterr().out
    assert command("predict", "t", data, "--out", "p.csv") == 0
    assert command(*words, "--out", "direct") == command(*words, "--out", "t", "--seed", 1) == 1


def test_a_backbone_of_your_own_has_a_space_and_yours_replaces_it(data):
    file_with(Path("own.py"), BACKBONE)
    space = {"hops": "5:9", "optimiser": "adam,adamw", "max_rank": [2, 99]}
    with pytest.warns(UserWarning, match="trials failed"):
        coface.tune(data, "t", "own.py:Own", trials=6, space=space, epochs=1, width=8, **ALONE)
    settings = trials("t")[1].settings
    assert {"gate", "kind", "dropout", "share", "learning_rate"} <= settings.keys()
    assert {"name", "width"}.isdisjoint(settings)
    assert 5 <= settings["hops"] <= 9


@pytest.mark.parametrize("name", GENERAL)
def test_both_ends_of_each_model_s_space_can_be_built(name):
    prepared = coface.prepare(arrays(y=CLASSES), name)
    space = spaces.default_space(prepared.experiment, prepared.model.problem)
    assert {"learning_rate", "width"} <= spaces.distributions(space).keys()
    for end in (0, -1):
        settings = {key: values[end] for key, values in space.items()}
        recipe = prepared.experiment.create(
            name, "tuned", {}, vars(prepared.experiment.config) | settings
        )
        assert recipe.build(prepared.model.problem) is not None
