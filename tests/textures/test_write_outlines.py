import json
import shutil

import pytest
import shapely
from PIL import Image

from rasterpoly import outline, write_outlines
from tests.common import ROOT

SPRITE = ROOT / "data" / "sprite.png"


def test_the_file_holds_what_outline_returns(tmp_path):
    options = {"origin": "center", "scale": 0.5, "grid": (64, 128)}
    counts = write_outlines(SPRITE, tmp_path / "out.json", **options)
    expected = outline(SPRITE, **options)
    (image,) = json.loads((tmp_path / "out.json").read_text())
    rows = image["polygons"]
    assert counts == (len(expected), 1, 0)
    assert [shapely.Polygon(row["vertices"], row["holes"]) for row in rows] == list(
        expected.geometry
    )
    assert [(row["frame"], row["pixels"]) for row in rows] == list(
        zip(expected["frame"], expected["pixels"], strict=True)
    )


def test_a_bad_image_is_raised_or_handed_over(tmp_path):
    shutil.copy(SPRITE, tmp_path)
    (tmp_path / "bad.png").write_text("no picture")
    with pytest.raises(OSError, match=r"bad\.png"):
        write_outlines(tmp_path, tmp_path / "out.svg")
    assert not (tmp_path / "out.svg").exists()
    errors = []
    counts = write_outlines(tmp_path, tmp_path / "out.svg", on_error=errors.append)
    assert (counts.images, counts.failed, len(errors)) == (1, 1, 1)
    assert (tmp_path / "out.svg").exists()


def test_threads_and_spelling_change_nothing(tmp_path, capsys):
    for name in ("a.png", "b.PNG", ".hidden.png"):
        shutil.copy(SPRITE, tmp_path / name)
    write_outlines(tmp_path, tmp_path / "one.json", threads=1, origin="center")
    counts = write_outlines(
        tmp_path, tmp_path / "two.json", threads=2, origin="centre", progress=True
    )
    assert counts.images == 2 and "outline:" in capsys.readouterr().err
    assert (tmp_path / "one.json").read_bytes() == (tmp_path / "two.json").read_bytes()


@pytest.mark.parametrize("suffix", ["json", "svg", "geojson"])
def test_an_image_with_nothing_solid(tmp_path, suffix):
    Image.new("RGBA", (8, 8)).save(tmp_path / "clear.png")
    options = {"convex": True, "grid": (4, 4), "origin": "center", "max_vertices": 5}
    assert write_outlines(tmp_path, tmp_path / f"out.{suffix}", **options) == (0, 1, 0)
