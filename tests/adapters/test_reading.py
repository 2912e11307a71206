"""Getting the right pixels out of GDAL: on any thread, in any process, and from damaged files."""

import os
import pickle
import zipfile

import dask.array
import numpy as np
import pandas as pd
import pytest
import rasterio
import rasterio.shutil
import rioxarray
import xarray
from PIL import Image
from rasterio.vrt import WarpedVRT

from rasterpoly import iter_vectorize, vectorize
from rasterpoly.adapters.rasters.sources import open_bands
from tests.checker import assert_same_rows
from tests.common import UTM, blobs, save_raster

PIXELS = blobs(np.random.default_rng(0), (60, 70), 3, 2)


@pytest.fixture
def path(tmp_path):
    return save_raster(tmp_path / "a.tif", PIXELS)


def streamed(source, window=7, **options):
    return pd.concat(iter_vectorize(source, window=window, threads=2, **options))


def test_aws_keys_and_the_callers_settings(path, monkeypatch):
    pytest.importorskip("boto3")
    from rasterio.session import AWSSession

    expected = vectorize(path)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "made-up")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "made-up")
    assert_same_rows(streamed(path), expected)

    class Spy(rasterio.io.DatasetReader):
        def read(self, *arguments, **options):
            settings = rasterio.env.getenv()
            seen.add((settings["AWS_ACCESS_KEY_ID"], settings["GDAL_HTTP_TIMEOUT"]))
            return super().read(*arguments, **options)

    seen = set()
    session = AWSSession(aws_access_key_id="own", aws_secret_access_key="own-secret")
    with rasterio.Env(session, GDAL_HTTP_TIMEOUT=7), Spy(str(path)) as dataset:
        before = rasterio.env.getenv()
        for source in (path, dataset):
            assert_same_rows(streamed(source), expected)
        assert rasterio.env.getenv() == before
        assert b"own-secret" not in pickle.dumps(open_bands(path))
    assert seen == {("own", 7)}


def test_openers_and_archives(path):
    with rasterio.open(path, opener=open) as dataset:
        assert_same_rows(streamed(dataset), vectorize(path))
    with zipfile.ZipFile(path.with_suffix(".zip"), "w") as archive:
        archive.write(path, "a.tif")
    for name in (f"zip://{path.with_suffix('.zip')}!a.tif", path.as_uri()):
        assert_same_rows(streamed(name), vectorize(path))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("suffix", ["png", "tif"])
def test_no_warning_and_no_filter(tmp_path, monkeypatch, suffix):
    Image.fromarray(PIXELS).save(tmp_path / f"a.{suffix}")
    with monkeypatch.context() as patch:
        for name in ("catch_warnings", "simplefilter", "filterwarnings"):
            patch.delattr(f"warnings.{name}")
        pixels, _ = open_bands(tmp_path / f"a.{suffix}").read((0,), 0, 60)
    assert np.array_equal(pixels[0], PIXELS)


def test_an_open_dataset_in_another_process(path):
    def sent(dataset):
        return pickle.loads(pickle.dumps(open_bands(dataset)))

    with rasterio.open(path, "r+") as dataset:
        dataset.build_overviews([2])
    with rasterio.open(path, overview_level=0) as overview:
        assert_same_rows(vectorize(sent(overview)), vectorize(overview))
    with (
        rasterio.open(path, opener=open) as opened,
        rasterio.open(path) as plain,
        WarpedVRT(plain, crs="EPSG:4326") as warped,
        rasterio.MemoryFile(path.read_bytes()) as memory,
    ):
        for dataset in (opened, warped, memory.open()):
            with pytest.raises(ValueError, match="only in the process that opened it"):
                vectorize(sent(dataset))


@pytest.mark.parametrize("other", [PIXELS[::-1], PIXELS[:9, :9], PIXELS.astype("f8")])
def test_a_file_replaced_on_the_way(path, other):
    batches = iter_vectorize(path, window=7)
    save_raster(path.with_name("new.tif"), other).replace(path)
    with pytest.raises(OSError, match="changed while it was being read"):
        list(batches)


def test_blocks_of_the_wrong_shape():
    lying = dask.array.from_array(PIXELS).map_blocks(lambda block: block[:, :9], meta=PIXELS[:0])
    with pytest.raises(OSError, match="came with shape"):
        vectorize(lying)


def test_a_warped_vrt_is_the_same_in_any_window(tmp_path):
    path = save_raster(tmp_path / "a.tif", blobs(np.random.default_rng(0), (700, 700), 2, 12))
    with rasterio.open(path) as dataset, WarpedVRT(dataset, crs="EPSG:5070") as warped:
        rasterio.shutil.copy(warped, tmp_path / "a.vrt", driver="VRT")
        for source in (tmp_path / "a.vrt", warped, rioxarray.open_rasterio(warped)):
            expected = vectorize(source, threads=1)
            assert_same_rows(vectorize(source, threads=2), expected)
            assert_same_rows(streamed(source, window=190), expected)


@pytest.mark.parametrize("driver", ["ENVI", "netCDF", "PCRaster", "PCIDSK", "EHdr"])
def test_formats_that_gdal_would_pad(path, driver):
    cut = path.with_name("cut.dat")
    rasterio.shutil.copy(path, cut, driver=driver)
    assert vectorize(cut, nodata=None)["pixels"].sum() == PIXELS.size
    with pytest.raises(OSError, match=r"cut\.dat"):
        os.truncate(cut, cut.stat().st_size // 2)
        vectorize(cut)


@pytest.mark.parametrize("kind", ["NETCDF3_CLASSIC", "NETCDF3_64BIT", "NETCDF3_64BIT_DATA"])
@pytest.mark.parametrize("growing", [[], ["time"]])
@pytest.mark.parametrize("names", ["a", "ab"])
def test_netcdf_without_its_last_pixels(tmp_path, kind, growing, names):
    pytest.importorskip("netCDF4")
    path, stack = tmp_path / "a.nc", np.ones((3, 5, 7), "i2")
    dataset = xarray.Dataset({name: (("time", "y", "x"), stack, {"n": 1.5}) for name in names})
    dataset.to_netcdf(path, format=kind, engine="netcdf4", unlimited_dims=growing)
    with xarray.open_dataset(path, engine="netcdf4") as opened:
        assert len(vectorize(opened["a"], band=3)) == 1
    os.truncate(path, path.stat().st_size - 4)
    with (
        xarray.open_dataset(path, engine="netcdf4") as opened,
        pytest.raises(OSError, match="truncated"),
    ):
        vectorize(opened["a"], band=3)


def test_a_tall_window_is_read_in_pieces(tmp_path, monkeypatch):
    monkeypatch.setattr("rasterpoly.adapters.rasters.sources.windows._MOST_CACHED_BYTES", 1)
    rng = np.random.default_rng(0)
    scores, known = rng.random((3, 70, 40)), rng.random((70, 40)) < 0.9
    path = save_raster(tmp_path / "in.tif", scores, tiled=True, blockxsize=16, blockysize=16)
    with rasterio.open(path, "r+") as dataset:
        dataset.write_mask(known)
    frame = pd.concat(iter_vectorize(path, band="argmax", window=37))
    assert_same_rows(frame, vectorize(scores, band="argmax", mask=known, transform=UTM, crs=32612))
