"""A slice of the grid from generated graphs to results, in TopoBench and in coface.

It is GCN on community detection, on the heavy and the light setting, with seeds 42 and 43, and
each run tested on both. Each side runs as its users run it. A first pass of one epoch, with
``--generate``, makes the graphs.
"""

import argparse
import json
import subprocess
import tempfile
import time
from pathlib import Path

from common import HEAVY, LIGHT, command, record

from coface.reports import Grid

#: Runs in TopoBench's own Python, in its challenge's folder.
THEIRS = f"""
import json, sys, utils
chosen = [s for s in utils.iter_challenge_settings() if s.run_slug in {(HEAVY, LIGHT)}]
utils.iter_challenge_settings, utils.MAX_EPOCHS = lambda: iter(chosen), int(sys.argv[1])
mode = "community_detection", "slice", "dataset=graph/graphuniverse_inductive", []
runs, _ = utils.run_challenge_grid(
    model_config="graph/gcn", experiment_modes=[mode], train_seeds=(42, 43), quiet=True,
    extra_overrides=["trainer.accelerator=cpu", "trainer.devices=1"],
)
print(json.dumps([run["test_best_rerun_accuracy"] for run in runs]))
"""


def topobench(python: Path, checkout: Path, epochs: int) -> dict[str, object]:
    """Time TopoBench."""
    start, folder = time.perf_counter(), checkout / "2026_tdl_challenge"
    printed = subprocess.check_output([python, "-c", THEIRS, str(epochs)], cwd=folder, text=True)
    scores = next(line for line in reversed(printed.splitlines()) if line.startswith("[0."))
    return {"seconds": time.perf_counter() - start, "accuracy": json.loads(scores)}


def coface(epochs: int) -> dict[str, object]:
    """Time coface."""
    with tempfile.TemporaryDirectory() as out:
        took = command(
            *("-m", "coface", "challenge", "--model", "gcn", "--preset", "published", "--out", out),
            *("--tasks", "community_detection", "--settings", HEAVY, LIGHT),
            *("--seeds", 42, 43, "--epochs", epochs),
        )
        scores = [run["test_best_rerun_accuracy"] for run in Grid.read(out).runs]
    return {"seconds": took["seconds"], "accuracy": scores}


if __name__ == "__main__":
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--topobench", type=Path, required=True, help="a checkout of TopoBench")
    options.add_argument("--python", type=Path, required=True, help="the Python that it runs in")
    options.add_argument(
        "--generate", action="store_true", help="make the first pass, and no other"
    )
    given = options.parse_args()
    epochs = 1 if given.generate else 500
    found = {
        "TopoBench": topobench(given.python, given.topobench, epochs),
        "coface": coface(epochs),
    }
    print(found)
    if not given.generate:
        record("slice", found)
