"""The options, in whatever units they came, as a plan in pixels."""

import math
from typing import Any, NamedTuple

import numpy as np
from affine import Affine

from rasterpoly.adapters.rasters.raster import Raster
from rasterpoly.adapters.rasters.sources.bands import Bands
from rasterpoly.core.jit import Array
from rasterpoly.core.limits import MAX_SIDE
from rasterpoly.core.options import Options
from rasterpoly.geodesy.crs import is_in_degrees
from rasterpoly.pipeline.clean.holes import Holes
from rasterpoly.pipeline.clean.passes import Step
from rasterpoly.pipeline.clean.specks import Specks
from rasterpoly.pipeline.engine import Plan
from rasterpoly.pipeline.ground import Ground
from rasterpoly.pipeline.sheet import Protected
from rasterpoly.pipeline.simplify.metric import Metric
from rasterpoly.pipeline.simplify.style import Style

_MOST_DEGREES = 10  # over 1,000 km


class Variant(NamedTuple):
    """What `instances` and `outline` ask of the pipeline, beyond the options of `vectorize`."""

    by_region: bool = True  # or a row for each piece, also with connectivity 8
    merges_specks: bool = True  # or `min_area` drops them
    enclose: bool = False  # simplifying may only add to a mask


REGIONS = Variant()


def plan_for(raster: Raster, options: Options, variant: Variant) -> Plan:
    if options.units == "map" and is_in_degrees(raster.crs):
        _check_degrees(options, raster.source, abs(raster.transform.determinant))
    measures = raster.measures
    shape, corner = (raster.height, raster.width), (raster.columns.start, raster.rows.start)
    ground = None if measures is None else measures.ground
    plan = plan_on_grid(
        options, variant, raster.transform, raster.crs, shape, corner, ground, raster.protected
    )
    style, is_in_metres = plan.style, options.units_of("simplify") == "metre"
    if measures is not None and is_in_metres and (style.tolerance or style.min_turn):
        from rasterpoly.pipeline.simplify.belts import Belts

        metres = 0.0 if style.lossless else float(options.simplify or options.square)
        belts = Belts(measures.forms, *shape, metres)
        style = style._replace(
            tolerance=belts.widest_tolerance, metric=belts.widest_metric, belts=belts
        )
    if options.min_width:
        from rasterpoly.pipeline.vote.vote import plan_vote

        widths = options.min_width / _pixel_sizes(raster, options.units_of("min_width"))
        plan = plan._replace(vote=plan_vote(shape, widths, raster.protected))
    return plan._replace(style=style)


def _pixel_sizes(raster: Raster, units: str) -> Array:
    """A pixel's height and width, at even steps from the raster's top to its bottom."""
    if units == "metre" and raster.measures is not None:
        return np.asarray(
            np.sqrt(np.median(raster.measures.forms[..., [2, 0]], axis=1)).clip(1e-30)
        )
    a, b, _, d, e, _ = raster.transform[:6]
    return np.array([[math.hypot(b, e), math.hypot(a, d)] if units == "map" else [1.0, 1.0]])


def plan_on_grid(
    options: Options,
    variant: Variant,
    transform: Affine,
    crs: Any,
    shape: tuple[int, int],
    corner: tuple[int, int] = (0, 0),
    ground: Ground | None = None,
    protected: Protected | None = None,
) -> Plan:
    """The plan for `shape` pixels, from the column and row `corner` of a transform's grid."""
    a, b, c, d, e, f = map(float, transform[:6])
    east = 1.0
    if options.square and crs and crs.is_geographic:
        latitude = f + d * (corner[0] + shape[1] / 2) + e * (corner[1] + shape[0] / 2)
        east = max(math.cos(latitude * crs.axis_info[0].unit_conversion_factor), 0.01)
    return Plan(
        *shape,
        options.connectivity == 8,
        variant.by_region and not options.dissolve,
        _cleaning(options, variant, abs(a * e - b * d), ground, protected, corner),
        _style(options, variant, transform, east),
        (a, b, c, d, e, f, float(corner[0]), float(corner[1])),
    )


def _check_degrees(options: Options, source: Bands, pixel_area: float) -> None:
    """Refuse sizes that must have been meant as metres: the whole raster's, or a subcontinent's."""
    whole = source.height * source.width * pixel_area
    most_area = max(min(whole, _MOST_DEGREES**2), 9 * pixel_area)  # a few pixels are always fine
    for name, unit, most in (
        ("min_area", "square degrees", most_area),
        ("fill_holes", "square degrees", most_area),
        ("min_width", "degrees", math.sqrt(most_area)),
        ("simplify", "degrees", math.sqrt(most_area)),
        ("square", "degrees", math.sqrt(most_area)),
    ):
        size = getattr(options, name)
        is_in_map_units = options.units_of(name) == "map"
        if (
            is_in_map_units
            and not isinstance(size, str | bool | np.bool_)
            and most <= size < math.inf
        ):
            raise ValueError(
                f'with units="map", {name}={size} means {size} {unit}, because {source.name} is in '
                f'longitude and latitude; give less than {most:.3g}, or use units="metre"'
            )


def _cleaning(
    options: Options,
    variant: Variant,
    pixel_area: float,
    ground: Ground | None,
    protected: Protected | None,
    corner: tuple[int, int],
) -> tuple[Step, ...]:
    def sized(name: str) -> tuple[float, Ground | None]:
        """An area in pixels, or in the quanta of a ground."""
        # The factors under 1 keep an area of exactly n pixels from rounding up to more than n.
        area, units = float(getattr(options, name)), options.units_of(name)
        if units == "metre" and ground is not None:
            return area * ((1 - 1e-6) / ground.quantum), ground
        return area * ((1 - 1e-12) / pixel_area if units == "map" else 1.0), None

    diagonal = options.connectivity == 8
    steps: list[Step] = []
    least, sized_on = sized("min_area")
    if least > 1:
        merges = variant.merges_specks
        is_ordered = options.bins is not None and options.band != "combine"
        steps.append(Specks(least, diagonal, sized_on, merges, is_ordered, protected, corner))
    if options.fill_holes:
        largest, sized_on = sized("fill_holes")
        fills_all = isinstance(options.fill_holes, bool | np.bool_)
        steps.append(Holes(math.inf if fills_all else largest, diagonal, sized_on))
    return tuple(steps)


def _style(options: Options, variant: Variant, transform: Affine, east: float) -> Style:
    """`east` is the length on the ground of a step in x, beside an equal step in y."""
    a, b, c, d, e, f = map(float, transform[:6])
    is_on_map = options.units_of("simplify") == "map"
    unit, metric = _metric(a, b, d, e) if is_on_map else (1.0, Metric())
    lossless = options.simplify == "lossless"
    tolerance = 0.0 if lossless else float(options.simplify or options.square) / unit
    style = Style(
        tolerance=min(tolerance, 2.0 * MAX_SIDE * math.hypot(1, *metric)),
        lossless=lossless,
        square=bool(options.square),
        enclose=variant.enclose,
        min_turn=math.radians(options.min_turn),
        smooth=float(options.smooth),
        subpixel=options.subpixel,
        metric=metric,
        ground=_metric(east * a, east * b, d, e)[1],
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
