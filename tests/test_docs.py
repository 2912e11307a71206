"""The manual's examples run, its links lead somewhere, and its reference is complete."""

import doctest
import inspect
import re
import shlex
import shutil

import pytest

import rasterpoly
from rasterpoly.cli import commands, run
from tests.common import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
RESULTS = {"AnnotationCounts", "JoinCounts", "OutlineCounts", "Validation"}


def run_as_doctest(code, namespace, page):
    """Names that the block defines stay in the namespace, for the blocks after it."""
    test = doctest.DocTestParser().get_doctest(code, {}, page.name, str(page), 0)
    test.globs, report = namespace, []
    runner = doctest.DocTestRunner(
        verbose=False, optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    )
    failed, attempted = runner.run(test, out=report.append, clear_globs=False)
    assert attempted, f"a pycon block in {page.name} has no >>> line"
    assert not failed, "".join(report)


def test_a_pycon_block_shares_its_names_and_must_show_the_truth():
    namespace = {"given": 2}
    run_as_doctest(">>> made = given + 1\n>>> made\n3\n", namespace, PAGES[0])
    assert namespace["made"] == 3
    with pytest.raises(AssertionError, match="Expected"):
        run_as_doctest(">>> made\n4\n", namespace, PAGES[0])


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_examples_and_links(page, tmp_path, monkeypatch):
    text, namespace = page.read_text(encoding="utf-8"), {}
    shutil.copytree(ROOT / "data", tmp_path / "data")
    monkeypatch.chdir(tmp_path)
    for language, code in re.findall(r"```(python|pycon|sh)\n(.*?)```", text, re.DOTALL):
        if language == "python":
            exec(code, namespace)
        elif language == "pycon":
            run_as_doctest(code, namespace, page)
        else:
            assert [run(shlex.split(line)[1:]) for line in code.splitlines()] == [0] * code.count(
                "\n"
            )
    for target in re.findall(r"\]\(([^)#]+)", text):
        assert (page.parent / target).exists()


def options_in(text, name):
    """The arguments that the reference lists, with those of the functions that it points to."""
    listed = re.search(rf"^{name}\((.*?)\)$", text, re.DOTALL | re.MULTILINE)[1]
    names = set(re.findall(r"(?:^|,\s+)(\w+)", listed))
    for other in re.findall(r"\*\*(\w+)", listed):
        names |= options_in(text, other) & shared_options(getattr(rasterpoly, other))
    return names


def shared_options(function):
    own = inspect.signature(inspect.unwrap(function)).parameters
    return set(inspect.signature(function).parameters) - set(own)


def test_the_reference_is_complete():
    text = (ROOT / "docs" / "reference.md").read_text(encoding="utf-8")
    for name in set(rasterpoly.__all__) - RESULTS:
        assert options_in(text, name) == set(
            inspect.signature(getattr(rasterpoly, name)).parameters
        )
    assert all(f"`{name}`" in text for name in RESULTS)
    for command in commands.commands.values():
        for flag in (each.opts[-1] for each in command.params if each.opts[-1].startswith("--")):
            assert f"`{flag}`" in text


def public_functions():
    for name in sorted(set(rasterpoly.__all__) - RESULTS):
        public = getattr(rasterpoly, name)
        yield public
        if inspect.isclass(public):
            methods = inspect.getmembers(public, inspect.isfunction)
            yield from (method for name, method in methods if not name.startswith("_"))


@pytest.mark.parametrize("function", list(public_functions()), ids=lambda each: each.__qualname__)
def test_help_names_every_argument(function):
    """In backquotes, or as a heading under "Parameters"; a word in a sentence does not count.

    Under the heading `**options`, a function may point to others whose options it takes.
    """
    text = inspect.getdoc(function)
    headings = re.findall(r"^([\w*, ]+)\n    \S", text, re.MULTILINE)
    named = re.findall(r"\w+", " ".join(headings)) + re.findall(r"`\**(\w+)[`=]", text)
    for paragraph in re.findall(r"\*\*options\n(.*)", text):
        for other in set(re.findall(r"`(\w+)`", paragraph)) & set(rasterpoly.__all__):
            named += shared_options(getattr(rasterpoly, other))
    assert set(inspect.signature(function).parameters) - {"self", *named} == set()
