"""Lift graphs to complexes, and node features to cells."""

from coface.liftings.features import lift_features
from coface.liftings.lifting import Lifting, LiftingName, lift

__all__ = ["Lifting", "LiftingName", "lift", "lift_features"]
