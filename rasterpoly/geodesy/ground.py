"""Measuring a raster's pixels on the ellipsoid of its CRS."""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pyproj
from affine import Affine

from rasterpoly.core.jit import Array
from rasterpoly.geodesy.crs import transformer_between
from rasterpoly.pipeline.ground import Ground, ground_from

_PROBE = 200.0  # metres: far enough to drown PROJ's rounding, and near enough to be flat
_FIRST_CELLS, _MOST_CORNERS = 16, 2**18
_ACCURACY = 2e-5  # of a pixel's area, between the corners of the cells


class Measures(NamedTuple):
    ground: Ground
    forms: Array  # E, F and G at the same corners: a step's square is E dx² + 2F dx dy + G dy²


def measure_ground(transform: Affine, height: int, width: int, crs: pyproj.CRS) -> Measures:
    """Halve the cells, across or down, until a pixel's area is as good as bilinear in each."""
    forms_at, height, width = _former(transform, crs), max(height, 1), max(width, 1)
    cells = np.array([_FIRST_CELLS, _FIRST_CELLS])
    while True:
        ys, xs = np.linspace(0, height, cells[0] + 1), np.linspace(0, width, cells[1] + 1)
        forms = forms_at(*np.meshgrid(xs, ys))
        density = _density(forms)
        if np.isnan(density).all():
            raise ValueError(f"the raster lies nowhere on the globe in {crs.name}; check its CRS")
        is_coarse = np.array([_misfit(density), _misfit(density.T)]) > _ACCURACY
        cells = cells << is_coarse
        if not is_coarse.any() or cells.prod() > _MOST_CORNERS:
            break
    forms = np.stack([_filled(_filled(each).T).T for each in np.moveaxis(forms, 2, 0)], axis=2)
    forms = np.ascontiguousarray(forms)  # as a pickled copy is, so that sums of it round alike
    return Measures(ground_from(_filled(_filled(density).T).T, height, width), forms)


def pixel_areas(transform: Affine, crs: pyproj.CRS, columns: Array, rows: Array) -> Array:
    """Square metres for a pixel at each point of a lattice; NaN off the globe."""
    return _density(_former(transform, crs)(columns, rows))


def _density(forms: Array) -> Array:
    return np.asarray(np.sqrt(np.abs(forms[..., 0] * forms[..., 2] - forms[..., 1] ** 2)))


def _misfit(density: Array) -> float:
    """How far it strays from a straight line between rows: an eighth of its second difference."""
    scale = np.maximum(density[1:-1], np.nanmedian(density) / 100)  # it is 0 at a pole
    return float(np.fmax.reduce(np.abs(np.diff(density, 2, axis=0)) / scale / 8, None, initial=0))


def _filled(values: Array) -> Array:
    """A world map's corners are off the globe, and take the nearest values in their rows."""
    values, is_known = values.copy(), ~np.isnan(values)
    for row in np.flatnonzero(is_known.any(axis=1) & ~is_known.all(axis=1)):
        known = np.flatnonzero(is_known[row])
        values[row] = np.interp(np.arange(values.shape[1]), known, values[row, known])
    return values


def _former(transform: Affine, crs: pyproj.CRS) -> Callable[[Array, Array], Array]:
    """From columns and rows to `Measures.forms`, by the points in space a little to each side."""
    a, b, c, d, e, f = transform[:6]
    in_space, unit = places_in_space(crs)

    def forms_at(columns: Array, rows: Array) -> Array:
        xs, ys = a * columns + b * rows + c, d * columns + e * rows + f
        steps = []
        for dx, dy in ((a, d), (b, e)):
            pixels = _PROBE / unit / np.hypot(dx, dy)
            ends = [in_space(xs + way * dx, ys + way * dy) for way in (pixels, -pixels)]
            steps.append((ends[0] - ends[1]) / (2 * pixels))
        across, down = steps
        pairs = (across, across), (across, down), (down, down)
        return np.stack([(one * other).sum(axis=0) for one, other in pairs], axis=2)

    return forms_at


@lru_cache(maxsize=16)  # a join asks for every chunk
def places_in_space(crs: pyproj.CRS) -> tuple[Callable[[Array, Array], Array], float]:
    """From x and y to metres from the Earth's centre; and about how many metres a unit is."""
    unit, base = crs.axis_info[0].unit_conversion_factor, crs.geodetic_crs
    if base is None or crs.ellipsoid is None:  # a local grid, on flat ground
        return lambda xs, ys: np.stack([xs, ys]) * unit, unit
    while base.source_crs is not None:  # about a rotated pole
        base = base.source_crs
    transformer = transformer_between(crs, base)
    radians = base.axis_info[0].unit_conversion_factor
    major, minor = crs.ellipsoid.semi_major_metre, crs.ellipsoid.semi_minor_metre

    def in_space(xs: Array, ys: Array) -> Array:
        angles = np.array(transformer.transform(xs, ys)) * radians
        lons, lats = np.where(np.isfinite(angles), angles, np.nan)
        lats = lats.clip(-np.pi / 2, np.pi / 2)  # what hangs over a pole covers nothing
        cos, sin = np.cos(lats), np.sin(lats)
        scale = 1 / np.hypot(major * cos, minor * sin)
        outwards = major**2 * cos * scale
        return np.stack([outwards * np.cos(lons), outwards * np.sin(lons), minor**2 * sin * scale])

    return in_space, unit * major if crs.is_geographic else unit
