"""A source with the reading and region options applied: windows of pixels ready to trace."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from affine import Affine

from rasterpoly.adapters.rasters.argmax import CLASS_DTYPE, argmax_of
from rasterpoly.adapters.rasters.band_view import BandView, Layer, choose_bands, part_of
from rasterpoly.adapters.rasters.classing import Classing, one_band
from rasterpoly.adapters.rasters.combine import Combination, combination_of
from rasterpoly.adapters.rasters.keys import true_pixels
from rasterpoly.adapters.rasters.lookups import Lookup, is_among, listed
from rasterpoly.adapters.rasters.mask import open_mask, polygons_in_mask
from rasterpoly.adapters.rasters.placement import place
from rasterpoly.adapters.rasters.reclass import NewValues, given_reclass
from rasterpoly.adapters.rasters.several_bands import View, several_bands
from rasterpoly.adapters.rasters.sources import open_bands
from rasterpoly.adapters.rasters.sources.bands import Bands
from rasterpoly.adapters.rasters.sources.coordinates import compose
from rasterpoly.adapters.results.columns import Coded, Columns, ValueColumn, columns_for
from rasterpoly.core.flat import Flat
from rasterpoly.core.jit import Array
from rasterpoly.core.limits import check_raster_size
from rasterpoly.core.options import Options
from rasterpoly.geodesy.crs import checked_crs
from rasterpoly.pipeline.ground import polygon_areas
from rasterpoly.pipeline.means import Scores, means_of
from rasterpoly.pipeline.regions import Regions
from rasterpoly.pipeline.sheet import Protected, Surface
from rasterpoly.pipeline.trace import Pixels

if TYPE_CHECKING:
    from rasterpoly.adapters.rasters.area import Area
    from rasterpoly.geodesy.ground import Measures

_LISTED_BYTES = 2**25  # read at a time, to list the combinations of wide bands


@dataclass(frozen=True)
class _ListedClasses:
    """The classes of `protect`, as the pipeline asks after them. One column's value is enough."""

    classing: Classing
    wanted: list[Lookup]  # for each column of values
    has_left_out: bool

    def among(self, keys: Array) -> Array:
        found = map(is_among, self.classing.values_of(keys), self.wanted)
        return np.asarray(np.any(list(found), axis=0))


class _HeldRows(NamedTuple):
    top: int
    layers: list[Layer]
    shown: Array | None

    def rows(self, top: int, bottom: int) -> tuple[list[Layer], Array | None]:
        rows = slice(top - self.top, bottom - self.top)
        layers = [(pixels[rows], part_of(counted, rows)) for pixels, counted in self.layers]
        return layers, part_of(self.shown, rows)


