"""Where the pixels lie."""

import numpy as np
import pyproj
import pytest
import rasterio
import rioxarray
import xarray
from affine import Affine
from rasterio.rpc import RPC

from rasterpoly import vectorize
from tests.checker import assert_same_rows
from tests.common import UTM, blobs, save_raster

PIXELS = blobs(np.random.default_rng(0), (12, 17), 3, 1.2)
DEGREES = Affine(0.25, 0, 10, 0, -0.25, 50)
EAST, NORTH = {"units": "degrees_east"}, {"units": "degrees_north"}


def centres(transform):
    return (
        transform.c + transform.a * (np.arange(17) + 0.5),
        transform.f + transform.e * (np.arange(12) + 0.5),
    )


def labelled(transform, dims=("y", "x"), x_attrs=None, y_attrs=None):
    xs, ys = centres(transform)
    return xarray.DataArray(PIXELS, [(dims[0], ys, y_attrs), (dims[1], xs, x_attrs)], name="a")


def assert_placed(source, transform, crs, pixels=PIXELS, /, **options):
    assert_same_rows(vectorize(source, **options), vectorize(pixels, transform=transform, crs=crs))


def test_a_rotated_grid_from_odc():
    odc = pytest.importorskip("odc.geo.xr")
    from odc.geo.geobox import GeoBox

    array = odc.wrap_xr(PIXELS, GeoBox(PIXELS.shape, Affine(3, 1, 10, 1, -2, 20), 32612))
    for part in (array, array[2:, 3:], array[::2, ::-1]):
        assert_placed(part, part.odc.transform, 32612, part.values)


@pytest.mark.parametrize(
    "attributes",
    [
        {"crs": "+init=epsg:32612", "transform": UTM[:6], "nodatavals": (1,)},
        {"proj:code": "EPSG:32612", "spatial:transform": list(UTM[:6]), "_FillValue": 1},
    ],
)
def test_everything_in_attributes(attributes):
    array = xarray.DataArray(PIXELS, dims=("y", "x"), attrs=attributes)
    assert_placed(array, UTM, 32612, np.ma.masked_equal(PIXELS, 1))


def test_a_crs_without_a_place_is_refused(tmp_path):
    path = save_raster(tmp_path / "a.tif", PIXELS, transform=None)
    opened = rioxarray.open_rasterio(path)
    for source in (path, opened, opened[:, 2:], xarray.DataArray(PIXELS, attrs={"crs": 32612})):
        with pytest.raises(ValueError, match="has a CRS, but"):
            vectorize(source)
    assert_placed(path, UTM, 32612, transform=UTM)


def test_rpcs_alone_are_refused(tmp_path):
    terms = [1.0] + [0.0] * 19
    rpcs = RPC(0, 1, 0, 1, terms, terms, 0, 1, 0, 1, terms, terms, 0, 1)
    path = save_raster(tmp_path / "a.tif", PIXELS, transform=None, crs="EPSG:4326", rpcs=rpcs)
    for source in (path, rioxarray.open_rasterio(path)):
        with pytest.raises(ValueError, match="transform="):
            vectorize(source)


def test_longitudes_and_latitudes_for_each_pixel():
    lon, lat = np.meshgrid(*centres(DEGREES))
    dims = ("row", "column")
    array = xarray.DataArray(PIXELS, {"lon": (dims, lon), "lat": (dims, lat)}, dims)
    assert_placed(array, DEGREES, 4326)
    assert_placed(array.assign_coords(row=range(12), column=range(17)), DEGREES, 4326)
    with pytest.raises(ValueError, match="unevenly spaced"):
        vectorize(array.assign_coords(lat=(dims, lat + (lon - 12) ** 2)))


def test_cf_degrees_are_wgs84(tmp_path):
    array = labelled(DEGREES, ("lat", "lon"), EAST, NORTH)
    array.astype("i2").to_netcdf(tmp_path / "a.nc", engine="scipy")
    assert_placed(array, DEGREES, 4326)
    for source in (tmp_path / "a.nc", rioxarray.open_rasterio(tmp_path / "a.nc")):
        assert_placed(source, DEGREES, 4326, PIXELS.astype("i2"))


