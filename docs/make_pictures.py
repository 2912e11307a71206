"""Draw the manual's pictures from the samples: python docs/make_pictures.py."""

import re
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import geopandas
import numpy as np
import pandas as pd
import rasterio
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from PIL import Image
from rasterio.features import rasterize
from scipy import ndimage
from shapely import Point, Polygon, box
from shapely.affinity import rotate, scale

import rasterpoly

PICTURES, DATA = (
    Path(__file__).absolute().parent.parent / each for each in ("docs/pictures", "data")
)
LANDCOVER, SPRITE = DATA / "landcover.tif", DATA / "sprite.png"


def save(figure, name):
    for axes in figure.axes:
        axes.set(xlabel="", ylabel="")
    figure.savefig(PICTURES / name, dpi=80, bbox_inches="tight")


def label(options, frame):
    settings = ", ".join(f"{name}={value!r}" for name, value in options.items()) or "defaults"
    rings = frame.explode().boundary.explode()
    return f"{settings}\n{rings.count_coordinates().sum() - len(rings)} vertices"


def options():
    with rasterio.open(LANDCOVER) as dataset:
        pixels, colours = dataset.read(1)[60:120, 100:180], dataset.colormap(1)
    cases = [
        {},
        {"simplify": "lossless"},
        {"simplify": 1.5},
        {"min_area": 20},
        {"min_area": 20, "simplify": 1},
        {"min_area": 20, "smooth": 2},
    ]
    figure = Figure(figsize=(13, 7.5), layout="constrained")
    for axes, case in zip(figure.subplots(2, 3).flat, cases, strict=True):
        frame = rasterpoly.vectorize(pixels, **case)
        fills = [[level / 255 for level in colours[value]] for value in frame["value"]]
        frame.plot(ax=axes, color=fills, edgecolor="k", linewidth=0.7)
        axes.set(title=label(case, frame), xlim=(0, 80), ylim=(60, 0), xticks=[], yticks=[])
    save(figure, "options.png")


def shapes():
    rng, size = np.random.default_rng(3), (64, 84)

    def blurred(values, sigma):
        return ndimage.gaussian_filter(np.asarray(values, float), sigma)

    houses = [
        rotate(box(6, 8, 40, 30) - box(26, 20, 40, 30), 14),
        rotate(box(52, 8, 76, 26), -8),
        rotate(Polygon([(30, 40), (74, 40), (62, 57), (30, 57)]), 5),
    ]
    predicted = blurred(rasterize(houses, size), 1.2) + blurred(rng.normal(size=size), 2) / 2
    cells = [
        (scale(Point(x, y).buffer(radius), 1, squeeze), label)
        for label, (x, y, radius, squeeze) in enumerate(
            [
                (18, 18, 12, 0.8),
                (39, 24, 11, 1.1),
                (66, 18, 9, 1.3),
                (22, 48, 9, 1),
                (58, 48, 15, 0.6),
            ],
            1,
        )
    ]
    heights = 900 * blurred(rng.normal(size=(24, 32)), 3.5)
    jobs = [
        (predicted, {"threshold": 0.5}, {"square": 3}),
        (rasterize(cells, size), {"nodata": 0}, {"smooth": 2}),
        (heights, {"bins": range(-300, 300, 50)}, {"subpixel": True}),
    ]
    figure = Figure(figsize=(13, 7.5), layout="constrained")
    for column, (pixels, reading, shaping) in zip(figure.subplots(2, 3).T, jobs, strict=True):
        for axes, case in zip(column, ({}, shaping), strict=True):
            frame = rasterpoly.vectorize(pixels, **reading, **case)
            axes.imshow(pixels, "Greys", alpha=0.4, extent=(0, pixels.shape[1], pixels.shape[0], 0))
            frame.boundary.plot(ax=axes, color="crimson", linewidth=1.2)
            axes.set(title=label(case, frame), xticks=[], yticks=[])
    save(figure, "shapes.png")


def outlines():
    cases = [
        {},
        {"max_vertices": 24},
        {"max_vertices": 12, "enclose": True, "solid": True},
        {"max_vertices": 24},
    ]
    figure = Figure(figsize=(14, 4), layout="constrained")
    for number, (axes, case) in enumerate(zip(figure.subplots(1, 4), cases, strict=True)):
        frame = rasterpoly.outline(SPRITE, **case)
        title = label(case, frame).replace(", solid", ",\nsolid")
        if number == 3:
            frame, title = rasterpoly.convex_parts(frame), "convex_parts"
        axes.imshow(Image.open(SPRITE), extent=(0, 128, 128, 0), alpha=0.6)
        frame.boundary.plot(ax=axes, color="crimson", linewidth=1.2)
        axes.set(title=title, xlim=(-6, 138), ylim=(125, 15), xticks=[], yticks=[])
    save(figure, "outlines.png")


