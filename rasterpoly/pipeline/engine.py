"""The work on one sheet. Threads, streaming and Dask differ only in who calls these."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from rasterpoly.core.flat import POLYGON, Flat
from rasterpoly.core.jit import Array, fusable, int64, kernel
from rasterpoly.pipeline.clean.passes import Step
from rasterpoly.pipeline.place import Transform, place_arcs, place_nodes
from rasterpoly.pipeline.regions import Regions, grouped
from rasterpoly.pipeline.sheet import (
    NODE,
    ParkedHoles,
    Sheet,
    copy_marked,
    excerpt,
    first_in_row,
    mark_nodes_of,
    regions_near_seams,
)
from rasterpoly.pipeline.simplify.style import Mapper, Style
from rasterpoly.pipeline.sort.parking import park_holes, still_parked, with_parked_holes
from rasterpoly.pipeline.sort.rings import sort_rings
from rasterpoly.pipeline.sort.seams import join_sheets

if TYPE_CHECKING:
    from rasterpoly.pipeline.vote.vote import Vote

_SAMPLED_NODES = 2**11
_LEAST_SHARE = 2**14  # nodes

# Rows as kernels return them: the arrays of a `Flat`, and the facts from `_describe_rows`.
_RowArrays = tuple[tuple[Array, ...], tuple[Array, ...]]


class Plan(NamedTuple):
    """Everything that the pipeline needs to know, in pixels."""

    height: int
    width: int
    diagonal: bool
    by_region: bool  # False gives a row to each face, also where they are joined at corners
    cleaning: tuple[Step, ...]
    style: Style
    transform: Transform
    vote: "Vote | None" = None


class Settled(NamedTuple):
    batches: list[Regions]
    rest: Sheet | None  # what has to wait; None for a sheet of the whole raster


def settle(sheet: Sheet, plan: Plan, run: Mapper = map, shares: int = 1) -> Settled:
    """Use up a sheet: its finished regions, in up to `shares` batches, and the rest.

    `run` is `map`, or something like it that uses threads.
    """
    upper, lower = _open_lines(sheet, plan)
    if plan.style.active:
        from rasterpoly.pipeline.simplify.stage import simplify  # a plain run need not load it

        sheet = simplify(sheet, plan.width, plan.style, upper, lower, run)
    if sheet.top == 0 and sheet.bottom == plan.height:
        finished, waiting = sheet.faces["counted"].copy(), None
    else:
        finished, waiting = _divide(sheet.nodes, sheet.faces, upper, lower)
    batches = list(run(partial(_extract, sheet, plan), _share_out(sheet, finished, shares)))
    return Settled(batches, None if waiting is None else _rest_of(sheet, plan, waiting))


def settle_window(sheet: Sheet, plan: Plan) -> Settled:
    """`settle` for one of several windows. If it only needs sorting, it also parks holes.

    That is done in a single kernel. Shapely holds Python's lock while it builds the batch before,
    so a thread that came back to Python after each step would stand still for most of that time.
    """
    if plan.style.active or sheet.sums is not None:
        return settle(sheet, plan)
    upper, lower = _open_lines(sheet, plan)
    columns, nodes, faces, holes = _settle_unshaped(
        sheet.nodes, sheet.faces, upper, lower, plan.width, plan.transform
    )
    parked = (ParkedHoles(*holes),) if len(holes[0]) else ()
    rest = Sheet(nodes, faces, sheet.top, sheet.bottom, parked=parked)
    return Settled([_as_regions(columns, plan)], rest)


def join(rests: Sequence[Sheet], plan: Plan, in_place: bool = False) -> Sheet:
    """Join neighbouring rests, given from top to bottom; `in_place` uses up the first."""
    return join_sheets(rests, plan.diagonal, in_place)[0]


def _open_lines(sheet: Sheet, plan: Plan) -> tuple[int, int]:
    """Only what lies strictly between these lines is out of reach of the sheets above and below.

    At the raster's own top or bottom, the line lies outside the raster, so nothing touches it.
    """
    upper = sheet.top + plan.style.reach if sheet.top > 0 else -1
    lower = sheet.bottom - plan.style.reach if sheet.bottom < plan.height else plan.height + 1
    return upper, lower


@kernel
def _divide(nodes: Array, faces: Array, upper: int, lower: int) -> tuple[Array, Array]:
    """Which faces are finished, and which are waiting."""
    waiting = regions_near_seams(nodes, faces, upper, lower)
    finished = np.empty(len(faces), np.bool_)
    for face in range(len(faces)):
        finished[face] = faces[face].counted & ~waiting[face]
        waiting[face] &= faces[face].counted
    return finished, waiting


def _share_out(sheet: Sheet, wanted: Array, shares: int) -> list[Array]:
    """Whole regions in up to that many groups of about equal work, to extract one by one."""
    if min(shares, len(sheet.nodes) // _LEAST_SHARE) < 2:
        return [wanted]
    region = sheet.faces["region"]
    sample = sheet.nodes["faces"][:: len(sheet.nodes) // _SAMPLED_NODES + 1].ravel()
    work = np.bincount(region[sample[wanted[sample]]], minlength=len(region))
    wanted_nodes = len(sheet.nodes) * int(work.sum()) // len(sample)
    shares = min(shares, wanted_nodes // _LEAST_SHARE)
    # With the regions' work laid end to end, each goes to the share in which its middle falls.
    middles = np.cumsum(work) - work / 2
    group = (middles * shares // (work.sum() + 1))[region]
    return [wanted & (group == each) for each in np.unique(group[wanted])] or [wanted]


def _extract(sheet: Sheet, plan: Plan, wanted: Array) -> Regions:
    """The polygons of some finished regions."""
    nodes, rings = sheet.nodes, sort_rings(sheet.nodes, wanted, wanted, plan.width)
    if sheet.shaped is None:
        coords = place_nodes(nodes, rings, plan.transform)
        rings = rings._replace(visits=np.empty(0))  # frees them before the holes take their room
        parts = with_parked_holes(nodes, rings, coords, sheet.parked, wanted, plan.width)
    else:
        coords, ring_offsets = place_arcs(len(nodes), sheet.shaped, rings, plan.transform)
        parts = rings.face_offsets, ring_offsets, coords
    sums = None if sheet.sums is None else sheet.sums[rings.faces]
    return _as_regions(_columns(sheet.faces, rings.faces, *parts), plan, sums)


def _rest_of(sheet: Sheet, plan: Plan, waiting: Array) -> Sheet:
    """What has to wait. It takes over the sheet's memory, so this comes last."""
    needed = np.zeros(len(sheet.nodes), np.bool_)
    mark_nodes_of(sheet.nodes, waiting, *_open_lines(sheet, plan), needed)
    shaped = crossings = None
    if plan.style.active:
        from rasterpoly.pipeline.simplify.stage import what_stays

        shaped, crossings = what_stays(sheet, plan.width, plan.style, waiting, needed)
    rest, origin = excerpt(sheet, needed, in_place=True)
    parked = still_parked(sheet.parked, waiting, _carry_over(waiting, rest.faces, origin))
    sums = None if sheet.sums is None else sheet.sums[origin]
    return rest._replace(shaped=shaped, crossings=crossings, parked=parked, sums=sums)


