"""A hash for the colours that cells get from their surroundings."""

import numpy as np
from numpy.typing import NDArray


def scrambled(numbers: NDArray) -> NDArray:
    """Apply the last steps of SplitMix64, which give unsigned integers an order like chance."""
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        numbers = (numbers ^ numbers >> np.uint64(shift)) * np.uint64(factor)
    return numbers ^ numbers >> np.uint64(31)
