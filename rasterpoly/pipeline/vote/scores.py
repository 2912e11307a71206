"""Each class's score round a place: its mask, blurred.

Pixels are counted in *blocks* about as wide as the blur, so the cost does not grow with the width.
The blocks are blurred a *tile* at a time, with a plane for each class that is near, so it does not
grow with the classes that the raster has elsewhere. A score stands at its block's centre, and four
centres bound a *cell*::

      ┌───────┬───────┬───────┐
      │   ●───┼───●───┼───●   │     A tile is some rows and columns of cells. Its planes are flat
      ├───┼───┼───┼───┼───┼───┤     arrays of their corners, with a rim as wide as the blur.
      │   ●───┼───●───┼───●   │
      └───────┴───────┴───────┘

Tiles lie on one grid, whose first cell starts at the raster's first pixel. A window cuts them
short, but each score is still the same sum in the same order.
"""

from typing import NamedTuple

import numpy as np

from rasterpoly.core.jit import Array, float32, helper, inlined, int64, kernel, record, uint64
from rasterpoly.pipeline.vote.ballots import HIDDEN, Ballots

TILE_ROWS, TILE_COLUMNS = 32, 40  # cells
_COUNTED = 9  # classes in a block, which bounds the number of planes
_NO_PLANE = -1

# A class with a plane. Its numbers are 0 outside these rows.
_CANDIDATE = record(kind="u4", first_row="i4", stop_row="i4")


class Blur(NamedTuple):
    """Taps run from the middle outwards. Each row of tiles has its own, which may end in zeros."""

    down: int  # a block's size in pixels
    across: int
    taps_down: Array
    taps_across: Array


class Tile(NamedTuple):
    row: int  # in the grid of tiles
    column: int
    top: int  # its pixels that are in the window
    bottom: int
    left: int
    right: int
    rim_down: int  # in blocks
    rim_across: int
    stride: int  # of its planes


class Planes(NamedTuple):
    scores: Array
    candidates: Array  # one for each plane in use
    plane_of: Array  # by class
    spare: Array  # one more plane
    column_of: Array  # the block that each column of pixels is in, if blocks are small
    sums: Array  # by class, in the block at hand
    met: Array  # the classes whose sums are not 0


@kernel
def new_planes(ballots: Ballots, blur: Blur) -> Planes:
    stride = TILE_COLUMNS + 2 * blur.taps_across.shape[1] - 1
    size, classes = (TILE_ROWS + 2 * blur.taps_down.shape[1] - 1) * stride, len(ballots.code_of)
    most = min(classes, _COUNTED * size)  # pages that are never written cost nothing
    return Planes(
        np.empty((most, size), np.float32),
        np.empty(most, _CANDIDATE),
        np.full(classes, _NO_PLANE, np.int32),
        np.empty(size, np.float32),
        np.arange(stride * min(blur.across, _COUNTED)) // blur.across,
        np.zeros(classes, np.int64),
        np.empty(classes + 1, np.uint32),
    )


