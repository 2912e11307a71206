"""The options of the output, through every function that writes vectors."""

import json

import geopandas
import numpy as np
import pandas as pd
import pytest
import shapely

import rasterpoly
from rasterpoly.export.formats import FORMATS
from tests.common import UTM

PIXELS, PLACE = np.array([[1, 2], [1, 1]], "u1"), {"transform": UTM, "crs": 32612}
ZONES = rasterpoly.vectorize(PIXELS, **PLACE)
SITES = geopandas.GeoDataFrame({"value": [5, 6]}, geometry=ZONES.representative_point())
TABLE = pd.DataFrame({"x": SITES.geometry.x, "y": SITES.geometry.y})
WRITERS = {
    "write": lambda path, **more: rasterpoly.write(ZONES, path, **more),
    "convert": lambda path, **more: rasterpoly.convert(PIXELS, path, **PLACE, **more),
    "join": lambda path, **more: rasterpoly.join(SITES, ZONES, path, **more),
    "a streamed join": lambda path, **more: rasterpoly.join(TABLE, ZONES, path, crs=32612, **more),
    "summarize": lambda path, **more: rasterpoly.summarize(SITES, ZONES, path=path, **more),
    "zonal_stats": lambda path, **more: rasterpoly.zonal_stats(
        ZONES, PIXELS, path=path, **PLACE, **more
    ),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_writer_takes_every_option(name, tmp_path, capsys):
    write, path, picture = WRITERS[name], tmp_path / "a.geojson", tmp_path / "a.png"
    expected = SITES if "join" in name else ZONES

    write(tmp_path / "a.parquet", to_crs=3857, preview=picture, threads=1, progress=True)
    found = geopandas.read_parquet(tmp_path / "a.parquet")
    assert found.crs == 3857 and picture.read_bytes().startswith(b"\x89PNG")
    assert np.allclose(found.total_bounds, expected.to_crs(3857).total_bounds)
    assert capsys.readouterr().err

    write(path, precision=5)
    coordinates = shapely.get_coordinates(shapely.from_geojson(path.read_text()))
    assert np.array_equal(coordinates, coordinates.round(5)) and (abs(coordinates) < 180).all()
    for options in ({}, {"preview": picture}):
        with pytest.raises(FileExistsError):
            write(tmp_path / "b.csv" if options else path, **options)
    write(path, rfc7946=False, overwrite=True)
    assert "32612" in json.loads(path.read_text())["crs"]["properties"]["name"]
    with pytest.raises(ValueError, match="precision is for GeoJSON"):
        write(tmp_path / "b.gpkg", precision=3)
    assert len(list(tmp_path.iterdir())) == 3


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize("how", ["inner", "left", "right"])
def test_a_streamed_join_has_the_columns_of_one_in_memory(suffix, how, tmp_path):
    table = TABLE.assign(value=[5, 6], distance=8)
    options = {"how": how, "crs": 32612, "max_distance": 1}
    path = tmp_path / f"a{suffix}"
    zones = ZONES.rename(columns={"value": "code"}) if suffix == ".shp" else ZONES
    rasterpoly.join(table, zones, path, **options)
    expected = rasterpoly.join(table, zones, **options).drop(columns="geometry")
    read = geopandas.read_parquet if "parquet" in suffix else geopandas.read_file
    found = pd.read_csv(path) if suffix == ".csv" else read(path)
    found = found.drop(columns="geometry", errors="ignore")
    assert list(found) == [name[: FORMATS[suffix].longest_name] for name in expected]
    assert found.to_numpy(float).tolist() == expected.to_numpy(float).tolist()


def test_no_column_of_a_join_is_lost_to_a_name(tmp_path):
    table = TABLE.assign(value=1, value_left=2, index_right=3)
    rasterpoly.join(table, ZONES, tmp_path / "a.parquet", crs=32612)
    streamed = geopandas.read_parquet(tmp_path / "a.parquet")
    for found in (streamed, rasterpoly.join(table, ZONES, crs=32612)):
        names = ["value_left_", "value_left", "index_right", "index_right_", "value_right"]
        assert found[names].iloc[0].tolist() == [1, 2, 3, 0, 1]


@pytest.mark.parametrize("name", ["write", "convert"])
def test_a_path_is_required(name):
    with pytest.raises(TypeError, match="not NoneType"):
        WRITERS[name](None)


def test_names_that_a_file_could_not_tell_apart_are_refused(tmp_path):
    zones = ZONES.rename(columns={"value": 0, "pixels": "0"})
    for points in (TABLE, SITES):
        with pytest.raises(ValueError, match="two columns named '0'"):
            rasterpoly.join(points, zones, tmp_path / "a.csv", crs=32612)
    found = rasterpoly.join(SITES.geometry, ZONES.set_index("pixels", drop=False))
    assert found["pixels_"].tolist() == found["pixels"].tolist() == [3, 1]


def test_a_picture_of_several_bands_shows_the_first(tmp_path, monkeypatch):
    drawn = []
    monkeypatch.setattr(
        "rasterpoly.export.picture.preview", lambda rows, *_, **__: drawn.append(rows)
    )
    stack = np.stack([PIXELS, PIXELS + 5])
    assert (
        rasterpoly.convert(stack, tmp_path / "a.csv", band="all", preview=tmp_path / "a.png") == 4
    )
    assert drawn[0]["value"].tolist() == [1, 2]
