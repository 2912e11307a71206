import numpy as np
import pyproj
import pytest
import rasterio
import rioxarray
import xarray
from affine import Affine
from PIL import Image
from rasterio.control import GroundControlPoint

from rasterpoly import shapes, vectorize
from tests.checker import assert_same_rows, checked
from tests.common import UTM, blobs, drawn, save_raster

PIXELS = blobs(np.random.default_rng(0), (12, 17), 3, 1.2)
DTYPES = ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8", ">i2", ">f8"]


def same_polygons(one, other):
    return one.geometry.to_wkb().tolist() == other.geometry.to_wkb().tolist()


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_dtype(dtype):
    frame = checked(PIXELS.astype(dtype), nodata=1)
    assert frame["value"].dtype == np.dtype(dtype).newbyteorder("=")
    assert same_polygons(frame, vectorize(PIXELS, nodata=1))


@pytest.mark.parametrize(
    ("values", "dtype"),
    [
        ([2000000, 2000001], "f4"),
        ([2**53, 2**53 + 1], "i8"),
        ([2**64 - 1, 2**64 - 2], "u8"),
        ([-128, 127], "i1"),
        ([np.inf, -np.inf], "f8"),
    ],
)
def test_values_are_exact(values, dtype):
    pixels = np.array([values], dtype)
    assert vectorize(pixels)["value"].tolist() == values
    assert vectorize(pixels, nodata=values[0])["value"].tolist() == values[1:]
    assert vectorize(pixels, values=values[1:])["value"].tolist() == values[1:]


def test_every_memory_layout():
    read_only = PIXELS.copy()
    read_only.flags.writeable = False
    unaligned = np.frombuffer(b"x" + PIXELS.astype("i4").tobytes(), "i4", offset=1).reshape(
        PIXELS.shape
    )
    strided, backwards = np.repeat(PIXELS, 2, axis=1)[:, ::2], PIXELS[::-1, ::-1].copy()[::-1, ::-1]
    for pixels in (
        read_only,
        unaligned,
        strided,
        backwards,
        np.asfortranarray(PIXELS),
        PIXELS[None],
        PIXELS[..., None],
        PIXELS.tolist(),
    ):
        assert same_polygons(vectorize(pixels), vectorize(PIXELS))
    assert PIXELS.flags.writeable


def test_zeros_and_nans():
    assert len(vectorize(np.array([[0.0, -0.0]]))) == 1
    assert len(vectorize(np.array([[0.0, -0.0]]), nodata=-0.0)) == 0
    for nodata in (None, np.nan, 7):
        assert vectorize(np.array([[np.nan, 0, -np.nan, 1]]), nodata=nodata)["value"].tolist() == [
            0,
            1,
        ]


@pytest.mark.parametrize("nodata", [-9999, 241.5, 497, np.nan, np.inf])
def test_nodata_that_the_dtype_cannot_hold(nodata):
    assert len(vectorize(drawn("241 0 255"), nodata=nodata)) == 3


@pytest.mark.parametrize("nodata", [-3.4028235e38, -9999.9, np.float64(-9999.9)])
def test_float64_nodata_in_float32_data(nodata):
    assert vectorize(np.array([[nodata, 1]], "f4"), nodata=nodata)["value"].tolist() == [1]


def test_64_bit_nodata_in_a_file(tmp_path):
    save_raster(tmp_path / "a.tif", np.array([[2**64 - 1, 2**64 - 2]], "u8"))
    (tmp_path / "a.tif.aux.xml").write_text(
        f'<PAMDataset><PAMRasterBand band="1">'
        f"<NoDataValue>{2**64 - 1}</NoDataValue></PAMRasterBand></PAMDataset>"
    )
    assert vectorize(tmp_path / "a.tif")["value"].tolist() == [2**64 - 2]


def test_masks_of_every_kind(tmp_path):
    counted = np.random.default_rng(1).random(PIXELS.shape) < 0.8
    expected = checked(PIXELS, counted, mask=counted, transform=UTM, crs=32612)
    with rasterio.open(save_raster(tmp_path / "internal.tif", PIXELS), "r+") as dataset:
        dataset.write_mask(counted)
    save_raster(tmp_path / "alpha.tif", np.stack([PIXELS, counted * np.uint8(255)]), alpha="yes")
    for name in ("internal.tif", "alpha.tif"):
        assert_same_rows(vectorize(tmp_path / name), expected)
        assert_same_rows(vectorize(tmp_path / name, nodata=None), expected)
    assert_same_rows(
        vectorize(np.ma.array(PIXELS, mask=~counted), transform=UTM, crs=32612), expected
    )
    assert same_polygons(vectorize(np.ma.array(PIXELS)), vectorize(PIXELS))


