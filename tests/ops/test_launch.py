"""A kernel runs on one thread or on several."""

import numba
import numpy as np
import pytest

from coface.ops._compiler import launch

pytestmark = pytest.mark.skipif(numba.config.NUMBA_NUM_THREADS < 2, reason="needs two cores")


def test_one_compilation_serves_any_number_of_threads(monkeypatch):
    @launch.Kernel
    def count(part, parts, lanes, out):
        out[part] += parts * lanes

    alone, together = np.zeros(2), np.zeros(2)
    count(1, 8, alone)
    monkeypatch.setattr(launch, "compiled", None)
    count(2, 8, together)
    assert (alone.tolist(), together.tolist()) == ([8, 0], [16, 16])


@pytest.mark.parametrize("parts", [1, 2])
def test_an_exception_on_any_thread_reaches_the_caller(parts):
    @launch.Kernel
    def fill(part, parts, lanes, first, *arrays):
        arrays[first + part][0] = 1

    arrays = np.zeros(1), np.zeros(1)
    fill(parts, 8, 0, *arrays)
    assert np.sum(arrays) == parts
    with pytest.raises(RuntimeError, match="kernel fill raised"):
        fill(parts, 8, 3 - parts, *arrays)  # The last part alone asks for a third array.
