"""The pieces of a self-contained HTML page. All text passes through `tag`, which escapes it."""

from __future__ import annotations

import base64
import io
from collections.abc import Iterable, Iterator
from functools import partial
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING

from coface.storage import check_replaceable, replacing
from coface.storage.tables import Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_HEAD = """<!doctype html>
<html lang="en"><meta charset="utf-8"><title>TITLE</title>
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<style>
:root { color-scheme: light dark }
body { font: 15px/1.5 system-ui, sans-serif; max-width: 68rem; margin: 2rem auto; padding: 0 1rem }
h2 { border-bottom: 2px solid #8895a750; margin-top: 2.5rem }
h2, h3 { overflow-wrap: anywhere }
img { max-width: 100%; display: block; margin: 1rem 0; background: white; border-radius: 4px }
.table { display: inline-block; vertical-align: top; max-width: 100%; overflow-x: auto;
         margin: 0 min(2rem, 3vw) 1.5rem 0 }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
caption { text-align: left; font-weight: 600; padding: 0.3rem 0.6rem; min-width: 16rem }
th, td { text-align: left; padding: 0.2rem 0.6rem; border-bottom: 1px solid #8895a740 }
td { white-space: nowrap }
.marked { background: #2fa84f28; font-weight: 600 }
.note { background: #ffb3002a; padding: 0.5rem 0.8rem; border-radius: 4px }
summary { cursor: pointer }
</style>
<h1>TITLE</h1>"""  # noqa: E501


def tag(name: str, text: str, attributes: str = "") -> str:
    """Return an element that holds plain text."""
    return f"<{name}{attributes}>{escape(text)}</{name}>"


def table(content: Table) -> str:
    """Return a table with its caption."""
    rows = ["<tr>" + "".join(tag("th", cell) for cell in content.header)]
    for number, row in enumerate(content.rows):
        start = '<tr class="marked">' if number in content.marked else "<tr>"
        rows.append(start + "".join(tag("td", cell) for cell in row))
    return f'<div class="table"><table>{tag("caption", content.title)}{"".join(rows)}</table></div>'


def embedded(content: bytes, kind: str, description: str) -> str:
    """Return a picture of the type ``image/KIND``."""
    encoded = base64.b64encode(content).decode()
    return f'<img alt="{escape(description)}" src="data:image/{kind};base64,{encoded}">'


def image(figure: Figure, description: str) -> str:
    """Return a figure as a picture."""
    figure.savefig(buffer := io.BytesIO(), format="png", dpi=100)
    return embedded(buffer.getvalue(), "png", description)


def notes(texts: Iterable[str]) -> Iterator[str]:
    """Yield a marked paragraph for each text."""
    return (tag("p", text, ' class="note"') for text in texts)


def _has_title(title: str, path: Path) -> bool:
    with path.open("rb") as file:
        return f"<title>{title}</title>".encode() in file.read(100)


def check_page(path: Path, title: str) -> None:
    """Refuse a path that holds anything but an earlier page with this title."""
    check_replaceable(path, title.removeprefix("coface "), partial(_has_title, title))


def write_page(path: Path, title: str, parts: Iterable[str]) -> None:
    """Write a page, after `check_page`."""
    check_page(path, title)
    text = "\n".join([_HEAD.replace("TITLE", title), *parts, "</html>\n"])
    with replacing(path) as temporary:
        temporary.write_text(text, "utf-8")
