"""What each change of a tuned preset gains: short runs with one of them undone."""

from functools import partial

from common import metrics, parser, record, run_all

import coface

EPOCHS, SETTING = 8, "h_mid__d_hi__pl_lo"
AIRTNN = ("airtnn", "airtnn-laplacian")
EVERY = (*AIRTNN, "biscnn", "polynormer")
#: The settings that undo each change, and the models that have it.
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
    keys = [(name, model) for name, (_, models) in UNDO.items() for model in models]
    train = partial(coface.train, f"graphuniverse:{SETTING}", epochs=EPOCHS, progress=False)
    run_all(
        {(n, m): partial(train, args.out / n / m, m, **UNDO[n][0]) for n, m in keys}, args.workers
    )
    scores: dict = {}
    for name, model in keys:
        accuracy = metrics(args.out / name / model)["validation"]["accuracy"]
        scores.setdefault(name, {})[model] = round(accuracy, 4)
    record("changes", scores)
