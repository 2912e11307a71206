"""Make the samples in this folder: python data/make_samples.py. All of them are invented."""

from pathlib import Path

import numpy as np
import pyproj
import rasterio
from affine import Affine
from PIL import Image, ImageDraw
from scipy import ndimage

HERE = Path(__file__).parent
TRANSFORM, CRS = Affine(30, 0, 330_000, 0, -30, 4_130_000), "EPSG:32612"
HEIGHT, WIDTH = 200, 300
WATER, GRASS, CROPS, FOREST, ROCK = range(1, 6)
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
        field = ndimage.gaussian_filter(rng.normal(size=(HEIGHT, WIDTH)), sigma)
        return field / field.std()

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
