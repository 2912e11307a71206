"""Tiles on one grid, as one raster. No tile's file is open except while it is being read."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
from affine import Affine

from rasterpoly.adapters.rasters.legends import Legend, merged
from rasterpoly.adapters.rasters.sources.bands import Bands
from rasterpoly.adapters.rasters.sources.coordinates import compose
from rasterpoly.adapters.rasters.sources.file_stacks import stack_of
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
    has_overlaps: bool

    def read(
        self, bands: tuple[int, ...], top: int, bottom: int, columns: slice
    ) -> tuple[Array, Array | None]:
        """The stored numbers. `BandView` knows which pixels count, and calls `paste` itself."""
        width = len(range(self.width)[columns])
        out = np.zeros((len(bands), bottom - top, width), self.tiles[0].dtypes[bands[0]])
        covered = np.zeros(out.shape[1:], bool)
        with self._using_gdal():
            for tile, own, place in self._reaching(top, bottom, columns):
                pixels, counted = tile.read(bands, *own)
                np.copyto(out[place], pixels, where=True if counted is None else counted)
                covered[place] |= True if counted is None else counted
        return out, covered

    def paste(
        self, read: ReadTile, out: Array, covered: Array | None, top: int, columns: slice
    ) -> None:
        """Fill `out`, a window from row `top`, with the pixels that count.

        Without `covered`, `out` must come filled with a value that no such pixel has.
        """
        blank = out[:1, :1].copy()
        with self._using_gdal():
            for tile, own, place in self._reaching(top, top + len(out), columns):
                pixels, counted = read(tile, *own)
                where: Any = True if counted is None or counted.all() else counted
                if self.has_overlaps:
                    taken = out[place] != blank if covered is None else covered[place]
                    if taken.any() and (clashes := taken & where & (out[place] != pixels)).any():
                        row, column = np.argwhere(clashes)[0].tolist()
                        raise _clash(tile, own[0] + row, own[2].start + column)
                np.copyto(out[place], pixels, where=where)
                if covered is not None:
                    covered[place] |= where

    def _reaching(
        self, top: int, bottom: int, columns: slice
    ) -> Iterator[tuple[Bands, tuple[int, int, slice], Any]]:
        """Each tile in a window, with the part of it that is there, and that part's place."""
        left, right, _ = columns.indices(self.width)
        parts = np.clip(self.boxes, (top, top, left, left), (bottom, bottom, right, right))
        reaching = (parts[:, 0] < parts[:, 1]) & (parts[:, 2] < parts[:, 3])
        for number in np.flatnonzero(reaching).tolist():
            north, south, west, east = parts[number].tolist()
            row, _, column, _ = self.boxes[number].tolist()
            own = north - row, south - row, slice(west - column, east - column)
            place = ..., slice(north - top, south - top), slice(west - left, east - left)
            yield self.tiles[number], own, place

    def legend_of(self, band: int) -> Legend:
        with self._using_gdal():
            return merged({tile.name: tile.legend_of(band) for tile in self.tiles})

    def _using_gdal(self) -> AbstractContextManager[None]:
        # `BandView` imports this module for arrays too, which do without GDAL.
        from rasterpoly.adapters.rasters.sources.gdal import using_gdal

        return using_gdal(getattr(self.tiles[0].reader, "settings", {}))


def combined(files: Sequence[Bands], name: str | None) -> Bands:
    """Files that all have one footprint are bands, and files that each have their own are tiles."""
    if len(files) == 1:
        return files[0]
    for file in files:
        _check_placed(files[0], file)
    boxes = _boxes(files)
    if (boxes == boxes[0]).all():
        return stack_of(files, name or "the list of files")
    seen: dict[bytes, Bands] = {}
    for file, box in zip(files, boxes, strict=True):
        if (twin := seen.setdefault(box.tobytes(), file)) is not file:
            raise ValueError(
                f"{twin.name} and {file.name} have one footprint, but other files lie elsewhere, "
                "so which tiles belong together is not known; pass the tiles of one date or band"
            )
    return _mosaic_of(files, boxes, name or "the tiles")


def _mosaic_of(tiles: Sequence[Bands], boxes: Array, name: str) -> Bands:
    first = tiles[0]
    for tile in tiles:
        _check_alike(first, tile)
    boxes -= boxes[:, [0, 0, 2, 2]].min(axis=0)
    height, width = int(boxes[:, 1].max()), int(boxes[:, 3].max())
    mosaic = Mosaic(tuple(tiles), boxes, width, _any_overlap(boxes))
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


def _check_placed(first: Bands, tile: Bands) -> None:
    if tile.transform is None:
        raise ValueError(f"the tile {tile.name} has no transform, so its place is not known")
    if not same_crs(first.crs, tile.crs):
        names = [each.crs.name if each.crs else "none" for each in (first, tile)]
        raise _differ(first, tile, "CRS", *names)


def _check_alike(first: Bands, tile: Bands) -> None:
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


def _clash(tile: Bands, row: int, column: int) -> ValueError:
    return ValueError(
        f"{tile.name} overlaps another tile and differs from it, as at its row {row} and column "
        f"{column}; take them one by one, or choose which wins with gdalbuildvrt or rasterio.merge"
    )


def _differ(first: Bands, tile: Bands, what: str, one: object, other: object) -> ValueError:
    one, other = (
        ", ".join(dict.fromkeys(map(str, each))) if isinstance(each, tuple) else each
        for each in (one, other)
    )
    kind, advice = "tiles", "make them alike, or vectorize them apart"
    if what in ("grid", "CRS"):  # they may be meant as bands
        kind, advice = "files", "warp them to one grid, or vectorize them apart"
    return ValueError(
        f"the {kind} {first.name} and {tile.name} differ in {what}: {one} against {other}; "
        + advice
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


def _any_overlap(boxes: Array) -> bool:
    """Two boxes that overlap share the top row of one of them."""
    boxes = boxes[boxes[:, 2].argsort()]
    in_rows = (boxes[(boxes[:, 0] <= row) & (row < boxes[:, 1])] for row in np.unique(boxes[:, 0]))
    return any((each[1:, 2] < each[:-1, 3]).any() for each in in_rows)


def _transform(tiles: Sequence[Bands], boxes: Array) -> Affine:
    """x from a tile at the left and y from one at the top, which keeps every bit of the origin."""
    at_left, at_top = (
        compose(cast(Affine, tiles[each].transform), Affine.translation(*-boxes[each, [2, 0]]))
        for each in (int(boxes[:, 2].argmin()), int(boxes[:, 0].argmin()))
    )
    return Affine(*at_left[:3], *at_top[3:6])
