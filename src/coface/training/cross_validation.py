"""Train on several splits or folds, and average their scores."""

import statistics
from collections.abc import Sequence
from inspect import signature
from pathlib import Path
from typing import Any

import numpy as np

from coface.data.readers import read
from coface.data.storage import FORMAT, write_json
from coface.training.experiment import check_names
from coface.training.folders import claim, has_more
from coface.training.run import METRICS
from coface.training.trainer import train


def cross_validate(
    data: Any,
    out: str | Path,
    model: str | None = None,
    *,
    splits: Sequence[int] | None = None,
    folds: int | None = None,
    **options: Any,
) -> dict[str, Any]:
    """Call `train` for each split, into ``out/split-K``; return the scores' means and deviations.

    ``splits`` defaults to all ``folds``, or else to all stored splits, or else to five seeded ones.
    """
    graphs = read(data, label=options.get("label", "label"), task=options.get("task"))
    out = Path(out)
    splits = sorted(set(range(folds or len(graphs.splits) or 5) if splits is None else splits))
    description = {"kind": "splits", "data": graphs.digest, "model": model, "splits": splits}
    known = signature(train).parameters
    check_names(model, {key: value for key, value in options.items() if key not in known})
    with claim(out, description, {"splits": has_more}):
        # Runs that exist go first: they refuse other settings before a new run can be mixed in.
        folders = {split: out / f"split-{split}" for split in splits}
        found = {
            split: train(graphs, folders[split], model, split=split, folds=folds, **options).metrics
            for split in sorted(splits, key=lambda split: not folders[split].exists())
        }
        runs = [found[split] for split in splits]
        scores = {n: np.array([run["test"][n] for run in runs], float) for n in runs[0]["test"]}
        summary = {
            "format": FORMAT,
            "test": {name: float(values.mean()) for name, values in scores.items()},
            "test_deviation": {
                name: float(values.std(ddof=1)) if len(runs) > 1 else None
                for name, values in scores.items()
            },
            "splits": splits,
            "diverged": [k for k in splits if found[k]["stopped"] == "diverged"],
            **{key: runs[0][key] for key in ("model", "task", "parameters", "label_inputs")},
            **{
                k: statistics.median(run[k] for run in runs)
                for k in ("epochs", "seconds_per_epoch")
            },
        }
        write_json(out / METRICS, summary)
    return summary
