"""Train two models on a small part of the challenge, and write a report that compares them."""

import coface
from coface import ops

SMALL = {
    "tasks": ["community_detection"],
    "settings": ["h_lo__d_hi__pl_lo", "h_hi__d_hi__pl_lo"],
    "seeds": [42],
    "universe": coface.Universe(graphs=70),
    "epochs": 8,
}

with ops.backend("plain"):  # So short a run would not repay compiling kernels or starting workers.
    for model, preset in (("gcn", "tuned"), ("belief", "small")):
        grid = coface.challenge(
            f"runs/demo/{model}", model, preset=preset, workers=1, threads=2, **SMALL
        )
        print(f"{grid.name}: test accuracy {grid.standing('community_detection').score:.3f}")
print(f"Open {coface.report('runs/demo')}.")
