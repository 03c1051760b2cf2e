"""Fast topological deep learning: lift graphs to complexes, train on them, and benchmark.

Names load at their first use, so that importing coface does not import torch.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from coface.complexes import (
        Batch,
        Complex,
        Hypergraph,
        Signal,
        betti_numbers,
        from_cells,
        from_hyperedges,
        hodge,
        spectrum,
    )
    from coface.data import Graphs, Universe
    from coface.data.readers import read
    from coface.jobs import screen
    from coface.liftings import Lifting, lift, lift_features, lift_points
    from coface.models import (
        GCN,
        MPSN,
        AirTNN,
        BeliefNetwork,
        BiSCNN,
        Polynormer,
        RingNetwork,
        configure,
    )
    from coface.nn import Channel, Problem
    from coface.reports import explain, report
    from coface.runs import Ensemble, Prepared, Repeats, Run, load, prepare
    from coface.search import compare, cross_validate, train, tune
    from coface.studies import challenge, study

__all__ = [
    "GCN",
    "MPSN",
    "AirTNN",
    "Batch",
    "BeliefNetwork",
    "BiSCNN",
    "Channel",
    "Complex",
    "Ensemble",
    "Graphs",
    "Hypergraph",
    "Lifting",
    "Polynormer",
    "Prepared",
    "Problem",
    "Repeats",
    "RingNetwork",
    "Run",
    "Signal",
    "Universe",
    "betti_numbers",
    "challenge",
    "compare",
    "configure",
    "cross_validate",
    "explain",
    "from_cells",
    "from_hyperedges",
    "hodge",
    "lift",
    "lift_features",
    "lift_points",
    "load",
    "prepare",
    "read",
    "report",
    "screen",
    "spectrum",
    "study",
    "train",
    "tune",
]

#: In the order of the layers, so that a name loads no more than it needs.
_PACKAGES = (
    *("ops", "complexes", "liftings", "tasks", "nn", "models", "data", "data.readers", "training"),
    *("runs", "jobs", "search", "reports", "studies", "interop", "testing"),
)


def __getattr__(name: str) -> Any:
    if name in _PACKAGES:
        return importlib.import_module(f"coface.{name}")
    for package in _PACKAGES if name in __all__ else ():
        module = importlib.import_module(f"coface.{package}")
        if name in module.__all__:
            return globals().setdefault(name, getattr(module, name))
    raise AttributeError(f"module 'coface' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
