"""How a generalized map compares with its raster. Every measure is a share, from 0 to 1."""

import numpy as np
import shapely
from rasterio.features import rasterize


def burnt(frame, like):
    """The map in the pixel coordinates of an array, back on that array's grid."""
    return rasterize(zip(frame.geometry, frame["value"], strict=True), like.shape, dtype=like.dtype)


def wrong(before, after):
    return np.mean(before != after)


def moved(before, after):
    """Half the sum of the changes in the classes' shares."""
    changes = [
        np.mean(before == each) - np.mean(after == each) for each in np.union1d(before, after)
    ]
    return np.abs(changes).sum() / 2


def spikes(geometries):
    """Vertices at which an outline has an angle under 60°."""
    points, rings = shapely.get_coordinates(shapely.get_rings(geometries), return_index=True)
    is_edge = rings[1:] == rings[:-1]
    edges, rings = np.diff(points @ [1, 1j])[is_edge], rings[1:][is_edge]
    before, starts = np.arange(len(edges)) - 1, np.flatnonzero(np.diff(rings, prepend=-1))
    before[starts] = np.append(starts[1:], len(edges)) - 1
    return np.mean(np.abs(np.angle(edges / edges[before], deg=True)) > 120)


def thin(geometries, width):
    """The boundary that an opening of this width removes, leaving it over a quarter width away."""
    opened = shapely.buffer(shapely.buffer(geometries, -width / 2), 0.75 * width)
    lost = shapely.difference(shapely.boundary(geometries), opened)
    return shapely.length(lost).sum() / shapely.length(geometries).sum()
