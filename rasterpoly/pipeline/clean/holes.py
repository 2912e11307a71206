"""`fill_holes`: a small patch of left-out pixels joins the one region that encloses it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rasterpoly.core.jit import Array, kernel
from rasterpoly.pipeline.clean.passes import PAINT, sizes_of
from rasterpoly.pipeline.ground import Ground
from rasterpoly.pipeline.sheet import (
    BEYOND,
    NE,
    SE,
    Sheet,
    excerpt,
    is_junction,
    regions_near_seams,
)
from rasterpoly.pipeline.sort.seams import join_sheets


class HoleSurvey(NamedTuple):
    sheet: Sheet
    origin: Array  # each face's number in the window
    doubtful: Array  # the patches that reach a seam


class HoleRuling(NamedTuple):
    faces: Array  # numbers in the window, with their regions' true…
    sizes: Array
    firsts: Array
    decided: Array  # numbers in the window, with their new…
    paint: Array


class Holes(NamedTuple):
    max_area: float
    diagonal: bool
    ground: Ground | None = None

    def survey(self, sheet: Sheet, is_kept: bool) -> HoleSurvey:
        sheet = self._sized(sheet)
        on_seam = regions_near_seams(sheet.nodes, sheet.faces, sheet.top, sheet.bottom)
        doubtful = self._patches(sheet, _measure_regions(sheet.faces)[0]) & on_seam
        summary, origin = excerpt(
            sheet, _telling_nodes(sheet.nodes, doubtful, sheet.top, sheet.bottom)
        )
        return HoleSurvey(summary, origin, doubtful[origin])

    def rule(self, surveys: Sequence[HoleSurvey]) -> list[HoleRuling]:
        whole, numbers = join_sheets([each.sheet for each in surveys], self.diagonal)
        sizes, firsts = _measure_regions(whole.faces)
        paint = self._filled(whole, sizes, firsts)
        return [
            HoleRuling(
                origin, sizes[number], firsts[number], origin[doubtful], paint[number[doubtful]]
            )
            for (_, origin, doubtful), number in zip(surveys, numbers, strict=True)
        ]

    def paint(self, sheet: Sheet, ruling: HoleRuling | None) -> Array:
        sizes, firsts = _measure_regions(self._sized(sheet).faces)
        if ruling is None:
            return self._filled(sheet, sizes, firsts)
        sizes[ruling.faces], firsts[ruling.faces] = ruling.sizes, ruling.firsts
        paint = self._filled(sheet, sizes, firsts)
        paint[ruling.decided] = ruling.paint
        return paint

    def _sized(self, sheet: Sheet) -> Sheet:
        """The sheet with sizes in place of its faces' pixels, so that joins add those up."""
        if self.ground is None:
            return sheet
        faces = sheet.faces.copy()
        faces["pixels"] = sizes_of(sheet, self.ground)
        return sheet._replace(faces=faces)

    def _filled(self, sheet: Sheet, sizes: Array, firsts: Array) -> Array:
        donors = _enclosers(sheet.nodes, sheet.faces, self._patches(sheet, sizes), firsts)
        paint = np.empty(len(donors), PAINT)
        paint["key"], paint["counted"] = sheet.faces["key"][donors], sheet.faces["counted"][donors]
        return paint

    def _patches(self, sheet: Sheet, sizes: Array) -> Array:
        patches = ~sheet.faces["counted"] & (sizes < self.max_area)
        patches[BEYOND] = False
        return patches


@kernel
def _measure_regions(faces: Array) -> tuple[Array, Array]:
    """For each face, its region's size and first pixel."""
    sizes, firsts = np.zeros(len(faces), np.int64), np.empty(len(faces), np.int64)
    for face in range(len(faces)):
        sizes[faces[face].region] += faces[face].pixels
    for face in range(len(faces)):
        sizes[face], firsts[face] = sizes[faces[face].region], faces[faces[face].region].first
    return sizes, firsts


@kernel
def _enclosers(nodes: Array, faces: Array, patches: Array, firsts: Array) -> Array:
    """For each face, the face whose value it takes.

    The region above a patch's first pixel is on its outer ring. It is the only one there unless
    it hands over to another somewhere along the patch. Islands in the patch do not matter.

    At each of the patch's nodes, look at what lies over the two edges by which its boundary comes
    and goes. Those are the quadrants beside it, or the one across where the patch fills a side::

        patch │ after        patch   patch        patch   patch
        ──────┼───────       ──────┬───────       ──────┐
        before│ across       before│ across       before│ patch     ← no hand-over is possible

    If just one of the two is the outer region, it hands over here.
    """
    above = np.full(len(faces), -1, np.int32)
    for index in range(len(nodes)):
        around = nodes[index].faces
        if above[around[SE]] < 0:  # a face's first node is at the top left of its first pixel
            above[around[SE]] = around[NE]
    enclosed = patches.copy()
    for index in range(len(nodes)):
        around = nodes[index].faces
        for quadrant in range(4):
            patch, across = around[quadrant], around[(quadrant + 2) % 4]
            if enclosed[patch] and across != patch:
                after, before = around[(quadrant + 1) % 4], around[(quadrant + 3) % 4]
                after = across if after == patch else after
                before = across if before == patch else before
                outer = firsts[above[patch]]  # a region is known by its first pixel
                hands_over = (firsts[after] == outer) != (firsts[before] == outer)
                enclosed[patch] = not hands_over
    donors = np.empty(len(faces), np.int32)
    for face in range(len(faces)):
        donors[face] = above[face] if enclosed[face] else face
    return donors


@kernel
def _telling_nodes(nodes: Array, patches: Array, top: int, bottom: int) -> Array:
    """The frame lines, and each patch's first node and junctions: all that `_enclosers` reads."""
    telling = np.zeros(len(nodes), np.bool_)
    seen = np.zeros(len(patches), np.bool_)
    for index in range(len(nodes)):
        node = nodes[index]
        is_first = patches[node.faces[SE]] and not seen[node.faces[SE]]
        seen[node.faces[SE]] = True
        telling[index] = is_first or node.y == top or node.y == bottom
        if is_junction(node.edges):
            for quadrant in range(4):
                telling[index] |= patches[node.faces[quadrant]]
    return telling
