"""Which way rings run."""

from rasterpoly.core import flat as kinds
from rasterpoly.core.flat import Flat, signed_area
from rasterpoly.core.jit import Array, helper, kernel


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
                if (signed_area(points, start, stop) > 0) != (ring == shapes.part_offsets[part]):
                    reverse_ring(points, start, stop)


@helper
def reverse_ring(coords: Array, start: int, stop: int) -> None:
    """Reverse a closed ring in place."""
    for step in range(1, (stop - start) // 2):
        for axis in range(coords.shape[1]):
            one, other = coords[start + step, axis], coords[stop - 1 - step, axis]
            coords[start + step, axis], coords[stop - 1 - step, axis] = other, one
