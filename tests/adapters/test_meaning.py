"""What a pixel means: packing, missing values, pages and orientation."""

import numpy as np
import pytest
import rasterio
import rasterio.features
import rioxarray
import shapely
import xarray
from affine import Affine
from PIL import Image, ImageOps

from rasterpoly import outline, shapes, vectorize
from rasterpoly.cli import run
from tests.checker import assert_same_rows
from tests.common import SHARED, UTM, blobs, drawn, needs_shared, save_raster

PIXELS = blobs(np.random.default_rng(0), (12, 17), 3, 1.2)


@pytest.fixture
def packed(tmp_path):
    path = save_raster(tmp_path / "a.tif", drawn("1000 2000 8000 9000", "i2"))
    with rasterio.open(path, "r+") as dataset:
        dataset.scales = [0.0001]
    return path


def test_all_but_nodata_is_real(packed):
    assert vectorize(packed, threshold=0.5)["pixels"].tolist() == [2]
    assert vectorize(packed, bins=[0.15, 0.85])["pixels"].tolist() == [1, 2, 1]
    assert vectorize(packed, values=[0.1, 0.2, 8000], nodata=1000)["value"].tolist() == [0.2]
    with rasterio.open(packed) as dataset:
        assert [value for _, value in shapes(rasterio.band(dataset, 1))] == [1000, 2000, 8000, 9000]


def test_attributes_that_outlive_arithmetic(packed):
    array = rioxarray.open_rasterio(packed)
    for options in ({}, {"threshold": 0.5}):
        with pytest.raises(ValueError, match="still has a scale"):
            vectorize((array * 0.0001).assign_attrs(array.attrs), **options)
    compared = (array > 5000).assign_attrs(array.attrs, _FillValue=1)
    assert vectorize(compared, threshold=0.5)["pixels"].tolist() == [2]


def test_float32_factors_and_unsigned_bytes_decode_as_in_xarray():
    attributes = {"scale_factor": np.float32(0.1), "_Unsigned": "true", "_FillValue": np.int8(-1)}
    raw = xarray.DataArray(drawn("4 5 6 -9 -1", "i1"), attrs=attributes)
    decoded = xarray.decode_cf(raw.to_dataset(name="a"))
    assert vectorize(raw, threshold=0.5)["pixels"].tolist() == [2]
    assert_same_rows(vectorize(raw, threshold=0.5), vectorize(decoded, threshold=0.5))


@needs_shared
def test_real_packed_temperatures():
    pytest.importorskip("netCDF4")
    path = SHARED / "surfaces/gridmet_tmmx_20190121.nc"
    with xarray.open_dataset(path) as dataset:
        warm = int((dataset["air_temperature"] > 280).sum())
        for source in (path, dataset, dataset["air_temperature"]):
            frame = vectorize(source, threshold=280)
            assert (frame["pixels"].sum(), frame.crs.to_epsg()) == (warm, 4326)
            frame = vectorize(source, values=[264.7])
            assert frame["pixels"].sum() == (abs(dataset["air_temperature"] - 264.7) < 0.01).sum()
            assert frame["value"].round(9).unique().tolist() == [264.7]


def test_several_missing_values():
    array = xarray.DataArray(drawn("1 2 3 4"), attrs={"missing_value": [1, 2], "_FillValue": 4})
    assert vectorize(array)["value"].tolist() == [3]
    assert len(vectorize(array, nodata=None)) == 4


def test_a_masks_own_nodata_does_not_count(tmp_path):
    mask = save_raster(tmp_path / "mask.tif", drawn("0 1 255"), nodata=255)
    assert vectorize(drawn("7 8 9"), mask=mask)["value"].tolist() == [8]


def test_nodata_none_shows_keys_and_transparent_entries(tmp_path):
    image = Image.fromarray(drawn("0 1"))
    image.convert("RGB").save(tmp_path / "key.png", transparency=(0, 0, 0))
    image.putpalette([0, 0, 0, 9, 9, 9])
    image.save(tmp_path / "palette.png", transparency=0)
    for path in tmp_path.glob("*.png"):
        with Image.open(path) as opened:
            for source in (path, opened):
                for band in (None, 1, "rgb"):
                    assert len(vectorize(source, band=band)) == 1
                    assert len(vectorize(source, band=band, nodata=None)) == 2


def test_a_palette_band_with_no_table(tmp_path):
    save_raster(tmp_path / "a.tif", PIXELS)
    (tmp_path / "a.vrt").write_text(
        """<VRTDataset rasterXSize="17" rasterYSize="12"><VRTRasterBand dataType="Byte" band="1">
        <ColorInterp>Palette</ColorInterp><SimpleSource>
        <SourceFilename relativeToVRT="1">a.tif</SourceFilename>
        </SimpleSource></VRTRasterBand></VRTDataset>"""
    )
    assert_same_rows(vectorize(tmp_path / "a.vrt"), vectorize(PIXELS))


def test_every_transparent_entry_is_left_out(tmp_path):
    image = Image.fromarray(drawn("0 1 2 3"))
    image.putpalette(range(12))
    image.save(tmp_path / "a.png", transparency=bytes([0, 255, 0, 9]))
    with Image.open(tmp_path / "a.png") as opened:
        for source in (tmp_path / "a.png", opened):
            assert vectorize(source)["value"].tolist() == [1, 3]
            assert len(vectorize(source, nodata=None)) == 4


