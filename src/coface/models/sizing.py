"""Find the width at which a model has a given number of parameters."""

import bisect
import functools
import re

from coface.models.config import ModelConfig
from coface.nn import Problem

#: How far the count may lie from the budget.
TOLERANCE = 0.1
MAX_PARAMETERS = 200_000_000
#: A model may refuse some widths, such as those that its heads do not divide.
_WIDTHS_TO_TRY = 64


def parse_count(text: str | int) -> int:
    """Read a number of parameters.

    Examples
    --------
    >>> parse_count("30k"), parse_count("1.5M"), parse_count("65,000")
    (30000, 1500000, 65000)
    """
    match = re.fullmatch(
        r"(\d{1,3}(?:[,_]\d{3})+|\d+(?:\.\d+)?) ?([km]?)", str(text).strip().lower()
    )
    scales = {"": 1, "k": 10**3, "m": 10**6}
    count = float(match[1].replace(",", "")) * scales[match[2]] if match else 0
    if not 1 <= count <= MAX_PARAMETERS:
        raise ValueError(
            f"Expected `params` such as 30k, at most {MAX_PARAMETERS:,}; got {text!r}."
        )
    return round(count)


def with_parameters(config: ModelConfig, problem: Problem, budget: int) -> ModelConfig:
    """Return the settings with the width whose parameter count is nearest to ``budget``.

    This builds models, and so draws random numbers.
    """

    @functools.cache
    def next_model(least: int) -> tuple[int, int]:
        """Return the parameters and the width of the narrowest model from ``least`` up."""
        for width in range(least, least + _WIDTHS_TO_TRY):
            try:
                model = config.widened(width, problem).build(problem)
            except (ValueError, AssertionError) as error:
                refusal = error
                continue
            return sum(weight.numel() for weight in model.parameters()), width
        raise refusal

    high = 2
    while next_model(high)[0] < budget and high < budget:
        high *= 2
    above = bisect.bisect_left(range(high + 1), budget, 1, key=lambda width: next_model(width)[0])
    candidates = next_model(max(1, above - 1)), next_model(above)
    count, width = min(candidates, key=lambda model: abs(model[0] - budget))
    if abs(count - budget) > TOLERANCE * budget:
        raise ValueError(
            f"No width gives {budget:,} parameters within {TOLERANCE:.0%}: the nearest is {width}, "
            f"with {count:,}. Change the number of layers too."
        )
    return config.widened(width, problem)
