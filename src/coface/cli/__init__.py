"""The ``coface`` command."""

import atexit
import gc
import io
import os
import sys
import warnings
from collections.abc import Sequence
from typing import Any

from cyclopts import CycloptsError

from coface.cli.commands import app

__all__ = ["main", "run"]
_EXPECTED = CycloptsError, ValueError, OSError, FloatingPointError, MemoryError


def _tell(kind: str, message: Any) -> None:
    print(f"coface: {kind}: {' '.join(str(message).split())}", file=sys.stderr)


def run() -> None:
    """Be the whole process, with settings that a library should not impose."""
    gc.set_threshold(100_000)  # Searching torch's objects for garbage would take half a second.
    atexit.register(gc.freeze)
    # A waiting thread of GNU OpenMP spins for milliseconds by default. On busy cores, it takes that
    # time from the thread that it waits for, in every kernel. Torch reads this as it loads.
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ.setdefault("GOMP_SPINCOUNT", "10000")
    if isinstance(sys.stdout, io.TextIOWrapper):  # A user's names need not fit the locale.
        sys.stdout.reconfigure(encoding="utf-8")
    main()


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command and exit. Bad input gets one line, unless ``COFACE_DEBUG`` is set."""
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_: _tell("warning", message)
            app(arguments, exit_on_error=False, print_error=False)
    except KeyboardInterrupt:
        _tell("interrupted", "repeat the command to continue.")
        sys.exit(130)
    except Exception as error:
        # Torch's error goes by its name, because importing torch would slow `--help`.
        is_expected = isinstance(error, _EXPECTED) or type(error).__name__ == "OutOfMemoryError"
        if not is_expected or os.environ.get("COFACE_DEBUG"):
            raise
        _tell("error", str(error) or type(error).__name__)
        sys.exit(2 if isinstance(error, CycloptsError) else 1)
