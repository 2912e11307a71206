"""The options, in whatever units they came, as a plan in pixels."""

import math

import numpy as np

from rasterpoly.adapters.rasters.raster import Raster
from rasterpoly.adapters.rasters.sources.bands import Bands
from rasterpoly.core.limits import MAX_SIDE
from rasterpoly.core.options import Options
from rasterpoly.geodesy.crs import is_in_degrees
from rasterpoly.pipeline.clean.holes import Holes
from rasterpoly.pipeline.clean.passes import Step
from rasterpoly.pipeline.clean.specks import Crumbs, Specks
from rasterpoly.pipeline.engine import Plan
from rasterpoly.pipeline.simplify.metric import Metric
from rasterpoly.pipeline.simplify.style import Style

_MOST_DEGREES = 10  # over 1,000 km


def plan_for(raster: Raster, options: Options) -> Plan:
    a, b, c, d, e, f = map(float, raster.transform[:6])
    if options.units == "map" and is_in_degrees(raster.crs):
        _check_degrees(options, raster.source, abs(a * e - b * d))
    return Plan(
        raster.height,
        raster.width,
        options.connectivity == 8,
        options.by_region and not options.dissolve,
        _cleaning(options, raster, abs(a * e - b * d)),
        _style(options, raster),
        (a, b, c, d, e, f, float(raster.columns.start), float(raster.rows.start)),
    )


def _check_degrees(options: Options, source: Bands, pixel_area: float) -> None:
    """Refuse sizes that must have been meant as metres: the whole raster's, or a subcontinent's."""
    whole = source.height * source.width * pixel_area
    most_area = max(min(whole, _MOST_DEGREES**2), 9 * pixel_area)  # a few pixels are always fine
    for name, unit, most in (
        ("min_area", "square degrees", most_area),
        ("fill_holes", "square degrees", most_area),
        ("simplify", "degrees", math.sqrt(most_area)),
        ("square", "degrees", math.sqrt(most_area)),
    ):
        size = getattr(options, name)
        if not isinstance(size, str | bool | np.bool_) and most <= size < math.inf:
            raise ValueError(
                f'with units="map", {name}={size} means {size} {unit}, because {source.name} is in '
                f'longitude and latitude; give less than {most:.3g}, or use units="metre"'
            )


def _cleaning(options: Options, raster: Raster, pixel_area: float) -> tuple[Step, ...]:
    # The factors under 1 keep an area of exactly n pixels from rounding up to more than n.
    scale, ground = (1 - 1e-12) / pixel_area if options.units == "map" else 1.0, None
    if options.units == "metre" and raster.measures is not None:
        ground = raster.measures.ground
        scale = (1 - 1e-6) / ground.quantum
    diagonal = options.connectivity == 8
    steps: list[Step] = []
    if options.min_area * scale > 1:
        kind = Specks if options.merges_specks else Crumbs
        steps.append(kind(float(options.min_area * scale), diagonal, ground))
    if options.fill_holes:
        fills_all = isinstance(options.fill_holes, bool | np.bool_)
        largest = math.inf if fills_all else float(options.fill_holes * scale)
        steps.append(Holes(largest, diagonal, ground))
    return tuple(steps)


def _style(options: Options, raster: Raster) -> Style:
    a, b, c, d, e, f = map(float, raster.transform[:6])
    unit, metric = _metric(a, b, d, e) if options.units == "map" else (1.0, Metric())
    lossless = options.simplify == "lossless"
    tolerance = 0.0 if lossless else float(options.simplify or options.square) / unit
    east = 1.0
    if options.square and raster.crs and raster.crs.is_geographic:
        latitude = raster.own_transform.f + (d * raster.width + e * raster.height) / 2
        east = max(math.cos(latitude * raster.crs.axis_info[0].unit_conversion_factor), 0.01)
    style = Style(
        tolerance=min(tolerance, 2.0 * MAX_SIDE * math.hypot(1, *metric)),
        lossless=lossless,
        square=bool(options.square),
        enclose=options.enclose,
        min_turn=math.radians(options.min_turn),
        smooth=float(options.smooth),
        subpixel=options.subpixel,
        metric=metric,
        ground=_metric(east * a, east * b, d, e)[1],
    )
    if options.units == "metre" and raster.measures and (tolerance or options.min_turn):
        from rasterpoly.pipeline.simplify.belts import Belts

        belts = Belts(raster.measures.forms, raster.height, raster.width, tolerance)
        style = style._replace(
            tolerance=belts.widest_tolerance, metric=belts.widest_metric, belts=belts
        )
    # Lines keep 2**−14 pixels apart, which rounding on the map must not undo.
    if style.active and max(abs(c) / math.hypot(a, b), abs(f) / math.hypot(d, e)) > 2**35:
        raise ValueError(
            f"the transform {(a, b, c, d, e, f)} has pixels too small, and too far from 0, for "
            "vertices to be placed within them; shift its origin"
        )
    return style


def _metric(a: float, b: float, d: float, e: float) -> tuple[float, Metric]:
    """A pixel's width under a transform, and lengths in such widths."""
    unit = math.hypot(a, d)
    return unit, Metric((a * b + d * e) / unit**2, abs(a * e - b * d) / unit**2)
