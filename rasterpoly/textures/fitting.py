"""Fitting each part of a frame to a budget of vertices, clear of the other parts."""

from dataclasses import dataclass

import numpy as np

from rasterpoly.core import flat
from rasterpoly.core.flat import Flat
from rasterpoly.core.jit import Array
from rasterpoly.core.options import Options
from rasterpoly.textures.shaping.budget import fit_budget
from rasterpoly.textures.shaping.contact import interiors_meet
from rasterpoly.textures.shaping.obstacles import obstacles_within
from rasterpoly.textures.tracing import burn, trace

_FITTED_VERTICES = 3000  # fitting is quadratic, so a longer outline is simplified first
_REACH = np.array([-1, -1, 1, 1])  # a fit may outgrow its box by its width plus its height
_ANYWHERE = _REACH * np.inf
_NOTHING = flat.polygons_from(np.arange(1), np.arange(1), np.empty((0, 2)))


@dataclass(frozen=True)
class Fitter:
    budget: int
    enclose: bool
    name: str  # the texture's, for messages

    def fit_all(self, traced: Flat, starts: Flat) -> Flat:
        """Fit each part in turn, from its start to its traced pixels, as the others then lie."""
        parts = [_row(starts, row) for row in range(len(starts.kinds))]
        boxes = np.array([_bounds(part) for part in parts])
        # A part that is hemmed in may have room once the rest are fitted. If not, it must overlap.
        for keep_apart in (True, True, False):
            for row, part in enumerate(parts):
                if _vertex_count(part) <= self.budget:
                    continue
                near, reach = _neighbours(boxes, row) if keep_apart else ([], _ANYWHERE)
                others = flat.concatenate([_NOTHING, *(parts[other] for other in near)])
                fitted = self._fit(_row(traced, row), part, others, reach)
                if fitted is not None:
                    parts[row], boxes[row] = fitted, _bounds(fitted)
                elif not keep_apart:
                    raise self._no_fit(_row(traced, row))
        return flat.concatenate(parts)

    def _fit(self, traced: Flat, start: Flat, others: Flat, reach: Array) -> Flat | None:
        """The work is done in the pixels of the part's own box."""
        if self.budget < 3 * _ring_count(traced):
            return None
        corner, far_corner = _bounds(traced).reshape(2, 2)
        traced, start, others = (_moved(each, -corner) for each in (traced, start, others))
        width, height = (far_corner - corner).astype(int)
        mask = burn(traced, (height, width))
        for distance in (0.5, 1, 2, 4, 16, 64):
            if _vertex_count(start) > max(_FITTED_VERTICES, 2 * self.budget):
                simpler, _ = trace(mask, Options(simplify=distance), self.enclose)
                if not interiors_meet(simpler, others):
                    start = simpler
        obstacles = obstacles_within(others, reach - np.tile(corner, 2))
        fitted = fit_budget(start, mask, self.budget, self.enclose, obstacles)
        return None if fitted is None else _moved(fitted, corner)

    def _no_fit(self, traced: Flat) -> ValueError:
        return ValueError(
            f"the part of {self.name} within {tuple(_bounds(traced).tolist())} has "
            f"{_ring_count(traced) - 1} hole(s) of 3 vertices or more, and no outline of "
            f"{self.budget} was found; raise max_vertices, or pass solid=True"
        )


def _neighbours(boxes: Array, row: int) -> tuple[list[int], Array]:
    """The other parts within a part's reach, and the box of that reach."""
    reach = boxes[row] + _REACH * np.sum(boxes[row, 2:] - boxes[row, :2])
    is_near = ((boxes[:, :2] <= reach[2:]) & (boxes[:, 2:] >= reach[:2])).all(axis=1)
    is_near[row] = False
    return np.flatnonzero(is_near).tolist(), reach


def _row(shapes: Flat, row: int) -> Flat:
    return flat.take(shapes, np.array([row]))


def _moved(shapes: Flat, shift: Array) -> Flat:
    return shapes._replace(coords=shapes.coords + shift)


def _bounds(shapes: Flat) -> Array:
    return np.concatenate([shapes.coords.min(axis=0), shapes.coords.max(axis=0)])


def _ring_count(shapes: Flat) -> int:
    return len(shapes.ring_offsets) - 1


def _vertex_count(shapes: Flat) -> int:
    """Each ring ends by repeating a point."""
    return len(shapes.coords) - _ring_count(shapes)