def run_page(name, *written):
    """What a page's Python makes as it stands, with the files among that read back."""
    made = {}
    with TemporaryDirectory() as folder, chdir(folder):
        Path("data").symlink_to(DATA)
        text = (PICTURES.parent / name).read_text("utf-8")
        for code in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
            exec(code, made)
        return made | {Path(file).stem: geopandas.read_file(file, layer=0) for file in written}


def cells():
    frame, figure = run_page("masks.md")["cells"], Figure(figsize=(7, 5))
    axes = figure.add_subplot(xticks=[], yticks=[])
    axes.imshow(Image.open(DATA / "cells/images/slide.png"), "gray", extent=(0, 144, 96, 0))
    frame.boundary.plot(ax=axes, color="crimson", linewidth=1.2)
    for point, mean in zip(frame.representative_point(), frame["mean"], strict=True):
        axes.text(point.x, point.y, f"{mean:.0f}", color="navy", ha="center", va="center", size=8)
    save(figure, "cells.png")


def recipes():
    made = run_page("recipes.md", "cover.gpkg", "web.geojson")
    for name, source in {
        "cover": DATA / "tiles",
        "web": None,
        "buildings": DATA / "buildings.tif",
        "bands": None,
        "footprint": DATA / "scene.tif",
    }.items():
        figure = rasterpoly.preview(made[name], source=source)
        figure.set_size_inches(7, 5)
        save(figure, f"{name}.png")
    figure, steps = Figure(figsize=(11, 3), layout="constrained"), made["floods"].groupby("time")
    for axes, (time, step) in zip(
        figure.subplots(1, 3, sharex=True, sharey=True), steps, strict=True
    ):
        step.plot(ax=axes, color="#568cc8")
        axes.set(title=f"{time:%Y-%m-%d}: {step['area'].sum() / 1e4:.0f} ha", xticks=[], yticks=[])
    save(figure, "floods.png")
    for_print(made["maps"])
    scores(made["classes"])
    change(made["both"], made["change"])


def panels(*titles):
    figure = Figure(figsize=(12, 4.2 if len(titles) == 2 else 3), layout="constrained")
    for axes, title in zip(figure.subplots(1, len(titles)), titles, strict=True):
        axes.set(title=title, xticks=[], yticks=[])
        axes.margins(0)
    return figure, figure.axes


def draw_named(axes, frame, names, colours):
    frame.plot(ax=axes, color=names.map(colours), edgecolor="0.25", linewidth=0.5)
    patches = [Patch(color=colours[name], label=name) for name in sorted(set(names))]
    place = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "columnspacing": 1}
    axes.legend(handles=patches, ncols=len(patches), frameon=False, fontsize=9, **place)


def class_colours():
    cover = rasterpoly.vectorize(DATA / "tiles", dissolve=True, columns=["name", "color"])
    colours = dict(zip(cover["name"], cover["color"], strict=True))
    return colours | {"Farmland": colours["Crops"]}


def for_print(maps):
    figure, all_axes = panels(*(f"1:{each:,}" for each in maps))
    for axes, frame in zip(all_axes, maps.values(), strict=True):
        frame.plot(ax=axes, color=frame["color"], edgecolor="0.25", linewidth=0.5)
    save(figure, "print.png")


def scores(frame):
    figure, (left, right) = panels("name", "confidence")
    draw_named(left, frame, frame["name"], class_colours())
    frame.plot("confidence", ax=right, cmap="viridis", edgecolor="0.25", linewidth=0.5)
    figure.colorbar(right.collections[0], shrink=0.75)
    save(figure, "scores.png")


def change(both, changed):
    figure, (first, second, third) = panels("name_1: 2016", "name_2: 2026", "change")
    draw_named(first, both, both["name_1"], class_colours())
    draw_named(second, both, both["name_2"], class_colours())
    both.plot(ax=third, color="0.94", edgecolor="0.75", linewidth=0.5)
    colours = {"Forest → Farmland": "#d6604d", "Farmland → Forest": "#4393c3"}
    draw_named(third, changed, changed["name_1"] + " → " + changed["name_2"], colours)
    save(figure, "change.png")


def previews():
    cover = rasterpoly.vectorize(LANDCOVER, min_area=10, simplify=1.5)
    save(rasterpoly.preview(cover, source=LANDCOVER), "preview.png")
    table = pd.read_csv(DATA / "points.csv")
    sites = geopandas.GeoDataFrame(
        geometry=geopandas.points_from_xy(table.lon, table.lat), crs=4326
    )
    save(
        rasterpoly.preview(rasterpoly.sjoin(sites.to_crs(cover.crs), cover, "left"), source=cover),
        "join.png",
    )


if __name__ == "__main__":
    options()
    shapes()
    outlines()
    recipes()
    cells()
    previews()
