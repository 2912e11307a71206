"""The work on one sheet. Threads, streaming and Dask differ only in who calls these."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rasterpoly.flat import polygons_from
from rasterpoly.jit import Array
from rasterpoly.pipeline.clean.passes import Step
from rasterpoly.pipeline.place import Transform, place_rings
from rasterpoly.pipeline.regions import Regions, grouped
from rasterpoly.pipeline.sheet import Sheet, excerpt, mark_nodes_of, regions_near_seams
from rasterpoly.pipeline.simplify.stage import Mapper, simplify, what_stays
from rasterpoly.pipeline.simplify.style import Style
from rasterpoly.pipeline.sort.rings import sort_rings
from rasterpoly.pipeline.sort.seams import join_sheets

_SAMPLED_NODES = 2**11
_LEAST_SHARE = 2**14  # nodes


class Plan(NamedTuple):
    """Everything that the pipeline needs to know, in pixels."""

    height: int
    width: int
    diagonal: bool
    by_region: bool  # False gives a row to each face, also where they are joined at corners
    cleaning: tuple[Step, ...]
    style: Style
    transform: Transform


class Verdict(NamedTuple):
    """Which of a sheet's faces are finished, and what has to wait on an open seam."""

    sheet: Sheet  # with its arcs shaped
    finished: Array
    waiting: Array
    needed: Array | None  # nodes; None for a sheet of the whole raster


def settle(sheet: Sheet, plan: Plan, run: Mapper = map) -> tuple[Regions, Sheet | None]:
    """Use up a sheet: the regions that are finished, and the rest, if any has to wait."""
    verdict = judge(sheet, plan, run)
    return extract(verdict.sheet, plan, verdict.finished), rest_of(verdict, plan)


def judge(sheet: Sheet, plan: Plan, run: Mapper = map) -> Verdict:
    """Shape the arcs that can be, and sort the regions into finished and waiting.

    `run` is `map`, or something like it that uses threads.
    """
    counted, reach = sheet.faces["counted"], plan.style.reach
    upper = sheet.top + reach if sheet.top > 0 else -1
    lower = sheet.bottom - reach if sheet.bottom < plan.height else plan.height + 1
    if plan.style.active:
        sheet = simplify(sheet, plan.width, plan.style, upper, lower, run)
    if sheet.top == 0 and sheet.bottom == plan.height:
        return Verdict(sheet, counted.copy(), np.zeros(len(counted), np.bool_), None)
    waiting = counted & regions_near_seams(sheet.nodes, sheet.faces, upper, lower)
    needed = np.zeros(len(sheet.nodes), np.bool_)
    mark_nodes_of(sheet.nodes, waiting, upper, lower, needed)
    return Verdict(sheet, counted & ~waiting, waiting, needed)


def extract(sheet: Sheet, plan: Plan, wanted: Array) -> Regions:
    """The polygons of some finished regions."""
    nodes, faces = sheet.nodes, sheet.faces
    rings = sort_rings(nodes, wanted, plan.width)
    coords, ring_offsets = place_rings(sheet, rings, plan.transform)
    keys, pixels, firsts = (faces[name][rings.faces] for name in ("key", "pixels", "first"))
    rows = Regions(polygons_from(rings.face_offsets, ring_offsets, coords), keys, pixels, firsts)
    if plan.diagonal and plan.by_region:
        return grouped(rows, faces["first"][faces["region"][rings.faces]])
    return rows


def share_out(sheet: Sheet, wanted: Array, shares: int) -> list[Array]:
    """Whole regions in up to that many groups of about equal work, to extract one by one."""
    if min(shares, len(sheet.nodes) // _LEAST_SHARE) < 2:
        return [wanted]
    region = sheet.faces["region"]
    sample = sheet.nodes["faces"][:: len(sheet.nodes) // _SAMPLED_NODES + 1].ravel()
    work = np.bincount(region[sample[wanted[sample]]], minlength=len(region))
    shares = min(shares, len(sheet.nodes) * int(work.sum()) // len(sample) // _LEAST_SHARE)
    group = ((np.cumsum(work) - work / 2) * shares // (work.sum() + 1))[region]
    return [wanted & (group == each) for each in np.unique(group[wanted])] or [wanted]


def rest_of(verdict: Verdict, plan: Plan) -> Sheet | None:
    """What has to wait. It takes over the sheet's memory, so this comes last."""
    sheet, _, waiting, needed = verdict
    if needed is None:
        return None
    shaped = crossings = None
    if plan.style.active:
        shaped, crossings = what_stays(sheet, plan.width, plan.style, waiting, needed)
    rest, origin = excerpt(sheet, needed, in_place=True)
    rest.faces["counted"] = waiting[origin]
    return rest._replace(shaped=shaped, crossings=crossings)


def join(rests: Sequence[Sheet], plan: Plan, in_place: bool = False) -> Sheet:
    """Join neighbouring rests, given from top to bottom; `in_place` uses up the first."""
    return join_sheets(rests, plan.diagonal, in_place)[0]
