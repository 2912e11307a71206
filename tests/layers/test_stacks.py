"""Several bands, pages or time steps in one call."""

import geopandas
import numpy as np
import pandas as pd
import pytest
import rasterio
import rasterio.shutil
import shapely
import xarray
from PIL import Image

import rasterpoly
from rasterpoly.cli import run
from tests.checker import assert_same_rows
from tests.common import SHARED, UTM, blobs, needs_shared, save_raster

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


def maxima(source, **options):
    row = rasterpoly.zonal_stats(shapely.box(-1e7, -1e7, 1e7, 1e7), source, "max", **options)
    return row.drop(columns="geometry").iloc[0].to_dict()


def test_files_with_one_footprint_are_bands(tmp_path):
    folder = tmp_path / "years"
    folder.mkdir()
    files = [
        save_raster(folder / "2019.tif", STACK[0], nodata=2),
        save_raster(folder / "2020.tif", STACK[2].astype("i2") * 10),
        save_raster(folder / "2021.tif", STACK[2]),
    ]
    with rasterio.open(files[1], "r+") as packed, rasterio.open(files[2], "r+") as masked:
        packed.scales = [0.25]
        masked.write_mask(STACK[2] != 2)
        masked.write_colormap(1, {0: (1, 2, 3), 1: (4, 5, 6)})
    real = {"2019": STACK[0], "2020": STACK[2] * 2.5, "2021": STACK[2]}
    for source in (folder, files, f"{folder}/20*.tif"):
        with pytest.raises(ValueError, match=r"has 3 files; choose one with band=1\.\.3, or"):
            rasterpoly.vectorize(source)
        assert maxima(source) == {"2019_max": 1, "2020_max": 5, "2021_max": 1}
    for frame in routes(folder, tmp_path / "a.parquet", band="all"):
        assert list(frame.columns[:3]) == ["band", "file", "value"]
        for year, pixels in real.items():
            expected = rasterpoly.vectorize(pixels * 1.0, nodata=2, transform=UTM, crs=32612)
            assert_same_rows(frame[frame["file"] == year], expected)
    coloured = rasterpoly.vectorize(folder, band=3, columns="color")
    assert set(coloured["color"]) == {"#010203", "#040506"}
    assert rasterpoly.validate(folder, band=2, n=10).passed
    out = [str(tmp_path / "a.gpkg"), "--band", "all", "--preview", str(tmp_path / "a.png")]
    assert run(["vectorize", *map(str, files), *out]) == 0
    assert set(geopandas.read_file(out[0])["file"]) == set(real)
    with pytest.raises(ValueError, match="several files with one footprint"):
        rasterpoly.vectorize(folder, band="rgb")
    with pytest.raises(ValueError, match="several files with one footprint"):
        rasterpoly.outline(folder, background="black")
    with pytest.raises(ValueError, match="has 3 files"):
        rasterpoly.instances(files[0].parent / "*.tif")


def test_files_of_one_name_go_by_their_folders(tmp_path):
    for year, pixels in zip("ab", STACK, strict=False):
        (tmp_path / year).mkdir()
        save_raster(tmp_path / year / "cover.tif", pixels)
    assert maxima(f"{tmp_path}/*/cover.tif") == {"a/cover_max": 2, "b/cover_max": 0}


def test_files_of_several_steps_keep_their_dates(tmp_path):
    cube()[:2].to_dataset().assign(cloud=cube()[:2]).to_netcdf(tmp_path / "early.nc")
    cube()[2:].to_dataset().assign(cloud=cube()[2:]).to_netcdf(tmp_path / "late.nc")
    frame = rasterpoly.vectorize(tmp_path, variable="flood", band="all", dissolve=True, values=[0])
    assert frame["file"].tolist() == ["early", "early", "late"]
    assert frame["time"].tolist() == list(TIMES)
    assert frame["pixels"].tolist() == (STACK == 0).sum(axis=(1, 2)).tolist()


@pytest.mark.parametrize("bands", [[3, 2, 1], [3, 1], [2]])
@pytest.mark.parametrize("driver", ["GTiff", "VRT"])
def test_a_copy_with_other_bands_keeps_each_date(tmp_path, bands, driver):
    array, copy = cube().copy(data=STACK + np.uint8([0, 10, 20])[:, None, None]), tmp_path / "copy"
    array.to_netcdf(tmp_path / "a.nc")
    with rasterio.open(f"vrt://{tmp_path}/a.nc?bands={','.join(map(str, bands))}") as chosen:
        rasterio.shutil.copy(chosen, copy, driver=driver)
    expected = array.isel(time=[band - 1 for band in bands])
    highest = rasterpoly.vectorize(copy, band="all").groupby("time")["value"].max()
    assert highest.to_dict() == expected.max(["lat", "lon"]).to_series().to_dict()
    assert maxima(copy, band="all") == maxima(expected, band="all")


def test_columns_are_named_after_dates_and_levels(tmp_path):
    days = cube(pd.date_range("2020-01-01", periods=3))
    days.to_netcdf(tmp_path / "days.nc")
    with xarray.open_dataset(tmp_path / "days.nc", decode_times=False) as raw:
        for source in (tmp_path / "days.nc", days, raw):
            assert list(maxima(source)) == [f"2020-01-0{day}_max" for day in (1, 2, 3)]
    days.expand_dims(level=[850, 500], axis=1).to_netcdf(tmp_path / "levels.nc")
    assert list(maxima(tmp_path / "levels.nc"))[:2] == ["2020-01-01_850_max", "2020-01-01_500_max"]


@needs_shared
def test_the_hours_of_a_grib_file():
    path = SHARED / "surfaces/era5_t2m_2019_03_uk.grib"
    hours = pd.date_range("2019-03-01", "2019-03-31 23:00", freq="h")
    assert list(maxima(path)) == [f"{hour}_max" for hour in hours]
    frame = rasterpoly.vectorize(path, band=[744, 2], threshold=-99)
    assert frame["time"].tolist() == [hours[743], hours[1]]