def test_paths_datasets_and_bands(tmp_path):
    path = save_raster(tmp_path / "two.tif", np.stack([PIXELS, PIXELS + 1]), nodata=1)
    expected = vectorize(PIXELS + 1, nodata=1, transform=UTM, crs=32612)
    with rasterio.open(path) as dataset:
        for frame in (
            vectorize(str(path), band=2),
            vectorize(dataset, band=2),
            vectorize(rasterio.band(dataset, 2)),
        ):
            assert_same_rows(frame, expected)
        assert next(shapes(rasterio.band(dataset, 1)))[0]["coordinates"][0][0] == (UTM.c, UTM.f)
    assert set(vectorize(path, band=2, nodata=None)["value"]) == {1, 2, 3}
    assert set(vectorize(path, band=2, nodata=3)["value"]) == {1, 2}
    with pytest.raises(ValueError, match=r"two\.tif has 2 bands; choose one with band=1\.\.2"):
        vectorize(path)
    with pytest.raises(ValueError, match="is closed"):
        vectorize(dataset)


def test_classes():
    field = np.random.default_rng(2).normal(size=(9, 9))
    field[0, :2] = np.nan, -9999
    counted = field > -99
    assert_same_rows(vectorize(field, threshold=0.5), checked(field > 0.5, field > 0.5))
    for bins in ([-1, 0, field[3, 3], 9][:2], [1, field[3, 3], -3], np.linspace(-2, 2, 300)):
        bins = sorted(bins, reverse=len(bins) == 3)
        classes = np.digitize(field, bins)
        assert_same_rows(
            vectorize(field, bins=bins, nodata=-9999), checked(classes, counted, mask=counted)
        )
    assert set(vectorize(field, bins=[-1, 0, 1], values=[1, 300, -1])["value"]) == {1}
    assert_same_rows(vectorize(PIXELS, values={0, 2}), vectorize(PIXELS, nodata=1))


def test_pictures():
    rgba = np.array([[(255, 0, 0, 255), (255, 0, 1, 9), (7, 7, 7, 0)]] * 2, "u1")
    for picture in (rgba, Image.fromarray(rgba)):
        with pytest.raises(
            ValueError, match=r'has 4 bands; choose one with band=1\.\.4, "alpha" or "rgb"'
        ):
            vectorize(picture)
        assert vectorize(picture, band="rgb")["value"].tolist() == [0xFF0000, 0xFF0001]
        assert vectorize(picture, band="alpha")["value"].tolist() == [255, 9, 0]
        assert vectorize(picture, band=1)["pixels"].tolist() == [4]
    assert vectorize(rgba[:1], band="rgb")["value"].tolist() == [0xFF0000, 0xFF0001]


@pytest.mark.parametrize("mode", ["L", "LA", "RGB", "RGBA", "P", "web palette"])
def test_a_mask_saved_as_a_picture(tmp_path, mode):
    mask = (PIXELS > 0) * np.uint8(255)
    image = Image.fromarray(mask).convert("RGB")
    image = (
        image.quantize(2) if mode == "P" else image.convert("P" if mode == "web palette" else mode)
    )
    image.save(tmp_path / "mask.png")
    for source in (image, tmp_path / "mask.png"):
        assert_same_rows(vectorize(source), vectorize(mask))


def test_a_one_bit_image():
    assert_same_rows(vectorize(Image.fromarray(PIXELS > 0)), vectorize(PIXELS > 0))


