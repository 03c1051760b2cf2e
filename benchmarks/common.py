"""What the benchmark scripts share."""

import argparse
import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from coface.studies.jobs import Job
from coface.studies.runner import Runner

RESULTS = Path(__file__).parent / "results"
HEAVY, LIGHT, HUBS = "h_hi__d_hi__pl_lo", "h_mid__d_lo__pl_hi", "h_lo__d_hi__pl_lo"


def parser(description: str | None) -> argparse.ArgumentParser:
    """Return a parser with the options of every script that trains."""
    options = argparse.ArgumentParser(description=description)
    options.add_argument("--out", type=Path, required=True, help="the folder for the runs")
    options.add_argument("--workers", type=int, help="by default one per core")
    return options


def run_all(jobs: Mapping[Any, Callable[[], Any]], workers: int | None) -> None:
    """Run jobs on one thread each, and say how each ended."""
    wrapped = {key: Job(lambda *_, work=work: work(), Path()) for key, work in jobs.items()}
    with Runner(workers, device="cpu") as runner:
        for key, error in runner.run(wrapped):
            print(key, error or "done", flush=True)


def metrics(folder: Path) -> dict[str, Any]:
    """Return a run's metrics."""
    return json.loads((folder / "metrics.json").read_text())


def record(name: str, content: Any) -> None:
    """Write ``results/NAME.json``."""
    RESULTS.mkdir(exist_ok=True)
    (RESULTS / f"{name}.json").write_text(json.dumps(content, indent=1) + "\n")
