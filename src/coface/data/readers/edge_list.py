"""Text that lists edges: below a header, or plainly as SNAP and KONECT publish them.

Text is taken for edges only if something shows that it is: a header that names the two columns, ids
that are whole numbers, or a usual suffix and names that recur.
"""

import re
import warnings

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coface.data.columns import GAPS, column_name, number
from coface.data.readers import delimited
from coface.data.readers.delimited import Header
from coface.data.readers.headers import Ends, find_ends, is_unnamed, stem
from coface.data.readers.request import Request
from coface.data.readers.sheets import Sheet

#: The suffixes under which two columns of names are taken for edges.
SUFFIXES = (".csv", ".tsv", ".txt", ".tab", ".edges", ".edgelist", ".el", ".ncol", ".konect")
#: KONECT's meaning of the fields.
_FIELDS = ("source", "target", "weight", "time")
#: SNAP and KONECT state the number of edges in a comment.
_DECLARED = re.compile(r"^# Nodes: \d+\s+Edges: (\d+)|^% (\d+) \d+ \d+\s*$", re.M)
_ROW = re.compile(r'^.*?[^\s,;|"].*', re.M)
_NAME_THEM = (
    "Name them with --source-column and --target-column, and add --two-sided if they are things "
    "of two kinds. If the first line is an edge, pass --no-header."
)


def is_two_sided(text: str) -> bool:
    """Say whether a KONECT file is bipartite. Each of its sides then counts from 1."""
    return bool(re.match(r"%\s*bip\b", text))


def _is_whole(cell: str) -> bool:
    return number(cell).is_integer()


def _recurs(name: str, text: str, below: int) -> bool:
    """Say whether a cell of a line, or an id numbered like it, comes again below that line."""
    numbered = re.fullmatch(r"(.*\D)\d+", name)
    pattern = re.escape(numbered[1]) + r"\d+" if numbered else re.escape(name)
    start = sum(len(line) + 1 for line in delimited.first_lines(text, below + 1))
    cell = re.compile(rf'(?<![^\s,;|"]){pattern}(?![^\s,;|"])', re.I)
    return bool(cell.search(text, start, start + 1_000_000))


def _named_header(text: str, request: Request) -> tuple[Header, Ends] | None:
    """Return the header whose names show which columns hold the nodes."""
    for header in delimited.possible_headers(text):
        if ends := find_ends(header.names, request):
            pair = ends.source, ends.target
            if any(map(_is_whole, pair)):  # Pandas numbers the columns, beside its index.
                is_header = is_unnamed(header.names[0])
            elif len(ends.source) == 1:  # Letters are likely names, unless numbers follow.
                below = delimited.first_lines(text, header.line + 2)[-1]
                is_header = sum(map(_is_whole, delimited.cells_of(below, header.delimiter))) > 1
            else:
                is_header = not any(_recurs(name, text, header.line) for name in pair)
            if ends.certain or is_header:
                return header, ends
    return None


def _check_comments(text: str, edge: str, file: str) -> None:
    """Refuse a line that starts with #, and is otherwise just like the line of an ``edge``."""
    mark = _delimiter([edge])
    width = len(delimited.cells_of(edge, mark))
    for line in re.findall(r"(?<=\n)#[^\s#].*", text):
        cells = delimited.cells_of(line[1:], mark)
        if len(cells) == width and not find_ends([*map(column_name, cells)], Request()):
            raise ValueError(
                f"{file}: the line {line!r} may be a comment or an edge. Put a space after the # "
                "of a comment, or give the file the header 'source target'."
            )


def without_comments(text: str, file: str) -> str:
    """Empty the lines that start with # or %, unless they are edges whose first id starts so."""
    if "#" not in text and "%" not in text:
        return text
    text = f"\n{text}\n"
    first = re.search(r"\n[ \t]*([^#%\s].*)", text)
    if first and _is_whole(re.split(r"[\s,;|]", first[1])[0].strip('"')):
        text = re.sub(r" # .*", "", text)  # Among numbers, a comment may also follow an edge.
    elif re.search(r"\n#?[^\s#%][^\n]*?[ \t,;]#[^\s#]", text):  # Some targets are hashtags.
        return re.sub(r"\n[ \t]*(?:%|#[ \t#]|#$).*", "\n", text, flags=re.M)[1:]
    elif first:
        _check_comments(text, first[1], file)
    if error := re.search(r"(?<=\n)#(N/A|[A-Z/0]+[!?])[ \t,;].*", text):
        raise ValueError(f"{file}: the line {error[0]!r} starts with a spreadsheet's error.")
    return re.sub(r"\n[ \t]*[#%].*", "\n", text)[1:]


