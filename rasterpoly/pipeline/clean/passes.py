"""Cleaning window by window, with the result of cleaning the whole.

A cleaning step needs true sizes, which no window knows for what crosses its seams. So each window
is first *surveyed* for the little that matters to others; the surveys are joined and *ruled* on;
and each window is then *cleaned* with its ruling in hand.
"""

from collections.abc import Sequence
from typing import Any, Protocol, TypeAlias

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
    join_at_corners,
)
from rasterpoly.pipeline.trace import label_faces

PAINT = record(key="u8", counted="u1")  # a face's new value
_FRAME = 2  # neither counted nor left out, so that the frame stays even beside left-out pixels

# Each step has its own forms of these, which the schedulers only pass on.
Survey: TypeAlias = Any
Ruling: TypeAlias = Any


class Step(Protocol):
    @property
    def diagonal(self) -> bool: ...

    def survey(self, sheet: Sheet, is_kept: bool) -> Survey:
        """What the other windows need to know of this one.

        If the sheet is kept in memory, the survey and its ruling may carry work done on all of it.
        """

    def rule(self, surveys: Sequence[Survey]) -> list[Ruling]:
        """What each window needs to know of the others."""

    def paint(self, sheet: Sheet, ruling: Ruling | None) -> Array:
        """A `PAINT` for each face."""


def clean(step: Step, sheet: Sheet, ruling: Ruling | None, width: int) -> Sheet:
    """The sheet as it would be traced from cleaned pixels. A whole raster needs no ruling."""
    paint = step.paint(sheet, ruling)
    paint["counted"][BEYOND] = _FRAME
    corners, painted_as = _remaining_corners(sheet.nodes, paint)
    nodes, faces = label_faces(corners, width)
    _carry_values(nodes, faces, paint, painted_as)
    if step.diagonal:
        join_at_corners(nodes, faces)
    return sheet._replace(nodes=nodes, faces=faces)


def sizes_of(sheet: Sheet, ground: Ground | None) -> Array:
    """Each face's size: in a ground's quanta, or in pixels if there is none."""
    if ground is None:
        return sheet.faces["pixels"].copy()
    return face_sizes(sheet.nodes, len(sheet.faces), ground, ground.quantum)


@kernel
def _remaining_corners(nodes: Array, paint: Array) -> tuple[Array, Array]:
    """The nodes that are still corners, and the old face south-east of each."""
    corners = np.empty(len(nodes), CORNER)
    painted_as = np.empty(len(nodes), np.int32)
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
def _carry_values(nodes: Array, faces: Array, paint: Array, painted_as: Array) -> None:
    for index in range(len(nodes)):
        face, source = faces[nodes[index].faces[SE]], paint[painted_as[index]]
        face.key, face.counted = source.key, source.counted == 1
