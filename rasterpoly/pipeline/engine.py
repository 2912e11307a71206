"""The work on one sheet. Threads, streaming and Dask differ only in who calls these."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rasterpoly.jit import Array
from rasterpoly.pipeline.clean.passes import Step
from rasterpoly.pipeline.place import Transform, place_rings
from rasterpoly.pipeline.sheet import Sheet, excerpt, mark_nodes_of, regions_near_seams
from rasterpoly.pipeline.simplify.arcs import simplify_arcs
from rasterpoly.pipeline.simplify.context import nodes_near_open_arcs
from rasterpoly.pipeline.simplify.links import link_nodes
from rasterpoly.pipeline.simplify.rule import Rule
from rasterpoly.pipeline.sort.rings import sort_rings
from rasterpoly.pipeline.sort.seams import join_sheets


class Plan(NamedTuple):
    """Everything that the pipeline needs to know, in pixels."""

    height: int
    width: int
    diagonal: bool
    cleaning: tuple[Step, ...]
    rule: Rule
    transform: Transform


class Polygons(NamedTuple):
    """Finished faces as flat arrays, in scan order of their first pixels."""

    coords: Array
    ring_offsets: Array
    face_offsets: Array
    keys: Array
    pixels: Array
    firsts: Array
    region_firsts: Array  # equal for the faces of one region


def settle(sheet: Sheet, plan: Plan) -> tuple[Polygons, Sheet | None]:
    """Split a sheet into the regions that are finished and the rest, which waits on a seam.

    The sheet's nodes are changed. A sheet of the whole raster leaves no rest.
    """
    nodes, faces, reach = sheet.nodes, sheet.faces, plan.rule.reach
    upper = sheet.top + reach if sheet.top > 0 else -1
    lower = sheet.bottom - reach if sheet.bottom < plan.height else plan.height + 1
    is_whole = sheet.top == 0 and sheet.bottom == plan.height
    needed = np.zeros(len(nodes), np.bool_)
    if plan.rule.active:
        links = link_nodes(nodes, plan.width)
        simplify_arcs(sheet, links, plan.width, plan.rule, upper, lower)
        if not is_whole:
            needed = nodes_near_open_arcs(sheet, links, plan.width, reach, upper, lower)
        del links

    finished, rest = faces["counts"].copy(), None
    if not is_whole:
        waiting = finished & regions_near_seams(nodes, faces, upper, lower)
        finished &= ~waiting
        mark_nodes_of(nodes, waiting, upper, lower, needed)
        rest, origin = excerpt(sheet, needed)
        rest.faces["counts"] = waiting[origin]

    rings = sort_rings(nodes, finished, plan.width)
    coords, ring_offsets = place_rings(nodes, rings, plan.rule.smooth, plan.transform)
    keys, pixels, firsts = (faces[name][rings.faces] for name in ("key", "pixels", "first"))
    region_firsts = faces["first"][faces["region"][rings.faces]] if plan.diagonal else firsts
    polygons = Polygons(
        coords, ring_offsets, rings.face_offsets, keys, pixels, firsts, region_firsts
    )
    return polygons, rest


def join(rests: Sequence[Sheet], plan: Plan) -> Sheet:
    """Join the rests of neighbouring windows, given from top to bottom."""
    return join_sheets(rests, plan.diagonal)[0]
