"""Whole commands on one thread: start-up and prediction."""

import itertools
import statistics
from functools import partial
from pathlib import Path
from typing import Any

from common import COFACE, HEAVY, command, record_parts, seconds

import coface
from coface.models import MODELS

ONE_THREAD = "--threads", 1


def start_up(folder: Path) -> dict[str, Any]:
    """Time commands that have almost nothing to do."""
    run = coface.train("MUTAG", folder / "first", "gcn", epochs=1, progress=False).folder
    works = {
        "coface --help": (*COFACE, "--help"),
        "import torch": ("-c", "import torch"),
        "coface predict": (*COFACE, "predict", run, "MUTAG", *ONE_THREAD, "--out", run / "p.csv"),
        "coface report": (*COFACE, "report", run),
    }
    # The first round loads the kernels. `command`'s own seconds leave out its launcher.
    rounds = [{name: command(*given) for name, given in works.items()} for _ in range(4)][1:]
    return {name: statistics.median(took[name]["seconds"] for took in rounds) for name in works}


def compilation(folder: Path) -> dict[str, Any]:
    """Train on seven graphs, with an empty cache of kernels and then with a full one."""
    coface.Universe(graphs=7).load(HEAVY)
    models = "belief", "airtnn", "airtnn-laplacian", "biscnn", "polynormer", "gcn", "mpsn"
    found: dict[str, Any] = {name: {} for name in models}
    for name, start in itertools.product(models, ("cold", "warm")):
        found[name][start] = command(
            *(*COFACE, "train", f"graphuniverse:{HEAVY}", "--graphs", 7, "--epochs", 1),
            *(*ONE_THREAD, "--model", name, "--out", folder / f"{name}-{start}"),
            NUMBA_CACHE_DIR=str(folder / f"kernels-{name}"),
        )["seconds"]
    return found


def predictions(folder: Path) -> dict[str, Any]:
    """Predict the classes of 1,000 graphs' nodes, and of 4,110 molecules."""
    found: dict[str, Any] = {}
    for name, preset in [(n, preset) for n, kind in MODELS.items() for preset in kind.presets]:
        if preset in MODELS[name].training:  # The paper's models for a single graph.
            continue
        times = found[f"{name} {preset}"] = {}
        for data in (f"graphuniverse:{HEAVY}", "NCI1"):
            out = folder / f"{name}-{preset}-{data[:4]}"
            few = coface.read(data, graphs=None if data == "NCI1" else 40)
            run = coface.train(few, out, name, preset=preset, epochs=1, progress=False)
            times[data] = {"Python": seconds(partial(run.predict, data), 1, 0)}
            arguments = *COFACE, "predict", out, data, *ONE_THREAD, "--out", out / "p.csv"
            times[data]["command"] = command(*arguments)["seconds"]
    return found


if __name__ == "__main__":
    record_parts("commands", start_up, compilation, predictions)
