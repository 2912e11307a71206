"""Which arc each place belongs to.

A *cell* is the square between four pixel centres, round a pixel corner. A corner that a traced
boundary passes is a *site*, and bears a *mark* that says which step of which arc it is. A cell
belongs to the nearest site; in a tie between arcs, to neither::

      a   a │ a   ·   b │ b        a, b   the cells of two arcs
            └───┐       │          ·      nobody's
      a   a   a │ a   b │ b

Marks are kept in tiles of 8 × 8 cells, and only where there are boundaries.
"""

import math
from typing import NamedTuple

import numpy as np

from rasterpoly.core.jit import Array, helper, inlined, int64, kernel
from rasterpoly.pipeline.simplify.arcs import Arcs

NO_SITE, OTHER = 0, -1  # OTHER marks junctions, and boundaries that are not being shaped now
TILE = 8
_TILE_CELLS = TILE * TILE
_MAX_MARK = 2**31 - 1


class Territory(NamedTuple):
    tiles: Array  # for each tile of the sheet, its place in `marks`; the first place is all empty
    marks: Array
    top: int  # the row of the first tile's first cells
    furthest: int  # a cell further than this from an arc is not the arc's


class Claim(NamedTuple):
    """The marks of a stretch of one arc. On a loop it may run past the end, so it is two ranges."""

    low: int
    high: int
    wrapped_low: int
    wrapped_high: int
    # The arc's own junctions, which own no cells but the ones they are in.
    start_x: int
    start_y: int
    end_x: int
    end_y: int


