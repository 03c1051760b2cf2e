"""Train, store, evaluate and apply models."""

from coface.training.cross_validation import cross_validate
from coface.training.experiment import Experiment
from coface.training.loop import fit
from coface.training.predictions import Predictions
from coface.training.run import Run
from coface.training.settings import TrainConfig
from coface.training.trainer import train

load = Run.load

__all__ = [
    "Experiment",
    "Predictions",
    "Run",
    "TrainConfig",
    "cross_validate",
    "fit",
    "load",
    "train",
]
