"""`smooth`, `subpixel` and `square` beside their peers, and every shaper on hostile arcs."""

from functools import partial
from itertools import pairwise

import contourpy
import geopandas
import numpy as np
import rasterio
import shapely
from buildingregulariser import regularize_geodataframe
from smoothify import smoothify

from rasterpoly import vectorize
from tests.benchmarks.harness import Table, best_time, duration, ours_time
from tests.common import spiral


def run(settings):
    def read(name):
        with rasterio.open(settings.data / name) as dataset:
            return dataset.read(1)

    buildings = read("buildings/predicted_mask_15cm.tif") > 0
    table = Table("Curves and right angles", "job", "rasterpoly", "peer", "ratio", "the peer")
    for name, pixels in {
        "nuclei": read("masks/nuclei_dsb2018_labels.tif"),
        "buildings": buildings,
        "256² of land cover": read("landcover/nlcd2011_zion.tif")[500:756, 500:756],
    }.items():
        traced = vectorize(pixels, nodata=0, min_area=6, crs=3857)
        peer = partial(smoothify, traced, 1, merge_collection=False)
        ours = partial(vectorize, pixels, nodata=0, min_area=6, smooth=2)
        theirs = min(best_time(partial(peer, num_cores=cores)) for cores in (1, 2))
        table.compare([f"`smooth=2`, {name}"], ours_time(ours), theirs, after=["smoothify"])

    peer = partial(regularize_geodataframe, vectorize(buildings, crs=3857), simplify_tolerance=2)
    theirs = min(best_time(partial(peer, num_cores=cores)) for cores in (1, 2))
    ours = ours_time(partial(vectorize, buildings, square=3))
    table.compare(["`square=3`, buildings"], ours, theirs, after=["buildingregulariser"])

    for name, heights, bins in (
        ("50 m bands of the DEM", read("surfaces/srtm_N44W072.tif"), range(0, 2000, 50)),
        ("4 bands of probability", read("surfaces/nuclei_probability.tif"), range(0, 257, 64)),
    ):
        ours = ours_time(partial(vectorize, heights, bins=bins, subpixel=True))
        theirs = best_time(partial(with_contourpy, heights, bins))
        table.compare([f"`subpixel`, {name}"], ours, theirs, after=["ContourPy + Shapely"])
    _hostile_arcs()


def with_contourpy(heights, levels):
    filled = contourpy.contour_generator(z=heights, fill_type="ChunkCombinedOffsetOffset").filled
    values, polygons = [], []
    for number, band in enumerate(pairwise(levels)):
        (points,), (rings,), (shells,) = filled(*band)
        if points is not None:
            polygons.append(shapely.from_ragged_array(3, points, (rings, shells)))
            values.append(np.full(len(shells) - 1, number))
    return geopandas.GeoDataFrame(
        {"value": np.concatenate(values)}, geometry=np.concatenate(polygons)
    )


def _hostile_arcs():
    styles = [{"simplify": each} for each in (0, 1.5, 1000, "lossless")]
    styles += [{"smooth": 2}, {"square": 3}, {"threshold": 0.5, "subpixel": True}]
    names = ["`{}={!r}`".format(*list(style.items())[-1]) for style in styles]
    table = Table("Hostile arcs", "input", "vertices", *names)
    masks = {f"one coast, {width:,} wide": _coast(width) for width in (60_000, 600_000)}
    masks |= {f"spiral of {turns} turns": spiral(turns) for turns in (80, 250)}
    for name, mask in masks.items():
        times = [
            ours_time(
                partial(vectorize, mask, nodata=None if "subpixel" in each else 0, **each), budget=0
            )
            for each in styles
        ]
        vertices = vectorize(mask, nodata=0).count_coordinates().sum()
        table.row(name, f"{vertices:,}", *map(duration, times))


def _coast(width):
    return (np.arange(16)[:, None] > np.random.default_rng(0).integers(1, 14, width)).view("u1")
