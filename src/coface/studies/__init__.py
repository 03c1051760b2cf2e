"""Experiments that consist of many runs, and the runner that executes them."""

from coface.studies.tdl import challenge

__all__ = ["challenge"]
