"""What the command sets for its whole process."""

import re
import sys

import pytest
from samples import python, slow


@pytest.mark.skipif(sys.platform != "linux", reason="torch has GNU OpenMP on Linux only")
@pytest.mark.parametrize(
    ("chosen", "spins"),
    [
        ({}, "10000"),
        slow({"OMP_WAIT_POLICY": "passive"}, "0"),
        slow({"GOMP_SPINCOUNT": "7"}, "7"),
    ],
)
def test_waiting_threads_soon_sleep_unless_the_user_has_chosen(chosen, spins):
    report = python("-m", "coface", "models", OMP_DISPLAY_ENV="verbose", **chosen).stderr
    assert set(re.findall(r"GOMP_SPINCOUNT = '(\d+)'", report)) == {spins}
