"""Packed files give real values, as xarray decodes them."""

import geopandas
import netCDF4
import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely
import xarray

import rasterpoly
from tests.checker import assert_same_rows
from tests.common import blobs, drawn, save_raster

STORED = np.array([3, 447, 448, -7, 99])[blobs(np.random.default_rng(0), (12, 17), 5, 1.2)]


def save_netcdf(path, stored, **attributes):
    with netCDF4.Dataset(path, "w", format="NETCDF3_CLASSIC") as file:
        for name, size, units in zip("yx", stored.shape, ("north", "east"), strict=True):
            file.createDimension(name, size)
            axis = file.createVariable(name, "f8", name)
            axis[:], axis.units = np.arange(size) * (-1 if name == "y" else 1), f"degrees_{units}"
        variable = file.createVariable("t", stored.dtype, ("y", "x"), fill_value=99)
        variable[:] = stored
        variable.setncatts(attributes)
    return path


def forms_of(path):
    raw = xarray.load_dataset(path, mask_and_scale=False)
    return [path, raw, raw.chunk(y=5), xarray.load_dataset(path)]


@pytest.mark.parametrize(
    ("dtype", "scale", "offset"),
    [
        ("i2", 0.1, 220.0),
        ("i2", np.float32(0.1), np.float32(220)),
        ("i4", -0.00183456789, 0.3),
        ("f4", 0.1, 0.0),
    ],
)
def test_values_are_real_and_are_found_as_they_print(tmp_path, dtype, scale, offset):
    path = save_netcdf(
        tmp_path / "a.nc", STORED.astype(dtype), scale_factor=scale, add_offset=offset
    )
    expected = rasterpoly.vectorize(xarray.load_dataarray(path).drop_encoding())
    printed = round(447 * float(str(scale)) + float(offset), 6)
    for source in forms_of(path):
        assert_same_rows(rasterpoly.vectorize(source), expected)
        assert_same_rows(rasterpoly.vectorize_dask(source, window=5).compute(), expected)
        frame = rasterpoly.vectorize(source, values=[printed, 448], legend={printed: "cold"})
        assert frame["pixels"].sum() == (STORED == 447).sum() and set(frame["name"]) == {"cold"}
        assert rasterpoly.vectorize(source, values=[printed + scale / 3]).empty
    assert_same_rows(pd.concat(rasterpoly.iter_vectorize(path, window=5)), expected)
    assert_same_rows(geopandas.GeoDataFrame.from_arrow(rasterpoly.vectorize_arrow(path)), expected)
    assert rasterpoly.validate(path, n=10).passed
    joined = rasterpoly.join(expected.representative_point().to_frame("geometry"), path)
    assert joined["value"].sort_index().tolist() == expected["value"].tolist()


@pytest.mark.parametrize("packing", [{}, {"scale_factor": 0.1, "add_offset": 1.0}])
@pytest.mark.parametrize(("dtype", "high"), [("i1", 210), ("i2", 40_000)])
def test_flags_name_stored_and_unsigned_numbers(tmp_path, packing, dtype, high):
    flags = np.array([3, high]).astype(dtype)
    meanings = {"flag_values": flags, "flag_meanings": "low high", "_Unsigned": "true"}
    path = save_netcdf(tmp_path / "a.nc", np.stack([flags] * 2), **meanings, **packing)
    for source in forms_of(path):
        frame = rasterpoly.vectorize(source, columns="name")
        assert frame["value"].tolist() == xarray.load_dataarray(path)[0].values.tolist()
        assert frame["name"].tolist() == ["low", "high"]
        legend = rasterpoly.preview(frame.drop(columns="name"), source=source).axes[0].get_legend()
        assert [text.get_text() for text in legend.get_texts()] == ["low", "high"]


def test_each_band_has_its_own_scale(tmp_path):
    path = save_raster(tmp_path / "a.tif", np.stack([drawn("1 3", "i2")] * 3))
    with rasterio.open(path, "r+") as dataset:
        dataset.scales = [1, 0.1, float(np.float32(0.3))]
    frame = rasterpoly.vectorize(path, band="all", values=[0.3, 1], legend={0.3: "a", 1: "b"})
    assert frame[["band", "name"]].to_numpy().tolist() == [[1, "b"], [2, "a"], [3, "a"]]


def test_masks_and_labels_are_real_too(tmp_path):
    path = save_raster(tmp_path / "a.tif", drawn("0 1 3"))
    with rasterio.open(path, "r+") as dataset:
        dataset.scales, dataset.offsets = [2], [-2]
    assert rasterpoly.vectorize(drawn("7 8 9"), mask=path)["value"].tolist() == [7, 9]
    assert rasterpoly.instances(path).iloc[:, 0].tolist() == [-2, 4]


@pytest.mark.parametrize(
    ("scale", "offset", "names"),
    [
        (0.1, 0, ["-0.1", "0", "0.3", "0.7"]),
        (0.1, -0.3, ["-0.4", "-0.3", "0", "0.4"]),
        (float(np.float32(0.01)), 273.5, ["273.49", "273.5", "273.53", "273.57"]),
        (2.75e-5, -0.2, ["-0.2000275", "-0.2", "-0.1999175", "-0.1998075"]),
    ],
)
def test_fractions_are_named_as_values_print(tmp_path, scale, offset, names):
    path = save_raster(tmp_path / "a.tif", np.array([[-1, 0, 3, 7]], "int16"))
    with rasterio.open(path, "r+") as dataset:
        dataset.scales, dataset.offsets = [scale], [offset]
        whole = shapely.box(*dataset.bounds)
    columns = rasterpoly.zonal_stats(whole, path, "fractions").columns.drop("geometry")
    assert list(columns) == [f"fraction_{name}" for name in names]
