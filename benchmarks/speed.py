"""An epoch of each entry to the challenge, on one thread, beside its dense products alone."""

import json
import resource
import statistics
import sys
import tempfile

import torch
from common import HEAVY, LIGHT, gflops, launch, record
from torch.utils.flop_counter import FlopCounterMode

import coface
from coface.data import split_and_code

MODELS = "airtnn", "airtnn-laplacian", "biscnn", "gcn", "polynormer", "mpsn", "belief"


def train(model: str, preset: str, setting: str) -> dict[str, float]:
    """Train in this process. Return the median epoch and step after the first epoch, and more."""
    epochs, before = 3 if model in ("mpsn", "belief") else 6, gflops()
    with tempfile.TemporaryDirectory() as folder:
        run = coface.train(f"graphuniverse:{setting}", folder, model, preset=preset, epochs=epochs)
        history = run.metrics["history"]
    peak, speed = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, (before + gflops()) / 2
    graphs = run.read(f"graphuniverse:{setting}")
    data, split, _ = split_and_code(graphs, run.coding.task, run.experiment.config.rule)
    # The products of one batch, scaled to the mean batch by their numbers of cells.
    batches = list(data.batches(split.train, 16, None, run.device))
    with coface.ops.backend("plain"), FlopCounterMode(display=False) as counter:
        run.model(batches[0]).sum().backward()
    ranks = run.experiment.config.ranks
    cells = [sum(batch.domain.num_cells[:ranks]) for batch in batches]
    return {
        "seconds": statistics.median(history["seconds"][1:]),
        "step": statistics.median(history["train_seconds"][1:]) / len(batches),
        "products": counter.get_total_flops() * statistics.mean(cells) / cells[0] / speed / 1e9,
        "peak_mb": peak // 1024,
    }


def faster_of_two(model: str, setting: str) -> dict[str, float]:
    """Call `train` twice, each time in a process whose memory is that run's alone."""
    preset = "small" if model == "belief" else "published"
    rounds = (json.loads(launch(__file__, model, preset, setting)[0]) for _ in range(2))
    return min(rounds, key=lambda found: found["seconds"])


if __name__ == "__main__":
    torch.set_num_threads(1)
    if sys.argv[1:]:
        print(json.dumps(train(*sys.argv[1:])))
    else:
        record("speed", {m: [faster_of_two(m, s) for s in (HEAVY, LIGHT)] for m in MODELS})
