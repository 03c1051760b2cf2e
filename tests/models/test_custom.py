"""A backbone of one's own: the right file is loaded, and it gets cells."""

import importlib
import sys

import networkx as nx
import pytest
from samples import (
    CLASSES,
    QUICK,
    arrays,
    file_with,
)

import coface
from coface.models.custom import import_backbone

pytestmark = pytest.mark.usefixtures("plain_ops")


def test_two_model_files_may_share_a_name(tmp_path):
    source = (
        "import torch\n"
        "class Net(torch.nn.Module):\n"
        "    def __init__(self, width):\n"
        "        super().__init__()\n"
        "        self.spare = torch.nn.Parameter(torch.zeros({}))\n"
        "    def forward(self, features, complex):\n"
        "        return features\n"
    )
    sizes = []
    for folder, spare in (("old", 1), ("new", 101)):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "twin.py").write_text(source.format(spare))
        run = coface.train(arrays(y=CLASSES), f"run-{folder}", f"{folder}/twin.py:Net", **QUICK)
        sizes.append(run.metrics["parameters"])
    assert sizes[1] - sizes[0] == 100


NET = """import torch
from sizes import SPARE
class Net(torch.nn.Module):
    def __init__(self, width):
        super().__init__()
        self.spare = torch.nn.Parameter(torch.zeros(SPARE + {}))
    def forward(self, features, complex):
        return features
"""


def spare(name):
    return len(import_backbone(name)(1).spare)


def test_an_edited_file_and_its_neighbours_are_loaded_anew(tmp_path):
    for folder, size in (("a", 10), ("b", 20)):
        file_with(tmp_path / folder / "sizes.py", f"SPARE = {size}")
        file_with(tmp_path / folder / "net.py", NET.format(1))
    assert (spare("a/net.py:Net"), spare("b/net.py:Net")) == (11, 21)
    file_with(tmp_path / "a" / "net.py", NET.format(2))
    assert spare("a/net.py:Net") == 12


def test_a_file_that_fails_can_be_corrected(tmp_path):
    file_with(tmp_path / "net.py", NET.format(1))
    with pytest.raises(ValueError, match="No module named 'sizes'"):
        spare("net:Net")
    file_with(tmp_path / "sizes.py", "SPARE = 3")
    importlib.invalidate_caches()
    assert spare("net:Net") == 4


def test_a_module_that_the_caller_has_imported_keeps_its_values(tmp_path, monkeypatch):
    file_with(tmp_path / "mine.py", NET.format(1).replace("from sizes import SPARE", "SPARE = 0"))
    monkeypatch.syspath_prepend(tmp_path)
    importlib.import_module("mine").SPARE = 5
    assert spare("mine:Net") == 6
    del sys.modules["mine"]


@pytest.mark.parametrize(
    ("graph", "lifting"),
    [
        (nx.cycle_graph(6), "ring"),
        (nx.wheel_graph(5), "clique"),
        (nx.complete_bipartite_graph(9, 9), "clique"),
    ],
)
@pytest.mark.filterwarnings("ignore:The clique lifting finds no")
def test_its_lifting_has_cells_on_the_data_and_is_named(graph, lifting, tmp_path, capsys):
    file_with(tmp_path / "net.py", NET.format(1).replace("from sizes import SPARE", "SPARE = 0"))
    graphs = [nx.Graph(graph.edges, label=n % 2) for n in range(20)]
    run = coface.train(graphs, "run", "net:Net", **QUICK | {"progress": True})
    assert run.experiment.config.lifting == lifting
    assert f"from the {lifting} lifting" in capsys.readouterr().err


def test_a_model_of_cells_that_gets_none_says_so():
    with pytest.warns(UserWarning, match=r"finds no 2-cell.*--lifting ring"):
        coface.train(
            [nx.Graph(nx.cycle_graph(6).edges, label=n % 2) for n in range(20)],
            "run",
            "biscnn",
            **QUICK,
        )
