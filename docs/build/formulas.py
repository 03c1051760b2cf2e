"""Turn the formulas and citations of docstrings, which are reStructuredText, into Markdown."""

import re
from typing import Any

import griffe
from latex2mathml.converter import convert


class Formulas(griffe.Extension):
    """Write formulas as MathML, which browsers draw without a script."""

    def on_instance(self, *, obj: griffe.Object, **_: Any) -> None:
        """Rewrite one object's docstring."""
        if obj.docstring is None:
            return
        text = re.sub(r"(?s):math:`(.+?)`", lambda found: convert(found[1]), obj.docstring.value)
        text = re.sub(
            r"(?s)\.\. math:: (.+?)(?=\n\n|\Z)",
            lambda found: f'<div class="formula">{convert(found[1], display="block")}</div>',
            text,
        )
        obj.docstring.value = re.sub(r"\.\. (\[\d\])|(\[\d\])_", r"\1\2", text)
