"""The manual's examples run, its links lead somewhere, and its reference is complete."""

import inspect
import re
import shlex
import shutil

import pytest

import rasterpoly
from rasterpoly.cli import commands, run
from tests.common import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_examples_and_links(page, tmp_path, monkeypatch):
    text, namespace = page.read_text(encoding="utf-8"), {}
    shutil.copytree(ROOT / "data", tmp_path / "data")
    monkeypatch.chdir(tmp_path)
    for language, code in re.findall(r"```(python|sh)\n(.*?)```", text, re.DOTALL):
        if language == "python":
            exec(code, namespace)
        else:
            assert [run(shlex.split(line)[1:]) for line in code.splitlines()] == [0] * code.count(
                "\n"
            )
    for target in re.findall(r"\]\(([^)#]+)", text):
        assert (page.parent / target).exists()


def test_the_reference_is_complete():
    text = (ROOT / "docs" / "reference.md").read_text(encoding="utf-8")
    for name in rasterpoly.__all__:
        listed = re.search(rf"^{name}\((.*?)\)$", text, re.DOTALL | re.MULTILINE)[1]
        names = [each.split("=")[0].strip(" *\n") for each in listed.split(",")]
        assert list(filter(None, names)) == list(
            inspect.signature(getattr(rasterpoly, name)).parameters
        )
    for command in commands.commands.values():
        for flag in (each.opts[-1] for each in command.params if each.opts[-1].startswith("--")):
            assert f"`{flag}`" in text
