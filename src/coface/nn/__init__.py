"""Layers, the wireless channel, and the encoders and readouts around a backbone."""

from coface.nn.channel import Channel
from coface.nn.encoders import ContextEncoder, GraphNormEncoder, Structure, node_inputs
from coface.nn.layers import LayerNorm, Linear
from coface.nn.network import Level, Network, Predictor, Problem

__all__ = [
    "Channel",
    "ContextEncoder",
    "GraphNormEncoder",
    "LayerNorm",
    "Level",
    "Linear",
    "Network",
    "Predictor",
    "Problem",
    "Structure",
    "node_inputs",
]
