"""The one checker of `vectorize`'s four promises."""

import numpy as np
import pandas as pd
import shapely
from affine import Affine
from rasterio import features
from scipy import ndimage, sparse

import rasterpoly
from rasterpoly.adapters.results.frames import collect
from rasterpoly.core.options import Options
from rasterpoly.run.in_memory import run_in_memory
from rasterpoly.run.job import prepare

IDENTITY = Affine.identity()
CLEANING = "min_width", "min_area", "fill_holes"
SHAPING = "simplify", "min_turn", "smooth", "square", "subpixel"
_SMALL = 20_000  # vertices; `coverage_is_valid` takes minutes on polygons with many holes


def checked(pixels, counted=None, windows=(1, 3), **options):
    """Vectorize, assert every promise that applies, and return the frame."""
    frame = rasterpoly.vectorize(pixels, **options)
    pixels = np.asarray(pixels)
    if counted is None:
        counted = np.ones(pixels.shape, bool)
        if options.get("nodata") is not None:
            counted = pixels != options["nodata"]
    transform = options.get("transform", IDENTITY)
    check_valid(frame)
    check_coverage(frame, pixels.shape, transform, is_full=counted.all() and len(frame) > 0)
    covered = counted
    if any(map(options.get, CLEANING)):
        unshaped = {name: value for name, value in options.items() if name not in SHAPING}
        covered = burn(rasterpoly.vectorize(pixels, **unshaped), pixels.shape, transform) >= 0
    check_no_gaps(frame, covered)
    if not any(map(options.get, CLEANING + SHAPING)):
        check_exact(frame, pixels, counted, transform)
    for window in windows:
        batches = rasterpoly.iter_vectorize(pixels, window=window, **options)
        assert_same_rows(pd.concat(batches), frame)
        assert _rows(on_threads(pixels, window, **options)) == _rows(frame)
    return frame


def on_threads(source, window, **options):
    """`vectorize` as it runs on a large raster, whose windows are shared among threads."""
    job = prepare(source, Options(**{**options, "threads": 2}), window)
    return collect(run_in_memory(job), job.raster)


def check_valid(frame):
    """Promise 1."""
    assert list(frame.columns) == ["value", "pixels", "geometry"]
    assert frame["pixels"].dtype == np.int64
    geometries = frame.geometry.to_numpy()
    assert set(shapely.is_valid_reason(geometries)) <= {"Valid Geometry"}
    assert not shapely.is_empty(geometries).any()
    rings, part = shapely.get_rings(shapely.get_parts(geometries), return_index=True)
    assert np.array_equal(shapely.is_ccw(rings), np.diff(part, prepend=-1) > 0)


def check_coverage(frame, shape, transform, is_full):
    """Promise 2."""
    geometries = frame.geometry.to_numpy()
    starts, ends = _segments(geometries)
    forward, backward = (
        pd.MultiIndex.from_arrays([*starts.T, *ends.T]),
        pd.MultiIndex.from_arrays([*ends.T, *starts.T]),
    )
    assert forward.is_unique
    if len(starts) < _SMALL:
        assert shapely.coverage_is_valid(geometries)
    if is_full:
        x, y = _to_pixels((starts + ends)[~forward.isin(backward)] / 2, transform)
        assert (np.minimum.reduce([x, y, shape[1] - x, shape[0] - y]) < 1e-5).all()
        whole = shape[0] * shape[1] * abs(transform.determinant)
        assert np.isclose(shapely.area(geometries).sum(), whole, rtol=1e-7)


def check_no_gaps(frame, covered):
    """Promise 2 where pixels are left out: shaping opens no gap, and closes none.

    The segments that no two polygons share cut the plane into pieces, which Euler's formula counts.
    Each must be a patch of covered pixels, or an enclosed patch of the others.
    """
    corners, ends = np.unique(
        np.concatenate(_segments(frame.geometry.to_numpy())) @ [1, 1j], return_inverse=True
    )
    starts, ends, count = *ends.reshape(2, -1), len(corners)
    alone = ~np.isin(starts * count + ends, ends * count + starts)
    graph = sparse.coo_array((np.ones(alone.sum()), (starts[alone], ends[alone])), (count, count))
    pieces = alone.sum() - count + sparse.csgraph.connected_components(graph, directed=False)[0]
    enclosed = ndimage.label(~np.pad(covered, 1))[1] - 1
    assert pieces == ndimage.label(covered)[1] + enclosed


def check_exact(frame, pixels, counted, transform):
    """Promise 3, and the order of the rows."""
    rows = burn(frame, pixels.shape, transform)
    assert np.array_equal(rows >= 0, counted)
    assert np.array_equal(frame["value"].to_numpy()[rows[counted]], pixels[counted])
    assert np.array_equal(np.bincount(rows[counted], minlength=len(frame)), frame["pixels"])
    assert np.array_equal(pd.unique(rows[counted]), np.arange(len(frame)))
    area = shapely.area(frame.geometry.to_numpy())
    assert np.allclose(area, frame["pixels"] * abs(transform.determinant), rtol=1e-6)

    x, y = np.rint(_to_pixels(shapely.get_coordinates(frame.geometry), transform)).astype(int)
    padded = np.pad(rows, 1, constant_values=-1)
    nw, ne, sw, se = padded[y, x], padded[y, x + 1], padded[y + 1, x], padded[y + 1, x + 1]
    assert not (((nw == ne) & (sw == se)) | ((nw == sw) & (ne == se))).any()


def burn(frame, shape, transform=IDENTITY):
    """Each pixel's row in the frame, or −1, by GDAL's rasterizer."""
    rows = np.full(shape, -1, "int32")
    if len(frame):
        features.rasterize(
            zip(frame.geometry, range(len(frame)), strict=True), out=rows, transform=transform
        )
    return rows


def assert_same_rows(one, other):
    """Promise 4: the same values, counts and coordinates, in any order of rows."""
    assert one["value"].dtype == other["value"].dtype
    assert one.crs == other.crs
    assert sorted(_rows(one)) == sorted(_rows(other))


def _rows(frame):
    columns = shapely.to_wkb(frame.geometry.to_numpy()), frame["value"], frame["pixels"]
    return list(zip(*columns, strict=True))


def _segments(geometries):
    coords, ring = shapely.get_coordinates(
        shapely.get_rings(shapely.get_parts(geometries)), return_index=True
    )
    joined = ring[1:] == ring[:-1]
    return coords[:-1][joined], coords[1:][joined]


def _to_pixels(coords, transform):
    a, b, c, d, e, f = (~transform)[:6]
    return np.array(
        [a * coords[:, 0] + b * coords[:, 1] + c, d * coords[:, 0] + e * coords[:, 1] + f]
    )