@kernel
def _settle_unshaped(
    nodes: Array, faces: Array, upper: int, lower: int, width: int, transform: Transform
) -> tuple[_RowArrays, Array, Array, tuple[Array, Array, Array, Array]]:
    """The finished rows, and the rest's nodes, faces and parked holes.

    It divides, sorts, places and cuts out the rest with the kernels that `settle` uses. It differs
    in sorting the waiting faces' rings too, since no later window can change their holes::

        rings of   │ finished faces │ waiting face   │ waiting face   │
                   │                │ shell │ holes  │ shell │ holes  │
        become     │ rows           │ rest  │ parked │ rest  │ parked │
    """
    finished, waiting = _divide(nodes, faces, upper, lower)
    counted, rows = np.empty(len(faces), np.bool_), 0
    for face in range(len(faces)):
        counted[face] = faces[face].counted
        rows += int64(finished[face])
    rings = sort_rings(nodes, counted, finished, width)
    coords = place_nodes(nodes, rings, transform)
    ring_offsets = rings.ring_offsets[: rings.face_offsets[rows] + 1]
    columns = _columns(
        faces,
        rings.faces[:rows],
        rings.face_offsets[: rows + 1],
        ring_offsets,
        coords[: ring_offsets[-1]],
    )

    needed = np.zeros(len(nodes), np.bool_)
    needed[: first_in_row(nodes, upper + 1)] = True
    needed[first_in_row(nodes, lower) :] = True
    holes = park_holes(nodes, rings, coords, rows, width, needed)
    rest_nodes = np.empty(needed.sum(), NODE)
    rest_faces, origin = copy_marked(nodes, faces, needed, rest_nodes)
    owners, number = holes[0], _carry_over(waiting, rest_faces, origin)
    for hole in range(len(owners)):
        owners[hole] = number[owners[hole]]
    return columns, rest_nodes, rest_faces, holes


@kernel
def _carry_over(waiting: Array, rest_faces: Array, origin: Array) -> Array:
    """Let only the waiting faces count in a rest, and return each former face's number there.

    A rest also holds the neighbours of those faces, which must not come out again.
    """
    number = np.empty(len(waiting), np.int32)
    for face in range(len(rest_faces)):
        rest_faces[face].counted, number[origin[face]] = waiting[origin[face]], face
    return number


@fusable
def _columns(
    faces: Array, chosen: Array, face_offsets: Array, ring_offsets: Array, coords: Array
) -> _RowArrays:
    kinds, row_offsets, facts = _describe_rows(faces, chosen)
    return (kinds, row_offsets, face_offsets, ring_offsets, coords), facts


@kernel
def _describe_rows(faces: Array, chosen: Array) -> tuple[Array, Array, tuple[Array, ...]]:
    """One Polygon for each chosen face; and its key, size, first pixel and region's first pixel."""
    count = len(chosen)
    kinds, row_offsets = np.empty(count, np.int32), np.empty(count + 1, np.int64)
    keys, pixels = np.empty(count, np.uint64), np.empty(count, np.int64)
    firsts, leaders = np.empty(count, np.int64), np.empty(count, np.int64)
    row_offsets[0] = 0
    for row in range(count):
        face = faces[chosen[row]]
        kinds[row], row_offsets[row + 1] = POLYGON, row + 1
        keys[row], pixels[row] = face.key, face.pixels
        firsts[row], leaders[row] = face.first, faces[face.region].first
    return kinds, row_offsets, (keys, pixels, firsts, leaders)


def _as_regions(columns: _RowArrays, plan: Plan, sums: Array | None = None) -> Regions:
    geometry, (keys, pixels, firsts, leaders) = columns
    rows = Regions(Flat(*geometry), keys, pixels, firsts, sums)
    return grouped(rows, leaders) if plan.diagonal and plan.by_region else rows
