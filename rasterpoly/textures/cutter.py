"""Cutting the solid parts out of a texture, as flat polygons."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal, TypedDict

import numpy as np

from rasterpoly.core import flat
from rasterpoly.core.checks import check_amount, check_count, spelt
from rasterpoly.core.flat import Flat
from rasterpoly.core.jit import Array
from rasterpoly.core.options import Options
from rasterpoly.core.threads import thread_count
from rasterpoly.textures.fitting import Fitter
from rasterpoly.textures.parts import Parts
from rasterpoly.textures.texture import Colour, Texture
from rasterpoly.textures.tracing import burn, trace

MAX_BUDGET = 4096
# Where (0, 0) is, as shares of the width and height, and the sense of y.
_ORIGINS = {"top-left": (0, 0, 1), "bottom-left": (0, 1, -1), "center": (0.5, 0.5, -1)}


Origin = Literal["top-left", "bottom-left", "center", "centre"]


class OutlineOptions(TypedDict, total=False):
    """What editors and type checkers see of the options. `Cutter` has their defaults."""

    threshold: float
    background: Colour | None
    tolerance: float
    solid: bool
    min_area: float
    grid: tuple[int, int] | None
    simplify: float | Literal["lossless"]
    min_turn: float
    max_vertices: int | None
    enclose: bool
    origin: Origin
    scale: float
    threads: int | None


@dataclass(frozen=True, kw_only=True)
class Cutter:
    """The options of `outline`, checked, and its two steps."""

    threshold: float = 127
    background: Colour | None = None
    tolerance: float = 16
    solid: bool = False
    min_area: float = 0
    grid: tuple[int, int] | None = None
    simplify: float | Literal["lossless"] = 1.0
    min_turn: float = 0
    max_vertices: int | None = None
    enclose: bool = False
    origin: Origin = "top-left"
    scale: float = 1.0
    threads: int | None = None

    def __post_init__(self) -> None:
        Options(simplify=self.simplify, min_turn=self.min_turn, min_area=self.min_area)
        check_amount("threshold", self.threshold, most=255)
        check_amount("tolerance", self.tolerance, most=255)
        object.__setattr__(self, "origin", spelt("origin", self.origin, tuple(_ORIGINS)))
        object.__setattr__(self, "threads", thread_count(self.threads))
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

    def cut(self, texture: Texture) -> Parts:
        """The parts, in pixels from the top left of their frames."""
        levels, limit = self._solid_levels(texture)
        options = Options(
            threshold=limit, simplify=self.simplify, min_turn=self.min_turn, threads=self.threads
        )
        if self.solid or (self.background is not None and texture.alpha is None):
            options = _flooding(options)
        windows = self._windows(levels, limit, texture)
        shapes, pixels = zip(
            *(self._parts(window, options, texture.name) for window in windows), strict=True
        )
        counts = [len(each) for each in pixels]
        if not any(counts):
            self._refuse_if_faint(texture)
        if self.grid is None:
            return Parts(shapes[0], {"pixels": pixels[0]})
        frames = np.repeat(np.arange(len(counts)), counts)
        return Parts(flat.concatenate(shapes), {"frame": frames, "pixels": np.concatenate(pixels)})

    def to_world(self, parts: Parts, texture: Texture) -> Parts:
        if self.origin == "top-left" and self.scale == 1:
            return parts
        across, down, sense = _ORIGINS[self.origin]
        zero = np.multiply(self.grid or texture.size, (across, down))
        # Adding 0.0 turns −0.0 into 0.0.
        coords = (parts.shapes.coords - zero) * (self.scale, sense * self.scale) + 0.0
        if sense < 0:  # a mirror image's rings run the other way, so they are reversed
            offsets = parts.shapes.ring_offsets
            first_plus_last = np.repeat(offsets[:-1] + offsets[1:] - 1, np.diff(offsets))
            coords = coords[first_plus_last - np.arange(len(coords))]
        return parts._replace(shapes=parts.shapes._replace(coords=coords))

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
                    f'such as background="{corner}"'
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
                unflooded = trace(levels[frame], _flooding(Options(threads=self.threads)), False)[0]
                is_opaque = texture.alpha[frame] > self.threshold * texture.opaque / 255
                yield burn(unflooded, is_opaque.shape) & is_opaque

    def _parts(self, window: Array, options: Options, name: str) -> tuple[Flat, Array]:
        """One frame's polygons, largest first, and their numbers of pixels."""
        exact = replace(options, simplify=0, min_turn=0) if self.max_vertices else options
        shapes, pixels = trace(window, exact, self.enclose)
        order = np.argsort(-pixels, kind="stable")
        order = order[pixels[order] >= self.min_area]
        shapes = flat.take(shapes, order)
        if self.max_vertices and len(order):
            starts = shapes
            if self.min_turn or (self.simplify != "lossless" and self.simplify > 1):
                starts = flat.take(trace(window, options, self.enclose)[0], order)
            shapes = Fitter(self.max_vertices, self.enclose, name).fit_all(shapes, starts)
        return shapes, pixels[order]


def _flooding(options: Options) -> Options:
    """What a flood from the border cannot reach is enclosed by pixels that join at corners too."""
    return replace(options, fill_holes=True, connectivity=8)
