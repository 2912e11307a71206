"""From a sprite to outlines."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
import shapely
from geopandas import GeoDataFrame
from geopandas.array import GeometryArray
from shapely import Polygon

from rasterpoly.adapters import frames
from rasterpoly.adapters.geometries import as_geometries
from rasterpoly.jit import Array
from rasterpoly.joins.points import contains_xy
from rasterpoly.options import (
    EnclosingOptions,
    Options,
    OutlineOptions,
    check_amount,
    check_choice,
    check_count,
)
from rasterpoly.run.in_memory import run_in_memory
from rasterpoly.run.job import prepare
from rasterpoly.textures.shaping.obstacles import obstacles_within
from rasterpoly.textures.texture import Texture, read_texture

MAX_BUDGET = 4096
_FITTED_VERTICES = 3000  # fitting is quadratic, so a longer outline is simplified first
_REACH = np.array([-1, -1, 1, 1])  # a fit may outgrow its box by its width plus its height
_ANYWHERE = _REACH * np.inf
_INTERIORS_MEET = "T********"
_ORIGINS = {"top-left": (0, 0, 1), "bottom-left": (0, 1, -1), "center": (0.5, 0.5, -1)}


def outline(
    image: Any,
    *,
    threshold: float = 127,
    background: Any = None,
    tolerance: float = 16,
    solid: bool = False,
    min_area: float = 0,
    grid: tuple[int, int] | None = None,
    simplify: float | Literal["lossless"] = 1.0,
    min_turn: float = 0,
    max_vertices: int | None = None,
    enclose: bool = False,
    origin: Literal["top-left", "bottom-left", "center"] = "top-left",
    scale: float = 1.0,
) -> GeoDataFrame:
    """Outline an image's solid pixels: one valid Polygon per part, largest first, with its holes.

    Parameters
    ----------
    image
        A path, a Pillow image, or an array. A 2-D array is taken as the alpha.
    threshold
        A pixel is solid where its alpha, from 0 to 255, is above this.
    background, tolerance
        For an image with no transparency: the colour that is flooded in from the border, and how
        far each channel may differ from it.
    solid
        Fill what transparency cannot reach from the border.
    min_area
        Leave out parts with fewer pixels.
    grid
        The (width, height) of a sprite sheet's frames. Each is outlined on its own, in its own
        coordinates, and numbered by rows in a `frame` column.
    simplify, min_turn
        As in `vectorize`.
    max_vertices
        Fit the closest outline with at most this many vertices to each part, its holes included.
        The fit starts from the exact outline, unless `simplify` is above 1 or `min_turn` is set.
    enclose
        Never cut off any of a solid pixel.
    origin, scale
        Where (0, 0) is; y runs up unless it is "top-left". And world units per pixel.

    Examples
    --------
    >>> outline(np.ones((2, 4), bool), origin="center").to_wkt()
       pixels                                  geometry
    0       8  POLYGON ((-2 1, -2 -1, 2 -1, 2 1, -2 1))
    """
    arguments = dict(locals())
    cutter = Cutter(**{name: arguments[name] for name in arguments if name != "image"})
    texture = read_texture(image, background is not None)
    return cutter.to_world(cutter.cut(texture), texture)


@dataclass(frozen=True, kw_only=True)
class Cutter:
    """`outline`'s options, checked, and its two steps."""

    threshold: float
    background: Any
    tolerance: float
    solid: bool
    min_area: float
    grid: tuple[int, int] | None
    simplify: Any
    min_turn: float
    max_vertices: int | None
    enclose: bool
    origin: str
    scale: float

    def __post_init__(self) -> None:
        Options(simplify=self.simplify, min_turn=self.min_turn, min_area=self.min_area)
        check_amount("threshold", self.threshold, most=255)
        check_amount("tolerance", self.tolerance, most=255)
        check_choice("origin", self.origin, tuple(_ORIGINS))
        check_amount("scale", self.scale, most=1e100)
        if self.scale < 1e-100:
            raise ValueError(f"scale must be above 0; got {self.scale!r}")
        if self.max_vertices is not None:
            check_count("max_vertices", self.max_vertices, least=3, most=MAX_BUDGET)
        if self.grid is not None:
            if np.shape(self.grid) != (2,):
                raise ValueError(f"grid must be a frame's (width, height); got {self.grid!r}")
            for side in self.grid:
                check_count("each side of grid", side, least=1)
        if self.enclose and self.simplify == "lossless":
            raise ValueError(
                'simplify="lossless" cuts off pixel corners, so it cannot enclose; give a distance'
            )

    def cut(self, texture: Texture) -> GeoDataFrame:
        """The parts, in pixels from the top left of their frames."""
        levels, limit = self._solid_levels(texture)
        options = Options(threshold=limit, simplify=self.simplify, min_turn=self.min_turn)
        if self.solid or (self.background is not None and texture.alpha is None):
            options = replace(options, **_FLOOD)
        found = [
            self._parts(window, options, texture.name)
            for window in self._windows(levels, limit, texture)
        ]
        geometries, pixels = (np.concatenate(column) for column in zip(*found, strict=True))
        if not len(pixels):
            self._refuse_if_faint(texture)
        columns = {"pixels": pixels, "geometry": GeometryArray(geometries)}
        if self.grid is not None:
            columns = {
                "frame": np.repeat(np.arange(len(found)), [len(each[1]) for each in found]),
                **columns,
            }
        return frames.assemble(
            list(columns.values()), pd.Index(list(columns)), pd.RangeIndex(len(pixels)), "geometry"
        )

    def to_world(self, parts: GeoDataFrame, texture: Texture) -> GeoDataFrame:
        if self.origin == "top-left" and self.scale == 1:
            return parts
        across, down, sense = _ORIGINS[self.origin]
        zero = np.multiply(self.grid or texture.size, (across, down))
        moved = shapely.transform(
            as_geometries(parts), lambda xy: (xy - zero) * (self.scale, sense * self.scale) + 0.0
        )
        return parts.assign(geometry=GeometryArray(shapely.orient_polygons(moved)))

    def _refuse_if_faint(self, texture: Texture) -> None:
        if texture.alpha is None:
            return
        peak = float(np.nanmax(texture.alpha, initial=0)) * 255 / texture.opaque
        if 0 < peak <= self.threshold:
            raise ValueError(
                f"all that is visible in {texture.name} is fainter than threshold="
                f"{self.threshold:g}: its alpha reaches only {peak:.3g} of 255; lower the threshold"
            )

    def _solid_levels(self, texture: Texture) -> tuple[Array, float]:
        """An array, and the level above which a pixel is solid."""
        limit = self.threshold * texture.opaque / 255
        if texture.alpha is not None and texture.alpha.dtype.kind != "f":
            limit = math.floor(limit)  # a whole number spares NumPy a conversion to floats
        if self.background is None:
            if texture.alpha is None:
                corner = "#" + texture.rgba()[0, 0, :3].tobytes().hex()
                raise ValueError(
                    f"{texture.name} has no transparency; pass the colour round the sprite, "
                    f'such as background="{corner}" (--background)'
                )
            if texture.words is not None:  # whole pixels compare several times faster
                return texture.words, int(limit) << 24 | 0xFFFFFF
            return texture.alpha, limit
        figure = texture.differs_from(self.background, self.tolerance)
        return figure if texture.alpha is None else figure & (texture.alpha > limit), 0

    def _windows(self, levels: Array, limit: float, texture: Texture) -> Iterator[Array]:
        """The levels of each frame."""
        height, width = levels.shape
        across, down = self.grid or (width or 1, height or 1)
        margins = levels[height - height % down :], levels[:, width - width % across :]
        if any((margin > limit).any() for margin in margins):
            raise ValueError(
                f"{texture.name} is {width} × {height}, which is no whole number of {across} × "
                f"{down} frames"
            )
        for row, column in np.ndindex(height // down or 1, width // across or 1):
            frame = np.s_[row * down : (row + 1) * down, column * across : (column + 1) * across]
            if self.background is None or texture.alpha is None:
                yield levels[frame]
            else:  # the flood decides on colours, and what is transparent stays so
                unflooded = _trace(levels[frame], Options(**_FLOOD), False).geometries
                is_opaque = texture.alpha[frame] > self.threshold * texture.opaque / 255
                yield _burn(unflooded, is_opaque.shape) & is_opaque

    def _parts(self, window: Array, options: Options, name: str) -> tuple[Array, Array]:
        is_coarse = self.min_turn or (self.simplify != "lossless" and self.simplify > 1)
        exact = replace(options, simplify=0, min_turn=0) if self.max_vertices else options
        rows = _trace(window, exact, self.enclose)
        order = np.argsort(-rows.pixels, kind="stable")
        order = order[rows.pixels[order] >= self.min_area]
        geometries = rows.geometries[order]
        if self.max_vertices:
            starts = (
                _trace(window, options, self.enclose).geometries[order] if is_coarse else geometries
            )
            geometries = self._fit_all(geometries, starts, self.max_vertices, name)
        return geometries, rows.pixels[order]

    def _fit_all(self, traced: Array, starts: Array, budget: int, name: str) -> Array:
        """Fit each part in turn, clear of the others as they then are."""
        parts, boxes = starts.copy(), shapely.bounds(starts)
        # A part that is hemmed in may have room once the rest are fitted. If not, it must overlap.
        for keep_apart in (True, True, False):
            for row in np.flatnonzero(_vertex_count(parts) > budget):
                reach = boxes[row] + _REACH * np.sum(boxes[row, 2:] - boxes[row, :2])
                is_near = ((boxes[:, :2] <= reach[2:]) & (boxes[:, 2:] >= reach[:2])).all(axis=1)
                is_near[row] = False
                others = parts[is_near & keep_apart]
                fitted = self._fit(
                    traced[row], parts[row], budget, others, reach if keep_apart else _ANYWHERE
                )
                if fitted is not None:
                    parts[row], boxes[row] = fitted, fitted.bounds
                elif not keep_apart:
                    raise ValueError(
                        f"the part of {name} within {traced[row].bounds} has "
                        f"{len(traced[row].interiors)} hole(s) of 3 vertices or more, and no "
                        f"outline of {budget} was found; raise max_vertices, or pass solid=True "
                        "(--solid)"
                    )
        return parts

    def _fit(
        self, traced: Polygon, start: Polygon, budget: int, others: Array, reach: Array
    ) -> Polygon | None:
        from rasterpoly.textures.shaping.budget import fit_budget

        if budget < 3 * (len(traced.interiors) + 1):
            return None
        corner, far_corner = np.reshape(traced.bounds, (2, 2))
        mask = _burn(
            [shapely.transform(traced, lambda xy: xy - corner)],
            (far_corner - corner).astype(int)[::-1],
        )
        for distance in (0.5, 1, 2, 4, 16, 64):
            if _vertex_count(start) > max(_FITTED_VERTICES, 2 * budget):
                (simpler,) = _trace(mask, Options(simplify=distance), self.enclose).geometries
                simpler = shapely.transform(simpler, lambda xy: xy + corner)
                if not shapely.relate_pattern(simpler, others, _INTERIORS_MEET).any():
                    start = simpler
        open_rings = [
            shapely.get_coordinates(ring)[:-1] - corner for ring in shapely.get_rings(start)
        ]
        shift = np.tile(corner, 2)
        obstacles = obstacles_within(_edges(others) - shift, reach - shift)
        rings = fit_budget(open_rings, mask, budget, self.enclose, obstacles)
        if rings is None:
            return None
        return Polygon(rings[0] + corner, [ring + corner for ring in rings[1:]])


# What a flood from the border cannot reach is enclosed by pixels that join at corners too.
_FLOOD: dict[str, Any] = {"fill_holes": True, "connectivity": 8}


class _Parts(NamedTuple):
    geometries: Array
    keys: Array
    pixels: Array


def _trace(levels: Array, options: Options, enclose: bool) -> _Parts:
    job = prepare(levels, (EnclosingOptions if enclose else OutlineOptions)(**vars(options)))
    return _Parts(*frames.in_scan_order(run_in_memory(job)))


def _burn(polygons: Any, shape: Any) -> Array:
    return contains_xy(
        shapely.MultiPolygon(list(polygons)),
        np.arange(shape[1]) + 0.5,
        np.arange(shape[0])[:, None] + 0.5,
    )


def _vertex_count(polygons: Polygon | Array) -> Array:
    return np.asarray(
        shapely.get_num_coordinates(polygons) - shapely.get_num_interior_rings(polygons) - 1
    )


def _edges(polygons: Array) -> Array:
    points, ring = shapely.get_coordinates(shapely.get_rings(polygons), return_index=True)
    return np.hstack([points[:-1], points[1:]])[ring[:-1] == ring[1:]]