def map_territory(
    arcs: Arcs, other_edges: Array, top: int, bottom: int, width: int, furthest: int
) -> Territory:
    steps = int(arcs.table["mark"][-1] + arcs.table["steps"][-1])
    if steps > _MAX_MARK:
        raise MemoryError(f"the open boundaries are over {_MAX_MARK:,} pixels long, the limit")
    tiles = np.zeros(((bottom - top) // TILE + 1, width // TILE + 1), np.int32)
    other_steps = int((other_edges[:, 2:] - other_edges[:, :2]).sum(dtype=np.int64))
    # An edge enters a new tile at most once in eight steps, and once more at each end.
    most = min(tiles.size, (steps + other_steps) // TILE + len(arcs.corners) + 2 * len(other_edges))
    territory = Territory(tiles, np.empty((most + 1) * _TILE_CELLS, np.int32), top, furthest)
    _mark_sites(territory, arcs, other_edges)
    return territory


@kernel
def _mark_sites(territory: Territory, arcs: Arcs, other_edges: Array) -> None:
    territory.marks[:_TILE_CELLS] = NO_SITE
    used, corners = int64(1), arcs.corners
    for number in range(len(arcs.table)):
        arc = arcs.table[number]
        x, y, place = int64(arc.start_x), int64(arc.start_y), arc.first + 1
        for step in range(arc.steps):
            used = _put(territory, used, x, y, arc.mark + step)
            to_x, to_y = int64(corners[place, 0]), int64(corners[place, 1])
            x, y = x + (x < to_x) - (x > to_x), y + (y < to_y) - (y > to_y)
            place += (x == to_x) & (y == to_y)
        if not arc.is_loop:
            used = _put(territory, used, int64(arc.start_x), int64(arc.start_y), int64(OTHER))
            used = _put(territory, used, x, y, int64(OTHER))
    for edge in other_edges:
        for y in range(edge[1], edge[3] + 1):
            for x in range(edge[0], edge[2] + 1):
                used = _put(territory, used, int64(x), int64(y), int64(OTHER))


@inlined
def _put(territory: Territory, used: int, x: int, y: int, mark: int) -> int:
    row, column = np.uint64(y - territory.top >> 3), np.uint64(x >> 3)
    if territory.tiles[row, column] == 0:
        territory.tiles[row, column] = used
        for cell in range(np.uint64(_TILE_CELLS)):
            territory.marks[np.uint64(used * _TILE_CELLS) + cell] = NO_SITE
        used += 1
    territory.marks[_place(territory, x, y)] = mark
    return used


@inlined
def _place(territory: Territory, x: int, y: int) -> np.uint64:
    y -= territory.top
    tile = int64(territory.tiles[np.uint64(y >> 3), np.uint64(x >> 3)])
    return np.uint64(tile * _TILE_CELLS + (y & 7) * TILE + (x & 7))


@inlined
def mark_at(territory: Territory, x: int, y: int) -> int:
    """The cell must be one that `is_mapped`."""
    return int64(territory.marks[_place(territory, x, y)])


@inlined
def is_mapped(territory: Territory, x: float, y: float) -> bool:
    """Whether the cells that a point touches are in the tiles. NaN is not."""
    rows, columns = territory.tiles.shape
    across, down = -0.25 < x < TILE * columns - 0.75, -0.25 < y - territory.top < TILE * rows - 0.75
    return across and down


@inlined
def tile_range(territory: Territory, low: float, high: float, axis: int) -> tuple[int, int]:
    """The tiles that hold the cells from `low` to `high`; axis 0 is y and 1 is x."""
    origin = 0 if axis else territory.top
    start, stop = math.floor(low) - origin >> 3, (math.ceil(high) - origin >> 3) + 1
    return max(start, 0), min(stop, territory.tiles.shape[axis])


@inlined
def is_claimed(claim: Claim, mark: int) -> bool:
    plain = (claim.low <= mark) & (mark <= claim.high)
    return plain | ((claim.wrapped_low <= mark) & (mark <= claim.wrapped_high))


@inlined
def is_own_junction(claim: Claim, x: int, y: int) -> bool:
    return ((x == claim.start_x) & (y == claim.start_y)) | ((x == claim.end_x) & (y == claim.end_y))


@inlined
def claimed_radius(territory: Territory, claim: Claim, x: int, y: int) -> float:
    """A radius round a cell with no site, within which all are the claim's; −1 if it is not."""
    rows, columns = territory.tiles.shape
    if 0 < x < TILE * columns - 1 and 0 < y - territory.top < TILE * rows - 1:
        own = other = False  # most such cells lie right beside a site
        for near_x, near_y in ((x - 1, y), (x + 1, y), (x, y - 1), (x, y + 1)):
            mark = mark_at(territory, near_x, near_y)
            claimed = is_claimed(claim, mark)
            own |= claimed
            other |= (
                (mark != NO_SITE) & (not claimed) & (not is_own_junction(claim, near_x, near_y))
            )
        if own or other:
            return -1.0 if other else 0.0
    return _search(territory, claim, x, y)


@helper
def _search(territory: Territory, claim: Claim, x: int, y: int) -> float:
    radius = int64(2)
    while True:
        own, other = _nearest_sites(territory, claim, x, y, radius)
        unseen = radius + 1.0  # no site outside the square searched is nearer than this
        if other <= own and other < unseen:
            return -1.0
        if min(own, unseen) > territory.furthest:
            return -1.0
        # A step of r brings other sites at most r nearer, and takes ours at most r further. Far
        # out, where searching is dear, look on until that lets us skip many cells.
        if own < unseen and (radius == 2 or other < unseen or 2 * own < unseen):
            return min((min(other, unseen) - own) / 2, territory.furthest - own)
        radius *= 2


@helper
def _nearest_sites(
    territory: Territory, claim: Claim, x: int, y: int, radius: int
) -> tuple[float, float]:
    """The distances to the nearest claimed site and the nearest other, in a square round a cell."""
    own = other = np.inf
    for row in range(*tile_range(territory, y - radius, y + radius, 0)):
        for column in range(*tile_range(territory, x - radius, x + radius, 1)):
            if territory.tiles[row, column] == 0:
                continue
            north, west = territory.top + TILE * row, TILE * column
            for site_y in range(max(north, y - radius), min(north + TILE, y + radius + 1)):
                for site_x in range(max(west, x - radius), min(west + TILE, x + radius + 1)):
                    mark = mark_at(territory, site_x, site_y)
                    if mark != NO_SITE:
                        distance = float((site_x - x) ** 2 + (site_y - y) ** 2)
                        if is_claimed(claim, mark):
                            own = min(own, distance)
                        elif not is_own_junction(claim, site_x, site_y):
                            other = min(other, distance)
    return math.sqrt(own), math.sqrt(other)
