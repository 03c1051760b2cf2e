"""Data frames, and tables whose files and columns have names of their own."""

from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from samples import (
    CLASSES,
    EDGES,
    PURPOSES,
    X,
    command,
    csv_text,
    ids,
    tables,
    write,
)

import coface

pytestmark = pytest.mark.usefixtures("plain_ops")


WHEN = [datetime(2024, 1, 1) + timedelta(hours=31 * n) for n in range(60)]
NODES = {
    "id": list(range(100, 160)),
    "size": [None, *X[1:, 0].astype(float).round(3)],
    "kind": ["red", "blue", None] * 20,
    "joined": WHEN,
    "label": CLASSES.tolist(),
}
LINKS = {"source": (EDGES[0] + 100).tolist(), "target": (EDGES[1] + 100).tolist()}
FRAMES = {
    "pandas": pd.DataFrame,
    "pandas with an index": lambda c: pd.DataFrame(c).set_index(next(iter(c))),
    "pandas categories": lambda c: pd.DataFrame(c).astype(
        {"kind": "category"} if "kind" in c else {}
    ),
    "polars": pl.DataFrame,
    "lazy polars": pl.LazyFrame,
    "arrow": pa.table,
}


def as_csv(columns):
    return csv_text(columns).replace("None", "")


@pytest.mark.parametrize("kind", FRAMES)
def test_frames_equal_files(kind, tmp_path):
    files = coface.read(write(tmp_path, nodes=as_csv(NODES), edges=as_csv(LINKS)))
    graphs = coface.read({"edges": FRAMES[kind](LINKS), "nodes": FRAMES[kind](NODES)})
    assert graphs.digest == files.digest
    assert graphs.node_ids.tolist() == NODES["id"]  # Integers, which a join with the frame needs.


def test_a_frames_unnamed_index_may_be_the_ids():
    nodes = pd.DataFrame(
        {"name": ["Ann", "Bob"], "vector": [[1.0, 2.0], [3.0, 4.0]]}, index=["a", "b"]
    )
    graphs = coface.read(pd.DataFrame({"from": ["b"], "to": ["a"]}), nodes=nodes)
    assert (ids(graphs), graphs.tables["node"]["vector"].tolist()) == (["a", "b"], [[1, 2], [3, 4]])


def test_options_name_files_and_columns_and_the_run_remembers_them(tmp_path, capsys):
    people = {"Code": NODES["id"], "size": X[:, 0], "fold": PURPOSES, "label": CLASSES}
    rows = {"Owes": LINKS["source"], "Owed": LINKS["target"]}
    write(tmp_path / "data", people=as_csv(people), debts=as_csv(rows))
    options = "--edges debts.csv --nodes people.csv --source-column Owes --target-column owed"
    options += " --id-column code --split-column fold --model gcn --epochs 2"
    assert command("train", "data", "--out", "run", *options.split()) == 0
    assert "Inputs: node columns size (number)." in capsys.readouterr().err
    run = coface.load("run")
    assert run.evaluate("data")["items"] == (PURPOSES == "test").sum()
    usual = write(
        tmp_path / "usual", nodes=as_csv({"id": NODES["id"], "size": X[:, 0]}), edges=as_csv(LINKS)
    )
    assert (
        run.predict(usual)["probability_0"].tolist()
        == run.predict("data")["probability_0"].tolist()
    )


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ({"source_column": "payer"}, "payer"),
        ({"id_column": "code"}, "code"),
        ({"graph_column": "molecule"}, "molecule"),
        ({"split_column": "fold"}, "fold"),
        ({"nodes": "people.csv"}, "people.csv"),
        ({"sorce_column": "a"}, "sorce_column"),
    ],
)
def test_an_option_that_does_not_fit_is_refused(option, cause, tmp_path):
    with pytest.raises((ValueError, FileNotFoundError), match=cause):
        coface.read(tables(tmp_path, {}), **option)


def test_each_side_may_have_a_table_of_its_own(tmp_path):
    write(
        tmp_path,
        buys="who,what\n1,1\n2,1\n",
        users="who,age\n1,30\n2,40\n3,50\n",
        goods="what,price\n1,9.5\n",
    )
    graphs = coface.read(
        tmp_path, edges="buys.csv", nodes="users.csv", target_nodes="goods.csv", two_sided=True
    )
    assert (ids(graphs), graphs.sides.tolist()) == (
        ["who:1", "who:2", "who:3", "what:1"],
        [0, 0, 0, 1],
    )
    np.testing.assert_array_equal(graphs.tables["node"]["price"], [np.nan] * 3 + [9.5])
    users_alone = coface.read(tmp_path / "buys.csv", nodes="users.csv", two_sided=True)
    assert ids(users_alone) == ids(graphs)


@pytest.mark.parametrize("european", [False, True])
def test_thousands_of_columns_take_memory_in_proportion(european, tmp_path):
    values = np.random.default_rng(0).normal(size=(20, 3000)).round(3)
    text = csv_text({"id": range(20)} | {f"c{n}": column for n, column in enumerate(values.T)})
    write(
        tmp_path,
        edges="source,target\n0,1\n",
        nodes=text.replace(",", ";").replace(".", ",") if european else text,
    )
    before = pa.default_memory_pool().max_memory()
    assert (np.column_stack(list(coface.read(tmp_path).tables["node"].values())) == values).all()
    assert pa.default_memory_pool().max_memory() - before < 100 * 2**20
