"""Tables in an in-memory DuckDB database, with every cell as text until its column is typed."""

from __future__ import annotations

import contextlib
import csv
import itertools
import re
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from coface.data.columns import Categories
from coface.data.readers.files import Source, read_bytes, read_text, suffix

#: Other headers for the columns that give a table its meaning.
_ALIASES = {
    "source": ("src", "from"),
    "target": ("dst", "to"),
    "id": ("node", "node_id"),
    "graph": ("graph_id",),
}
#: The line of a file in which to give up looking for its header.
_HEADER_LINES = 50


@contextlib.contextmanager
def database() -> Iterator[tuple[Any, Path]]:
    """Yield a connection that downloads nothing, and a folder for the files that it reads."""
    import duckdb

    with tempfile.TemporaryDirectory() as scratch:
        settings: Any = {"autoinstall_known_extensions": False, "temp_directory": scratch}
        with duckdb.connect(config=settings) as connection:
            connection.execute("SET enable_progress_bar = false")
            yield connection, Path(scratch)


def find_header(text: str, required: tuple[str, ...]) -> tuple[int, str] | None:
    """Return the number and text of the first line that has a cell for each required column."""
    edge = r"[,;\t|]"
    cells = [
        re.compile(
            rf"""(^|{edge})[ "']*({"|".join((name, *_ALIASES[name]))})[ "']*({edge}|$)""", re.I
        )
        for name in required
    ]
    lines = enumerate(text[:1_000_000].split("\n", _HEADER_LINES)[:_HEADER_LINES])
    return next(((n, line) for n, line in lines if all(cell.search(line) for cell in cells)), None)


@dataclass
class Sheet:
    """One file, as the database table ``table``.

    Attributes
    ----------
    columns : dict
        The database's name for each header, which is in lower case. No header enters a query.
    delimiter : str
        Empty unless the file is delimited text.
    text : str
        The file, with each line that holds no record left empty.
    """

    connection: Any
    table: str
    file: str
    columns: dict[str, str]
    delimiter: str = ""
    text: str = ""

    @classmethod
    def load(
        cls, connection: Any, scratch: Path, table: str, file: Source, required: tuple[str, ...]
    ) -> Sheet:
        """Load a CSV, TSV or Parquet file that has the columns ``required``."""
        copy, sheet = scratch / table, cls(connection, table, file.name, {})
        if suffix(file) == ".parquet":
            copy.write_bytes(read_bytes(file))
            relation = connection.read_parquet(str(copy))
            headers = relation.columns
        else:
            headers, relation = sheet._parse(read_text(file), copy, required)
        names = [" ".join(header.lower().split()) for header in headers]
        for name in _ALIASES:
            if name not in names and (name in required or name == "graph"):
                alias = next((alias for alias in _ALIASES[name] if alias in names), None)
                names = [name if found == alias else found for found in names]
        if missing := [name for name in required if name not in names]:
            raise ValueError(f"{file.name} has no column {missing[0]!r}; it has {names}.")
        cells = []
        for place, (name, kind) in enumerate(zip(names, relation.types, strict=True)):
            if name in sheet.columns:
                raise ValueError(f"{file.name} has two columns named {name!r}.")
            # Pandas and R save their row numbers in a column without a name.
            if not re.fullmatch(r"|unnamed: \d+|__index_level_\d+__", name):
                sheet.columns[name] = f"c{place}"
                text = f"nullif(trim(#{place + 1}::VARCHAR, ' \t\u00a0'), '')"
                is_list = kind.id in ("list", "array")
                cells.append(f"{f'#{place + 1}::FLOAT[]' if is_list else text} AS c{place}")
        relation.select(", ".join(cells)).to_table(table)
        return sheet

    def _parse(self, text: str, copy: Path, required: tuple[str, ...]) -> tuple[list[str], Any]:
        import duckdb

        if (header := find_header(text, required)) is None:
            raise ValueError(f"{self.file} has no header row that names {' and '.join(required)}.")
        number, line = header
        # The header alone decides the dialect, so that a faulty row is an error and not a hint.
        copy.write_text(line + "\n", "utf-8")
        sniffed = self.connection.execute("SELECT Delimiter FROM sniff_csv(?)", [str(copy)])
        self.delimiter = sniffed.fetchone()[0]
        headers = next(csv.reader([line], delimiter=self.delimiter, skipinitialspace=True))
        body = text.split("\n", number + 1)[number + 1 :]
        self.text = re.sub(
            r'\n(?:[ \t,;|]|"")+(?=\n)', "\n", "\n" * (number + 1) + "".join(body) + "\n"
        )
        copy.write_text(self.text, "utf-8", newline="")
        columns = {f"c{place}": "VARCHAR" for place in range(len(headers))}
        try:
            self.connection.execute(
                f"CREATE TABLE raw_{self.table} AS FROM read_csv(?, auto_detect = false, header = "
                "false, delim = ?, quote = '\"', escape = '\"', columns = ?)",
                [str(copy), self.delimiter, columns],
            )
        except duckdb.Error as error:
            where = re.search(r"Line: (\d+)", str(error))
            cause = re.search(r"Expected Number of Columns.*|Value with unterminated.*", str(error))
            if not where or not cause:
                raise
            raise ValueError(
                f"{self.file}, row {where[1]} is cut short or malformed. {cause[0]}."
            ) from None
        if len(headers) == 1:  # With one column, DuckDB reads an empty line as a record.
            self.connection.execute(f"DELETE FROM raw_{self.table} WHERE c0 IS NULL")
        return headers, self.connection.table(f"raw_{self.table}")

    def place(self, record: int) -> str:
        """Name a record, counted from 0, by its file and its row there."""
        if not self.text:
            return f"{self.file}, row {record + 1}"
        reader = csv.reader(self.text.split("\n"), delimiter=self.delimiter or " ")
        next(itertools.islice(filter(None, reader), record, None))
        return f"{self.file}, row {reader.line_num}"

    def first(self, condition: str, shown: str) -> tuple[str, Any] | None:
        """Return the place of the first record that meets an SQL condition, and its ``shown``."""
        query = f"SELECT rowid, {shown} FROM {self.table} WHERE {condition} ORDER BY rowid LIMIT 1"
        found = self.connection.execute(query).fetchone()
        return found and (self.place(found[0]), found[1])

    def fetch(self, expression: str, joins: str = "") -> NDArray:
        """Evaluate an SQL expression on each record, in the file's order."""
        query = f"SELECT {expression} AS v FROM {self.table} {joins} ORDER BY {self.table}.rowid"
        return self.connection.execute(query).fetchnumpy()["v"]

    def categories(self, expression: str, *, guessed: bool = False) -> Categories:
        """Return the text of an SQL expression as a column."""
        self.connection.execute(
            f"CREATE OR REPLACE TABLE names AS SELECT DISTINCT {expression} AS name "
            f"FROM {self.table} WHERE name IS NOT NULL ORDER BY name"
        )
        names = [name for (name,) in self.connection.execute("SELECT name FROM names").fetchall()]
        codes = self.fetch("coalesce(names.rowid, -1)", f"LEFT JOIN names ON name = {expression}")
        return Categories(np.asarray(codes), names, guessed)
