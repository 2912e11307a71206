"""Cleaning window by window, with the result of cleaning the whole.

A cleaning step needs true sizes, which no window knows for what crosses its seams. So each window
is first *surveyed* for the little that matters to others; the surveys are joined and *ruled* on;
and each window is then *cleaned* with its ruling in hand.
"""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from rasterpoly.core.jit import Array, inlined, kernel, record
from rasterpoly.pipeline.ground import Ground, face_sizes
from rasterpoly.pipeline.sheet import (
    BEYOND,
    CORNER,
    LEVEL,
    NE,
    NW,
    SE,
    SW,
    TO_EAST,
    TO_NORTH,
    TO_SOUTH,
    TO_WEST,
    UPRIGHT,
    Sheet,
    excerpt,
    join_at_corners,
    regions_near_seams,
)
from rasterpoly.pipeline.sort.seams import join_sheets
from rasterpoly.pipeline.trace import label_faces

_PAINT = record(key="u8", counted="u1")
_FRAME = 2  # neither counted nor left out, so that the frame stays even beside left-out pixels


class Step(Protocol):
    """`sizes` and `firsts` give, for each face, its region's size and first pixel."""

    @property
    def diagonal(self) -> bool: ...

    @property
    def ground(self) -> Ground | None:
        """Sizes are in this ground's quanta, or in pixels if there is none."""

    def donors(self, sheet: Sheet, sizes: Array, firsts: Array) -> Array:
        """For each face, the face whose value it takes."""

    def doubts(self, sheet: Sheet, sizes: Array, on_seam: Array) -> tuple[Array, Array]:
        """The faces that a window cannot decide alone, and the nodes needed to decide them."""


class Survey(NamedTuple):
    sheet: Sheet
    origin: Array  # each face's number in the window
    doubtful: Array


class Ruling(NamedTuple):
    faces: Array  # numbers in the window, with their true…
    sizes: Array
    firsts: Array
    decided: Array  # numbers in the window, with their new…
    keys: Array
    counted: Array


def survey(step: Step, sheet: Sheet) -> Survey:
    sheet = sheet._replace(faces=_sized(step, sheet))
    on_seam = regions_near_seams(sheet.nodes, sheet.faces, sheet.top, sheet.bottom)
    doubtful, evidence = step.doubts(sheet, _measure_regions(sheet.faces)[0], on_seam)
    summary, origin = excerpt(sheet, evidence)
    return Survey(summary, origin, doubtful[origin])


def rule_on(step: Step, surveys: Sequence[Survey]) -> list[Ruling]:
    """One ruling for each window of the raster."""
    whole, numbers = join_sheets([each.sheet for each in surveys], step.diagonal)
    sizes, firsts = _measure_regions(whole.faces)
    donors = step.donors(whole, sizes, firsts)
    rulings = []
    for (_, origin, doubtful), number in zip(surveys, numbers, strict=True):
        given = donors[number[doubtful]]
        keys, counted = whole.faces["key"][given], whole.faces["counted"][given]
        rulings.append(
            Ruling(origin, sizes[number], firsts[number], origin[doubtful], keys, counted)
        )
    return rulings


def clean(step: Step, sheet: Sheet, ruling: Ruling | None, width: int) -> Sheet:
    """The sheet as it would be traced from cleaned pixels. A whole raster needs no ruling."""
    sizes, firsts = _measure_regions(_sized(step, sheet))
    if ruling is not None:
        sizes[ruling.faces], firsts[ruling.faces] = ruling.sizes, ruling.firsts
    painted = sheet.faces.take(step.donors(sheet, sizes, firsts))
    if ruling is not None:
        painted["key"][ruling.decided] = ruling.keys
        painted["counted"][ruling.decided] = ruling.counted
    corners, painted_as = _remaining_corners(sheet.nodes, painted)
    nodes, faces = label_faces(corners, width)
    _carry_values(nodes, faces, painted, painted_as)
    if step.diagonal:
        join_at_corners(nodes, faces)
    return sheet._replace(nodes=nodes, faces=faces)


def _sized(step: Step, sheet: Sheet) -> Array:
    """The faces, with the step's sizes in place of their pixels, so that joins add those up."""
    if step.ground is None:
        return sheet.faces
    faces = sheet.faces.copy()
    faces["pixels"] = face_sizes(sheet.nodes, len(faces), step.ground, step.ground.quantum)
    return faces


@kernel
def _measure_regions(faces: Array) -> tuple[Array, Array]:
    sizes, firsts = np.zeros(len(faces), np.int64), np.empty(len(faces), np.int64)
    for face in range(len(faces)):
        sizes[faces[face].region] += faces[face].pixels
    for face in range(len(faces)):
        sizes[face], firsts[face] = sizes[faces[face].region], faces[faces[face].region].first
    return sizes, firsts


@kernel
def _remaining_corners(nodes: Array, painted: Array) -> tuple[Array, Array]:
    """The nodes that are still corners, and the old face south-east of each."""
    corners = np.empty(len(nodes), CORNER)
    painted_as = np.empty(len(nodes), np.int32)
    paint = np.empty(len(painted), _PAINT)
    for face in range(len(painted)):
        paint[face].key, paint[face].counted = painted[face].key, painted[face].counted
    paint[BEYOND].counted = _FRAME
    count = 0
    for index in range(len(nodes)):
        node = nodes[index]
        nw, ne = paint[np.uint32(node.faces[NW])], paint[np.uint32(node.faces[NE])]
        se, sw = paint[np.uint32(node.faces[SE])], paint[np.uint32(node.faces[SW])]
        edges = _differ(nw, ne) * TO_NORTH | _differ(ne, se) * TO_EAST
        edges |= _differ(se, sw) * TO_SOUTH | _differ(sw, nw) * TO_WEST
        corner = corners[count]
        corner.x, corner.y, corner.edges, painted_as[count] = node.x, node.y, edges, node.faces[SE]
        # What is no corner any more is overwritten by the next; count ≤ index keeps that in bounds.
        count += ((edges & UPRIGHT) != 0) & ((edges & LEVEL) != 0)
    return corners[:count], painted_as


@inlined
def _differ(one: np.record, other: np.record) -> bool:
    return (one.key != other.key) | (one.counted != other.counted)


@kernel
def _carry_values(nodes: Array, faces: Array, painted: Array, painted_as: Array) -> None:
    for index in range(len(nodes)):
        face, source = faces[nodes[index].faces[SE]], painted[painted_as[index]]
        face.key, face.counted = source.key, source.counted
