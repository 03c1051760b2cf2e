"""A table of predictions under the data's own ids and label names."""

from __future__ import annotations

import contextlib
import csv
import io
import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from numpy.typing import NDArray

from coface.data import Graphs
from coface.data.hyperedges import Hyperedges
from coface.data.ids import id_columns, ids_of_sets
from coface.data.items import items_of
from coface.storage import check_replaceable, replacing
from coface.tasks import Task

_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@\uff1d\uff0b\uff0d\uff20]")
_HEADER = re.compile(
    r"(graph|smiles(,id)?|(graph,)?(id|nodes|hyperedge(,nodes)?|source,target)),"
    r"(prediction((,probability){2,}|,lower,upper)?|prediction_0(,prediction_\d+)+)(,uncertainty)?"
)
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)


def as_text(value: str) -> str:
    """Put a quote before text that a spreadsheet would run as a formula. Numbers stay."""
    return f"'{value}" if _FORMULA.match(value) and not _NUMBER.fullmatch(value) else value


def _cells(column: NDArray) -> pa.Array:
    if column.dtype.kind in "fiu":
        return pa.array(np.ascontiguousarray(column), from_pandas=True)  # NaN is a blank.
    # Ids and classes repeat, and each is checked once.
    texts = ["" if value is None else str(value) for value in column.tolist()]
    coded = pa.array(texts, pa.string()).dictionary_encode()
    names = pa.array(list(map(as_text, coded.dictionary.to_pylist())), pa.string())
    return names.take(coded.indices)


def _holds_predictions(titles: list[str], path: Path) -> bool:
    """Say whether a file has these titles, or another header that only predictions have."""
    with path.open(encoding="utf-8", errors="replace", newline="") as file:
        lines = csv.reader(io.StringIO(file.read(1_000_000)))
    try:
        header, *rows = itertools.islice(lines, 2)
    except csv.Error:
        return False
    names = ",".join(re.sub(r"(?s)^probability_.*", "probability", name) for name in header)
    if header != titles and not _HEADER.fullmatch(names):
        return False
    # Without probabilities, our predictions are numbers.
    last = (row[-1] for row in rows if row and (row[-1] or header[0] != "smiles"))
    return header[-1] != "prediction" or all(map(_NUMBER.fullmatch, last))


def _own_ids(graphs: Graphs, nodes: NDArray) -> NDArray:
    """Return the ids of ends of pairs, without a side's prefix: their column shows the side."""
    ids = graphs.ids(nodes)
    if graphs.sides is None or not any(graphs.prefixes):
        return ids
    distinct, places = np.unique(nodes, return_inverse=True)
    pairs = zip(graphs.ids(distinct), graphs.sides[distinct], strict=True)
    return np.array([name.removeprefix(graphs.prefixes[side]) for name, side in pairs], object)[
        places
    ]


def _of_sets(graphs: Graphs, sets: Hyperedges) -> dict[str, NDArray]:
    """Name the sets that were asked about by their members, and by any names of their own."""
    members = ids_of_sets(graphs, sets.hypergraph, sets.listed)["members"]
    columns = {"graph": graphs.graph_names(sets.hypergraph.segments(1).index.array[sets.listed])}
    columns |= {} if sets.ids is None else {"hyperedge": sets.ids[sets.listed]}
    return columns | {"nodes": np.array([" ".join(map(str, ids)) for ids in members], object)}


def as_listed(graphs: Graphs, task: Task, values: NDArray) -> tuple[NDArray, NDArray]:
    """Put a row for each item in the source's order, and a flow in its row's direction.

    Returns
    -------
    items : integer array
        The nodes, cells or graphs, or the source and the target of each listed pair.
    values : array
    """
    items = items_of(graphs, task.level, task.rank)
    if items.pairs is None:
        return items.listed, values[items.listed]
    rows = items.rows[items.listed]
    return graphs.edge_rows[:, rows], task.turned(values[items.listed], graphs.directions[rows])


@dataclass
class Predictions:
    """Columns of equal length: the ids, "prediction", and one "probability_CLASS" per class.

    A value has its 90% interval, from "lower" to "upper", and an ensemble adds "uncertainty". A
    molecule that RDKit rejects has NaN, or None for a class.
    With several labels, each has its own: "prediction_LABEL" and "probability_LABEL_CLASS".
    ``pandas.DataFrame(predictions.columns)`` makes a data frame.
    """

    columns: dict[str, NDArray]

    def __getitem__(self, name: str) -> NDArray:
        return self.columns[name]

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    @classmethod
    def of(
        cls,
        graphs: Graphs,
        target: Task,
        outputs: NDArray,
        pairs: Any = None,
        *,
        deviations: NDArray | None = None,
        are_known: NDArray | None = None,
    ) -> Predictions:
        """Name a model's outputs, and an ensemble's deviations, for each item, pair or set."""
        if not np.isfinite(outputs).all():
            raise FloatingPointError(f"The model's output on {graphs.name} is not finite.")
        items, outputs = as_listed(graphs, target, outputs) if pairs is None else (pairs, outputs)
        if deviations is not None and pairs is None:
            deviations = np.abs(as_listed(graphs, target, deviations)[1])
        widths = deviations
        if are_known is not None and deviations is None:  # A known value needs no interval.
            widths = np.abs(as_listed(graphs, target, 1.0 - are_known)[1])
        values = target.columns(target.adjusted(outputs)) | target.bounds(outputs, widths)
        values |= {} if deviations is None else target.uncertainty(deviations)
        if (molecules := graphs.molecules) is not None and target.unit == "graph":
            ids = {} if molecules.names is None else {"id": molecules.names}
            by_row = {title: molecules.by_row(column) for title, column in values.items()}
            return cls({"smiles": molecules.written} | ids | by_row)
        is_asked = target.level == "hyperlink"
        columns = _of_sets(graphs, pairs) if is_asked else id_columns(graphs, target.unit, items)
        if target.unit == "edge":
            columns["source"], columns["target"] = (_own_ids(graphs, nodes) for nodes in items)
        if target.unit != "graph" and graphs.complex.num_graphs == 1 and graphs.graph_ids is None:
            del columns["graph"]
        return cls(columns | values)

    def csv_rows(self) -> bytes:
        """Return the lines of a CSV file, without its header. See `as_text` for formulas."""
        # Names stay out of the table, since Arrow would put quotes around each.
        cells = [_cells(column) for column in self.columns.values()]
        texts = (column for column in cells if pa.types.is_string(column.type))
        needs_quotes = any(
            pc.any(pc.match_substring_regex(text, '[,"\r\n]')).as_py() for text in texts
        )
        options = pyarrow.csv.WriteOptions(
            include_header=False, quoting_style="needed" if needs_quotes else "none"
        )
        table, lines = pa.table(cells, list(map(str, range(len(cells))))), io.BytesIO()
        pyarrow.csv.write_csv(table, lines, options)
        return lines.getvalue()

    def to_csv(self, path: str | Path) -> None:
        """Write a UTF-8 CSV file, atomically. It replaces earlier predictions, and nothing else."""
        with writing_predictions(Path(path), list(self.columns)) as file:
            file.write(self.csv_rows())


@contextlib.contextmanager
def writing_predictions(path: Path, titles: list[str]) -> Iterator[BinaryIO]:
    """Yield a file with this header, for `Predictions.csv_rows`. It then replaces ``path``."""
    check_replaceable(path, "predictions", partial(_holds_predictions, titles))
    csv.writer(header := io.StringIO(), lineterminator="\n").writerow(titles)
    with replacing(path) as temporary, temporary.open("wb") as file:
        file.write(header.getvalue().encode())
        yield file
