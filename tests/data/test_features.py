"""Which columns are inputs, and how outliers, scales, dates and gaps reach the model."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from samples import CLASSES, QUICK, X, command, random_graphs, same_weights, tables

import coface
from coface.data import Categories
from coface.data.features import fit_features
from coface.data.scaling import Scale, scaled

pytestmark = pytest.mark.usefixtures("plain_ops")


def test_a_column_can_be_left_out(tmp_path):
    data = tables(tmp_path / "data", {"size": X[:, 0], "toxic": CLASSES, "lethal": CLASSES})
    run = coface.train(data, "run", "gcn", label="toxic", exclude=["lethal"], **QUICK)
    assert len(run.predict(tables(tmp_path / "new", {"size": X[:, 0]}))) == 60


NORMAL = np.random.default_rng(0).normal(size=400)


def inputs(values, new=None, **layout):
    """Return what a model gets for a column, or for a ``new`` one after training on it."""

    def graphs(column):
        column = column if isinstance(column, np.ndarray) else Categories.of(column)
        return coface.read(coface.Graphs.build([], len(column), nodes={"a": column}), **layout)

    (feature,) = fit_features(graphs(values), np.arange(1), ["label"])
    return feature.encode(graphs(values if new is None else new))


def test_ordinary_numbers_are_standardised():
    np.testing.assert_allclose(
        inputs(3 * NORMAL + 7)[:, 0], (NORMAL - NORMAL.mean()) / NORMAL.std(), atol=1e-6
    )


@pytest.mark.parametrize("wild", [999, -1e38, 1e300])
def test_an_outlier_moves_no_other_value_and_stays_small(wild):
    found = inputs(np.r_[NORMAL, wild])
    np.testing.assert_allclose(found[:-1], inputs(NORMAL), atol=1e-5)
    assert 5 < found[-1, 0] * np.sign(wild) < 12


@pytest.mark.parametrize(
    "column",
    [
        np.exp(4 * NORMAL),
        np.random.default_rng(0).pareto(0.5, 400),
        np.r_[NORMAL[:300], np.full(100, -9999)],
        np.r_[NORMAL[:150], np.full(250, -9999)],
        np.r_[np.exp(4 * NORMAL[:100]), np.zeros(300)],
    ],
)
def test_crowded_values_stay_apart(column):
    order = np.unique(column, return_index=True)[1]
    quartiles = inputs(column)[order[[len(order) // 4, len(order) // 2]]]
    assert 0.4 < np.abs(quartiles[1] - quartiles[0]).max() < 2


@given(st.integers(-290, 290), st.booleans())
@example(-40, False)
def test_any_scale_gives_the_same_inputs(power, as_matrix):
    columns = np.column_stack(
        [NORMAL, np.exp(3 * NORMAL), NORMAL > 1, NORMAL.clip(1) - 1, NORMAL + 1e6]
    )
    for values in [columns] if as_matrix else columns.T:
        scaled = coface.read({"edge_index": [], "x": values * 10.0**power}).tables["node"]["x"]
        np.testing.assert_allclose(inputs(scaled), inputs(values), atol=1e-4)


def test_flags_and_the_signs_of_flows_stay():
    flags = np.eye(5, dtype=np.float32)
    assert (inputs(flags) == flags).all()
    scale = Scale.fit(np.r_[NORMAL + 3, 1e9], signed=True)
    (first, _), (second, _) = (scaled(sign * np.array([[2.0], [1e9]]), [scale]) for sign in (1, -1))
    assert (first == -second).all()


@pytest.mark.parametrize(
    "change", [lambda a: np.r_[999, a[1:]], lambda a: a * 1e200, lambda a: a * 1e-12]
)
@pytest.mark.filterwarnings("ignore:The column")
def test_a_feature_that_decides_the_class_still_does(change):
    data = {"edge_index": [], "x": change(NORMAL), "y": NORMAL > 0}
    coface.train(data, "run", "gcn", **QUICK | {"epochs": 60})
    assert coface.load("run").evaluate(data)["accuracy"] > 0.9


MOMENTS = [datetime(2023, 1, 2, 3, 4) + timedelta(days=17 * n, minutes=101 * n) for n in range(40)]


@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%dT%H:%M:%SZ",
        "%d/%m/%Y %H:%M",
        "%m/%d/%Y %I:%M %p",
        "%d.%m.%Y %H:%M",
        "%Y/%m/%d %H:%M",
        "%d %b %Y %H:%M",
        "%B %d, %Y %H:%M",
        "%a, %d %b %Y %H:%M:%S +0000",
        "%d-%b-%y %H:%M",
    ],
)
def test_every_spelling_of_a_date_is_the_same_moment(form):
    found = inputs([moment.strftime(form) for moment in MOMENTS])
    seconds = np.array([moment.replace(tzinfo=UTC).timestamp() for moment in MOMENTS])
    hours = 2 * np.pi * np.array([m.hour + m.minute / 60 for m in MOMENTS]) / 24
    expected = np.column_stack(
        [(seconds - seconds.mean()) / seconds.std(), np.sin(hours), np.cos(hours)]
    )
    np.testing.assert_allclose(found[:, :3], expected, atol=1e-5)
    assert found.shape[1] == 7


def test_zones_times_of_day_and_gaps():
    same = inputs(["2024-01-01T12:00:00Z", "2024-01-01T14:00:00+02:00", "2024-01-02T01:00:00Z"])
    assert same[0].tolist() == same[1].tolist() != same[2].tolist()
    assert np.argsort(inputs(["9:30", "1:00 pm", "08:15:10"])[:, 0]).tolist() == [2, 0, 1]
    assert inputs(["2024-01-01", "n/a", None, "2024-01-03"])[:, 1].tolist() == [0, 1, 1, 0]


def test_an_unclear_date_is_refused_unless_the_user_or_training_settles_it():
    unclear = ["01/02/2024", "02/01/2024"]
    with pytest.raises(ValueError, match=r"'01/02/2024' for node 0.*--day-first"):
        inputs(unclear)
    assert inputs(unclear, day_first=True)[:, 0].argmax() == 0
    assert inputs(unclear, day_first=False)[:, 0].argmax() == 1
    assert inputs(["13/01/2024", "20/02/2024"], new=unclear)[:, 0].argmax() == 0
    with pytest.raises(ValueError, match="'soon' for node 40, which is not a date"):
        inputs([*map(str, MOMENTS), "soon"])


def test_text_that_only_resembles_dates_stays_text():
    assert inputs(["1.2.10", "1.3.11", "may", "2019-20"] * 2).shape == (8, 4)


def test_amounts_are_numbers_and_a_word_has_one_spelling():
    np.testing.assert_allclose(
        inputs(["$1,200.50", "$3", "-$2"]), inputs(np.array([1200.5, 3, -2]))
    )
    assert (
        inputs(["wire", "wire", "Wire", "wire.", "card", "card"]).tolist()
        == [[0, 1]] * 4 + [[1, 0]] * 2
    )


@pytest.mark.parametrize(
    ("values", "new", "told"),
    [
        (NORMAL, np.full(9, np.nan), "9 values of 9 that are blank"),
        (np.r_[NORMAL, np.nan], np.full(9, np.nan), "9 values of 9 that are blank"),
        (["x", "y"] * 2, np.full(9, np.nan), "9 values of 9"),
        ([f"old{n % 300}" for n in range(900)], [f"new{n}" for n in range(9)], "9 values of 9"),
        (NORMAL, 1000 * NORMAL, "other units"),
    ],
)
@pytest.mark.filterwarnings("ignore:The node column")
def test_a_column_that_has_changed_since_training_is_named(values, new, told):
    with pytest.warns(UserWarning, match=f"column 'a'.*{told}"):
        inputs(values, new)


def test_train_prints_its_inputs_and_names_a_leak(tmp_path, capsys):
    columns = {
        "size": X[:, 0],
        "verdict": np.array(list("xyz"))[CLASSES],
        "fine": CLASSES + X[:, 1] / 9,
    }
    data, options = (
        tables(tmp_path / "data", columns | {"label": CLASSES}),
        ("--model", "gcn", "--epochs", 1),
    )
    assert command("train", data, "--out", "a", *options) == 0
    told = capsys.readouterr().err
    assert "fine (number), size (number), verdict (3 categories)." in told
    assert "The column 'fine' and the column 'verdict' alone nearly gives the label" in told
    for out, choice in (("b", "--exclude Fine verdict id"), ("c", "--features size")):
        assert command("train", data, "--out", out, *options, *choice.split()) == 0
        told = capsys.readouterr().err
        assert ("columns size (number)." in told, "gives the label" in told) == (True, False)
    assert same_weights(coface.load("b"), coface.load("c"))
    for choice in ("--exclude sise", "--features label"):
        assert command("train", data, "--out", "d", *choice.split()) == 1


@pytest.mark.parametrize("level", ["edge", "graph"])
def test_a_leak_is_noticed_at_any_level_and_for_values(level):
    graphs = random_graphs(lambda graph: len(graph) + graph.number_of_edges() / 7)
    for graph in graphs:
        graph.graph["copy"] = np.exp(graph.graph["label"])
        for u, v, record in graph.edges(data=True):
            record.update(label=u * v / 7, cost=-u * v)
    with pytest.warns(UserWarning, match="'copy'" if level == "graph" else "column 'cost' alone"):
        coface.train(graphs, "run", "gcn", task=f"{level}-regression", **QUICK)