@dataclass(frozen=True)
class Raster:
    view: View
    mask: BandView | None
    classing: Classing
    protected: Protected | None
    transform: Affine
    crs: Any
    subpixel: bool
    area: "Area | None"
    rows: range  # of the source, as are the columns: all, or those that the area covers
    columns: range
    measures: "Measures | None"  # of those, if anything is to be in metres
    table: Columns
    held: _HeldRows | None = None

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

    @property
    def pixel_bytes(self) -> int:
        """As stored, in all the bands that are read."""
        return sum(dtype.itemsize for dtype in self.view.dtypes)

    def read(self, top: int, bottom: int) -> tuple[Pixels, Surface | None]:
        """The rows' pixels and, for `subpixel`, the surface that they were classed from."""
        first = self.first_row(top)
        layers, shown = self._read_layers(first, bottom)
        if not self.subpixel:
            return self.classing.pixels(layers, shown)._replace(shown=shown), None
        pixels, surface = self.classing.with_surface(layers, shown, first)
        own = slice(top - first, None)
        keys, counted, shown = pixels.keys[own], part_of(pixels.counted, own), part_of(shown, own)
        return Pixels(keys, counted, pixels.left_out_key, shown), surface

    def holding(self, top: int, bottom: int) -> "Raster":
        """The raster with these rows in memory, for a task that reads them twice and no others."""
        return replace(self, held=_HeldRows(top, *self._read_layers(top, bottom)))

    def read_scores(self, top: int, bottom: int) -> Scores:
        """What `confidence` is the mean of."""
        return self.classing.scores(*self._read_layers(top, bottom))

    def _read_layers(self, top: int, bottom: int) -> tuple[list[Layer], Array | None]:
        """Rows of each band that is read, and which of their pixels `mask` shows."""
        if self.held is not None:
            return self.held.rows(top, bottom)
        top, bottom = self.rows.start + top, self.rows.start + bottom
        if self.area is None:
            layers = self.view.read_layers(top, bottom)
            if self.mask is None:
                return layers, None
            flags, known = self.mask.read_masked(top, bottom)
            return layers, true_pixels(self.mask.packing.unpack(flags), known)
        inside, left = self.area.inside(top, bottom), self.columns.start
        if inside.all():
            return self.view.read_layers(top, bottom, slice(left, self.columns.stop)), None
        reached = np.asarray(inside.any(axis=0))  # only those columns are read
        if not reached.any():
            return [(np.zeros(inside.shape, dtype), None) for dtype in self.view.dtypes], inside
        start, stop = int(reached.argmax()), self.width - int(reached[::-1].argmax())
        layers = self.view.read_layers(top, bottom, slice(left + start, left + stop))
        margins = (0, 0), (start, self.width - stop)
        return [
            (np.pad(pixels, margins), None if counted is None else np.pad(counted, margins))
            for pixels, counted in layers
        ], inside

    def windows(self) -> Iterator[tuple[list[Layer], Array | None]]:
        """All the pixels as they are stored, a few blocks at a time."""
        block = self.source.block_rows
        step = block * max(1, _LISTED_BYTES // (block * max(self.width, 1) * self.pixel_bytes))
        for top in range(0, self.height if self.width else 0, step):
            yield self._read_layers(top, min(top + step, self.height))

    def values_of(self, keys: Array) -> Array:
        """The rows' values, where they have only one."""
        (values,) = self.classing.values_of(keys)
        return values

    def _areas_of(self, polygons: Flat) -> Array:
        """In square metres."""
        assert self.measures is not None
        areas = polygon_areas(polygons, self.measures.ground, tuple((~self.own_transform)[:6]))
        return areas.round(9)  # a Shapefile refuses more decimals than it can hold

    def columns_of(self, rows: Regions) -> dict[str, Array | Coded]:
        values = self.classing.values_of(rows.keys)
        return self.table.of(values, rows.pixels, self.measured(rows))

    def measured(self, rows: Regions) -> dict[str, Array]:
        """The columns that do not follow from the rows' values."""
        measured = {}
        if "area" in self.table.extras:
            measured["area"] = self._areas_of(rows.geometry)
        if "confidence" in self.table.extras:
            measured["confidence"] = np.zeros(0) if rows.sums is None else means_of(rows.sums)
        return measured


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
    mapping = {} if options.reclass is None else given_reclass(options.reclass)
    views, classings, values = zip(*_classings(bands, options, mapping), strict=True)
    tables = columns_for(values, options, mapping)
    rasters = [
        Raster(
            view=view,
            mask=mask,
            classing=classing,
            protected=None,
            transform=transform,
            crs=crs,
            subpixel=options.subpixel,
            area=area,
            rows=rows,
            columns=columns,
            measures=measures,
            table=table,
        )
        for view, classing, table in zip(views, classings, tables, strict=True)
    ]
    if isinstance(classing := classings[0], Combination) and classing.word_count > 1:
        rasters = [replace(rasters[0], classing=classing.knowing(rasters[0].windows()))]
    if not options.protect:
        return rasters
    return [
        replace(raster, protected=_protected(list(options.protect), raster.classing, own, mapping))
        for raster, own in zip(rasters, values, strict=True)
    ]


def _classings(
    bands: Bands, options: Options, mapping: NewValues
) -> Iterator[tuple[View, Classing, list[ValueColumn]]]:
    """For each raster: what it reads, how that becomes keys, and what its values are."""
    if options.band == "argmax":
        several = several_bands(bands, "argmax", options.nodata)
        views = several.views()
        yield (
            several,
            argmax_of(views, options, mapping),
            [ValueColumn(views[0], CLASS_DTYPE, False)],
        )
    elif options.band == "combine":
        several = several_bands(bands, "combine", options.nodata)
        views = several.views()
        combination = combination_of(views, options, mapping)
        values = [
            ValueColumn(view, band.dtype, band.keeps_values)
            for view, band in zip(views, combination.bands, strict=True)
        ]
        yield several, combination, values
    else:
        for chosen in choose_bands(bands, options.band):
            view = chosen.with_nodata(options.nodata)
            band = one_band(view, options, mapping)
            yield view, band, [ValueColumn(view, band.dtype, band.keeps_values)]


def _shifted(transform: Affine, rows: range, columns: range) -> Affine:
    if rows.start == columns.start == 0:
        return transform
    return compose(transform, Affine.translation(columns.start, rows.start))


def _protected(
    protect: list[float | None], classing: Classing, columns: list[ValueColumn], mapping: NewValues
) -> Protected:
    """The value that left-out pixels have stands for them, as None does, if no class has it too."""
    values = [value for value in protect if value is not None]
    if all(column.dtype == bool for column in columns):
        left_out = [False] if len(columns) == 1 else []
    else:
        left_out = [column.view.nodata for column in columns if column.are_own]
    has_left_out = None in protect or any(
        each in values and each not in mapping.values() for each in left_out
    )
    wanted = [listed(values, column.own_view, column.dtype) for column in columns]
    return _ListedClasses(classing, wanted, has_left_out)
