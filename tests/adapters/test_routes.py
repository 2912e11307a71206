"""One file gives the same polygons by every route, with GDAL's mask and rioxarray as oracles."""

import numpy as np
import pytest
import rasterio
import rioxarray
from affine import Affine
from PIL import Image
from rasterio.enums import ColorInterp

from rasterpoly import vectorize
from tests.checker import assert_same_rows
from tests.common import UTM, blobs, save_raster, seeds

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NodataShadowWarning")

PLACES = [
    {"transform": UTM, "crs": "EPSG:32612"},
    {"transform": Affine(0.25, 0, -20, 0, 0.5, 10), "crs": "EPSG:4326"},
    {"transform": Affine(3, 1, 10, 1, -2, 20), "crs": "EPSG:3857"},
    {"transform": None, "crs": None},
]


def write_measurements(rng, folder):
    """One band of any type, perhaps packed. Returns the routes that can know its mask."""
    driver = rng.choice(["GTiff", "GTiff", "HFA", "ENVI"])
    dtype = np.dtype(rng.choice(["u1", "u2", "i2", "i4", "f4", "f8"]))
    levels, nodata = [1, 20, 70, 90], rng.choice([None, 1, 20.5 if driver == "GTiff" else 20])
    if dtype.kind == "f":
        nodata = float(rng.choice([-9999, 0, 70, -3.402823e38, 1e20, np.nan]))
        levels[:2] = nodata * (1 + rng.choice([-9, -3, -1, 0, 1, 3, 9], 2) * 1e-7).clip(
            max=1 + 1e-7
        )
    pixels = np.array(levels, dtype)[blobs(rng, (9, 11), 4, 1)]
    place = PLACES[rng.integers(4 if driver == "GTiff" else 1)]
    path = save_raster(folder / "a.img", pixels, driver=driver, nodata=nodata, **place)
    routes = {"unmasked"}
    if driver == "GTiff":
        routes |= {"pillow"} if dtype != "f8" else set()
        with rasterio.open(path, "r+") as dataset:
            if rng.random() < 0.5:
                dataset.scales, dataset.offsets = [rng.choice([0.5, -0.01])], [rng.choice([0, 3])]
            if rng.random() < 0.3:
                dataset.write_mask(rng.random(pixels.shape) < 0.8)
                routes -= {"unmasked"}
    return path, routes


def write_colours(rng, folder):
    kind = rng.choice(["alpha", "key", "nodata", "alpha and nodata"])
    layers = rng.choice(np.uint8([0, 90]), (4 if "alpha" in kind else 3, 9, 11))
    profile = {"photometric": "RGB", "nodata": 0 if "nodata" in kind else None}
    if "alpha" in kind:
        profile["alpha"] = "yes"
    path = save_raster(folder / "a.tif", layers, **profile)
    if kind == "key":
        with rasterio.open(path, "r+") as dataset:
            dataset.update_tags(NODATA_VALUES="0 90 0")
    return path, {"pillow"} if kind == "alpha" else {"pillow", "unmasked"}


def write_picture(rng, folder):
    kind = rng.choice(["1", "L", "LA", "RGB", "RGBA", "P", "GIF"])
    layers = rng.choice(np.uint8([0, 255]), (9, 11, 4))
    if kind in ("P", "GIF"):
        image = Image.fromarray(rng.integers(0, 4, (9, 11), "u1"))
        image.putpalette(rng.permutation(12).tolist())
        key = 1 if kind == "GIF" else rng.choice(np.uint8([0, 9, 255]), 4).tobytes()
    else:
        image = Image.fromarray(layers).convert(kind)
        key = {"1": 0, "L": int(rng.choice([0, 3])), "RGB": (0, 255, 0)}.get(kind)
    path = folder / ("a.gif" if kind == "GIF" else "a.png")
    image.save(path, **{"transparency": key} if key is not None and rng.random() < 0.8 else {})
    return path, {"pillow"} if kind.endswith("A") else {"pillow", "unmasked"}


@pytest.mark.parametrize("write", [write_measurements, write_colours, write_picture])
@pytest.mark.parametrize("seed", seeds(20))
def test_every_route_agrees_with_gdal(tmp_path, write, seed):
    rng = np.random.default_rng(seed)
    path, routes = write(rng, tmp_path)
    routes.add("decoded")
    with rasterio.open(path) as dataset:
        stored, counted = dataset.read(1), dataset.read_masks(1) != 0
        if dataset.colorinterp[0] == ColorInterp.palette:  # GDAL hides only a lone clear entry
            clear = [entry for entry, colour in dataset.colormap(1).items() if colour[3] == 0]
            counted &= ~np.isin(stored, clear)
            routes -= {"unmasked", "decoded"} if len(clear) > 1 else set()
        real = stored.astype(float) * dataset.scales[0] + dataset.offsets[0]
        is_packed = (dataset.scales[0], dataset.offsets[0]) != (1, 0)
        placed = {"transform": dataset.transform, "crs": dataset.crs}
        sources = [path, dataset]
        if "unmasked" in routes:
            sources.append(rioxarray.open_rasterio(path))
        decoded = rioxarray.open_rasterio(path, mask_and_scale=True)
        level = np.nanmean(real[np.abs(real) < 1e9]) + 0.001
        for options in ({}, {"threshold": level}, {"bins": [level - 0.3, level + 11]}):
            expected = vectorize(
                real if options or is_packed else stored, mask=counted, **placed, **options
            )
            for source in sources:
                assert_same_rows(vectorize(source, band=1, **options), expected)
            if options and "decoded" in routes:
                assert_same_rows(vectorize(decoded, band=1, **options), expected)
            if "pillow" in routes:
                with Image.open(path) as image:
                    frame = vectorize(image, band=1, **placed, **options)
                assert_same_rows(frame.astype({"value": expected["value"].dtype}), expected)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("nodata", [-3.402823e38, 3.4028234e38, -1e38, 1e32, -9999, 0.1, 0])
def test_floats_near_nodata(tmp_path, dtype, nodata):
    largest = float(np.finfo("f4").max)
    near = np.clip(nodata * (1 + np.arange(-12, 13) * 6e-8), -largest, largest)
    far = np.outer([-1, 1], [largest, 3e38, 1e38, 1e32, 1e31, 1e30, 1, 1e-30, np.inf])
    path = save_raster(tmp_path / "a.tif", np.append(near, far).astype(dtype)[None], nodata=nodata)
    with rasterio.open(path) as dataset:
        expected = dataset.read(1, masked=True).compressed()
    assert set(vectorize(path)["value"]) == set(expected.tolist())
