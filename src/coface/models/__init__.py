"""The backbones, each with its settings and presets."""

from coface.models.airtnn import AirTNN
from coface.models.belief import BeliefNetwork
from coface.models.biscnn import BiSCNN
from coface.models.catalogue import MODELS, configure
from coface.models.config import ModelConfig
from coface.models.gcn import GCN
from coface.models.mpsn import MPSN
from coface.models.polynormer import Polynormer

__all__ = [
    "GCN",
    "MODELS",
    "MPSN",
    "AirTNN",
    "BeliefNetwork",
    "BiSCNN",
    "ModelConfig",
    "Polynormer",
    "configure",
]
