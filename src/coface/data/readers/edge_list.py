"""A single file of edges: a table with a header, or a plain list as SNAP and KONECT publish."""

import re
from pathlib import Path

import numpy as np

from coface.data.columns import number
from coface.data.graphs import Graphs
from coface.data.readers.files import read_text
from coface.data.readers.folder import join, read_tables
from coface.data.readers.sheets import Sheet, database, find_header

#: KONECT's meaning of the fields after the two nodes.
_FIELDS = ("source", "target", "weight", "time")
#: SNAP and KONECT state the number of edges in a comment.
_DECLARED = re.compile(r"^# Nodes: \d+\s+Edges: (\d+)|^% (\d+) \d+ \d+\s*$", re.M)


def read_edge_list(file: Path, label: str) -> Graphs:
    """Read one edge per line. Lines that start with ``#`` or ``%`` are comments."""
    text = read_text(file)
    header, preamble = find_header(text, _FIELDS[:2]), text[:4096]
    if header and not header[1].startswith(("#", "%")):
        return read_tables({"edges": file}, label)
    text = re.sub(r"\n[ \t,;]*(?:[#%].*)?(?=\n)", "\n", f"\n{text}\n")[1:]
    first, second = (re.findall(r".+", text[:100_000]) + ["", ""])[:2]
    separator = next((mark for mark in "\t;," if mark in (second or first)), " ")
    fields = [
        [field.strip(' "') for field in line.split(separator) if field] for line in (first, second)
    ]
    numeric = [
        len(row) > 1 and not np.isnan([number(field) for field in row[:2]]).any() for row in fields
    ]
    names = [*_FIELDS, *(f"column{n + 1}" for n in range(len(_FIELDS), len(fields[0])))]
    is_header = numeric[1] and not numeric[0]
    if is_header or [field.lower() for field in fields[0][:2]] == ["source", "target"]:
        names[2:] = [name.lower() for name in fields[0][2:]]
        text = text.replace(first, "", 1)
    elif separator in ";," and not numeric[0]:
        raise ValueError(f"{file.name} has no header row that names source and target.")
    names = names[: max(2, len(fields[0]))]
    with database() as (connection, scratch):
        (scratch / "lines").write_text(text, "utf-8", newline="")
        cells = ", ".join(f"nullif(trim(f[{n + 1}], ' \"'), '') AS c{n}" for n in range(len(names)))
        split = "string_split(line, $mark)"
        split = f"list_filter({split}, lambda s: s <> '')" if separator == " " else split
        connection.execute(
            f"CREATE TABLE edges AS SELECT {cells}, len(f) AS fields FROM "
            f"(SELECT {split} AS f FROM "
            "read_csv($file, auto_detect = false, header = false, delim = '\x01', quote = '', "
            "columns = {line: 'VARCHAR'}) WHERE line IS NOT NULL)",
            {"file": str(scratch / "lines"), "mark": separator},
        )
        columns = {name: f"c{n}" for n, name in enumerate(names)}
        sheet = Sheet(connection, "edges", file.name, columns, text=text)
        if found := sheet.first(f"fields <> {len(names)}", "fields"):
            raise ValueError(f"{found[0]} has {found[1]} field(s), and the first has {len(names)}.")
        if re.match(r"%\s*bip\b", preamble):  # Each side of a bipartite graph counts from 1.
            connection.execute("UPDATE edges SET c0 = 'left:' || c0, c1 = 'right:' || c1")
        graphs = join({"edges": sheet}, label)
    if (stated := _DECLARED.search(preamble)) and graphs.count("edge") < int(
        stated[1] or stated[2]
    ):
        raise ValueError(
            f"{file.name} states {stated[1] or stated[2]} edges and lists {graphs.count('edge')}. "
            "If it is not cut short, delete that comment."
        )
    return graphs
