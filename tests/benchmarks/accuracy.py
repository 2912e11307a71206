"""How near each tool's outlines are to the true shapes that were burnt into their masks."""

from itertools import product

import geopandas
import numpy as np
import potrace
import shapely
from buildingregulariser import regularize_geodataframe
from smoothify import smoothify

from rasterpoly import vectorize
from tests import truths
from tests.benchmarks.harness import Table
from tests.benchmarks.inputs import rasters_in

_FOOT = 0.3048


def run(settings):
    def burnt(name, pixel, **options):
        return truths.burnt(truths.read_polygons(settings.data / name), pixel, **options)

    buildings = {
        "houses": burnt("buildings/osm_kotka.parquet", 0.5),
        "city blocks": burnt("buildings/osm_helsinki.parquet", 0.5),
    }
    predicted = {
        "houses, model-like": burnt("buildings/osm_kotka.parquet", 0.5, model_like=True),
        "city blocks, model-like": burnt("buildings/osm_helsinki.parquet", 0.5, model_like=True),
    }
    others = {
        "tracts": burnt("polygons/nyc_census_tracts_2010.zip", 10 / _FOOT),
        "islands": burnt("polygons/ne_50m_admin_0_countries.zip", 0.04),
        "blobs": truths.burnt(truths.smooth_blobs(200)),
    }
    _outlines(buildings | others)
    _right_angles(buildings | predicted)
    _areas(settings)


def ours(cases, **options):
    frames = [vectorize(case.mask, **options) for case in cases]
    return np.array([shapely.multipolygons(frame.geometry.to_numpy()) for frame in frames])


def with_potrace(case):
    """Its polygon, before any curves are fitted. Bitmap takes the dark pixels as the shape."""
    outline = shapely.Polygon()
    for curve in potrace.Bitmap(~case.mask).trace(turdsize=0, alphamax=0, opticurve=False):
        ring = shapely.Polygon([(segment.c.x, segment.c.y) for segment in curve.segments])
        outline ^= shapely.make_valid(ring, method="structure")
    return outline


def with_regulariser(outlines, tolerance, parallel):
    parts, case = shapely.get_parts(outlines, return_index=True)
    frame = geopandas.GeoDataFrame({"case": case}, geometry=parts, crs=3857)
    squared = regularize_geodataframe(
        frame, parallel, simplify_tolerance=tolerance, allow_circles=False, num_cores=1
    )
    united = squared.set_geometry(squared.make_valid(method="structure")).dissolve("case").geometry
    return united.reindex(range(len(outlines))).fillna(shapely.Polygon()).to_numpy()


def _score(outlines, cases):
    return f"{truths.error_of(outlines, cases):.3f} / {truths.mean_vertices(outlines):.1f}"


def _outlines(sets):
    methods = {
        "pixel edges": ours,
        "`shapely.simplify(1)`": lambda cases: shapely.simplify(ours(cases), 1),
        "Potrace's polygon": lambda cases: np.array([with_potrace(case) for case in cases]),
        "**`simplify=1`**": lambda cases: ours(cases, simplify=1),
        "smoothify": lambda cases: np.array([smoothify(each, 1, 1) for each in ours(cases)]),
        "**`smooth=2`**": lambda cases: ours(cases, smooth=2),
    }
    table = Table("Error in pixels / mean vertices", "method", *sets)
    for name, method in methods.items():
        table.row(name, *(_score(method(cases), cases) for cases in sets.values()))
    blobs = sets["blobs"]
    perimeter = shapely.length(ours(blobs, smooth=2)).sum() / sum(c.truth.length for c in blobs)
    print(f"\nWith `smooth=2`, the blobs' perimeter is {perimeter:.2%} of the true one.")


def _right_angles(sets):
    columns = "true vertices", "`square=3`", "square corners found", "buildingregulariser", "ratio"
    table = Table("Squared buildings: error in pixels / mean vertices", "masks", *columns)
    for name, cases in sets.items():
        squared, traced = ours(cases, square=3), ours(cases)
        # Its best setting is chosen on a sample, since one takes seconds.
        best = min(
            product((0.7, 1, 1.25, 1.5, 2), (0.5, 1, 2)),
            key=lambda each: truths.error_of(with_regulariser(traced[:40], *each), cases[:40]),
        )
        theirs = with_regulariser(traced, *best)
        table.row(
            name,
            f"{truths.mean_vertices([case.truth for case in cases]):.1f}",
            _score(squared, cases),
            f"{truths.share_of_square_corners(squared, cases):.0%}",
            _score(theirs, cases),
            f"{truths.error_of(squared, cases) / truths.error_of(theirs, cases):.2f}",
        )


def _areas(settings):
    styles = {"simplify": 1.5}, {"smooth": 2}, {"simplify": 2, "smooth": 8}
    names = [", ".join(f"`{name}={value}`" for name, value in each.items()) for each in styles]
    title = "Land cover with `min_area=6`: the worst region's change of area / share of vertices"
    table = Table(title, "raster", *names)
    for sample in rasters_in([settings.data / "landcover"]):
        traced, cells = sample.vectorize(min_area=6), []
        for style in styles:
            frame = sample.vectorize(min_area=6, **style)
            share = frame.count_coordinates().sum() / traced.count_coordinates().sum()
            cells.append(f"{(frame.area / traced.area - 1).abs().max():.0e} / {share:.2f}")
        table.row(sample.name, *cells)
