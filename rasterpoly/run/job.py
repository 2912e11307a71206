"""One raster's trip through the pipeline: the plan, the windows, and the work on each."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from rasterpoly.adapters.placement import is_in_degrees
from rasterpoly.adapters.raster import Raster, open_raster
from rasterpoly.adapters.sources.bands import Bands
from rasterpoly.limits import MAX_SIDE, require_memory
from rasterpoly.options import Options, check_count
from rasterpoly.pipeline.clean.holes import Holes
from rasterpoly.pipeline.clean.passes import Step
from rasterpoly.pipeline.clean.specks import Specks
from rasterpoly.pipeline.engine import Plan
from rasterpoly.pipeline.sheet import Sheet
from rasterpoly.pipeline.simplify.style import Metric, Style
from rasterpoly.pipeline.trace import trace
from rasterpoly.run.window_size import window_rows
from rasterpoly.threads import Item, Result, ordered_map, thread_count

Window = tuple[int, int]  # top and bottom row

_MOST_DEGREES = 10  # over 1,000 km


@dataclass(frozen=True)
class Job:
    raster: Raster
    plan: Plan
    windows: list[Window]
    threads: int
    dissolve: bool

    def trace(self, window: Window) -> Sheet:
        pixels, surface = self.raster.read(*window)
        sheet = trace(pixels, window[0], self.plan.diagonal)
        if surface is None:
            return sheet
        from rasterpoly.pipeline.simplify.subpixel import find_crossings

        return sheet._replace(crossings=find_crossings(surface, *window, self.plan.height))

    def on_threads(self, work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        return ordered_map(work, items, self.threads)


def prepare(
    source: Any, options: Options, window: int | None = None, streamed: bool = False
) -> Job:
    """Open a source and plan its job. No pixels are traced yet."""
    return plan_job(open_raster(source, options, streamed), options, window)


def plan_job(raster: Raster, options: Options, window: int | None = None) -> Job:
    """Turn the options into pixels, and cut the raster into windows of `window` rows."""
    height, width = raster.source.height, raster.source.width
    a, b, c, d, e, f = map(float, raster.transform[:6])
    if options.units == "map" and is_in_degrees(raster.crs):
        _check_degrees(options, raster.source, abs(a * e - b * d))
    plan = Plan(
        height,
        width,
        options.connectivity == 8,
        options.by_region and not options.dissolve,
        _cleaning(options, abs(a * e - b * d)),
        _style(options, raster),
        (a, b, c, d, e, f),
    )
    threads = thread_count(options.threads)
    if window is None:
        rows = window_rows(raster.source, threads, plan)
    else:
        check_count("window", window, least=1)
        rows = min(int(window), max(height, 1))
    window_bytes = min(rows * threads, height) * width * 2 * raster.layer.dtype.itemsize
    require_memory(window_bytes, f"reading {rows:,} rows at a time", "pass a smaller window")
    windows = [(top, min(top + rows, height)) for top in range(0, height if width else 0, rows)]
    return Job(raster, plan, windows, threads, options.dissolve)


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
                f'longitude and latitude; give less than {most:.3g}, or use units="pixel"'
            )


def _cleaning(options: Options, pixel_area: float) -> tuple[Step, ...]:
    # The last factor keeps an area of exactly n pixels from rounding up to more than n.
    scale = (1 - 1e-12) / pixel_area if options.units == "map" else 1.0
    diagonal = options.connectivity == 8
    steps: list[Step] = []
    if options.min_area * scale > 1:
        steps.append(Specks(float(options.min_area * scale), diagonal))
    if options.fill_holes:
        fills_all = isinstance(options.fill_holes, bool | np.bool_)
        steps.append(Holes(math.inf if fills_all else float(options.fill_holes * scale), diagonal))
    return tuple(steps)


def _style(options: Options, raster: Raster) -> Style:
    a, b, c, d, e, f = map(float, raster.transform[:6])
    unit, metric = _metric(a, b, d, e) if options.units == "map" else (1.0, Metric())
    lossless = options.simplify == "lossless"
    tolerance = 0.0 if lossless else float(options.simplify or options.square) / unit
    east = 1.0
    if options.square and raster.crs and raster.crs.is_geographic:
        latitude = f + (d * raster.source.width + e * raster.source.height) / 2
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
