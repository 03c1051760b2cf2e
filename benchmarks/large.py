"""Large graphs: the memory of whole commands, an epoch beside PyG's, and models of cells.

The graphs are generated, with ten classes, and half of each node's edges stay within its class.
"""

import argparse
import json
import statistics
import subprocess
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from common import ALLOCATOR, COFACE, RESULTS, command, metrics, record

import coface
from coface.models import MODELS

CLASSES, FEATURES, EDGES_PER_NODE = 10, 100, 10


def generated(nodes: int, folder: Path) -> Path:
    """Write a graph whose own features tell little. A tenth of its nodes are for training."""
    if (file := folder / f"graph-{nodes}.npz").exists():
        return file
    random, count = np.random.default_rng(0), EDGES_PER_NODE * nodes
    y = np.arange(nodes) % CLASSES
    first, second = random.integers(nodes, size=(2, count))
    second = np.where(random.random(count) < 0.5, second - y[second] + y[first], second)
    x = random.standard_normal((nodes, FEATURES), np.float32)
    x += 0.1 * random.standard_normal((CLASSES, FEATURES), np.float32)[y]
    part = random.integers(10, size=nodes)
    masks = {"train_mask": part == 0, "val_mask": part == 1, "test_mask": part > 1}
    folder.mkdir(parents=True, exist_ok=True)
    np.savez(file, x=x, y=y, edge_index=np.stack([first, second]), **masks)
    return file


def commands(given: argparse.Namespace) -> dict[str, Any]:
    """Train for an epoch and predict, on five million nodes."""
    file, found = generated(5_000_000, given.out), {}
    for model in ("auto", "gcn"):
        run, table = given.out / model, given.out / "predictions.csv"
        found[model] = {
            "train": command(*COFACE, "train", file, "--model", model, "--epochs", 1, "--out", run),
            "predict": command(*COFACE, "predict", run, file, "--out", table),
            "accuracy": metrics(run)["test"]["accuracy"],
        }
    return found


def epoch(given: argparse.Namespace) -> dict[str, Any]:
    """Return the median of three epochs on half a million nodes, after a first."""
    file = generated(500_000, given.out)
    settings = [f"{name}={value}" for name, value in ALLOCATOR.items()]
    script, found = Path(__file__).with_name("pyg_sampling.py"), {}
    for model in ("graphsage", "residual", "gcn"):
        printed = subprocess.check_output(["env", *settings, given.python, script, file, model])
        found[model] = {"PyG": statistics.median(json.loads(printed)[1:])}
        run = coface.train(
            file, given.out / f"{model}-epoch", model, epochs=4, threads=1, device="cpu"
        )
        found[model]["coface"] = statistics.median(run.metrics["history"]["train_seconds"][1:])
    return found


def tolokers(given: argparse.Namespace) -> dict[str, float]:
    """Return the seconds of each model's second epoch, with its validation, on one thread."""
    found = {}
    for model in (name for name, entry in MODELS.items() if not entry.needs_known_values):
        with warnings.catch_warnings(action="ignore"):
            out = given.out / f"tolokers-{model}"
            run = coface.train("tolokers", out, model, epochs=2, threads=1, progress=False)
        found[model] = run.metrics["history"]["seconds"][1]
        print(model, found[model], flush=True)
    return found


if __name__ == "__main__":
    parts = {part.__name__: part for part in (commands, epoch, tolokers)}
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("--out", type=Path, required=True, help="a new folder, with 6 GB free")
    arguments.add_argument("--python", type=Path, help="for epoch: a Python with pyg_lib")
    arguments.add_argument("parts", nargs="*", default=list(parts))
    given, file = arguments.parse_args(), RESULTS / "large.json"
    results = json.loads(file.read_text()) if file.exists() else {}
    for name in given.parts:
        results[name] = parts[name](given)
        print(name, results[name], flush=True)
        record("large", results)
