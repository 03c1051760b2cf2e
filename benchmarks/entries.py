"""An entry to the challenge in TopoBench and in coface, in turns, on community detection.

``--topobench`` is a checkout of that entry's pull request. The first call generates and lifts the
graphs, before anything is timed. An epoch is the training pass on one thread. A slice is four whole
runs, from cached graphs to results, with each side used as its users use it.
"""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
from common import ALLOCATOR, COFACE, HEAVY, LIGHT, RESULTS, command, record

import coface
from coface.reports import Grid

CONFIGS = {
    "gcn": "graph/gcn",
    "polynormer": "graph/polynormer",
    "airtnn": "cell/airtnn",
    "airtnn-laplacian": "cell/airtnn",
    "biscnn": "simplicial/biscnn",
    "mpsn": "simplicial/mpsn",
}
SETTINGS, SEEDS = (HEAVY, LIGHT), (42, 43)
#: Runs in TopoBench's own Python, in its challenge's folder, and prints each run's history.
THEIRS = """
import json, os, sys, time, utils
from topobench.callbacks.timer_callback import PipelineTimer

config, settings, seeds, epochs = json.loads(sys.argv[1])
chosen = [s for s in utils.iter_challenge_settings() if s.run_slug in settings]
utils.iter_challenge_settings, history = lambda: iter(chosen), []

def begin(timer, trainer, model, theirs=PipelineTimer.on_train_epoch_start):
    history.append({"start": time.perf_counter()})
    theirs(timer, trainer, model)

def after_step(timer, *given, theirs=PipelineTimer.on_train_batch_end, **options):
    theirs(timer, *given, **options)
    history[-1]["train_seconds"] = time.perf_counter() - history[-1]["start"]

def end(timer, trainer, model):
    history[-1]["seconds"] = time.perf_counter() - history[-1]["start"]
    history[-1]["accuracy"] = float(trainer.callback_metrics["val/accuracy"])
    if len(history) == epochs:
        report(timer, trainer, model)
        os._exit(0)

def report(timer, trainer, model):
    print("\\nTRAINED", json.dumps(history), file=sys.__stdout__, flush=True)
    history.clear()

PipelineTimer.on_train_epoch_start, PipelineTimer.on_train_batch_end = begin, after_step
PipelineTimer.on_train_epoch_end, PipelineTimer.on_train_end = end, report
mode = "community_detection", "slice", "dataset=graph/graphuniverse_inductive", []
unlogged = "~logger.wandb", "~callbacks.learning_rate_monitor"
runs, _ = utils.run_challenge_grid(
    model_config=config, experiment_modes=[mode], train_seeds=seeds, quiet=True,
    extra_overrides=["trainer.accelerator=cpu", "trainer.devices=1", *unlogged],
)
print("\\nTESTED", json.dumps([run["test_best_rerun_accuracy"] for run in runs]))
"""


def topobench(given: argparse.Namespace, *job: Any, **environment: str) -> dict[str, list[Any]]:
    """Run some settings and seeds, or some epochs of the first. Return what `THEIRS` prints."""
    printed = subprocess.check_output(
        [given.python, "-c", THEIRS, json.dumps([CONFIGS[given.model], *job])],
        cwd=given.topobench / "2026_tdl_challenge",
        env=os.environ | environment,
        text=True,
    )
    found: dict[str, list[Any]] = {"TRAINED": [], "TESTED": []}
    for word, _, rest in (line.partition(" ") for line in printed.splitlines()):
        if word in found:
            found[word].append(json.loads(rest))
    return found


def train(model: str, preset: str, setting: str, epochs: int) -> dict[str, Any]:
    """Return the history of a run of ours on one thread."""
    options = {"preset": preset, "epochs": epochs, "seed": SEEDS[0], "threads": 1, "device": "cpu"}
    with tempfile.TemporaryDirectory() as out:
        return coface.train(f"graphuniverse:{setting}", out, model, **options).metrics["history"]


def epoch(given: argparse.Namespace, setting: str) -> dict[str, float]:
    """Return the median training pass, without the first."""
    found = {}
    for name, environment in (("TopoBench as shipped", {}), ("TopoBench", ALLOCATOR)):
        (run,) = topobench(given, [setting], SEEDS[:1], given.epochs, **environment)["TRAINED"]
        found[name] = statistics.median(epoch["train_seconds"] for epoch in run[1:])
    ours = train(given.model, "published", setting, 2 * given.epochs)
    return found | {"coface": statistics.median(ours["train_seconds"][1:])}


def race(given: argparse.Namespace, setting: str, theirs: list[Any]) -> dict[str, Any]:
    """Return the seconds to a run's best validation accuracy, and ours with the tuned preset."""
    best = int(np.argmax([epoch["accuracy"] for epoch in theirs]))
    train(given.model, "tuned", setting, 1)  # Loads the kernels.
    ours, goal = train(given.model, "tuned", setting, 8), theirs[best]["accuracy"]
    reached = np.flatnonzero(np.array(ours["score"]) >= goal)
    return {
        "accuracy": goal,
        "TopoBench": sum(epoch["seconds"] for epoch in theirs[: best + 1]),
        "coface": sum(ours["seconds"][: reached[0] + 1]) if len(reached) else None,
    }


def our_grid(model: str, *options: Any) -> tuple[float, list[float]]:
    """Return the seconds and the test accuracies of our side of the slice."""
    with tempfile.TemporaryDirectory() as out:
        took = command(
            *(*COFACE, "challenge", "--model", model, "--preset", "published", "--out", out),
            *("--tasks", "community_detection", "--settings", *SETTINGS, "--seeds", *SEEDS),
            *options,
        )
        return took["seconds"], [run["test_best_rerun_accuracy"] for run in Grid.read(out).runs]


def grid(given: argparse.Namespace) -> dict[str, Any]:
    """Return both sides' seconds and accuracies on the slice, and a `race` on each setting."""
    for setting in SETTINGS:
        topobench(given, [setting], SEEDS[:1], 1)
    our_grid(given.model, "--epochs", 1)
    start = time.perf_counter()
    theirs = topobench(given, SETTINGS, SEEDS, None)
    took, (seconds, scores) = time.perf_counter() - start, our_grid(given.model)
    light, heavy = theirs["TRAINED"][:: len(SEEDS)]
    return {
        "TopoBench": {"seconds": took, "accuracy": theirs["TESTED"][0]},
        "coface": {"seconds": seconds, "accuracy": scores},
        "races": [race(given, HEAVY, heavy), race(given, LIGHT, light)],
    }


if __name__ == "__main__":
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("--topobench", type=Path, required=True, help="a checkout of the entry")
    arguments.add_argument("--python", type=Path, required=True, help="the Python that it runs in")
    arguments.add_argument("--epochs", type=int, default=4)
    arguments.add_argument("--slice", action="store_true", help="time whole runs, not epochs")
    arguments.add_argument("model", choices=CONFIGS)
    given, file = arguments.parse_args(), RESULTS / "entries.json"
    found = grid(given) if given.slice else [epoch(given, setting) for setting in SETTINGS]
    print(given.model, found)
    results = json.loads(file.read_text()) if file.exists() else {"epoch": {}, "slice": {}}
    results["slice" if given.slice else "epoch"][given.model] = found
    record("entries", results)
