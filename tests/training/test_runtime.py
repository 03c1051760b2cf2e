"""The memory that training may count on."""

import psutil
import pytest
import torch

from coface.training import runtime


@pytest.fixture
def container_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(runtime, "_CONTAINER_LIMITS", (tmp_path / "absent", tmp_path / "limit"))
    return tmp_path / "limit"


def test_a_container_has_less_memory_than_its_machine(container_limit):
    container_limit.write_text("2000000000\n")
    runtime.check_memory(1_900_000_000, "A step", torch.device("cpu"))
    with pytest.raises(ValueError, match="needs about 3 GB, and this machine has 2"):
        runtime.check_memory(3_000_000_000, "A step", torch.device("cpu"))


@pytest.mark.parametrize("unlimited", ["max\n", "9223372036854771712\n"])
def test_a_container_without_a_limit_has_all_of_it(unlimited, container_limit):
    container_limit.write_text(unlimited)
    assert runtime.memory_limit() == psutil.virtual_memory().total
