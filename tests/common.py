"""Rasters that every test can use."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest
import rasterio
from affine import Affine
from scipy import ndimage

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared" / "data"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="../shared/data is absent")
REAL_RASTERS = sorted([*SHARED.glob("landcover/*.tif"), *SHARED.glob("masks/*.tif")])
UTM = Affine(30, 0, 500_000, 0, -30, 4_100_000)


def stem(path):
    """A test's id. With no real files, pytest passes a placeholder."""
    return getattr(path, "stem", None)


def seeds(count):
    """RASTERPOLY_CAMPAIGN=50 runs fifty times as many."""
    return range(count * int(os.environ.get("RASTERPOLY_CAMPAIGN", "1")))


def drawn(text, dtype="uint8"):
    """A raster from rows of numbers, with / between the rows."""
    return np.array([row.split() for row in text.split("/")]).astype(dtype)


def blobs(rng, shape, classes=2, sigma=3.0):
    field = ndimage.gaussian_filter(rng.normal(size=shape), sigma)
    return np.digitize(field, np.quantile(field, np.linspace(0, 1, classes + 1)[1:-1])).astype("u1")


def nested_rings(depth):
    steps = np.abs(np.arange(-depth, depth + 1))
    return (np.maximum.outer(steps, steps) % 2).astype("u1")


def spiral(turns):
    """A path one pixel wide that winds to the middle."""
    pixels = 1 - nested_rings(2 * turns)
    for ring in range(0, 2 * turns - 1, 2):
        pixels[ring + 1, ring], pixels[ring + 2, ring + 1] = 0, 1
    return pixels


def channels(rng, shape):
    """Random walks one pixel wide."""
    pixels = np.zeros(shape, "u1")
    for value in rng.integers(1, 4, 4):
        moves = np.array([(0, 1), (1, 0), (0, -1), (-1, 0)])[rng.integers(0, 4, sum(shape))]
        path = np.cumsum(np.repeat(moves, rng.integers(1, 5, len(moves)), axis=0), axis=0)
        pixels[tuple(((path + rng.integers(0, 99, 2)) % shape).T)] = value
    return pixels


def random_raster(rng, largest=40):
    shape = tuple(rng.integers(1, largest, 2))
    kind = rng.integers(6)
    if kind == 0:
        return rng.integers(0, rng.integers(2, 6), shape).astype("u1")
    if kind == 1:
        return channels(rng, shape)
    if kind == 2:
        pixels = spiral(rng.integers(1, largest // 4))
    elif kind == 3:
        pixels = np.full(shape, rng.integers(2), "u1")
    else:
        pixels = blobs(rng, shape, rng.integers(2, 5), rng.uniform(0.7, 4))
    specks = rng.random(pixels.shape) < rng.choice([0, 0.01, 0.05, 0.3])
    return np.where(specks, rng.integers(0, 3, pixels.shape), pixels).astype("u1")


def save_raster(path, pixels, **profile):
    layers = pixels[None] if pixels.ndim == 2 else pixels
    count, height, width = layers.shape
    profile = {"driver": "GTiff", "transform": UTM, "crs": "EPSG:32612", **profile}
    with rasterio.open(
        path, "w", count=count, height=height, width=width, dtype=layers.dtype, **profile
    ) as dataset:
        dataset.write(layers)
    return path


def run_python(code, **options):
    """What a script prints, in a process of its own."""
    done = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(code)],
        capture_output=True,
        text=True,
        timeout=300,
        **options,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout
