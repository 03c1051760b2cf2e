"""Damaged files end in a result or a refusal, never in a crash, a hang or a full memory."""

import sys
from pathlib import Path

import pytest
from samples import python


@pytest.mark.skipif(sys.platform != "linux", reason="caps the memory through /proc")
@pytest.mark.parametrize("files", [500, pytest.param(10_000, marks=pytest.mark.slow)])
def test_damaged_files(files, tmp_path):
    done = python(Path(__file__).with_name("fuzz.py"), tmp_path, files)
    assert done.returncode == 0, done.stderr[-2000:]
    *failures, counts = done.stdout.splitlines()
    read, refused, _ = map(int, counts.split())
    assert failures == []
    assert min(read, refused) > files / 10