def test_a_dataarray_never_counts_what_its_file_hides(tmp_path):
    shown = np.random.default_rng(1).integers(0, 2, PIXELS.shape, "u1") * 255
    with rasterio.open(save_raster(tmp_path / "mask.tif", PIXELS), "r+") as dataset:
        dataset.write_mask(shown)
    save_raster(tmp_path / "alpha.tif", np.stack([PIXELS, shown]), alpha="yes")
    expected = vectorize(PIXELS, mask=shown, transform=UTM, crs=32612)
    assert_same_rows(vectorize(rioxarray.open_rasterio(tmp_path / "alpha.tif")), expected)
    for path in tmp_path.glob("*.tif"):
        array = rioxarray.open_rasterio(path).sel(band=1)
        with pytest.raises(ValueError, match=r"lacks the mask band or alpha .* masked=True"):
            vectorize(array)
        with pytest.raises(ValueError, match="lacks the mask band"):
            vectorize(PIXELS, mask=array)
        assert vectorize(array.drop_encoding())["pixels"].sum() == PIXELS.size
        frame = vectorize(rioxarray.open_rasterio(path, masked=True).sel(band=1))
        assert_same_rows(frame.astype({"value": "u1"}), expected)


def test_a_last_axis_of_one_is_one_band():
    assert_same_rows(vectorize(PIXELS[:2, :5, None]), vectorize(PIXELS[:2, :5]))


def test_options_that_look_like_others(tmp_path, capsys):
    with pytest.raises(ValueError, match="a list of the values to keep, not a mapping"):
        vectorize(PIXELS, values={1: 9})
    with pytest.raises(ValueError, match=r"not their number.* bins=\[10\] or threshold=10"):
        vectorize(PIXELS, bins=10)
    command = ["vectorize", str(save_raster(tmp_path / "a.tif", PIXELS)), str(tmp_path / "a.csv")]
    assert run([*command, "--bins", "1"]) == 1
    assert "--bins [1] or --threshold 1" in capsys.readouterr().err
    assert run([*command, "--bins", "[1]"]) == 0


def test_pages_are_bands(tmp_path):
    path = tmp_path / "stack.tif"
    first, *rest = (Image.fromarray(PIXELS + page) for page in range(31))
    first.save(path, save_all=True, append_images=rest)
    with rasterio.open(path) as dataset, Image.open(path) as image:
        for source in (path, dataset):
            with pytest.raises(ValueError, match=r"31 pages; choose one with band=1\.\.31"):
                vectorize(source)
            assert_same_rows(vectorize(source, band=12), vectorize(PIXELS + 11))
        image.seek(11)
        assert_same_rows(vectorize(image), vectorize(PIXELS + 11))
    first.save(path, save_all=True, append_images=[first.resize((5, 5))])
    with pytest.raises(ValueError, match=r"2 pages.*GTIFF_DIR:1:"):
        vectorize(path)
    assert_same_rows(vectorize(f"GTIFF_DIR:1:{path}"), vectorize(PIXELS))


@pytest.mark.parametrize("width", [1, 3, 4])
def test_a_narrow_band_is_no_picture(width):
    narrow = PIXELS[:, :width]
    for band in (None, 1):
        assert_same_rows(vectorize(narrow[None], band=band), vectorize(narrow))


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_outlines_are_as_viewers_show_them(tmp_path, suffix, orientation):
    picture = np.full((32, 48), 255, "u1")
    picture[8:16, 8:24] = 0
    image, path = Image.fromarray(picture).convert("RGB"), tmp_path / f"a.{suffix}"
    image.getexif()[274] = orientation
    image.save(path, exif=image.getexif(), **{} if suffix == "tif" else {"quality": 100})
    rows, columns = np.nonzero(np.asarray(ImageOps.exif_transpose(image))[..., 0] == 0)
    expected = [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]
    with Image.open(path) as opened:
        for source in (path, opened):
            assert outline(source, background="white", simplify=0).total_bounds.tolist() == expected


def test_shapes_gives_rasterios_result(tmp_path):
    def regions(pairs):
        return sorted(
            (value, polygon.area, polygon.bounds)
            for mapping, value in pairs
            for polygon in [shapely.geometry.shape(mapping)]
        )

    counted = np.random.default_rng(1).integers(0, 2, PIXELS.shape, "u1")
    with rasterio.open(save_raster(tmp_path / "mask.tif", PIXELS, nodata=1), "r+") as dataset:
        dataset.write_mask(counted > 0)
    save_raster(tmp_path / "alpha.tif", np.stack([PIXELS, counted]), alpha="yes")
    save_raster(tmp_path / "elsewhere.tif", counted, nodata=1, transform=Affine.scale(2))
    with (
        rasterio.open(tmp_path / "mask.tif") as masked,
        rasterio.open(tmp_path / "alpha.tif") as alpha,
        rasterio.open(tmp_path / "elsewhere.tif") as elsewhere,
    ):
        array = rioxarray.open_rasterio(tmp_path / "mask.tif")[0]
        bands = rasterio.band(masked, 1), rasterio.band(alpha, 1)
        for source in (*bands, array, array.T, masked.read(1, masked=True)):
            for options in ({}, {"transform": Affine.scale(3)}):
                expected = regions(rasterio.features.shapes(source, **options))
                assert regions(shapes(source, **options)) == expected
        for mask in (counted, rasterio.band(elsewhere, 1)):
            expected = regions(rasterio.features.shapes(bands[0], mask))
            assert regions(shapes((masked, 1), mask)) == expected
        assert next(shapes((masked, 1)))[0]["coordinates"][0][0] == (UTM.c, UTM.f)


@pytest.mark.parametrize(
    ("mask", "message"),
    [
        (shapely.Point(0, 0), "is a Point; expected only polygons"),
        (True, "the mask must be .* got bool"),
        (PIXELS.astype(str), "the mask holds"),
        (np.stack([PIXELS] * 2), "the mask must have one band"),
    ],
)
def test_a_wrong_mask_is_blamed(mask, message):
    with pytest.raises((TypeError, ValueError), match=message):
        vectorize(PIXELS, mask=mask)
