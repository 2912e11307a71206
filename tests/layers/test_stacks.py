"""Several bands, pages or time steps in one call."""

import geopandas
import numpy as np
import pandas as pd
import pytest
import xarray
from PIL import Image

import rasterpoly
from rasterpoly.cli import run
from tests.checker import assert_same_rows
from tests.common import blobs, save_raster

STACK = np.stack([blobs(np.random.default_rng(seed), (20, 30), 3) for seed in range(3)])
STACK[1] = 0
TIMES = pd.to_datetime(["2020-01-01 00:00", "2020-01-02 06:00", "2020-03-01 00:00"])


def cube(times=TIMES):
    coords = {
        "time": times,
        "lat": ("lat", 50 - np.arange(20.0), {"units": "degrees_north"}),
        "lon": ("lon", np.arange(30.0), {"units": "degrees_east"}),
    }
    return xarray.DataArray(STACK, coords, name="flood")


def routes(source, out, **options):
    yield rasterpoly.vectorize(source, **options)
    yield pd.concat(rasterpoly.iter_vectorize(source, window=7, **options))
    yield rasterpoly.vectorize_dask(source, window=7, **options).compute()
    rasterpoly.convert(source, out, overwrite=True, **options)
    yield geopandas.read_parquet(out)
    yield geopandas.GeoDataFrame.from_arrow(rasterpoly.vectorize_arrow(source, **options))


@pytest.mark.parametrize(("band", "numbers"), [("all", [1, 2, 3]), ([3, 1], [3, 1]), ([2], [2])])
def test_bands_and_pages(tmp_path, band, numbers):
    pages = [Image.fromarray(each) for each in STACK]
    pages[0].save(tmp_path / "pages.tif", save_all=True, append_images=pages[1:])
    for source in (
        STACK,
        save_raster(tmp_path / "a.tif", STACK, photometric="minisblack"),
        tmp_path / "pages.tif",
    ):
        for frame in routes(source, tmp_path / "a.parquet", band=band, nodata=0, min_area=3):
            assert list(frame.columns) == ["band", "value", "pixels", "geometry"]
            assert frame["band"].unique().tolist() == [each for each in numbers if each != 2]
            for number in numbers:
                expected = rasterpoly.vectorize(source, band=number, nodata=0, min_area=3)
                assert_same_rows(frame[frame["band"] == number], expected)


@pytest.mark.parametrize("is_lazy", [False, True])
def test_time_steps(tmp_path, is_lazy):
    array = cube().chunk(time=1, lat=5) if is_lazy else cube().transpose("lon", "time", "lat")
    for frame in routes(array, tmp_path / "a.parquet", band="all", threshold=1):
        assert frame["time"].unique().tolist() == [TIMES[0], TIMES[2]]
        assert_same_rows(
            frame[frame["time"] == TIMES[2]],
            rasterpoly.vectorize(array.sel(time=TIMES[2]), threshold=1),
        )
    assert rasterpoly.vectorize(array.isel(time=[0]), band="all")["time"][0] == TIMES[0]


def test_a_dask_task_gets_only_its_own_step():
    computed = []

    def noted(block, block_info=None):
        computed.append(block_info[0]["chunk-location"][0])
        return block

    lazy = cube().chunk(time=1).data.map_blocks(noted, dtype="u1", meta=STACK[:0])
    rasterpoly.vectorize_dask(lazy, band=3).compute(scheduler="sync")
    assert computed == [2]


def test_other_coordinates(tmp_path):
    model_days = xarray.date_range("2000-02-28", periods=3, calendar="360_day", use_cftime=True)
    for array, name, last in (
        (cube(model_days), "time", "2000-02-30T00:00:00"),
        (cube(["low", "mid", "top"]).rename(time="name"), "name_", "top"),
        (cube().drop_vars("time").rename(time="member"), "member", 3),
    ):
        for frame in routes(array, tmp_path / "a.parquet", band=[3]):
            assert set(frame[name]) == {last}


def test_the_error_uses_the_sources_own_word(tmp_path):
    cube().to_netcdf(tmp_path / "a.nc")
    for source in (cube(), cube() * 0, tmp_path / "a.nc"):
        with pytest.raises(
            ValueError, match=r'3 time steps; choose one with band=1\.\.3, or .*"all"'
        ):
            rasterpoly.vectorize(source)
    for band in ([], "some", [1.5], 2.0):
        with pytest.raises(ValueError, match="band must be a number, a list"):
            rasterpoly.vectorize(STACK, band=band)


@pytest.mark.parametrize("suffix", ["gpkg", "geojson", "csv"])
def test_a_netcdf_variable_on_the_command_line(tmp_path, capsys, suffix):
    path, out = str(tmp_path / "a.nc"), str(tmp_path / f"a.{suffix}")
    dataset = xarray.Dataset({"flood": cube(), "cloud": cube() * 0})
    dataset.to_netcdf(path)
    assert run(["vectorize", path, out, "--band", "all"]) == 1
    assert "the variables flood, cloud; choose one with --variable" in capsys.readouterr().err
    assert run(["vectorize", path, out, "--variable", "rain"]) == 1
    assert "no variable 'rain'; it has flood, cloud" in capsys.readouterr().err
    assert (
        run(["vectorize", path, out, "--variable", "flood", "--band", "all", "--values", "2"]) == 0
    )
    frame = geopandas.read_file(out)
    expected = rasterpoly.vectorize(dataset, variable="flood", band="all", values=[2])
    assert sorted(pd.to_datetime(frame["time"])) == expected["time"].tolist()
    assert set(frame["band"].astype(int)) == {1, 3}
