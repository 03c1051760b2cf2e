import gc
import os
from unittest import mock

import pytest
import torch
from hypothesis import settings

# Without a GPU, Triton's kernels run in its interpreter. It reads this when it is imported.
if not torch.cuda.is_available():
    os.environ.setdefault("TRITON_INTERPRET", "1")

# Numba's compiler makes millions of objects, and each full collection walks all of torch's too.
gc.set_threshold(200_000, 50, 100)

settings.register_profile("quick", max_examples=40, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["COFACE_CACHE"] = str(tmp_path_factory.mktemp("cache"))
    os.environ.pop("COFACE_DATA", None)


@pytest.fixture(scope="session", autouse=True)
def no_waiting_for_the_disk():
    """Only a power cut could tell the difference."""
    with mock.patch("os.fsync"):
        yield


@pytest.fixture(autouse=True)
def seeded_on_one_thread():
    torch.manual_seed(0)
    torch.set_num_threads(1)


@pytest.fixture
def plain_ops(tmp_path, monkeypatch):
    """Work in an empty folder, on ops that need no compiling."""
    from coface import ops

    monkeypatch.chdir(tmp_path)
    with ops.backend("plain"):
        yield


@pytest.fixture(params=["plain", pytest.param("auto", marks=pytest.mark.slow)])
def either_ops(request):
    """Run on the plain ops, and with --slow also on the kernels, which take long to compile."""
    from coface import ops

    with ops.backend(request.param):
        yield


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="also run the tests that take long")


def pytest_runtest_setup(item):
    if "slow" in item.keywords and not item.config.getoption("--slow"):
        pytest.skip("takes minutes: pass --slow")
