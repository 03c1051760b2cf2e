"""Tables in the terminal."""

import pytest

from coface.cli import display
from coface.storage.tables import Table

HEADER = ["Setting", "Test", "OOD", "Best published", "Fit to cell counts, no network"]
SCORES = ["2.86e-06 ± 1.13e-06", "0.00232", "0.00037", "3.33e-31"]


def printed_cells(row, capsys):
    """Return the lines of each cell, as they are printed."""
    display._show(Table("Scores", HEADER, [row]))
    lines = [line for line in capsys.readouterr().out.splitlines() if line.startswith("│")]
    return [*zip(*(map(str.strip, line.split("│")[1:-1]) for line in lines), strict=True)]


@pytest.mark.parametrize("columns", [40, 80, 200])
@pytest.mark.parametrize("name", ["h_mid__d_lo__pl_hi", "a_long_name" * 9, "节点" * 12])
def test_no_name_or_number_is_cut_off(name, columns, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", str(columns))
    found = ["".join(lines).replace(" ", "") for lines in printed_cells([name, *SCORES], capsys)]
    assert found == [cell.replace(" ", "") for cell in (name, *SCORES)]


def test_a_short_name_stays_on_one_line(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    assert printed_cells(["h_mid__d_lo__pl_hi", *SCORES], capsys)[0][0] == "h_mid__d_lo__pl_hi"
