"""TopoBench's baselines in TopoBench and in coface, in turns and on one thread.

Both sides get the settings of the paper's table. TopoBench runs with an allocator that keeps freed
memory, as coface does, and its epochs also as shipped. An epoch is the training pass. A cell
is a whole command, from raw files to the scores of five splits.
"""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
import time
import warnings
from pathlib import Path
from typing import Any

from common import ALLOCATOR, COFACE, RESULTS, command, metrics, record

import coface
from coface.reports import Findings
from coface.studies.topobench import paper_data, protocol

#: Each model's config in TopoBench, and its name for the depth.
MODELS = {
    "gin": ("graph/gin", "num_layers"),
    "gat": ("graph/gat", "num_layers"),
    "scn": ("simplicial/scn", "n_layers"),
    "sccnn": ("simplicial/sccnn_custom", "n_layers"),
    "san": ("simplicial/san", "n_layers"),
    "cwn": ("cell/cwn", "n_layers"),
    "cccn": ("cell/cccn", "n_layers"),
    "topotune": ("cell/topotune", "layers"),
    "allsettransformer": ("hypergraph/allsettransformer", "n_layers"),
    "edgnn": ("hypergraph/edgnn", "All_num_layers"),
    "unignn2": ("hypergraph/unignn2", "n_layers"),
}
#: Runs in TopoBench's own Python, and prints what its own timer took of each run.
THEIRS = """
import json, runpy
from lightning import Trainer
from topobench.callbacks.timer_callback import PipelineTimer

def report(timer, trainer, model):
    size = sum(weight.numel() for weight in model.parameters())
    print("\\nTIMED", json.dumps({"epochs": timer.sums["train_epoch"], "size": size}))

def test(*given, run=Trainer.test, **options):
    found = run(*given, **options)
    print("\\nTESTED", found[0]["test/accuracy"])
    return found

PipelineTimer.on_train_end, Trainer.test = report, test
runpy.run_module("topobench", run_name="__main__")
"""


def overrides(model: str, data: str) -> dict[str, Any]:
    """Return TopoBench's words for the options that coface trains with."""
    options, (config, depth) = protocol(model, data), MODELS[model]
    names = {
        "width": "model.feature_encoder.out_channels",
        "state_dropout": "model.feature_encoder.proj_dropout",
        "layers": f"model.backbone.{depth}",
        "learning_rate": "optimizer.parameters.lr",
        "batch_size": "dataset.dataloader_params.batch_size",
        "signed": "transforms.graph2simplicial_lifting.signed",
        "epochs": "trainer.max_epochs",
        "validate_every": "trainer.check_val_every_n_epoch",
    }
    found = {"model": config, "dataset": f"graph/{data}", "logger": "csv"}
    found |= {"trainer.accelerator": "cpu", "trainer.devices": 1}
    found |= {"++dataset.parameters.max_dim_if_lifted": 2, "callbacks.early_stopping.patience": 10}
    if "pass_down" in options:
        found["model.readout.readout_name"] = "NoReadOut"
    if config.startswith("cell"):
        found["transforms.graph2cell_lifting.max_cell_length"] = 10
    return found | {name: options[key] for key, name in names.items() if key in options}


def topobench(
    given: argparse.Namespace, settings: dict[str, Any], *flags: str, as_shipped: bool = False
) -> list[Any]:
    """Run TopoBench, and return each run's epoch times, parameter count and any test accuracy."""
    words = [given.python, "-c", THEIRS, *flags, *(f"{k}={v}" for k, v in settings.items())]
    environment = os.environ | ({} if as_shipped else ALLOCATOR)
    printed = subprocess.check_output(
        words, cwd=given.topobench, env=environment, text=True
    ).splitlines()
    runs: list[Any] = []
    for word, _, rest in (line.partition(" ") for line in printed):
        if word == "TIMED":
            runs.append(json.loads(rest))
        elif word == "TESTED":
            runs[-1]["accuracy"] = float(rest)
    return runs


def epoch(given: argparse.Namespace, model: str) -> dict[str, Any]:
    """Return both sides' median epoch, without the first, and parameter count."""
    short = {"trainer.max_epochs": given.epochs, "test": False}
    (theirs,) = topobench(given, overrides(model, given.data) | short)
    (shipped,) = topobench(given, overrides(model, given.data) | short, as_shipped=True)
    options = protocol(model, given.data) | {"epochs": given.epochs, "threads": 1, "device": "cpu"}
    with tempfile.TemporaryDirectory() as out, warnings.catch_warnings(action="ignore"):
        run = coface.train(paper_data(given.data), out, model, preset="published", **options)
        ours = run.metrics
    return {
        "TopoBench": statistics.median(theirs["epochs"][1:]),
        "TopoBench as shipped": statistics.median(shipped["epochs"][1:]),
        "coface": statistics.median(ours["history"]["train_seconds"][1:]),
        "parameters": [theirs["size"], ours["parameters"]],
    }


def cell(given: argparse.Namespace, model: str) -> dict[str, Any]:
    """Return both sides' seconds, epochs and accuracy. Neither finds the data read or lifted."""
    with tempfile.TemporaryDirectory() as scratch:
        raw = Path("graph", "TUDataset", given.data, "raw")
        Path(scratch, raw).parent.mkdir(parents=True)
        Path(scratch, raw).symlink_to(given.topobench / "datasets" / raw)
        settings = overrides(model, given.data) | {"paths.data_dir": scratch}
        settings |= {"dataset.split_params.data_seed": "0,3,5,7,9"}
        start = time.perf_counter()
        runs = topobench(given, settings, "--multirun")
        theirs, out = time.perf_counter() - start, Path(scratch, "study")
        ours = command(
            *(*COFACE, "study", "topobench", "--out", out, "--workers", 1, "--device", "cpu"),
            *("--set", f"models={model}", f"data={given.data}", "presets=published"),
            COFACE_CACHE=scratch,
        )
        assert not Findings.read(out).problems
        own = [metrics(run) for run in out.glob("runs/*/run")]
    return {
        "TopoBench": theirs,
        "coface": ours["seconds"],
        "epochs": [sum(len(run["epochs"]) for run in runs), sum(run["epochs"] for run in own)],
        "accuracy": [
            statistics.mean(run["accuracy"] for run in runs),
            statistics.mean(run["test"]["accuracy"] for run in own),
        ],
    }


if __name__ == "__main__":
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("--topobench", type=Path, required=True, help="a checkout of TopoBench")
    arguments.add_argument("--python", type=Path, required=True, help="the Python that it runs in")
    arguments.add_argument("--data", default="PROTEINS", choices=["MUTAG", "PROTEINS", "NCI1"])
    arguments.add_argument("--epochs", type=int, default=12)
    arguments.add_argument("--cell", action="store_true", help="time whole cells, not epochs")
    arguments.add_argument("models", nargs="*", default=list(MODELS))
    given, file = arguments.parse_args(), RESULTS / "baselines.json"
    results = json.loads(file.read_text()) if file.exists() else {"epoch": {}, "cell": {}}
    measure = cell if given.cell else epoch
    for name in given.models:
        results[measure.__name__][f"{name}, {given.data}"] = found = measure(given, name)
        print(name, found, flush=True)
        record("baselines", results)
