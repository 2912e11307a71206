"""Outlines for game engines and drawing programs."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple
from xml.etree import ElementTree

import numpy as np
import orjson
from geopandas import GeoDataFrame

from rasterpoly.core.flat import Flat, concatenate
from rasterpoly.core.jit import Array
from rasterpoly.textures.parts import Parts

_GAP = 4  # pixels between images that are shown together


class Sprite(NamedTuple):
    name: str
    size: tuple[int, int]
    parts: Parts  # in world coordinates
    on_image: Flat  # the same geometries in the image's pixels
    picture: Array | None  # RGBA, or None if it is not to be shown


def vertex_lists(sprites: Sequence[Sprite]) -> bytes:
    """JSON with open rings, as physics engines take them."""

    def described(parts: Parts) -> Iterator[dict[str, object]]:
        for row, (shell, *holes) in enumerate(_open_rings(parts.shapes)):
            properties = {name: column[row] for name, column in parts.columns.items()}
            yield {**properties, "vertices": shell, "holes": holes}

    images = [
        {
            "image": each.name,
            "width": each.size[0],
            "height": each.size[1],
            "polygons": list(described(each.parts)),
        }
        for each in sprites
    ]
    return orjson.dumps(images, option=orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_APPEND_NEWLINE)


def svg(sprites: Sequence[Sprite]) -> bytes:
    """Draw one group for each image, in its pixels."""
    corners, (width, height) = _arrange(sprites)
    root = ElementTree.Element(
        "svg",
        xmlns="http://www.w3.org/2000/svg",
        width=str(width),
        height=str(height),
        viewBox=f"0 0 {width} {height}",
    )
    style = {
        "fill": "#d62728",
        "fill-opacity": "0.3",
        "fill-rule": "evenodd",
        "stroke": "black",
        "stroke-width": "0.5",
    }
    for sprite, (x, y) in zip(sprites, corners, strict=True):
        group = ElementTree.SubElement(root, "g", style, transform=f"translate({x} {y})")
        ElementTree.SubElement(group, "title").text = "".join(filter(str.isprintable, sprite.name))
        for rings in _open_rings(sprite.on_image):
            path = " ".join("M" + " L".join(f"{x},{y}" for x, y in ring) + " Z" for ring in rings)
            ElementTree.SubElement(group, "path", d=path)
    return bytes(ElementTree.tostring(root, "utf-8", xml_declaration=True))


def contact_sheet(sprites: Sequence[Sprite]) -> tuple[GeoDataFrame, Array]:
    """All the outlines, and all the pictures under them."""
    corners, (width, height) = _arrange(sprites)
    sheet, shapes = np.zeros((height, width, 4), np.uint8), []
    for sprite, (x, y) in zip(sprites, corners, strict=True):
        assert sprite.picture is not None
        sheet[y : y + sprite.size[1], x : x + sprite.size[0]] = sprite.picture
        shapes.append(sprite.on_image._replace(coords=sprite.on_image.coords + np.array([x, y])))
    return Parts(concatenate(shapes), {}).to_frame(), sheet


def _open_rings(polygons: Flat) -> list[list[list[list[float]]]]:
    """Each polygon's rings, without their repeated last points."""
    points = polygons.coords.tolist()
    rings = [points[start : stop - 1] for start, stop in pairwise(polygons.ring_offsets)]
    return [rings[start:stop] for start, stop in pairwise(polygons.part_offsets)]


def _arrange(sprites: Sequence[Sprite]) -> tuple[list[tuple[int, int]], tuple[int, int]]:
    """Each image's corner when they are set in rows, and the size of the whole."""
    row_width = math.sqrt(sum(math.prod(sprite.size) for sprite in sprites))
    corners, x, y, width, height = [], 0, 0, 0, 0
    for sprite in sprites:
        if x > row_width:
            x, y = 0, height + _GAP
        corners.append((x, y))
        width, height = max(width, x + sprite.size[0]), max(height, y + sprite.size[1])
        x += sprite.size[0] + _GAP
    return corners, (width, height)
