"""Checks of architecture arguments, with messages that say what was expected."""

import math
from collections.abc import Sequence
from numbers import Integral, Real


def at_least(lowest: int, **values: object) -> None:
    """Require each named value to be an integer of ``lowest`` or more."""
    for name, value in values.items():
        if isinstance(value, bool) or not isinstance(value, Integral) or value < lowest:
            raise ValueError(f"Expected `{name}` to be an integer >= {lowest}, got {value!r}.")


def within(low: float, high: float, **values: object) -> None:
    """Require each named value to be a finite number with ``low <= value < high``."""
    for name, value in values.items():
        if (
            not isinstance(value, Real)
            or not math.isfinite(value)
            or not low <= float(value) < high
        ):
            raise ValueError(f"Expected `{name}` to be finite, in [{low}, {high}); got {value!r}.")


def one_of(choices: Sequence[object], **values: object) -> None:
    """Require each named value to be among ``choices``."""
    for name, value in values.items():
        if value not in choices:
            listed = ", ".join(map(repr, choices))
            raise ValueError(f"Expected `{name}` to be one of {listed}; got {value!r}.")