def without_titles(text: str) -> tuple[str, list[str]]:
    """Empty the first lines if they are plainly words above rows of cells. Return those too."""
    lines = [row for row, _ in zip(_ROW.finditer(text), range(7), strict=False)]
    last, titles = lines[-1][0] if lines else "", []
    mark = "\t" if "\t" in last else _delimiter([last])
    for row in lines[:-3]:
        is_one_cell = len(delimited.without_trailing(delimited.cells_of(row[0], mark))) == 1
        if not (row[0].startswith("sep=") or (is_one_cell and re.search(r"\w \w", row[0]))):
            break
        titles.append(row)
    if not titles:
        return text, []
    end = titles[-1].end()
    return "\n" * text.count("\n", 0, end) + text[end:], [row[0] for row in titles]


def warn_of_titles(file: str, titles: list[str]) -> None:
    """Say which lines were skipped, since no header shows that they were titles."""
    if titles:
        warnings.warn(f"{file}: skipped as a title: {' / '.join(titles)[:200]!r}.", stacklevel=2)


def _delimiter(lines: list[str]) -> str:
    """Return the separator of the last line, which is least likely to be a title or a header."""
    are_numbers = not np.isnan([number(cell) for cell in lines[-1].split()]).any()
    if are_numbers and any(" " in line.strip() for line in lines[-2:] if line[:1].isdigit()):
        return " "  # Which stands for tabs too.
    return next((mark for mark in "\t;,|" if mark in lines[-1].strip()), " ")


def first_row(text: str) -> int:
    """Return the number of the first line that holds a cell."""
    found = _ROW.search(text)
    return text.count("\n", 0, found.start()) if found else 0


def sample_rows(text: str, count: int = 5) -> tuple[str, list[list[str]]]:
    """Return the separator of text without comments, and its first rows."""
    rows = zip(_ROW.finditer(text), range(count), strict=False)
    lines = [row[0] for row, _ in rows]
    mark = _delimiter(lines[:2]) if lines else " "
    return mark, [delimited.without_trailing(delimited.cells_of(line, mark)) for line in lines]


def _starts_with_header(rows: list[list[str]], text: str, file: str, line: int) -> bool:
    """Say whether the first row is a header, which `_named_header` did not recognise."""
    first, second = rows[0], rows[-1]
    if all(map(_is_whole, first[:2])):
        return False
    pairs = zip(first, second, strict=False)
    if any(
        np.isnan(number(a)) and a.lower() not in GAPS and np.isfinite(number(b)) for a, b in pairs
    ):
        return not any(_recurs(name, text, line) for name in first[:2])
    if len(rows) > 1 and not any(_recurs(name, text, line) for name in first[:2]):
        raise ValueError(
            f"{file}: nothing shows whether the first line, {' '.join(first)!r}, is a header or an "
            "edge. If the file lists edges, pass --header or --no-header."
        )
    return False


def _check_rows(rows: list[list[str]], file: str, is_usual: bool) -> None:
    """Refuse rows without a header unless they look like edges."""
    ids = [cell for row in rows for cell in row[:2]]
    if not all(map(_is_whole, ids)) and not np.isnan([*map(number, ids)]).any():
        cause = "its first two columns hold fractions, not ids"
    elif not all(map(_is_whole, ids)) and not is_usual:
        cause = f"it holds words, and its suffix is none of {', '.join(SUFFIXES)}"
    elif len(rows[0]) > len(_FIELDS):
        cause = (
            f"it has {len(rows[0])} fields in a row. Nor is it an adjacency matrix: a square of "
            "numbers, with the same names above and beside it if it has any"
        )
    elif words := [
        c for row in rows for c in row[2:] if not re.search(r"\d", c) and c.lower() not in GAPS
    ]:
        cause = f"{words[0]!r} follows the first two fields, and is no weight or time"
    else:
        return
    raise ValueError(
        f"{file} has no header row that names source and target, and does not look like a list of "
        f"edges: {cause}. If it is one, give it that header, or pass --no-header."
    )


