"""Decide which columns of a sheet hold numbers, and in which notation they are written."""

from typing import NamedTuple

import numpy as np

from coface.data.columns import Column, Table
from coface.data.readers.sheets import Sheet

#: How people write a gap among numbers. Among text, these are text.
_MISSING = "('na', 'n/a', '#n/a', 'null', 'none', '?', '-', '\u2013', '\u2014')"
_NOT_FINITE = r"(?i)[+-]?(inf|infinity|nan)|#(div/0|num|value|ref)!"


class _Notation(NamedTuple):
    point: str
    group: str

    def fits(self, cell: str) -> str:
        whole = rf"(\d*|[1-9]\d{{0,2}}([{self.group} \x{{a0}}\x{{202f}}\x{{2019}}'']\d{{3}})+)"
        pattern = rf"[+\-\x{{2212}}]?{whole}([{self.point}]\d*)?([eE][+-]?\d+)?"
        return f"(regexp_full_match({cell}, '{pattern}') AND regexp_matches({cell}, '^[^eE]*\\d'))"

    def plain(self, cell: str) -> str:
        """Return SQL that respells a number as Python does, and a gap as NULL."""
        old, new = f"{self.point}\u2212{self.group} \u00a0\u202f\u2019''", ".-"
        return f"if(lower({cell}) IN {_MISSING}, NULL, translate({cell}, '{old}', '{new}'))"


_POINT, _COMMA = _Notation(".", ","), _Notation(",", ".")


def _notations(sheet: Sheet, name: str, is_label: bool) -> list[_Notation]:
    """Return the notations in which a whole column reads as numbers: none, if it is text."""
    cell = sheet.columns[name]
    present = f"lower({cell}) NOT IN {_MISSING}"
    cells = f"(SELECT DISTINCT {cell} FROM {sheet.table} WHERE {present})"
    either = f"({_POINT.fits(cell)} OR {_COMMA.fits(cell)})"
    tests = [
        *("true", _POINT.fits(cell), _COMMA.fits(cell), either),
        f"{either} AND regexp_matches({cell}, '[.,]')",
        f"regexp_full_match({cell}, '{_NOT_FINITE}')",
    ]
    counts = ", ".join(f"count(*) FILTER ({test})" for test in tests)
    query = sheet.connection.execute(f"SELECT {counts} FROM {cells}")
    values, points, commas, numbers, fractions, infinite = query.fetchone()
    if fitting := [notation for notation, n in ((_POINT, points), (_COMMA, commas)) if n == values]:
        return fitting
    # A stray word must not turn a column of quantities into a thousand categories.
    quantities = 2 * numbers > values and (fractions or (numbers > 20 and not is_label))
    if quantities or numbers + infinite == values:
        usual = _POINT if points >= commas else _COMMA
        found = sheet.first(f"{present} AND NOT {usual.fits(cell)}", cell)
        assert found is not None
        raise ValueError(
            f"{found[0]}: {name!r} is {found[1]!r}, which is not a finite number written like the "
            "rest of that column. Leave the cell empty if the value is missing."
        )
    return []


def _file_notation(sheet: Sheet, options: dict[str, list[_Notation]]) -> _Notation:
    """Choose the notation of the columns that fit both, such as one that holds only 1,234."""
    if len(shown := {fitting[0] for fitting in options.values() if len(fitting) == 1}) == 1:
        return shown.pop()
    for name in (name for name, fitting in options.items() if len(fitting) == 2):
        if found := sheet.first(f"contains({sheet.columns[name]}, ',')", sheet.columns[name]):
            if sheet.delimiter == ";":
                return _COMMA
            raise ValueError(
                f"{found[0]}: {name!r} is {found[1]!r}, and nothing in the file shows whether that "
                "comma marks decimals or thousands. Write the number without it."
            )
    return _POINT


def typed_columns(sheet: Sheet, keys: tuple[str, ...], label: str) -> Table:
    """Return all columns but ``keys``: numbers as floats, and text and the labels as categories."""
    relation = sheet.connection.table(sheet.table)
    kinds = dict(zip(relation.columns, relation.types, strict=True))
    cells = {name: cell for name, cell in sheet.columns.items() if name not in keys}
    options = {
        name: _notations(sheet, name, name == label)
        for name, cell in cells.items()
        if kinds[cell].id == "varchar"
    }
    usual = _file_notation(sheet, options)

    def column(name: str, cell: str) -> Column:
        if name not in options:
            return np.stack([np.ma.filled(row, np.nan) for row in sheet.fetch(cell)])
        if not options[name]:
            return sheet.categories(cell)
        plain = (usual if usual in options[name] else options[name][0]).plain(cell)
        if name == label:
            return sheet.categories(plain, guessed=True)
        return np.asarray(sheet.fetch(f"coalesce(({plain})::DOUBLE, 'nan')"))

    return {name: column(name, cell) for name, cell in cells.items()}
