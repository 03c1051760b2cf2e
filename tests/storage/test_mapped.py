import numpy as np
import pytest
from samples import CLASSES, QUICK, X, arrays

import coface
from coface.storage import mapped


def test_arrays_on_disk_give_the_same_run_and_keep_their_values(tmp_path, monkeypatch):
    np.savez_compressed(file := tmp_path / "graph.npz", **arrays(x=np.asfortranarray(X), y=CLASSES))
    expected = coface.train(file, tmp_path / "held", "gcn", **QUICK).embed(file)
    monkeypatch.setattr(mapped, "LARGE", 500)
    graphs = coface.read(file)
    assert mapped.are_any()
    run = coface.train(graphs, tmp_path / "mapped", "gcn", **QUICK)
    np.testing.assert_array_equal(run.embed(file), expected)
    np.testing.assert_array_equal(graphs.tables["node"]["x"], X)


def test_a_large_pickle_is_not_loaded(tmp_path, monkeypatch):
    monkeypatch.setattr(mapped, "LARGE", 500)
    np.savez(file := tmp_path / "graph.npz", **arrays(x=X.astype(object)))
    with pytest.raises(ValueError, match=r"x: .*(?i:object)"):
        coface.read(file)
