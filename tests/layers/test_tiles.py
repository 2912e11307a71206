"""Tiles give the polygons of the raster that they were cut from."""

import pickle
from itertools import pairwise

import geopandas
import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely
from affine import Affine

import rasterpoly
from rasterpoly.adapters.rasters.sources import open_bands
from rasterpoly.cli import run
from tests.checker import assert_same_rows
from tests.common import UTM, blobs, run_python, save_raster, seeds

DEGREES = {"transform": Affine(1 / 1200, 0, 7.1, 0, -1 / 1200, 47.3), "crs": "EPSG:4326"}
PIXELS = blobs(np.random.default_rng(0), (50, 60), 4)


def save_tile(path, pixels, top, left, transform=UTM, **profile):
    a, b, c, d, e, f = transform[:6]
    moved = Affine(a, b, c + a * left + b * top, d, e, f + d * left + e * top)
    return save_raster(path, pixels, transform=moved, **profile)


def cut_up(folder, pixels, rows, columns, suffix="tif", **profile):
    folder.mkdir()
    return [
        save_tile(
            folder / f"{top}_{left}.{suffix}",
            pixels[..., top:bottom, left:right],
            top,
            left,
            **profile,
        )
        for top, bottom in pairwise(rows)
        for left, right in pairwise(columns)
    ]


@pytest.mark.parametrize("seed", seeds(6))
def test_any_cut_in_any_order(tmp_path, seed):
    rng = np.random.default_rng(seed)
    profile = [{}, DEGREES, {"transform": Affine(20, 5, 1000, 4, -20, 3000)}][seed % 3]
    profile = profile | {"nodata": [None, 0][seed % 2]}
    cuts = (np.unique([0, side, *rng.integers(0, side, 3)]) for side in PIXELS.shape)
    tiles = cut_up(tmp_path / "tiles", PIXELS, *cuts, **profile)
    whole = save_raster(tmp_path / "whole.tif", PIXELS, **profile)
    for options in ({}, {"min_area": 5000, "units": "metre", "smooth": 2}, {"nodata": 2}):
        expected = rasterpoly.vectorize(whole, **options)
        for source in (list(rng.permutation(tiles)), tmp_path / "tiles", f"{tmp_path}/t*/*"):
            assert_same_rows(rasterpoly.vectorize(source, **options), expected)
        assert_same_rows(pd.concat(rasterpoly.iter_vectorize(tiles, window=7, **options)), expected)


@pytest.mark.parametrize("nodatas", [(0, 0, 0), (0, 3, None), (np.nan,) * 3])
def test_gaps_count_for_nothing_and_tiles_fill_in_for_each_other(tmp_path, nodatas):
    rng, tiles, merged = np.random.default_rng(3), [], np.full((35, 41), -1, "f4")
    for number, (nodata, corner) in enumerate(
        zip(nodatas, [(0, 0), (9, 12), (15, -4)], strict=True)
    ):
        pixels = PIXELS[corner[0] :, corner[1] + 4 :][:20, :25].astype("f4")
        if nodata is not None:
            pixels[blobs(rng, pixels.shape, 4) == 1] = nodata
        tiles.append(save_tile(tmp_path / f"{number}.tif", pixels, *corner, nodata=nodata))
        place = merged[corner[0] :, corner[1] + 4 :][:20, :25]
        np.copyto(place, pixels, where=(pixels != nodata) & ~np.isnan(pixels))
    transform = Affine(UTM.a, 0, UTM.c - 4 * UTM.a, 0, UTM.e, UTM.f)
    expected = rasterpoly.vectorize(merged, nodata=-1, transform=transform, crs=32612)
    assert_same_rows(rasterpoly.vectorize(tiles), expected)
    assert_same_rows(rasterpoly.vectorize_dask(tiles, window=8).compute(), expected)
    with rasterio.open(tiles[0]) as one, rasterio.open(tiles[1]) as other:
        assert_same_rows(rasterpoly.vectorize((one, other, tiles[2])), expected)
    stats = rasterpoly.zonal_stats(shapely.box(*expected.total_bounds), tiles, "count")
    assert stats["count"][0] == expected["pixels"].sum()
    assert pickle.loads(pickle.dumps(open_bands(tiles))).shape == merged.shape


@pytest.mark.parametrize("nodata", [None, 9])
def test_tiles_that_disagree_are_refused(tmp_path, nodata):
    other = PIXELS[:, 20:].copy()
    other[7, 3] += 1
    save_tile(tmp_path / "a.tif", PIXELS[:, :30], 0, 0, nodata=nodata)
    save_tile(tmp_path / "b.tif", other, 0, 20, nodata=nodata)
    with pytest.raises(ValueError, match=r"b\.tif overlaps another tile .* row 7 and column 3"):
        rasterpoly.convert(tmp_path, tmp_path / "out.gpkg", window=5)
    assert not (tmp_path / "out.gpkg").exists()


def test_the_years_of_several_tiles_are_refused(tmp_path):
    for year in (2019, 2020):
        for left in (0, 60):
            save_tile(tmp_path / f"{year}_{left}.tif", PIXELS, 0, left)
    with pytest.raises(ValueError, match=r"2019_0\.tif and .*2020_0\.tif have one footprint"):
        rasterpoly.vectorize(tmp_path, band="all")


