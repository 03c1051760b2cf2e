"""The belief network against Polynormer and GCN, on universes that nothing was tuned on."""

from functools import partial

from common import HUBS, metrics, parser, record, run_all

import coface
from coface import Universe

CASES = (
    (Universe(classes=12, features=8, seed=7), "h_hi__d_lo__pl_hi"),
    (Universe(classes=30, features=24, seed=1234), HUBS),
)
#: Only the belief network is cut short; its rivals train by the whole protocol.
MODELS = {"belief": {"preset": "small", "epochs": 15}, "polynormer": {}, "gcn": {}}


def run(universe: Universe, setting: str, folder: str, model: str) -> None:
    """Train one model on one setting."""
    coface.train(universe.load(setting), folder, model, progress=False, **MODELS[model])


if __name__ == "__main__":
    args = parser(__doc__).parse_args()
    folders = {(u, s, m): args.out / str(u.seed) / m for u, s in CASES for m in MODELS}
    run_all({key: partial(run, *key[:2], f, key[2]) for key, f in folders.items()}, args.workers)
    scores: dict = {}
    for (u, setting, model), folder in folders.items():
        row = f"{u.classes} classes, {u.features} features, seed {u.seed}, `{setting}`"
        scores.setdefault(row, {})[model] = round(metrics(folder)["test"]["accuracy"], 4)
    record("universes", scores)
