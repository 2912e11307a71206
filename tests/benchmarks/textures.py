"""Outlines beside OpenCV's and pymunk's: fit, speed and convex pieces."""

from functools import partial

import cv2
import numpy as np
import pymunk
import shapely
from PIL import Image
from pymunk import autogeometry

from rasterpoly import convex_parts, outline
from tests.benchmarks.harness import Table, best_time, ours_time


def with_opencv(rgba, tolerance=1.0):
    _, mask = cv2.threshold(cv2.extractChannel(rgba, 3), 127, 255, cv2.THRESH_BINARY)
    contours, tree = cv2.findContours(mask, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    rings = [cv2.approxPolyDP(contour, tolerance, True)[:, 0] + 0.5 for contour in contours]
    parts = {
        number: [] for number, link in enumerate(tree[0]) if link[3] < 0 and len(rings[number]) > 2
    }
    for ring, link in zip(rings, tree[0], strict=True):
        if link[3] in parts and len(ring) > 2:
            parts[link[3]].append(ring)
    return [shapely.Polygon(rings[number], holes) for number, holes in parts.items()]


def march(rgba):
    alpha = np.pad(rgba[..., 3], 1).tolist()
    height, width = len(alpha), len(alpha[0])
    box = pymunk.BB(0, 0, width - 1, height - 1)
    return autogeometry.march_soft(
        box, width, height, 127, lambda at: alpha[round(at[1])][round(at[0])]
    )


def with_pymunk(lines, tolerance=1.0):
    rings = [np.array(autogeometry.simplify_curves(line, tolerance)) - 0.5 for line in lines]
    return [shapely.Polygon(ring) for ring in rings if len(ring) > 3]


def vertices(polygons):
    rings = shapely.get_rings(np.asarray(polygons, object))
    return int(shapely.get_num_coordinates(rings).sum() - len(rings))


def overlap(polygons, exact):
    shape = shapely.Polygon()
    for polygon in shapely.make_valid(np.asarray(polygons, object), method="structure"):
        shape ^= polygon  # pymunk's holes come as polygons
    return shape.intersection(exact).area / shape.union(exact).area


def peer_overlap(route, count, exact):
    """At the tolerance that gives the peer the fewest vertices that are no fewer than ours."""
    tries = [route(tolerance) for tolerance in np.geomspace(0.01, 30, 160)]
    enough = [polygons for polygons in tries if vertices(polygons) >= count] or tries[:1]
    fewest = min(map(vertices, enough))
    return max(overlap(polygons, exact) for polygons in enough if vertices(polygons) == fewest)


def run(settings):
    images = {
        path.stem: np.asarray(Image.open(path).convert("RGBA"))
        for path in sorted(settings.data.glob("sprites/kenney*.png"))
    }
    sheet = images.pop("kenney_sheet_generic_items")
    sprites = [rgba for rgba in images.values() if rgba[..., 3].max() > 127]
    items = outline(sheet, min_area=1000)
    for west, north, east, south in items.bounds.to_numpy(int)[::8]:
        item = np.zeros((south - north, east - west, 4), "u1")
        part = outline(sheet[north:south, west:east], simplify=0).geometry[0]
        item[shapely.contains_xy(part, *(np.indices(item.shape[:2])[::-1] + 0.5))] = 255
        sprites.append(item)

    table = Table(
        f"Mean IoU of {len(sprites)} sprites, at our vertex count",
        "options",
        "vertices",
        "rasterpoly",
        "OpenCV",
        "pymunk",
        "ours valid",
    )
    for options in (
        {},
        {"simplify": 2},
        {"max_vertices": 8, "solid": True},
        {"max_vertices": 16, "solid": True},
        {"max_vertices": 32, "solid": True},
    ):
        scores, valid = [], True
        for rgba in sprites:
            if "solid" in options:
                rgba = rgba.copy()
                filled = outline(rgba, simplify=0, solid=True).union_all()
                rgba[
                    shapely.contains_xy(
                        filled.buffer(-1), *(np.indices(rgba.shape[:2])[::-1] + 0.5)
                    )
                ] = 255
            exact, ours = outline(rgba, simplify=0).union_all(), outline(rgba, **options).geometry
            routes = partial(with_opencv, rgba), partial(with_pymunk, march(rgba))
            scores.append(
                [
                    vertices(ours),
                    overlap(ours, exact),
                    *(peer_overlap(route, vertices(ours), exact) for route in routes),
                ]
            )
            valid &= ours.is_valid.all()
        count, *means = np.mean(scores, axis=0)
        label = ", ".join(f"`{name}={value}`" for name, value in options.items()) or "defaults"
        table.row(
            label, f"{count:.0f}", *(f"{mean:.4f}" for mean in means), "all" if valid else "no"
        )

    table = Table(
        "Array to polygons", "image", "rasterpoly", "OpenCV", "pymunk", "ratio", "to pymunk"
    )
    for name, rgba in (
        ("one sprite, 128 × 128", images["kenney_saw"]),
        ("a sheet, 4096 × 4096", np.tile(sheet, (2, 4, 1))),
    ):
        ours, theirs = (
            ours_time(partial(outline, rgba)),
            best_time(lambda rgba=rgba: with_pymunk(march(rgba))),
        )
        table.compare(
            [name],
            ours,
            best_time(partial(with_opencv, rgba)),
            theirs,
            after=[f"{theirs / ours:.0f}×"],
        )

    parts = [
        part
        for rgba in [*sprites[:6], sheet]
        for part in outline(rgba).geometry
        if not part.interiors
    ]
    table = Table(f"Convex pieces of {len(parts)} parts without holes", "", "pieces", "time")
    for name, split in {
        "rasterpoly, no vertex limit": partial(convex_parts, parts, max_vertices=None),
        "rasterpoly, at most 8": partial(convex_parts, parts),
        "pymunk": lambda: [
            piece
            for part in parts
            for piece in autogeometry.convex_decomposition(list(part.exterior.coords), 0)
        ],
    }.items():
        table.row(name, len(split()), f"{best_time(split) * 1e3:.0f} ms")
