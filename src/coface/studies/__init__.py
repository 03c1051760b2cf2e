"""Experiments that consist of many runs, and the runner that executes them."""

from coface.studies.catalogue import STUDIES, study
from coface.studies.tdl import challenge

__all__ = ["STUDIES", "challenge", "study"]
