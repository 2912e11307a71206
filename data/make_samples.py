"""Make the samples in this folder: python data/make_samples.py. All of them are invented."""

import json
from pathlib import Path

import numpy as np
import pyproj
import rasterio
import xarray
from affine import Affine
from PIL import Image, ImageDraw
from rasterio.features import rasterize
from scipy import ndimage
from shapely import box
from shapely.affinity import rotate

HERE = Path(__file__).parent
TRANSFORM, CRS = Affine(30, 0, 330_000, 0, -30, 4_130_000), "EPSG:32612"
HEIGHT, WIDTH = 200, 300
WATER, GRASS, CROPS, FOREST, ROCK = range(1, 6)
NAMES = "", "Water", "Grass", "Crops", "Forest", "Rock"
COLOURS = {
    0: (0, 0, 0, 0),
    WATER: (86, 140, 200, 255),
    GRASS: (186, 214, 130, 255),
    CROPS: (232, 205, 120, 255),
    FOREST: (58, 124, 76, 255),
    ROCK: (176, 168, 160, 255),
}


def landcover(rng):
    def hills(sigma):
        return noise(rng, (HEIGHT, WIDTH), sigma)

    height = hills(16) + 0.3 * hills(4) + 0.08 * hills(1)
    classes = np.choose(np.digitize(height, [-1, 0.2, 1.4]), [WATER, GRASS, FOREST, ROCK])
    classes[(classes == GRASS) & (hills(6) > 0.5)] = CROPS
    classes[hills(8) > 2.5] = 0  # clouds
    profile = {"transform": TRANSFORM, "crs": CRS, "nodata": 0, "compress": "deflate"}
    with rasterio.open(
        HERE / "landcover.tif", "w", "GTiff", WIDTH, HEIGHT, 1, dtype="uint8", **profile
    ) as dataset:
        dataset.write(classes.astype("uint8"), 1)
        dataset.write_colormap(1, COLOURS)


def save(name, pixels, transform=TRANSFORM, **profile):
    height, width = pixels.shape
    profile |= {"transform": transform, "crs": CRS, "dtype": pixels.dtype, "compress": "deflate"}
    with rasterio.open(HERE / name, "w", "GTiff", width, height, 1, **profile) as dataset:
        dataset.write(pixels, 1)


def save_classes(name, classes, transform=TRANSFORM):
    """With the names and colours of the land cover."""
    (HERE / name).parent.mkdir(exist_ok=True)
    save(name, classes, transform, nodata=0)
    with rasterio.open(HERE / name, "r+") as dataset:
        dataset.write_colormap(1, COLOURS)
    names = "".join(f"<Category>{each}</Category>" for each in NAMES)
    band = f'<PAMRasterBand band="1"><CategoryNames>{names}</CategoryNames></PAMRasterBand>'
    (HERE / f"{name}.aux.xml").write_text(f"<PAMDataset>{band}</PAMDataset>\n")


def noise(rng, shape, sigma):
    field = ndimage.gaussian_filter(rng.normal(size=shape), sigma)
    return field / field.std()


def scores_and_dates(rng):
    """A model's scores for a part of the land cover, and that part before and after ten years."""
    with rasterio.open(HERE / "landcover.tif") as dataset:
        before = dataset.read(1)[:100, :150]
    seen = np.stack([before[40:, :90] == value for value in range(WATER, ROCK + 1)])
    logits = 4 * ndimage.gaussian_filter(seen.astype(float), (0, 1.5, 1.5))
    odds = np.exp(logits + 0.9 * noise(rng, seen.shape, (0, 2.5, 2.5)))
    profile = {"transform": TRANSFORM, "crs": CRS, "dtype": "uint8", "compress": "deflate"}
    with rasterio.open(HERE / "scores.tif", "w", "GTiff", 90, 60, 5, **profile) as dataset:
        dataset.write((250 * odds / odds.sum(axis=0)).round().astype("uint8"))
        dataset.descriptions, dataset.scales = NAMES[1:], [0.004] * 5

    after, pressure = before.copy(), noise(rng, before.shape, 6)
    after[(before == FOREST) & (pressure > 0.7)] = GRASS
    after[np.isin(before, (FOREST, GRASS)) & (pressure > 1.3)] = CROPS
    after[(before == GRASS) & (pressure < -1)] = FOREST
    save_classes("dates/2016.tif", before)
    save_classes("dates/2026.tif", after)


def tiles_and_park():
    """The land-cover map in four pieces with named classes, and an area in degrees."""
    with rasterio.open(HERE / "landcover.tif") as dataset:
        classes = dataset.read(1)
    a, b, c, d, e, f = TRANSFORM[:6]
    for name, (top, left) in {
        "nw": (0, 0),
        "ne": (0, 150),
        "sw": (100, 0),
        "se": (100, 150),
    }.items():
        path, moved = f"tiles/{name}.tif", Affine(a, b, c + a * left, d, e, f + e * top)
        save_classes(path, classes[top : top + 100, left : left + 150], moved)
    ring = [
        [-112.9, 37.262],
        [-112.85, 37.256],
        [-112.828, 37.28],
        [-112.86, 37.298],
        [-112.895, 37.29],
    ]
    park = {"type": "Polygon", "coordinates": [[*ring, ring[0]]]}
    (HERE / "park.geojson").write_text(json.dumps(park) + "\n")


