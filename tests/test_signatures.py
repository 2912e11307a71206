"""Editors, type checkers and `help` see every option, and a misspelt one is caught."""

import ast
import inspect
import re
from dataclasses import fields

import numpy as np
import pytest
import shapely

import rasterpoly
from rasterpoly.cli import run
from rasterpoly.core.options import Options, VectorizeOptions
from tests.common import ROOT, UTM

FUNCTIONS = [name for name in rasterpoly.__all__ if name.islower()] + ["PolygonIndex"]


@pytest.mark.parametrize("name", FUNCTIONS)
def test_every_option_is_named_and_a_misspelt_one_finds_it(name):
    function = getattr(rasterpoly, name)
    parameters = inspect.signature(function).parameters.values()
    assert all(each.kind != each.VAR_KEYWORD for each in parameters)
    for option in (each.name for each in parameters if len(each.name) > 3):
        with pytest.raises(TypeError, match=f"{name} has no option .*; the nearest is '{option}'"):
            function(**{option.capitalize() + "z": 1})


def test_the_typed_options_are_those_that_are_checked():
    assert VectorizeOptions.__annotations__.keys() == {each.name for each in fields(Options)}
    assert inspect.signature(rasterpoly.vectorize).parameters["connectivity"].default == 4


def test_type_checkers_are_told_of_the_names_that_load():
    tree = ast.parse((ROOT / "rasterpoly" / "__init__.py").read_text())
    told = {each.asname for each in ast.walk(tree) if isinstance(each, ast.alias) and each.asname}
    assert told == set(rasterpoly.__all__)


_PROGRAM = """
import rasterpoly
rasterpoly.vectorise("a.tif")  # attr-defined
rasterpoly.vectorize("a.tif", min_area=2, units="m", mask=(0, 0, 1, 1))
rasterpoly.vectorize("a.tif", minarea=2)  # call-arg
rasterpoly.convert("a.tif", "a.gpkg", units="miles")  # arg-type
rasterpoly.write_outlines("a.png", "a.json", max_vertex=8)  # call-arg
rasterpoly.annotate("masks", "a.json", simplfy=1)  # call-arg
counts: rasterpoly.JoinCounts = rasterpoly.join("a.csv", "a.tif", "b.csv", to_crs=4326)
rasterpoly.summarize("a.csv", "a.gpkg", path="b.csv").matchd  # attr-defined
rasterpoly.rasterize("a.gpkg", like="a.tif").shape
result: rasterpoly.Validation = rasterpoly.validate("a.tif", simplify="lossless")
"""


def test_mypy_finds_the_mistakes_in_a_program(tmp_path, monkeypatch):
    api = pytest.importorskip("mypy.api")
    monkeypatch.chdir(ROOT)
    (tmp_path / "program.py").write_text(_PROGRAM)
    report = api.run([str(tmp_path / "program.py")])[0]
    found = {int(at): code for at, code in re.findall(r":(\d+): error.*\[([\w-]+)\]", report)}
    lines = enumerate(_PROGRAM.splitlines(), 1)
    assert found == {at: line.partition("# ")[2] for at, line in lines if "#" in line}, report


@pytest.mark.parametrize("units", ["metre", "meter", "metres", "meters", "m"])
def test_metres_in_any_spelling(units):
    pixels, place = np.array([[1, 1, 2]]), {"transform": UTM, "crs": 32612}
    assert len(rasterpoly.vectorize(pixels, min_area=1000, units=units, **place)) == 1


@pytest.mark.parametrize("word", ["centre", "center"])
def test_centres_in_any_spelling(word):
    box = shapely.box(0, 0, 1.2, 1)
    assert rasterpoly.zonal_stats(box, [[2, 8]], weights=word)["mean"].tolist() == [2]
    assert rasterpoly.outline(np.ones((2, 2), bool), origin=word).total_bounds[0] == -1


def test_a_command_gives_advice_in_its_own_flags(tmp_path, capsys):
    (tmp_path / "crs=1").mkdir()
    out = tmp_path / "crs=1" / "a.gpkg"
    out.touch()
    assert run(["vectorize", str(ROOT / "data" / "landcover.tif"), str(out)]) == 1
    assert capsys.readouterr().err == f"rasterpoly: {out} exists; pass --overwrite to replace it\n"
    assert run(["vectorize", "crs=1/absent.tif", str(tmp_path / "b.gpkg")]) == 1
    assert "cannot open crs=1/absent.tif" in capsys.readouterr().err
