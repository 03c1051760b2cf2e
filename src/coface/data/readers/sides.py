"""Two-sided graphs, such as users and items: keep the ids of the two sides apart."""

import warnings
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coface.data.graphs import Graphs
from coface.data.readers.headers import find_ends, stem
from coface.data.readers.joins import ENDS, join, respell_float_ids, stacked
from coface.data.readers.request import Request
from coface.data.readers.sheets import Sheet, as_text

#: What the ids of the two sides start with, unless the headers have words for them.
PREFIXES = ("left:", "right:")


def _shares_ids(edges: Sheet) -> bool:
    return bool(pc.any(pc.is_in(edges.keys["source"], edges.keys["target"])).as_py())


def warn_if_unsure(edges: Sheet) -> None:
    """Point out ids that two columns share, if their headers may name things of two kinds."""
    headers = [edges.headers[role] for role in ENDS]
    is_known = find_ends(headers, Request()) or stem(headers[0]) == stem(headers[1])
    if not is_known and _shares_ids(edges) and edges.keys["source"][0].as_py().isdigit():
        warnings.warn(
            f"{edges.file}: an id in both {headers[0]!r} and {headers[1]!r} is one node. If they "
            "are things of two kinds, pass --two-sided.",
            stacklevel=2,
        )


def _side_of(nodes: Sheet, edges: Sheet) -> int | None:
    """Return the side that a table of nodes lists, if its header says so."""
    words = [stem(edges.headers[role]) for role in ENDS]
    return words.index(word) if (word := stem(nodes.headers["id"])) in words else None


def _listing(edges: Sheet, role: str) -> Sheet:
    """Return a table of the nodes at one end of the edges."""
    keys = {"id": edges.keys[role]} | {k: v for k, v in edges.keys.items() if k == "graph"}
    distinct = pa.table(keys).group_by(list(keys), use_threads=False).aggregate([])
    return Sheet(edges.file, {}, keys={key: distinct[key] for key in keys})


def _below(first: Sheet, second: Sheet) -> Sheet:
    """Return the rows of both tables. A column that one lacks is empty there."""
    sheets, columns = (first, second), {}
    for name in first.columns | second.columns:
        parts = [sheet.columns.get(name, pa.nulls(len(sheet.keys["id"]))) for sheet in sheets]
        if name in first.columns and name in second.columns and parts[0].type != parts[1].type:
            parts = [as_text(part) for part in parts]
        tables = [pa.table({name: part}) for part in parts]
        columns[name] = pa.concat_tables(tables, promote_options="default")[name]
    keys = {k: stacked([first.keys[k], second.keys[k]]) for k in first.keys if k in second.keys}
    file, delimiter = f"{first.file} with {second.file}", first.delimiter or second.delimiter
    return Sheet(file, columns, first.unnamed + second.unnamed, keys, delimiter=delimiter)


def _prefix(sheet: Sheet, role: str, prefix: str) -> None:
    sheet.keys[role] = pc.binary_join_element_wise(prefix, sheet.keys[role], "")
    sheet.whole_ids = False


def join_sides(edges: Sheet, sides: list[Sheet | None], graphs: Sheet | None, label: str) -> Graphs:
    """Join tables as `join` does, given any table of the sources and any of the targets."""
    if sides[0] and not sides[1]:
        side = _side_of(sides[0], edges)
        if side is None and not _shares_ids(edges):  # One table lists both sides.
            found = join(edges, sides[0], graphs, label)
            return replace(found, sides=found.sides_by_direction())
        if side is None:
            raise ValueError(
                f"Sources and targets share ids, so {sides[0].file} cannot list both. Call its "
                f"ids {edges.headers['source']!r} or {edges.headers['target']!r}, or name the "
                "targets' table with --target-nodes."
            )
        sides = sides[::-1] if side else sides
    words = [stem(edges.headers[role]) for role in ENDS]
    is_unnamed = words[0] == words[1] or words == list(ENDS)
    prefixes = PREFIXES if is_unnamed else (f"{words[0]}:", f"{words[1]}:")
    for role, sheet, prefix in zip(ENDS, sides, prefixes, strict=True):
        if sheet:
            respell_float_ids([(edges, role), (sheet, "id")])
            _prefix(sheet, "id", prefix)
        _prefix(edges, role, prefix)
    tables = (sheet or _listing(edges, role) for role, sheet in zip(ENDS, sides, strict=True))
    found = join(edges, _below(*tables) if any(sides) else None, graphs, label)
    assert found.node_ids is not None
    is_target = np.array([name.startswith(prefixes[1]) for name in found.node_ids], np.int8)
    return replace(found, sides=is_target, prefixes=prefixes)