def surfaces(rng):
    """Heights, a flood that rises on them, a model's buildings, and a scene with a collar."""

    heights = 1500 + 90 * noise(rng, (60, 90), 8) + 6 * noise(rng, (60, 90), 2)
    save("heights.tif", heights.astype("int16"))
    levels = np.quantile(heights, [0.08, 0.25, 0.5])
    depths = (np.clip(levels[:, None, None] - heights, 0, None) / 40).astype("float32")
    coords = {
        "time": np.array(["2026-04-01", "2026-04-05", "2026-04-09"], "M8[ns]"),
        "lat": ("lat", 37.3 - 0.0003 * np.arange(60), {"units": "degrees_north"}),
        "lon": ("lon", -112.9 + 0.0004 * np.arange(90), {"units": "degrees_east"}),
    }
    packed = {"dtype": "int16", "scale_factor": 0.01, "_FillValue": -1, "zlib": True}
    variables = {"depth": (tuple(coords), depths), "speed": (tuple(coords), depths / 4)}
    xarray.Dataset(variables, coords).to_netcdf(
        HERE / "flood.nc", encoding=dict.fromkeys(variables, packed)
    )

    houses = [
        rotate(box(x, y, x + 30, y + 20) - box(x + cut, y + 11, x + 30, y + 20), angle)
        for x, y, cut, angle in [
            (8, 10, 17, 12),
            (52, 8, 30, -7),
            (94, 14, 14, 25),
            (14, 54, 30, 4),
            (66, 52, 18, -16),
        ]
    ]
    chance = ndimage.gaussian_filter(rasterize(houses, (90, 135)).astype(float), 1.2)
    chance = (chance + 0.07 * noise(rng, chance.shape, 2)).clip(0, 1).round(2)
    save("buildings.tif", chance.astype("float32"), Affine(0.5, 0, 330_000, 0, -0.5, 4_130_000))

    is_seen = rasterize([rotate(box(25, 18, 125, 102), 13)], (120, 150)).astype(bool)
    is_seen &= noise(rng, is_seen.shape, 1.5) < 2.4  # pixels that the sensor lost
    save(
        "scene.tif",
        (is_seen * (12 + 3 * noise(rng, is_seen.shape, 4)).clip(1).round()).astype("uint8"),
        nodata=0,
    )


def cells(rng):
    """A label image of cells that touch, and the picture that it belongs to."""
    centres, (ys, xs) = rng.uniform((8, 8), (88, 136), (22, 2)), np.ogrid[:96, :144]
    reach = np.stack([np.hypot(ys - y, xs - x) / rng.uniform(6, 11) for y, x in centres])
    labels = np.where(reach.min(axis=0) < 1, reach.argmin(axis=0) + 1, 0)
    brightness = ndimage.gaussian_filter(np.append(10, rng.uniform(70, 240, 22))[labels], 1)
    for folder, pixels in (("masks", labels), ("images", brightness)):
        (HERE / "cells" / folder).mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels.astype("uint8")).save(HERE / "cells" / folder / "slide.png")


def points(rng):
    xs = TRANSFORM.c + TRANSFORM.a * WIDTH * rng.random(200)
    ys = TRANSFORM.f + TRANSFORM.e * HEIGHT * rng.random(200)
    degrees = zip(
        *pyproj.Transformer.from_crs(CRS, 4326, always_xy=True).transform(xs, ys), strict=True
    )
    rows = [f"{site:04},{lon:.6f},{lat:.6f}\n" for site, (lon, lat) in enumerate(degrees, 1)]
    (HERE / "points.csv").write_text("site,lon,lat\n" + "".join(rows))


def sprite():
    """A teapot, drawn large and scaled down for soft edges."""
    image = Image.new("RGBA", (512, 512))
    draw, glaze = ImageDraw.Draw(image), (70, 130, 180, 255)
    draw.ellipse((340, 190, 500, 380), outline=glaze, width=30)
    draw.polygon([(130, 380), (20, 190), (60, 175), (150, 270)], glaze)
    draw.ellipse((100, 160, 400, 440), glaze)
    draw.rectangle((170, 410, 330, 450), glaze)
    draw.ellipse((222, 112, 278, 170), (240, 200, 90, 255))
    image.resize((128, 128), Image.Resampling.BOX).save(HERE / "sprite.png")


if __name__ == "__main__":
    generator = np.random.default_rng(4)
    landcover(generator)
    points(generator)
    sprite()
    tiles_and_park()
    surfaces(generator)
    cells(generator)
    scores_and_dates(generator)