class TestDataArrays:
    @pytest.fixture
    def opened(self, tmp_path):
        with rioxarray.open_rasterio(save_raster(tmp_path / "a.tif", PIXELS, nodata=0)) as array:
            yield array

    def test_any_axis_order(self, opened):
        expected = vectorize(PIXELS, nodata=0, transform=UTM, crs=32612)
        for array in (
            opened,
            opened[0],
            opened[0].T,
            opened.transpose("x", "y", "band"),
            opened.chunk({"x": 5, "y": 5}),
        ):
            assert_same_rows(vectorize(array), expected)
        flipped = opened[0].T
        for mask in (flipped > 1, flipped.values > 1):
            assert set(vectorize(flipped, mask=mask)["value"]) == {2}

    @pytest.mark.parametrize(
        "change",
        [
            lambda a: a[:, 3:, 2:9],
            lambda a: a.sortby("y"),
            lambda a: a[:, ::2, ::-3],
            lambda a: a[:, 4:5],
            lambda a: a.drop_vars("spatial_ref"),
        ],
    )
    def test_polygons_lie_where_the_coordinates_say(self, opened, change):
        array = change(opened)[0]
        frame = vectorize(array, nodata=None)
        for x, y, value in array.to_dataframe("v").reset_index()[["x", "y", "v"]].to_numpy():
            assert frame.cx[x:x, y:y]["value"].tolist() == [value]

    def test_a_rotated_grid(self, tmp_path):
        rotated = Affine(3, 1, 10, 1, -2, 20)
        with rioxarray.open_rasterio(
            save_raster(tmp_path / "a.tif", PIXELS, transform=rotated)
        ) as array:
            assert same_polygons(vectorize(array), vectorize(PIXELS, transform=rotated))
            moved = Affine(3, 1, 10 + 3 * 3 + 2, 1, -2, 20 + 3 - 2 * 2)
            assert same_polygons(
                vectorize(array[:, 2:, 3:]), vectorize(PIXELS[2:, 3:], transform=moved)
            )

    def test_uneven_coordinates_are_refused(self):
        with pytest.raises(ValueError, match="unevenly spaced"):
            vectorize(xarray.DataArray(PIXELS[:2, :3], {"lat": [0, 1], "lon": [0, 1, 3]}))


def test_a_crs_with_no_code_is_kept(tmp_path):
    crs = "+proj=laea +lat_0=12.3 +lon_0=45.6 +ellps=GRS80"
    assert vectorize(save_raster(tmp_path / "a.tif", PIXELS, crs=crs)).crs.equals(pyproj.CRS(crs))


def test_control_points_alone_are_refused(tmp_path):
    gcps = [
        GroundControlPoint(row, column, column, -row) for row, column in ((0, 0), (0, 9), (9, 0))
    ]
    path = save_raster(tmp_path / "a.tif", PIXELS, transform=None, gcps=gcps)
    with pytest.raises(ValueError, match="ground control points"):
        vectorize(path)


@pytest.mark.parametrize("driver", ["GTiff", "PNG", "JPEG", "AAIGrid"])
def test_a_truncated_file(tmp_path, driver):
    path = save_raster(
        tmp_path / "cut", np.random.default_rng(0).integers(0, 99, (200, 200), "u1"), driver=driver
    )
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(OSError, match=r"cannot read rows .* of .*cut"):
        vectorize(path)


def test_missing_and_foreign_files(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"absent\.tif"):
        vectorize(tmp_path / "absent.tif")
    (tmp_path / "notes.tif").write_text("no pixels here")
    with pytest.raises(OSError, match=r"notes\.tif as a raster"):
        vectorize(tmp_path / "notes.tif")


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (PIXELS, {"mask": PIXELS.T}, r"the mask has shape \(17, 12\)"),
        (PIXELS * 1j, {}, "complex128"),
        (PIXELS.astype(str), {}, "not booleans, integers or floats"),
        (PIXELS[0], {}, "2 dimensions"),
        (None, {}, "got NoneType"),
        (PIXELS, {"transform": Affine(1, 2, 0, 2, 4, 0)}, "singular"),
        (PIXELS, {"transform": Affine(1, 0, np.nan, 0, 1, 0)}, "not finite"),
        (PIXELS, {"transform": Affine(1e-9, 0, 1e9, 0, 1, 0)}, "too small"),
        (PIXELS, {"transform": UTM.to_gdal()}, "Affine.from_gdal"),
        (PIXELS, {"crs": "nowhere"}, "not a CRS"),
        (PIXELS, {"band": 2}, "got band=2"),
        (PIXELS, {"band": "alpha"}, "no alpha band"),
        (PIXELS, {"connectivity": 6}, "connectivity must be"),
        (PIXELS, {"bins": [1, 3, 2]}, "rising or falling"),
        (PIXELS, {"bins": [1], "threshold": 1}, "pass one of them"),
        (PIXELS, {"threads": 0}, "threads must be"),
    ],
)
def test_errors_name_the_cause(source, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        vectorize(source, **options)
