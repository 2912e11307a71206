"""True shapes, their masks, and how far an outline is from the truth."""

from typing import NamedTuple

import geopandas
import numpy as np
import shapely
from affine import Affine
from rasterio import features
from scipy import ndimage

_MARGIN, _LEAST_PIXELS, _MOST_SIDE = 8, 100, 600


class Case(NamedTuple):
    truth: shapely.Polygon  # in the mask's pixels
    mask: np.ndarray


def burnt(polygons, pixel=1.0, most=400, model_like=False):
    """Each polygon of 100 pixels or more, burnt by pixel centres at a random offset."""
    rng, cases = np.random.default_rng(0), []
    for polygon in rng.permutation(shapely.get_parts(polygons)):
        west, south, east, north = np.divide(polygon.bounds, pixel)
        if polygon.area < _LEAST_PIXELS * pixel**2 or max(east - west, north - south) > _MOST_SIDE:
            continue
        shift = _MARGIN + rng.random(2) - (west, south)
        truth = shapely.transform(polygon, lambda xy, shift=shift: xy / pixel + shift)
        shape = int(north - south) + 2 * _MARGIN + 2, int(east - west) + 2 * _MARGIN + 2
        mask = (
            _like_a_model(truth, shape, rng) if model_like else features.rasterize([truth], shape)
        )
        cases.append(Case(truth, mask > 0))
        if len(cases) == most:
            break
    return cases


def _like_a_model(truth, shape, rng):
    """Coverage blurred by 1.5 pixels, plus noise of length 2.5 and deviation 0.08, cut at 0.5."""
    fine = features.rasterize([truth], np.multiply(shape, 4), transform=Affine.scale(0.25))
    coverage = fine.reshape(shape[0], 4, shape[1], 4).mean(axis=(1, 3))
    noise = ndimage.gaussian_filter(rng.normal(size=shape), 2.5)
    return ndimage.gaussian_filter(coverage, 1.5) + 0.08 * noise / noise.std() > 0.5


def smooth_blobs(count):
    """Of radius 5 to 40, with a few gentle lobes."""
    rng, angles = np.random.default_rng(0), np.linspace(0, 2 * np.pi, 720, endpoint=False)
    blobs = []
    for radius in np.exp(rng.uniform(np.log(5), np.log(40), count)):
        waves = [
            rng.normal(0, 0.25 / k) * np.cos(k * angles + rng.uniform(0, 7)) for k in range(2, 6)
        ]
        outline = radius * np.exp(np.sum(waves, axis=0)) * np.exp(1j * angles)
        blobs.append(shapely.Polygon(np.column_stack([outline.real, outline.imag])))
    return blobs


def made_up_houses(count):
    """Rectangles and L shapes at any angle."""
    rng, houses = np.random.default_rng(0), []
    for width, depth, notch in rng.uniform((16, 14, 0), (45, 28, 1), (count, 3)):
        house = shapely.box(0, 0, width, depth)
        house -= shapely.box(0, 0, 0.4 * width, 0.45 * depth) if notch > 0.5 else shapely.Polygon()
        houses.append(shapely.affinity.rotate(house, rng.uniform(0, 360)))
    return houses


def read_polygons(path):
    read = geopandas.read_parquet if path.suffix == ".parquet" else geopandas.read_file
    polygons = read(path).geometry.to_numpy()
    return polygons[shapely.is_valid(polygons)]


def error_of(outlines, cases):
    """The boundary's mean displacement in pixels: the area that differs, over the perimeter."""
    truths = [case.truth for case in cases]
    differences = shapely.symmetric_difference(
        shapely.make_valid(outlines, method="structure"), truths
    )
    return shapely.area(differences).sum() / shapely.length(truths).sum()


def mean_vertices(outlines):
    rings = shapely.get_rings(shapely.get_parts(outlines))
    return (shapely.get_num_coordinates(rings).sum() - len(rings)) / len(outlines)


def share_of_square_corners(outlines, cases, within=2.5):
    """Of the true corners within 2° of square, those near one of ours that is within 0.01°."""
    found = total = 0
    for outline, case in zip(outlines, cases, strict=True):
        true, ours = _square_corners(case.truth, 2), _square_corners(outline, 0.01)
        total += len(true)
        found += (np.abs(true[:, None] - ours).min(axis=1, initial=np.inf) <= within).sum()
    return found / total


def _square_corners(polygon, degrees):
    corners = [np.empty(0, complex)]
    for ring in shapely.get_rings(shapely.get_parts(polygon)):
        points = (shapely.get_coordinates(ring) @ (1, 1j))[:-1]
        turns = np.angle(
            (np.roll(points, -1) - points) * np.conj(points - np.roll(points, 1)), True
        )
        corners.append(points[np.abs(np.abs(turns) - 90) <= degrees])
    return np.concatenate(corners)