@kernel
def tiles_in(blur: Blur, top: int, bottom: int, width: int) -> list[Tile]:
    """The grid's tiles in rows `top` to `bottom`, cut to those."""
    rows, columns, tiles = TILE_ROWS * blur.down, TILE_COLUMNS * blur.across, []
    for row in range(top // rows, (bottom - 1) // rows + 1):
        rim_down, rim_across = _radius(blur.taps_down[row]), _radius(blur.taps_across[row])
        upper, lower = max(row * rows, top), min((row + 1) * rows, bottom)
        stride = TILE_COLUMNS + 1 + 2 * rim_across
        for column, left in enumerate(range(0, width, columns)):
            right = min(left + columns, width)
            tiles.append(Tile(row, column, upper, lower, left, right, rim_down, rim_across, stride))
    return tiles


@inlined
def _radius(taps: Array) -> int:
    radius = len(taps) - 1
    while taps[radius] == 0:
        radius -= 1
    return radius


@inlined
def corner_of(blur: Blur, tile: Tile, y: int, x: int) -> int:
    """Where the planes have the top left corner of a pixel's cell."""
    row = y // blur.down - tile.top // blur.down + tile.rim_down
    return row * tile.stride + (x - tile.left) // blur.across + tile.rim_across


@helper
def score_tile(ballots: Ballots, blur: Blur, tile: Tile, planes: Planes) -> int:
    """Fill the planes, and return how many. That is 0 where all the pixels near have one class."""
    rows = (tile.bottom - 1) // blur.down - tile.top // blur.down + 2 + 2 * tile.rim_down
    top = (tile.top // blur.down - tile.rim_down) * blur.down - blur.down // 2 - ballots.top
    left = tile.left - tile.rim_across * blur.across - blur.across // 2
    near = ballots.codes[max(top, 0) : top + rows * blur.down]
    start, stop = max(left, 0), min(left + tile.stride * blur.across, near.shape[1])
    if _is_uniform(near, start, stop):
        return 0
    count = _add(planes, 0, HIDDEN, 0, 0, 0)  # it holds the corners where no class has a score
    for row in range(rows):
        codes = ballots.codes[max(top, 0) : max(top + blur.down, 0)]
        top += blur.down
        if blur.down * blur.across <= _COUNTED:
            count = _count_pixels(
                codes, ballots.kind_of, left, (row, tile.stride), blur, planes, count
            )
        else:
            count = _count_blocks(
                codes, ballots.kind_of, left, (row, tile.stride), blur, planes, count
            )
    for plane in range(count):
        _blur(blur, tile, rows, planes.scores[plane], planes.spare, planes.candidates[plane])
    return count


@inlined
def forget(planes: Planes, count: int) -> None:
    """Free the planes for the next tile."""
    for plane in range(count):
        planes.plane_of[planes.candidates[plane].kind] = _NO_PLANE


@inlined
def _is_uniform(codes: Array, start: int, stop: int) -> bool:
    first = codes[0, start]
    for row in codes:
        differences = first ^ first
        for x in range(uint64(start), uint64(stop)):
            differences |= row[x] ^ first
        if differences:
            return False
    return True


@inlined
def _count_pixels(
    codes: Array,
    kind_of: Array,
    left: int,
    place: tuple[int, int],
    blur: Blur,
    planes: Planes,
    count: int,
) -> int:
    """Count a row of blocks, too small to need a limit on their classes, that starts at `left`."""
    row, stride = place
    for pixels in codes:
        for x in range(max(left, 0), min(left + stride * blur.across, len(pixels))):
            at = row * stride + planes.column_of[uint64(x - left)]
            count = _add(planes, count, kind_of[pixels[uint64(x)]], row, at, 1)
    return count


@helper
def _count_blocks(
    codes: Array,
    kind_of: Array,
    left: int,
    place: tuple[int, int],
    blur: Blur,
    planes: Planes,
    count: int,
) -> int:
    """Likewise for larger blocks, of which only the commonest classes count."""
    (row, stride), sums, met = place, planes.sums, planes.met
    for column in range(stride if len(codes) else 0):
        start = max(left + column * blur.across, 0)
        stop = min(left + (column + 1) * blur.across, codes.shape[1])
        found = _tally(codes, kind_of, start, stop, sums, met) if start < stop else 0
        for rank in range(_COUNTED if found > _COUNTED else 0):
            for other in range(rank + 1, found):
                if (sums[met[other]], met[rank]) > (sums[met[rank]], met[other]):
                    met[rank], met[other] = met[other], met[rank]
        for rank in range(found):
            if rank < _COUNTED:
                count = _add(planes, count, met[rank], row, row * stride + column, sums[met[rank]])
            sums[met[rank]] = 0
    return count


@inlined
def _tally(codes: Array, kind_of: Array, start: int, stop: int, sums: Array, met: Array) -> int:
    """Sum the pixels of some columns by class, and return the number of classes met."""
    if _is_uniform(codes, start, stop):
        met[0] = kind_of[codes[0, start]]
        sums[met[0]] = len(codes) * (stop - start)
        return 1
    found = 0
    for row in codes:
        for x in range(uint64(start), uint64(stop)):
            kind = kind_of[row[x]]
            met[uint64(found)] = kind
            found += sums[kind] == 0
            sums[kind] += 1
    return found


@inlined
def _add(planes: Planes, count: int, kind: int, row: int, at: int, pixels: int) -> int:
    """Add to a class's plane, opening one if need be, and return the number of planes."""
    plane = int64(planes.plane_of[kind])
    if plane == _NO_PLANE:
        plane, count = count, count + 1
        planes.plane_of[kind] = plane
        planes.scores[plane, :] = 0
        planes.candidates[plane].kind, planes.candidates[plane].first_row = kind, row
    planes.candidates[uint64(plane)].stop_row = row + 1
    planes.scores[uint64(plane), uint64(at)] += float32(pixels)
    return count


@helper
def _blur(
    blur: Blur, tile: Tile, rows: int, plane: Array, spare: Array, candidate: np.record
) -> None:
    """Turn counts into scores, in the rows that the class reaches. The rim is left meaningless."""
    candidate.first_row = max(candidate.first_row - tile.rim_down, tile.rim_down)
    candidate.stop_row = min(candidate.stop_row + tile.rim_down, rows - tile.rim_down)
    start, stop = candidate.first_row * tile.stride, candidate.stop_row * tile.stride
    _convolve(
        plane, blur.taps_down[tile.row, : tile.rim_down + 1], tile.stride, start, spare[start:stop]
    )
    start, stop = start + tile.rim_across, stop - tile.rim_across
    _convolve(
        spare, blur.taps_across[tile.row, : tile.rim_across + 1], int64(1), start, plane[start:stop]
    )


@inlined
def _convolve(given: Array, taps: Array, step: int, start: int, out: Array) -> None:
    middle, tap = given[start:], taps[0]
    for at in range(len(out)):
        out[at] = middle[at] * tap
    for distance in range(1, len(taps)):
        before, after = given[start - distance * step :], given[start + distance * step :]
        tap = taps[distance]
        for at in range(len(out)):
            out[at] += (before[at] + after[at]) * tap


@kernel
def parts_of_cell(size: int) -> Array:
    """How far along a cell the centre of each of its pixels is."""
    parts = np.empty(size, np.float32)
    for pixel in range(size):
        parts[pixel] = (2 * pixel + 1 - size % 2) / (2 * size)
    return parts


@inlined
def between(one: float, other: float, part: float) -> float:
    return one + (other - one) * part


@inlined
def edges_of(plane: Array, corner: int, stride: int, part: float) -> tuple[float, float]:
    """The scores on a cell's left and right edges, this far down it."""
    west = between(plane[uint64(corner)], plane[uint64(corner + stride)], part)
    return west, between(plane[uint64(corner + 1)], plane[uint64(corner + stride + 1)], part)
