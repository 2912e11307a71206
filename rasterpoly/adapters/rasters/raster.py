"""A source with the reading and region options applied: windows of pixels ready to trace."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from affine import Affine

from rasterpoly.adapters.rasters.band_view import BandView, both, choose_bands
from rasterpoly.adapters.rasters.mask import open_mask, polygons_in_mask
from rasterpoly.adapters.rasters.nodata import as_dtype
from rasterpoly.adapters.rasters.placement import place
from rasterpoly.adapters.rasters.sources import open_bands
from rasterpoly.adapters.rasters.sources.bands import Bands
from rasterpoly.adapters.rasters.sources.coordinates import compose
from rasterpoly.adapters.results.columns import Coded, Columns, Lookup, columns_for, lookup_in
from rasterpoly.core.flat import Flat
from rasterpoly.core.jit import Array, frozen
from rasterpoly.core.limits import check_raster_size
from rasterpoly.core.options import Options
from rasterpoly.geodesy.crs import checked_crs
from rasterpoly.pipeline.ground import polygon_areas
from rasterpoly.pipeline.regions import Regions
from rasterpoly.pipeline.sheet import Protected, Surface
from rasterpoly.pipeline.trace import Pixels

if TYPE_CHECKING:
    from rasterpoly.adapters.rasters.area import Area
    from rasterpoly.geodesy.ground import Measures


@dataclass(frozen=True)
class _ListedClasses:
    """The classes of `protect`, as the pipeline asks after them."""

    values: Array | Lookup
    dtype: np.dtype[Any]
    has_left_out: bool

    def among(self, keys: Array) -> Array:
        return _is_among(_values_of(keys, self.dtype), self.values)


@dataclass(frozen=True)
class Raster:
    view: BandView
    mask: BandView | None
    nodata: Any  # in the view's dtype, or None if no pixel can equal it
    threshold: float | None
    bins: Array | None
    values: Array | Lookup | None
    protected: Protected | None
    dtype: np.dtype[Any]  # of the result's `value` column
    transform: Affine
    crs: Any
    subpixel: bool
    area: "Area | None"
    rows: range  # of the source, as are the columns: all, or those that the area covers
    columns: range
    measures: "Measures | None"  # of those, if anything is to be in metres
    table: Columns

    @property
    def source(self) -> Bands:
        return self.view.source

    @property
    def height(self) -> int:
        return len(self.rows)

    @property
    def width(self) -> int:
        return len(self.columns)

    @property
    def own_transform(self) -> Affine:
        """The transform of the rows and columns that are traced."""
        return _shifted(self.transform, self.rows, self.columns)

    def first_row(self, top: int) -> int:
        """The first row that reading from `top` takes: interpolating needs the one above."""
        return max(top - 1, 0) if self.subpixel else top

    def read(self, top: int, bottom: int) -> tuple[Pixels, Surface | None]:
        """The rows' pixels and, for `subpixel`, the surface that they were classed from."""
        first = self.first_row(top)
        start = self.rows.start
        pixels, counted, shown = self._read_masked(start + first, start + bottom)
        if shown is not None:
            counted, shown = both(counted, shown), shown[top - first :]
        pixels, nodata = pixels.astype(self.view.dtype, copy=False), self.nodata
        if pixels.dtype.kind == "f" and np.isnan(pixels.min()):
            counted = both(counted, ~np.isnan(pixels))
        packing = self.view.packing
        reclassed = self.threshold is not None or self.bins is not None or self.values is not None
        is_changed = reclassed or not packing.is_plain
        if nodata is not None and (is_changed or counted is not None or pixels.dtype == bool):
            counted, nodata = both(counted, pixels != nodata), None

        pixels, surface = packing.unpack(pixels), None
        if self.threshold is not None or self.bins is not None:
            heights = pixels
            pixels = (
                heights > self.threshold if self.bins is None else _digitize(heights, self.bins)
            )
            if self.subpixel:
                surface = self._surface(heights, pixels, counted, first)
                pixels = pixels[top - first :]
                counted = None if counted is None else counted[top - first :]
        return self._keyed(pixels, counted, nodata)._replace(shown=shown), surface

    def _read_masked(self, top: int, bottom: int) -> tuple[Array, Array | None, Array | None]:
        """Rows of the source, which of their pixels it counts, and which of them `mask` shows."""
        if self.area is None:
            pixels, counted = self.view.read(top, bottom)
            if self.mask is None:
                return pixels, counted, None
            flags, known = self.mask.read_masked(top, bottom)
            return pixels, counted, _true_pixels(self.mask.packing.unpack(flags), known)
        inside, left = self.area.inside(top, bottom), self.columns.start
        if inside.all():
            return *self.view.read(top, bottom, slice(left, self.columns.stop)), None
        pixels, reached = np.zeros(inside.shape, self.view.dtype), np.asarray(inside.any(axis=0))
        counted = None
        if reached.any():  # only those columns are read
            start, stop = int(reached.argmax()), self.width - int(reached[::-1].argmax())
            values, known = self.view.read(top, bottom, slice(left + start, left + stop))
            pixels[:, start:stop] = values
            if known is not None:
                counted = np.pad(known, ((0, 0), (start, self.width - stop)))
        return pixels, counted, inside

    def _surface(
        self, heights: Array, classes: Array, counted: Array | None, first: int
    ) -> Surface:
        heights = (
            heights.astype(float)
            if counted is None
            else np.where(counted, heights, np.float64("nan"))
        )
        levels = np.array([self.threshold] if self.bins is None else self.bins, float)
        return Surface(
            frozen(heights), frozen(classes, np.min_scalar_type(len(levels))), levels, first
        )

    def _keyed(self, pixels: Array, counted: Array | None, nodata: Any) -> Pixels:
        if self.values is not None:
            counted = both(counted, _is_among(pixels, self.values))
        if pixels.dtype == bool:
            return Pixels(_true_pixels(pixels, counted).view(np.uint8), None, 0)
        keys = _keys(pixels)
        if counted is not None:
            return Pixels(keys * counted, counted)
        return Pixels(keys, None, None if nodata is None else int(_keys(np.array([nodata]))[0]))

    def values_of(self, keys: Array) -> Array:
        return _values_of(keys, self.dtype)

    def areas_of(self, polygons: Flat) -> Array | None:
        """The areas in square metres, if the rows are to have them."""
        if self.measures is None or "area" not in self.table.extras:
            return None
        areas = polygon_areas(polygons, self.measures.ground, tuple((~self.own_transform)[:6]))
        return areas.round(9)  # a Shapefile refuses more decimals than it can hold

    def columns_of(self, rows: Regions) -> dict[str, Array | Coded]:
        return self.table.of(self.values_of(rows.keys), rows.pixels, self.areas_of(rows.geometry))


