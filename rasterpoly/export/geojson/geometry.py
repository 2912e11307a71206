"""Geometries as JSON: flattened, brought to longitude and latitude, rounded and wound."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
import shapely

from rasterpoly.adapters import geometries as kinds
from rasterpoly.adapters.geometries import layout_of, offsets_of, point_coordinates
from rasterpoly.export.geojson.antimeridian import bring_onto_map, cut_part
from rasterpoly.export.geojson.coordinates import Shapes, encode_shapes
from rasterpoly.export.geojson.lonlat import Projection
from rasterpoly.export.geojson.texts import (
    Texts,
    from_list,
    replace_rows,
)
from rasterpoly.jit import Array, kernel
from rasterpoly.pipeline.place import reverse_ring


@dataclass(frozen=True)
class Style:
    projection: Projection | None = None
    right_handed: bool = False
    precision: int | None = None


def geometry_texts(geometries: Array, style: Style) -> Texts:
    """Flat geometries are written in bulk; the rest are set aside, written, and put back."""
    kind, has_z = shapely.get_type_id(geometries), shapely.get_coordinate_dimension(geometries) > 2
    if has_z.any() and shapely.has_m(geometries).any():
        raise ValueError("GeoJSON cannot hold M values; drop them first")
    nested = kind == kinds.COLLECTION
    in_3d = has_z & ~nested
    set_aside = nested | (in_3d & ~in_3d.all())
    if set_aside.any():
        texts = geometry_texts(np.where(set_aside, np.array(None), geometries), style)
        members = [geometry_texts(shapely.get_parts(each), style) for each in geometries[nested]]
        texts = replace_rows(texts, nested, from_list([_collection(each) for each in members]))
        return replace_rows(texts, in_3d, geometry_texts(geometries[in_3d], style))

    shapes = _flatten(geometries, kind, bool(has_z.any()))
    cut: dict[int, Any] = {}
    if style.projection is not None:
        shapes, cut = _to_lonlat(shapes, style.projection)
    if style.precision is not None:
        shapes = shapes._replace(points=shapes.points.round(style.precision))
        _check_rounding(shapes, geometries, list(cut), style.precision)
    if style.right_handed:
        _wind_rings(shapes)
    texts = encode_shapes(shapes)
    if cut:
        pieces = geometry_texts(
            np.array(list(cut.values()), object), replace(style, projection=None)
        )
        texts = replace_rows(texts, np.array(list(cut)), pieces)
    return texts


def _collection(members: Texts) -> bytes:
    listed = b",".join(map(members.text, range(len(members.starts))))
    return b'{"type":"GeometryCollection","geometries":[%s]}' % listed


def _flatten(geometries: Array, kind: Array, in_3d: bool) -> Shapes:
    if not in_3d and not kind.any():  # all points
        points = np.column_stack(point_coordinates(geometries) or ())
        if np.isfinite(points).all():
            one_each = np.arange(len(points) + 1)
            return Shapes(kind, one_each, one_each, one_each, points)
    points = shapely.get_coordinates(geometries, include_z=in_3d)
    if not np.isfinite(points).all():
        raise ValueError("a geometry has NaN or infinite coordinates, which JSON cannot hold")
    layout = layout_of(geometries)
    return Shapes(
        kind,
        offsets_of(layout.sizes),
        offsets_of(layout.part_sizes),
        offsets_of(layout.path_sizes),
        points,
    )


def _to_lonlat(shapes: Shapes, projection: Projection) -> tuple[Shapes, dict[int, Any]]:
    """The shapes in degrees, and by row, a replacement for each that had to be cut."""
    degrees, source, path_offsets = projection.apply(shapes.points, shapes.path_offsets)
    shapes = shapes._replace(points=degrees, path_offsets=path_offsets)
    awkward = bring_onto_map(degrees, path_offsets, shapes.part_offsets, projection.wraps)
    cut = {}
    for row in np.unique(np.searchsorted(shapes.offsets, np.flatnonzero(awkward), "right") - 1):
        is_area = shapes.kinds[row] in (kinds.POLYGON, kinds.MULTIPOLYGON)
        pieces = []
        for first, stop in pairwise(
            shapes.part_offsets[shapes.offsets[row] : shapes.offsets[row + 1] + 1]
        ):
            spans = list(pairwise(path_offsets[first : stop + 1]))
            senses = [_is_anticlockwise(source, *span) for span in spans] if is_area else None
            pieces += (
                cut_part([degrees[slice(*span)] for span in spans], senses, projection.wraps)
                if spans
                else []
            )
        if is_area:  # parts that lay at the two ends of the map may now share a border
            pieces = list(shapely.get_parts(shapely.union_all(pieces)))
        is_single = len(pieces) == 1 and shapes.kinds[row] <= kinds.POLYGON
        several = {
            "Point": shapely.MultiPoint,
            "LineString": shapely.MultiLineString,
            "Polygon": shapely.MultiPolygon,
        }
        cut[int(row)] = pieces[0] if is_single else several[pieces[0].geom_type](pieces)
    return shapes, cut


def _check_rounding(shapes: Shapes, geometries: Array, skipped: list[int], precision: int) -> None:
    is_area = (shapes.kinds == kinds.POLYGON) | (shapes.kinds == kinds.MULTIPOLYGON)
    is_area[skipped] = False
    if not is_area.any():
        return
    path_row = np.repeat(
        np.repeat(np.arange(len(is_area)), np.diff(shapes.offsets)), np.diff(shapes.part_offsets)
    )
    part_sizes = np.diff(shapes.part_offsets)[np.repeat(is_area, np.diff(shapes.offsets))]
    path_sizes = np.diff(shapes.path_offsets)
    offsets = path_sizes[is_area[path_row]], part_sizes, np.diff(shapes.offsets)[is_area]
    points = shapes.points[np.repeat(is_area[path_row], path_sizes)]
    rounded = shapely.from_ragged_array(
        shapely.GeometryType.MULTIPOLYGON, points, tuple(map(offsets_of, offsets))
    )
    spoilt = geometries[is_area][~shapely.is_valid(rounded)]
    spoilt = spoilt[shapely.is_valid(spoilt)]
    if len(spoilt):
        raise ValueError(
            f"precision={precision} is too coarse: the polygon with bounds {spoilt[0].bounds} "
            "would vanish or turn invalid; keep more decimals"
        )


@kernel
def _is_anticlockwise(points: Array, start: int, stop: int) -> bool:
    x0, y0 = points[start, 0], points[start, 1]
    area = 0.0
    for index in range(start + 1, stop - 1):
        area += (points[index, 0] - x0) * (points[index + 1, 1] - y0)
        area -= (points[index + 1, 0] - x0) * (points[index, 1] - y0)
    return area > 0


@kernel
def _wind_rings(shapes: Shapes) -> None:
    """RFC 7946, section 3.1.6: shells run anticlockwise and holes clockwise."""
    points = shapes.points
    for row in range(len(shapes.kinds)):
        if shapes.kinds[row] != kinds.POLYGON and shapes.kinds[row] != kinds.MULTIPOLYGON:
            continue
        for part in range(shapes.offsets[row], shapes.offsets[row + 1]):
            for ring in range(shapes.part_offsets[part], shapes.part_offsets[part + 1]):
                start, stop = shapes.path_offsets[ring], shapes.path_offsets[ring + 1]
                if _is_anticlockwise(points, start, stop) != (ring == shapes.part_offsets[part]):
                    reverse_ring(points, start, stop)