def _plain_header(text: str, file: str, request: Request, is_usual: bool) -> tuple[Header, Ends]:
    """Name the columns of text without comments, whose first line does not name them clearly."""
    (mark, rows), layout = sample_rows(text), request.layout
    if not rows:
        return Header(-1, mark, list(_FIELDS[:2])), Ends(*_FIELDS[:2])
    line, names = first_row(text), [column_name(cell) for cell in rows[0]]
    if len(names) < 2:
        raise ValueError(
            f"{file} does not look like a list of edges: row {line + 1} has 1 field, "
            f"{rows[0][0][:40]!r}."
        )
    if request.given.keys() & {"source_column", "target_column"}:
        wanted = " and ".join(repr(request.columns(role, (role,))[0]) for role in _FIELDS[:2])
        raise ValueError(f"{file} has no header row that names {wanted}; it starts with {names}.")
    has_header = layout.header
    if has_header is None:
        has_header = _starts_with_header(rows, text, file, line)
        if not has_header:
            _check_rows(rows, file, is_usual)
    if not has_header:
        width = len(names) if mark == " " else max(map(len, rows))  # A last cell may be empty.
        extra = [f"column{place + 1}" for place in range(len(_FIELDS), width)]
        return Header(-1, mark, [*_FIELDS, *extra][:width]), Ends(*_FIELDS[:2])
    return Header(line, mark, names), first_two(names, file, request)


def first_two(names: list[str], file: str, request: Request) -> Ends:
    """Take the first two columns for the nodes, if the user has said anything that implies it."""
    named, layout = [name for name in names if not is_unnamed(name)], request.layout
    is_implied = bool(layout.two_sided is not None or layout.header or layout.target_nodes)
    if request.given.keys() & {"source_column", "target_column"}:
        is_implied = False
    if len(named) < 2 or not (is_implied or stem(named[0]) == stem(named[1])):
        raise ValueError(
            f"{file} has no header row that names source and target: which of {named[:12]} hold "
            f"an edge's nodes? {_NAME_THEM}"
        )
    return Ends(named[0], named[1])


def _check_plain(sheet: Sheet, preamble: str, request: Request) -> None:
    """Refuse a plain list that its own comments or its first line contradict."""
    source, target = (sheet.columns[name] for name in _FIELDS[:2])
    if (stated := _DECLARED.search(preamble)) and len(source) < int(stated[1] or stated[2]):
        raise ValueError(
            f"{sheet.file} states {stated[1] or stated[2]} edges and lists {len(source)}. "
            "If it is not cut short, delete that comment."
        )
    if re.match(r"%.*\bdynamic\b", preamble) and "weight" in sheet.columns:
        removals = pc.starts_with(sheet.columns["weight"], "-")
        if pc.any(removals).as_py():
            raise ValueError(
                f"{sheet.first(removals)} removes an edge: the file is a dynamic network, and "
                "coface reads one state of a graph. List the edges of that state."
            )
    if (
        len(source) > 5
        and request.layout.header is None
        and target[0].as_py() == str(len(source) - 1)
    ):
        others = pa.chunked_array([*source[1:].chunks, *target[1:].chunks])
        highest = np.max([number(name) for name in pc.unique(others).to_pylist()])
        if number(source[0].as_py()) - highest in (0, 1) and len(source) - 1 > highest:
            raise ValueError(
                f"{sheet.place(0)} may be an edge, or the numbers of nodes and edges. Put # before "
                "it, or pass --no-header if it is an edge."
            )


def parse_edges(
    text: str, file: str, request: Request, is_usual: bool = True
) -> tuple[Sheet, Ends]:
    """Read one edge per line. ``is_usual`` says that the file's name suggests a list of edges."""
    if request.layout.header is not False and (named := _named_header(text, request)):
        return delimited.parse(text, file, named[0]), named[1]
    rows, titles = without_titles(without_comments(text, file))
    header, ends = _plain_header(rows, file, request, is_usual)
    sheet = delimited.parse(rows, file, header)
    warn_of_titles(file, titles)
    if header.line < 0:
        _check_plain(sheet, text[:4096], request)
    return sheet, ends