def test_kilometres(tmp_path):
    x, y = ({"units": "km", "standard_name": f"projection_{axis}_coordinate"} for axis in "xy")
    array = labelled(Affine(2, 0, 500, 0, -2, 4100), ("yc", "xc"), x, y)
    metres = Affine(2000, 0, 500_000, 0, -2000, 4_100_000)
    assert_placed(array, metres, 32612, crs=32612)
    mapping = pyproj.CRS(32612).to_cf()
    dataset = xarray.Dataset({"a": array.assign_attrs(grid_mapping="utm"), "utm": ((), 0, mapping)})
    assert_placed(dataset, metres, 32612)
    dataset["a"] = dataset["a"].astype("i2")
    dataset.to_netcdf(tmp_path / "a.nc", engine="scipy")
    for source in (tmp_path / "a.nc", rioxarray.open_rasterio(tmp_path / "a.nc")):
        bounds = vectorize(source).to_crs(32612).total_bounds
        assert bounds == pytest.approx([500_000, 4_076_000, 534_000, 4_100_000])


def test_a_satellites_scan_angles():
    crs = pyproj.CRS("+proj=geos +h=35786023 +lon_0=-75 +sweep=x")
    angles = labelled(Affine(1e-4, 0, 0, 0, -1e-4, 0), x_attrs={"units": "rad"})
    bounds = vectorize(angles.assign_coords(spatial_ref=((), 0, crs.to_cf()))).total_bounds
    assert bounds == pytest.approx(np.array([0, -12, 17, 0]) * 3578.6023, abs=1e-6)


@pytest.mark.parametrize("north", [4_100_000, 5_000_000.25])
def test_float32_coordinates_follow_a_slice(north):
    grid = Affine(1, 0, 500_000, 0, -1, north)
    array = labelled(grid).rio.write_crs(32612).rio.write_transform(grid)
    array = array.assign_coords(x=array.x.astype("f4"), y=array.y.astype("f4"))
    for rows in range(3):
        assert_placed(
            array[rows:], Affine(1, 0, 500_000, 0, -1, north - rows), 32612, PIXELS[rows:]
        )


def test_an_unknown_mapping_and_a_full_dataset():
    array = labelled(UTM).assign_coords(spatial_ref=((), 0, {"grid_mapping_name": "flat_earth"}))
    assert_placed(array, UTM, 32612, crs=32612)
    with pytest.raises(ValueError, match=r"flat_earth.*pass crs="):
        vectorize(array)
    with pytest.raises(ValueError, match=r"Dataset has 2 variables.*'a', 'b'"):
        vectorize(xarray.Dataset({"a": array, "b": array}))


def test_a_mask_goes_by_its_coordinates(tmp_path):
    path = save_raster(tmp_path / "a.tif", PIXELS)
    array = rioxarray.open_rasterio(path)[0]
    mask = array == 1
    for each in (mask.sortby("y"), mask.T, mask[:, ::-1]):
        assert_same_rows(vectorize(array, mask=each), vectorize(array, values=[1]))
    assert_same_rows(vectorize(array[3:], mask=mask), vectorize(array[3:], values=[1]))
    assert_same_rows(vectorize(path, mask=mask), vectorize(path, values=[1]))
    away = Affine(30, 0, 515_000, 0, -30, 4_100_000)
    for source, wrong in (
        (path, save_raster(tmp_path / "away.tif", PIXELS, transform=away)),
        (path, save_raster(tmp_path / "zone.tif", PIXELS, crs="EPSG:32613")),
        (path, mask.sortby("y")),
        (array, mask.assign_coords(x=mask.x + 30)),
    ):
        with pytest.raises(ValueError, match=r"the mask .* by position"):
            vectorize(source, mask=wrong)


def test_crs_labels_and_never_reprojects(tmp_path):
    utm = save_raster(tmp_path / "utm.tif", PIXELS)
    degrees = save_raster(tmp_path / "degrees.tif", PIXELS, transform=DEGREES, crs="EPSG:4326")
    for path, crs in ((utm, 4326), (degrees, 3857)):
        with pytest.raises(ValueError, match="only labels"):
            vectorize(path, crs=crs)
    assert_placed(utm, UTM, 26912, crs=26912)
    with rasterio.open(utm, "r+") as dataset:
        dataset.crs = "EPSG:4326"
    with pytest.raises(ValueError, match="its true CRS"):
        vectorize(utm)
    assert_placed(utm, UTM, 32612, crs=32612)


@pytest.mark.parametrize("option", ["min_area", "fill_holes", "simplify"])
def test_metres_on_a_raster_in_degrees(option):
    placed = {"transform": DEGREES, "crs": 4326}
    with pytest.raises(ValueError, match=r"means 5000 (square )?degrees"):
        vectorize(PIXELS, units="map", **placed, **{option: 5000})
    pixels = 1 if option == "simplify" else 4
    assert_same_rows(
        vectorize(PIXELS, units="map", **placed, **{option: 0.25}),
        vectorize(PIXELS, **placed, **{option: pixels}),
    )
