"""The manual's examples run: its ``python`` blocks, and the commands in its ``console`` blocks."""

import re
import runpy
import shlex
import sys
from pathlib import Path

import pytest
from samples import molecule_table

import coface
from coface.cli import main
from coface.reports.tables import models_table

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r'^```(python|console)(?: title="(.+?)")?\n(.*?)^```', re.M | re.S)
PAGES = [
    p
    for p in (ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md")))
    if BLOCK.search(p.read_text("utf-8"))
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples(page, tmp_path, monkeypatch):
    molecule_table(tmp_path / "molecules.csv")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    making_my_data = BLOCK.findall((ROOT / "docs" / "start.md").read_text("utf-8"))[0]
    for language, file, code in (making_my_data, *BLOCK.findall(page.read_text("utf-8"))):
        if file:
            Path(file).write_text(code)
        elif language == "python":
            Path("example.py").write_text(code)
            runpy.run_path("example.py")
        else:
            for line in code.splitlines():
                words = shlex.split(line.removeprefix("$ coface"))
                if words[0] == "train" and {"--model", "--epochs"}.isdisjoint(words):
                    words += ["--time-limit", "1"]  # The whole default takes minutes.
                with pytest.raises(SystemExit) as stopped:
                    main(words)
                assert stopped.value.code == 0, line
    sys.modules.pop("my_file", None)


def test_the_manual_lists_every_model_and_every_public_name():
    assert models_table().markdown() in (ROOT / "docs" / "models.md").read_text("utf-8")
    reference = "".join(page.read_text("utf-8") for page in ROOT.glob("docs/api/*.md"))
    assert [name for name in coface.__all__ if f"::: coface.{name}\n" not in reference] == []
