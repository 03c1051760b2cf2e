"""Run the command line as ``python -m coface``."""

from coface.cli import run

run()