def test_transparent_pixels_let_other_tiles_through(tmp_path):
    red, blue = np.zeros((4, 1, 2), "u1"), np.zeros((4, 2, 2), "u1")
    red[[0, 3]], blue[2], blue[3, 1] = 255, 255, 255
    tiles = [
        save_raster(tmp_path / f"{at}.png", each, driver="PNG")
        for at, each in enumerate([red, blue])
    ]
    frame = rasterpoly.vectorize(f"{tmp_path}/*", band="rgb", columns="color")
    assert frame["color"].tolist() == ["#ff0000", "#0000ff"]
    with pytest.raises(ValueError, match="would replace the input"):
        rasterpoly.preview(frame, tiles[1], source=f"{tmp_path}/*", overwrite=True)


def test_each_tile_may_name_only_its_own_classes(tmp_path):
    for value, names in (
        (1, "<Category/><Category>a</Category>"),
        (2, "<Category/>" * 2 + "<Category>b</Category>"),
    ):
        path = save_tile(tmp_path / f"{value}.TIF", np.full((1, 1), value, "u1"), 0, value)
        with rasterio.open(path, "r+") as dataset:
            dataset.write_colormap(1, {value: (value, 0, 0)})
        band = f'<PAMRasterBand band="1"><CategoryNames>{names}</CategoryNames></PAMRasterBand>'
        (tmp_path / f"{value}.TIF.aux.xml").write_text(f"<PAMDataset>{band}</PAMDataset>")
    (tmp_path / "._1.TIF").write_text("what macOS leaves behind")
    frame = rasterpoly.vectorize(tmp_path, columns=["name", "color"])
    assert frame[["name", "color"]].to_numpy().tolist() == [["a", "#010000"], ["b", "#020000"]]
    sidecar = tmp_path / "2.TIF.aux.xml"
    sidecar.write_text(
        sidecar.read_text().replace("<Category/>" * 2, "<Category/><Category>c</Category>")
    )
    with pytest.raises(ValueError, match=r"value 1 is 'a' in .*1\.TIF, but 'c' in .*2\.TIF"):
        rasterpoly.vectorize(tmp_path, columns="name")
    assert rasterpoly.vectorize(tmp_path, legend={1: "d", 2: "e"})["name"].tolist() == ["d", "e"]


@pytest.mark.parametrize(
    ("pixels", "left", "profile", "message"),
    [
        (PIXELS, 60.3, {}, "grid"),
        (PIXELS, 60, {"transform": Affine(30.1, 0, 500_000, 0, -30, 4_100_000)}, "grid"),
        (PIXELS, 60, {"crs": "EPSG:32613"}, "CRS: WGS 84 / UTM zone 12N against .* 13N"),
        (PIXELS.astype("i2"), 60, {}, "dtype: uint8 against int16"),
        (np.stack([PIXELS] * 2), 60, {}, "number of bands: 1 against 2"),
    ],
)
def test_unlike_tiles_are_named(tmp_path, pixels, left, profile, message):
    save_raster(tmp_path / "a.tif", PIXELS)
    save_tile(tmp_path / "b.tif", pixels, 0, left, **profile)
    with pytest.raises(ValueError, match=rf"a\.tif and .*b\.tif differ in {message}"):
        rasterpoly.vectorize(tmp_path)


def test_no_tiles(tmp_path):
    with pytest.raises(OSError, match="holds no tiles"):
        rasterpoly.vectorize(tmp_path)
    with pytest.raises(FileNotFoundError, match=r"\*\.tif"):
        rasterpoly.vectorize(tmp_path / "*.tif")


@pytest.mark.parametrize(("suffix", "driver"), [("tif", "GTiff"), ("asc", "AAIGrid")])
def test_few_files_are_open_at_once(tmp_path, suffix, driver):
    pytest.importorskip("resource")
    cut_up(tmp_path / "tiles", PIXELS, range(0, 51, 5), range(0, 61, 6), suffix, driver=driver)
    code = f"""
        import resource, rasterpoly
        resource.setrlimit(resource.RLIMIT_NOFILE, (40, 40))
        print(len(rasterpoly.vectorize({str(tmp_path / "tiles")!r})))
    """
    assert int(run_python(code)) == len(rasterpoly.vectorize(PIXELS))


def test_the_whole_job_in_one_command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tiles = cut_up(tmp_path / "tiles", PIXELS, [0, 20, 50], [0, 25, 60], **DEGREES)
    park = geopandas.GeoSeries([shapely.Point(7.125, 47.28).buffer(0.015)], crs=4326)
    rasterpoly.write(park, "park.geojson")
    (tmp_path / "key.csv").write_text("0,a,red\n1,b,green\n2,c,blue\n3,d,gold\n")
    flags = "--mask park.geojson --min-area 50000 --units metre --smooth 2 --legend key.csv "
    flags += "--columns name,color,area --to-crs EPSG:32632 --overwrite"
    for sources in (["tiles/"], map(str, tiles)):
        assert run(["vectorize", *sources, "cover.gpkg", *flags.split()]) == 0
        cover = geopandas.read_file("cover.gpkg", layer="cover")
        assert cover.crs == 32632 and set(cover["name"]) == set("abcd")
        assert cover.is_valid.all() and shapely.coverage_is_valid(cover.geometry.to_numpy())
        assert cover["area"].min() > 49_990
        assert np.allclose(cover["area"], cover.area, rtol=1e-3)
        assert cover["area"].sum() == pytest.approx(park.to_crs(32632).area[0], rel=0.02)
