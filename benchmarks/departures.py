"""What each departure of a tuned preset gains: short runs with one of them undone."""

from functools import partial

from common import HEAVY, HUBS, metrics, parser, record, run_all

import coface

EPOCHS = 12
AIRTNN = ("airtnn", "airtnn-laplacian")
EVERY = (*AIRTNN, "biscnn", "polynormer")
#: The settings that undo each departure, and the models that have it.
UNDO = {
    "none": ({}, EVERY),
    "normalised shifts": ({"normalise": False}, (*AIRTNN, "biscnn")),
    "context encoder": ({"encoder": "graph_norm"}, EVERY),
    "clique lifting": ({"lifting": "cycle"}, AIRTNN),
    "degree input": ({"structure": "none"}, EVERY),
    "weight averaging": ({"averaging": 0}, EVERY),
    "noise power per complex": ({"power_over": "batch"}, ("airtnn",)),
    "less dropout": ({"dropout": 0.3, "in_dropout": 0.15}, ("polynormer",)),
    "residual wrapper": ({"wrapper": "none"}, ("polynormer",)),
}

if __name__ == "__main__":
    args = parser(__doc__).parse_args()
    keys = [(n, m, s) for n, (_, models) in UNDO.items() for m in models for s in (HUBS, HEAVY)]
    train = partial(coface.train, epochs=EPOCHS, progress=False)
    jobs = {
        (n, m, s): partial(train, f"graphuniverse:{s}", args.out / n / m / s, m, **UNDO[n][0])
        for n, m, s in keys
    }
    run_all(jobs, args.workers)
    scores: dict = {}
    for name, model, setting in keys:
        accuracy = metrics(args.out / name / model / setting)["validation"]["accuracy"]
        scores.setdefault(name, {}).setdefault(model, {})[setting] = round(accuracy, 4)
    record("departures", scores)
