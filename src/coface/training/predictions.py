"""A table of predictions under the data's own ids and label names."""

from __future__ import annotations

import csv
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from coface.data import Graphs, Target
from coface.data.readers.sheets import database
from coface.data.storage import replacing

_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@\uff1d\uff0b\uff0d\uff20]")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)


def as_text(value: str) -> str:
    """Put a quote before text that a spreadsheet would run as a formula. Numbers stay."""
    return f"'{value}" if _FORMULA.match(value) and not _NUMBER.fullmatch(value) else value


def _cells(column: NDArray) -> NDArray:
    if column.dtype.kind in "fiu":
        return np.ascontiguousarray(column)
    return np.array([as_text(str(value)) for value in column], object)


def _holds_predictions(path: Path) -> bool:
    with path.open("rb") as file:
        return b",prediction" in file.readline(4096)


@dataclass
class Predictions:
    """Columns of equal length: the ids, "prediction", and one "probability_CLASS" per class.

    ``pandas.DataFrame(predictions.columns)`` makes a data frame.
    """

    columns: dict[str, NDArray]

    def __getitem__(self, name: str) -> NDArray:
        return self.columns[name]

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    @classmethod
    def of(
        cls, graphs: Graphs, target: Target, outputs: NDArray, pairs: NDArray | None = None
    ) -> Predictions:
        """Name a model's outputs, which has a row per node, edge, graph or given pair."""
        if not np.isfinite(outputs).all():
            raise FloatingPointError(f"The model's output on {graphs.name} is not finite.")
        if target.level == "graph":
            columns = {"graph": graphs.graph_names(np.arange(len(outputs)))}
        else:
            if target.level == "node":
                rows = np.arange(len(outputs)) if graphs.node_order is None else graphs.node_order
                ends, outputs = {"id": rows}, outputs[rows]
            else:
                if pairs is None:
                    rows = np.sort(graphs.first_rows)
                    pairs, outputs = graphs.edge_rows[:, rows], outputs[graphs.edge_of_row[rows]]
                    if target.level == "flow":
                        outputs = np.where(graphs.directions[rows, None] > 0, outputs, -outputs)
                ends = {"source": pairs[0], "target": pairs[1]}
            columns = {}
            if graphs.complex.num_graphs > 1 or graphs.graph_ids is not None:
                owners = graphs.complex.segments(0).index.array[next(iter(ends.values()))]
                columns["graph"] = graphs.graph_names(owners)
            columns |= {name: graphs.ids(nodes) for name, nodes in ends.items()}
        if target.classes is None:
            names = [f"prediction_{i}" for i in range(target.outputs)]
            names, values = ["prediction"] if target.outputs == 1 else names, outputs.T
        else:
            columns["prediction"] = np.array(target.classes, object)[outputs.argmax(1)]
            names = [f"probability_{name}" for name in target.classes]
            values = torch.from_numpy(outputs).softmax(1).numpy().T
        return cls(columns | dict(zip(names, values, strict=True)))

    def to_csv(self, path: str | Path) -> None:
        """Write a UTF-8 CSV file, atomically. It replaces earlier predictions, and nothing else.

        See `as_text` for cells that look like formulas.
        """
        if Path(path).exists() and Path(path).stat().st_size and not _holds_predictions(Path(path)):
            raise FileExistsError(f"{path} exists and holds no predictions. Choose another file.")
        import duckdb

        # Names stay out of the database, where two that differ in case alone would clash.
        cells = {f"c{place}": _cells(column) for place, column in enumerate(self.columns.values())}
        with database() as (connection, scratch), replacing(Path(path)) as temporary:
            try:
                connection.register("cells", cells).table("cells").write_csv(
                    str(scratch / "rows"), header=False
                )
            except duckdb.IOException as error:
                raise OSError(f"Cannot write {path}: {error}") from None
            with temporary.open("w", newline="", encoding="utf-8") as file:
                csv.writer(file, lineterminator="\n").writerow(self.columns)
            with temporary.open("ab") as whole, (scratch / "rows").open("rb") as rows:
                shutil.copyfileobj(rows, whole)
