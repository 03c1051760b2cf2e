"""Nothing that ops remember, in memory or on disk, outlives what it was made from."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from samples import EDGES, X, python

import coface
from coface import ops
from coface.ops import source
from coface.ops._compiler import launch

pytestmark = pytest.mark.usefixtures("plain_ops")


def test_rowwise_follows_a_value_that_changes():
    factor = 2.0

    @ops.rowwise
    def scaled(x):
        return x * factor

    with ops.backend("auto"):
        scaled(torch.ones(1, 2))
        factor = 3.0
        assert scaled(torch.ones(1, 2)).tolist() == [[3.0, 3.0]]


def test_rowwise_leaves_no_wrong_gradient_in_the_cache(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import sys, torch\n"
        "from coface import ops\n"
        "factor = 2.0\n"
        "scaled = ops.rowwise(lambda x: x * factor)\n"
        "x = torch.ones(1, 2, requires_grad=True)\n"
        "scaled(x)\n"
        "factor = float(sys.argv[1])\n"
        "scaled(x).sum().backward()\n"
        "print(x.grad[0, 0].item())\n"
    )
    env = {"NUMBA_CACHE_DIR": str(tmp_path / "numba"), "COFACE_BACKEND": "auto"}
    python(script, 3, **env)
    assert python(script, 2, **env).stdout.strip() == "2.0"  # Here the factor never changes.


def test_a_gradient_belongs_to_the_value_of_its_forward_pass():
    settings = SimpleNamespace(factor=5.0)
    scaled, x = ops.rowwise(lambda x: x * settings.factor), torch.ones(1, 2, requires_grad=True)
    with ops.backend("auto"):
        y = scaled(x)
        settings.factor = 7.0
        (y + scaled(x)).sum().backward()
    assert x.grad.tolist() == [[12.0, 12.0]]


def test_a_tensor_from_outside_a_formula_is_refused():
    weight = torch.ones(2)
    with ops.backend("auto"), pytest.raises(TypeError, match="Pass it as an argument"):
        ops.rowwise(lambda x: x * weight)(torch.ones(1, 2))


@pytest.mark.parametrize("mode", ["export", "inference"])
def test_a_complex_remembers_nothing_from_a_special_mode(mode):
    complex, x = coface.lift(EDGES), torch.from_numpy(X).requires_grad_()

    class Shift(torch.nn.Module):
        def forward(self, x):
            return ops.shift(x, complex.neighbours)

    if mode == "export":
        torch.export.export(Shift(), (x.detach(),))
    else:
        with torch.inference_mode():
            Shift()(x)
    Shift()(x).sum().backward()
    assert x.grad[:, 0].tolist() == complex.neighbours.counts.tolist()


@pytest.fixture
def cache_name(monkeypatch):
    """Return a function that names the cache file of a new kernel, and compiles nothing."""

    def give_name(function, **_):
        raise InterruptedError(function.__qualname__)

    def name():
        with pytest.raises(InterruptedError) as stopped:
            launch.Kernel(give_name)(1, 8, np.zeros(1))
        return str(stopped.value)

    monkeypatch.setattr(launch, "compiled", give_name)
    return name


def test_each_processor_has_its_own_cache_files(monkeypatch, cache_name):
    before = cache_name()
    assert cache_name() == before
    monkeypatch.setattr(launch, "_processor", lambda: "another")
    assert cache_name() != before


def test_an_edit_anywhere_in_ops_leaves_the_cache_behind(monkeypatch, tmp_path, cache_name):
    monkeypatch.setattr(launch, "ops_digest", source.ops_digest.__wrapped__)
    names = set()
    for slope in ("0.1", "0.2"):
        (tmp_path / slope / "deep").mkdir(parents=True)
        (tmp_path / slope / "deep" / "constants.py").write_text(f"SLOPE = {slope}")
        monkeypatch.setattr(source, "__file__", str(tmp_path / slope / "source.py"))
        names.add(cache_name())
    assert len(names) == 2
