"""Which way rings run."""

from rasterpoly import flat as kinds
from rasterpoly.flat import Flat
from rasterpoly.jit import Array, kernel
from rasterpoly.pipeline.place import reverse_ring


@kernel
def is_anticlockwise(points: Array, start: int, stop: int) -> bool:
    x0, y0 = points[start, 0], points[start, 1]
    area = 0.0
    for index in range(start + 1, stop - 1):
        area += (points[index, 0] - x0) * (points[index + 1, 1] - y0)
        area -= (points[index + 1, 0] - x0) * (points[index, 1] - y0)
    return area > 0


@kernel
def wind_rings(shapes: Flat) -> None:
    """RFC 7946, section 3.1.6: shells run anticlockwise and holes clockwise."""
    points = shapes.coords
    for row in range(len(shapes.kinds)):
        if shapes.kinds[row] != kinds.POLYGON and shapes.kinds[row] != kinds.MULTIPOLYGON:
            continue
        for part in range(shapes.row_offsets[row], shapes.row_offsets[row + 1]):
            for ring in range(shapes.part_offsets[part], shapes.part_offsets[part + 1]):
                start, stop = shapes.ring_offsets[ring], shapes.ring_offsets[ring + 1]
                if is_anticlockwise(points, start, stop) != (ring == shapes.part_offsets[part]):
                    reverse_ring(points, start, stop)