def open_rasters(source: Any, options: Options, streamed: bool = False) -> list[Raster]:
    """One for each band that is asked for."""
    given_crs = None if options.crs is None else checked_crs(options.crs)
    bands = open_bands(
        source,
        assumed_crs=given_crs,
        in_colour=options.band not in (None, 1, (1,), "all"),
        variable=options.variable,
    )
    check_raster_size(bands.name, bands.height, bands.width, streamed=True)
    transform, crs = place(bands, options.transform, given_crs)
    rows, columns, area, mask = range(bands.height), range(bands.width), None, None
    if options.mask is not None and (polygons := polygons_in_mask(options.mask)) is not None:
        from rasterpoly.adapters.polygons.zones import Grid
        from rasterpoly.adapters.rasters.area import open_area

        area = open_area(polygons, Grid(bands.name, *bands.shape, transform, crs))
        rows, columns = range(*area.window[:2]), range(*area.window[2:])
    elif options.mask is not None:
        mask = open_mask(options.mask, source, bands, transform, crs)
    check_raster_size(bands.name, len(rows), len(columns), streamed)
    measures = None
    if options.needs_ground or "area" in (options.columns or ()):
        from rasterpoly.geodesy.ground import measure_ground

        if crs is None:
            raise ValueError(f"{bands.name} has no CRS to tell metres by; pass crs=")
        measures = measure_ground(_shifted(transform, rows, columns), len(rows), len(columns), crs)
    views = [each.with_nodata(options.nodata) for each in choose_bands(bands, options.band)]
    dtypes = [_value_dtype(view, options) for view in views]
    return [
        Raster(
            view=view,
            mask=mask,
            nodata=view.nodata,
            threshold=options.threshold,
            bins=None if options.bins is None else np.array(options.bins),
            values=None
            if options.values is None
            else _listed(options.values, view, options, dtype),
            protected=_protected(view, options, dtype),
            dtype=dtype,
            transform=transform,
            crs=crs,
            subpixel=options.subpixel,
            area=area,
            rows=rows,
            columns=columns,
            measures=measures,
            table=table,
        )
        for view, dtype, table in zip(
            views, dtypes, columns_for(views, dtypes, options), strict=True
        )
    ]


