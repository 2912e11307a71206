"""Tiles on one grid, as one raster. No tile's file is open except while it is being read."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
from affine import Affine

from rasterpoly.adapters.rasters.legends import Legend, merged
from rasterpoly.adapters.rasters.sources.bands import Bands
from rasterpoly.adapters.rasters.sources.coordinates import compose
from rasterpoly.core.jit import Array
from rasterpoly.geodesy.crs import same_crs

ReadTile = Callable[[Bands, int, int, slice], tuple[Array, Array | None]]

_SLACK = 0.02  # of a pixel, at any corner of a tile
_MOST_STRIP_PIXELS = 2**24


@dataclass(frozen=True)
class Mosaic:
    tiles: tuple[Bands, ...]
    boxes: Array  # each one's top, bottom, left and right
    width: int

    def read(
        self, bands: tuple[int, ...], top: int, bottom: int, columns: slice
    ) -> tuple[Array, Array | None]:
        """The stored numbers. `BandView` knows which pixels count, and calls `paste` itself."""
        width = len(range(self.width)[columns])
        out = np.zeros((len(bands), bottom - top, width), self.tiles[0].dtypes[bands[0]])
        covered = np.zeros(out.shape[1:], bool)
        self.paste(lambda tile, *window: tile.read(bands, *window), out, covered, top, columns)
        return out, covered

    def paste(
        self, read: ReadTile, out: Array, covered: Array | None, top: int, columns: slice
    ) -> None:
        """Fill `out`, a window from row `top`, with the pixels that count, later tiles on top."""
        bottom, (left, right, _) = top + out.shape[-2], columns.indices(self.width)
        parts = np.clip(self.boxes, (top, top, left, left), (bottom, bottom, right, right))
        reaching = (parts[:, 0] < parts[:, 1]) & (parts[:, 2] < parts[:, 3])
        with self._using_gdal():
            for number in np.flatnonzero(reaching).tolist():
                north, south, west, east = parts[number].tolist()
                row, _, column, _ = self.boxes[number].tolist()
                own = north - row, south - row, slice(west - column, east - column)
                pixels, counted = read(self.tiles[number], *own)
                where: Any = True if counted is None or counted.all() else counted
                place = ..., slice(north - top, south - top), slice(west - left, east - left)
                np.copyto(out[place], pixels, where=where)
                if covered is not None:
                    covered[place] |= where

    def legend_of(self, band: int) -> Legend:
        with self._using_gdal():
            return merged(filter(None, (tile.legend_of(band) for tile in self.tiles)))

    def _using_gdal(self) -> AbstractContextManager[None]:
        # `BandView` imports this module for arrays too, which do without GDAL.
        from rasterpoly.adapters.rasters.sources.gdal import using_gdal

        return using_gdal(getattr(self.tiles[0].reader, "settings", {}))


def mosaic_of(tiles: Sequence[Bands], name: str) -> Bands:
    first = tiles[0]
    if len(tiles) == 1:
        return first
    for tile in tiles:
        _check_alike(first, tile)
    boxes = _boxes(tiles)
    boxes -= boxes[:, [0, 0, 2, 2]].min(axis=0)
    height, width = int(boxes[:, 1].max()), int(boxes[:, 3].max())
    mosaic = Mosaic(tuple(tiles), boxes, width)
    # A window of whole tiles opens each once. One that cannot seek is also decoded only once.
    is_low = first.height * width <= _MOST_STRIP_PIXELS or first.block_columns is None
    has_one_nodata = all(tile.nodata == first.nodata for tile in tiles)
    has_one_palette = all(np.array_equal(tile.palette, first.palette) for tile in tiles)  # type: ignore[arg-type]
    return replace(
        first,
        name=name,
        reader=mosaic,
        height=height,
        width=width,
        transform=_transform(tiles, boxes),
        nodata=first.nodata if has_one_nodata else (None,) * len(first.dtypes),
        colour_key=None,
        palette=first.palette if has_one_palette else None,
        block_rows=first.height if is_low else first.block_rows,
        block_columns=first.width,
        legend_of=mosaic.legend_of,
    )


def _check_alike(first: Bands, tile: Bands) -> None:
    if tile.transform is None:
        raise ValueError(f"the tile {tile.name} has no transform, so its place is not known")
    if not same_crs(first.crs, tile.crs):
        names = [each.crs.name if each.crs else "none" for each in (first, tile)]
        raise _differ(first, tile, "CRS", *names)
    for what, one, other in (
        ("number of bands", len(first.dtypes), len(tile.dtypes)),
        ("dtype", first.dtypes, tile.dtypes),
        ("scale or offset", first.packing, tile.packing),
        ("alpha band", first.alpha, tile.alpha),
    ):
        if one != other:
            raise _differ(first, tile, what, one, other)
    for axis, other_axis in zip(first.axes, tile.axes, strict=False):
        if axis.units != other_axis.units or not np.array_equal(axis.values, other_axis.values):
            starts = (f"from {each.values[0]:g} {each.units}" for each in (axis, other_axis))
            raise _differ(first, tile, axis.name, *starts)
    if first.palette_is_paint and not np.array_equal(first.palette, tile.palette):  # type: ignore[arg-type]
        raise ValueError(f"the tiles {first.name} and {tile.name} differ in their palettes")


def _differ(first: Bands, tile: Bands, what: str, one: object, other: object) -> ValueError:
    one, other = (
        ", ".join(dict.fromkeys(map(str, each))) if isinstance(each, tuple) else each
        for each in (one, other)
    )
    return ValueError(
        f"the tiles {first.name} and {tile.name} differ in {what}: {one} against {other}; "
        "make them alike, or vectorize them apart"
    )


def _boxes(tiles: Sequence[Bands]) -> Array:
    """The result is in the first tile's pixels."""
    grids = np.array([(tile.transform or ())[:6] for tile in tiles]).reshape(-1, 2, 3)
    sizes = np.array([(tile.width, tile.height) for tile in tiles])
    moved = grids - grids[0] * (0, 0, 1)
    relative = np.linalg.inv(grids[0, :, :2]) @ moved
    corners = np.rint(relative[:, :, 2])
    stretch = np.abs(relative[:, :, :2] - np.eye(2)) @ sizes[:, :, None]
    is_off = ~(np.abs(relative[:, :, 2] - corners) + stretch[:, :, 0] <= _SLACK).all(axis=1)
    if is_off.any():
        tile = int(is_off.argmax())
        one, other = (str(tuple(grids[each].ravel().tolist())) for each in (0, tile))
        raise _differ(tiles[0], tiles[tile], "grid", one, other)
    (left, top), (width, height) = corners.astype(np.int64).T, sizes.T
    return np.column_stack([top, top + height, left, left + width])


def _transform(tiles: Sequence[Bands], boxes: Array) -> Affine:
    """x from a tile at the left and y from one at the top, which keeps every bit of the origin."""
    at_left, at_top = (
        compose(cast(Affine, tiles[each].transform), Affine.translation(*-boxes[each, [2, 0]]))
        for each in (int(boxes[:, 2].argmin()), int(boxes[:, 0].argmin()))
    )
    return Affine(*at_left[:3], *at_top[3:6])