def _shifted(transform: Affine, rows: range, columns: range) -> Affine:
    if rows.start == columns.start == 0:
        return transform
    return compose(transform, Affine.translation(columns.start, rows.start))


def _value_dtype(view: BandView, options: Options) -> np.dtype[Any]:
    view.require_known_packing()
    if options.keeps_values:
        return view.real_dtype
    return np.dtype(bool if options.bins is None else np.int64)


def _listed(
    values: Iterable[float], view: BandView, options: Options, dtype: np.dtype[Any]
) -> Array | Lookup:
    """Some of the rows' values, in the form that `_is_among` takes."""
    if options.keeps_values and view.is_rounded:
        return lookup_in(view, dict.fromkeys(values), dtype)
    exact = (as_dtype(value, dtype) for value in values)
    return np.array([value for value in exact if value is not None], dtype)


def _protected(view: BandView, options: Options, dtype: np.dtype[Any]) -> Protected | None:
    if not options.protect:
        return None
    values = [value for value in options.protect if value is not None]
    left_out = False if dtype.kind == "b" else view.nodata if options.keeps_values else None
    has_left_out = None in options.protect or left_out in values
    return _ListedClasses(_listed(values, view, options, dtype), dtype, has_left_out)


def _keys(pixels: Array) -> Array:
    """Unsigned integers that are equal exactly where the values are."""
    if pixels.dtype.kind == "f":
        with np.errstate(invalid="ignore"):
            pixels = pixels + pixels.dtype.type(0)  # −0.0 becomes 0.0
    return pixels.view(f"u{pixels.itemsize}")


def _values_of(keys: Array, dtype: np.dtype[Any]) -> Array:
    """The inverse of `_keys`, from the pipeline's 64-bit form."""
    return keys.astype(f"u{dtype.itemsize}").view(dtype)


def _true_pixels(pixels: Array, counted: Array | None) -> Array:
    if pixels.dtype.kind == "f":
        return both(counted, np.abs(pixels) > 0)  # not NaN
    if pixels.dtype != bool:
        return both(counted, pixels != 0)
    flags = pixels.view(np.uint8)  # Pillow's True is 255
    return both(counted, pixels if flags.max() <= 1 else flags != 0)


def _digitize(pixels: Array, bins: Array) -> Array:
    """`numpy.digitize` in the narrowest dtype. Up to 32 comparisons beat its binary search."""
    if len(bins) > 32:
        return np.digitize(pixels, bins).astype(np.min_scalar_type(len(bins)))
    beyond = np.greater_equal if bins[0] <= bins[-1] else np.less
    classes = np.zeros(pixels.shape, np.uint8)
    for edge in bins:
        classes += beyond(pixels, edge).view(np.uint8)
    return classes


def _is_among(pixels: Array, values: Array | Lookup) -> Array:
    """For a few values, the "sort" kind compares with each in turn, which beats a table."""
    if isinstance(values, Lookup):
        return values.of(pixels).codes >= 0
    return np.isin(pixels, values, kind="sort" if len(values) < 32 else None)
