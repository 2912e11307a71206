"""A picture of polygons or joined points, over their raster."""

import math
from itertools import count, takewhile
from typing import Any

import numpy as np
import pandas as pd
import shapely
from geopandas import GeoDataFrame
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize, is_color_like, to_rgba
from matplotlib.figure import Figure
from matplotlib.patches import Patch, PathPatch
from matplotlib.path import Path

from rasterpoly.adapters.polygons.reader import holds_polygons, read_polygons
from rasterpoly.adapters.rasters.sources import open_bands
from rasterpoly.adapters.rasters.sources.bands import Bands
from rasterpoly.core import flat as kinds
from rasterpoly.core.geometries import as_geometries, flatten
from rasterpoly.core.jit import Array
from rasterpoly.core.options import PathLike
from rasterpoly.core.signatures import public
from rasterpoly.export.backdrop import draw_raster, own_classes
from rasterpoly.export.collisions import check_apart
from rasterpoly.export.formats import PICTURE_SUFFIXES
from rasterpoly.export.frames import checked_frame
from rasterpoly.export.staging import check_target, staged
from rasterpoly.export.to_crs import reprojected_frame

_LEGEND_ROWS = 20
_VERTICES_PER_PATH = 50_000  # Agg refuses a path that covers too many cells
_NO_CLASS = to_rgba("0.55")


@public()
def preview(
    frame: GeoDataFrame,
    path: PathLike | None = None,
    *,
    source: Any = None,
    overwrite: bool = False,
) -> Figure:
    """Draw a frame, coloured by its `value` column or by the polygon that each point joined.

    Parameters
    ----------
    frame
        A GeoDataFrame or GeoSeries.
    path
        Where to save the picture too: a .png, .jpg, .svg or .pdf file.
    source
        What goes underneath: polygons in any form, or any raster that `vectorize` takes. A
        raster's names and colours are used, unless the frame has the columns `name` and `color`.
    overwrite
        Replace a file that exists.

    Returns
    -------
    matplotlib.figure.Figure
    """
    frame = checked_frame(frame)
    if path is not None:
        check_apart([path], [source])
        check_target(path, PICTURE_SUFFIXES, overwrite)
    figure = Figure(figsize=(10, 8), dpi=140)
    axes = figure.add_subplot(aspect="equal")
    axes.ticklabel_format(style="plain", useOffset=False)
    axes.tick_params(labelsize=8)
    bands, y_runs_down = None, frame.crs is None and source is None
    if source is not None and holds_polygons(source):
        source = read_polygons(source, option=None)
        outlines = reprojected_frame(source, frame.crs, near=frame.total_bounds)
        _draw(axes, as_geometries(outlines), to_rgba("0.93"), 0.3)
    elif source is not None:
        bands = open_bands(source, assumed_crs=frame.crs)
        frame = reprojected_frame(frame, bands.crs)
        draw_raster(axes, bands, frame.total_bounds if len(frame) else np.full(4, np.nan))
        y_runs_down = bands.transform is None

    geometries = as_geometries(frame)
    vertices = shapely.get_num_coordinates(geometries).sum()
    codes, colours = _classes(figure, axes, frame, bands)
    has_own_colours = "color" in frame or (bands is not None and bands.palette is not None)
    opacity = 1.0 if has_own_colours else 0.85 if bands is None else 0.45
    for code, rows in pd.Series(codes).groupby(codes).indices.items():
        red, green, blue, _ = colours[code] if code >= 0 else _NO_CLASS
        _draw(
            axes,
            geometries[rows],
            (red, green, blue, opacity),
            min(1.0, 60 / math.sqrt(vertices + 1)),
            len(frame),
        )
    axes.autoscale_view()
    axes.set_ylim(*sorted(axes.get_ylim(), reverse=y_runs_down))
    if path is not None:
        with staged(path, overwrite) as temporary:
            figure.savefig(temporary, bbox_inches="tight")
    return figure


def _classes(
    figure: Figure, axes: Any, frame: GeoDataFrame, bands: Bands | None
) -> tuple[Array, Array]:
    """Each row's class (−1 for none) and each class's colour; adds the legend."""
    if "value" not in frame and {"value_1", "value_2"} <= set(frame.columns):
        frame, bands = _by_combination(frame), None
    name = next(
        (name for name in ("value", "points", "index_right", "frame") if name in frame), None
    )
    if name is None:
        return np.zeros(len(frame), int), np.array([to_rgba("tab:red")])
    codes, values = pd.factorize(
        frame[name].astype("float32") if frame[name].dtype == "float16" else frame[name], sort=True
    )
    numeric = pd.api.types.is_numeric_dtype(values) and len(values) > 0
    numbers = np.asarray(values, float) if numeric else np.empty(0)
    names, known = _legend(frame, codes, values, bands) if name == "value" else ({}, {})
    if known:
        colours = np.array([to_rgba(known.get(code, _NO_CLASS)) for code in range(len(values))])
    elif numeric and (name == "points" or (name == "value" and len(values) > 2 * _LEGEND_ROWS)):
        finite = numbers[np.isfinite(numbers)]
        scale = ScalarMappable(Normalize(finite.min(), finite.max()), "viridis")
        figure.colorbar(scale, ax=axes, label=name, shrink=0.6)
        shades = np.clip(np.asarray(scale.norm(numbers)) * 255, 0, 255).astype(int)
        return np.where(codes < 0, -1, shades[codes]), colormaps["viridis"](np.arange(256))
    elif names and "lower" in frame:
        colours = colormaps["viridis"](np.linspace(0, 1, len(values)))
    else:
        colours = colormaps["tab20"](
            (2 * np.arange(len(values)) + np.arange(len(values)) // 10) % 20
        )
    weights = frame["pixels"].to_numpy(float, na_value=0)[codes >= 0] if "pixels" in frame else None
    commonest = np.sort(
        np.argsort(-np.bincount(codes[codes >= 0], weights, len(values)))[:_LEGEND_ROWS]
    )
    handles = [
        Patch(
            facecolor=colours[code][:3],
            edgecolor="0.3",
            label=names.get(code, str(values[code]).removesuffix(".0")),
        )
        for code in commonest
    ]
    if (codes < 0).any():
        handles.append(Patch(facecolor=_NO_CLASS, label="none"))
    name = "class" if names else name
    title = name if len(values) <= _LEGEND_ROWS else f"{name}\n({_LEGEND_ROWS} of {len(values):,})"
    legend = axes.legend(
        handles,
        [each.get_label() for each in handles],
        title=title,
        loc="upper left",
        bbox_to_anchor=(1.01, 1),
        fontsize=8,
    )
    for text in legend.get_texts():
        text.set_parse_math(False)  # a $ in a name is a dollar sign
    return codes, colours


def _by_combination(frame: GeoDataFrame) -> GeoDataFrame:
    """The rows of `band="combine"`, with one `value` such as "Forest → Crops"."""
    texts = []
    for number in takewhile(lambda each: f"value_{each}" in frame, count(1)):
        own = frame[f"value_{number}"].astype(str).str.removesuffix(".0")
        texts.append(frame[name].fillna(own) if (name := f"name_{number}") in frame else own)
    return frame.assign(value=texts[0].str.cat(texts[1:], sep=" → "))


def _legend(
    frame: GeoDataFrame, codes: Array, values: pd.Index, bands: Bands | None
) -> tuple[dict[int, str], dict[int, str]]:
    """The classes' names and colours by their codes: the frame's own, or else the raster's."""
    names, colours = (
        ({}, {}) if bands is None else own_classes(bands, values.to_numpy(), "band" in frame)
    )
    own = {
        column: frame[column].groupby(codes).first().dropna().drop(-1, errors="ignore").to_dict()
        for column in ("name", "color", "lower", "upper")
        if column in frame and (frame[column].groupby(codes).nunique() <= 1).all()
    }
    if "lower" in own and "upper" in own and frame["lower"].dtype == frame["upper"].dtype == float:
        names = {code: f"under {edge:g}" for code, edge in own["upper"].items()}
        for code, edge in own["lower"].items():
            upper = own["upper"].get(code)
            names[code] = f"from {edge:g}" if upper is None else f"{edge:g} to {upper:g}"
    if own.get("color") and all(map(is_color_like, own["color"].values())):
        colours = own["color"]
    return {code: str(name) for code, name in (own.get("name") or names).items()}, colours


def _draw(axes: Any, geometries: Array, colour: Any, line_width: float, rows: int = 1) -> None:
    while (nested := shapely.get_type_id(geometries) == kinds.COLLECTION).any():
        geometries = np.concatenate([geometries[~nested], shapely.get_parts(geometries[nested])])
    dimensions = shapely.get_dimensions(geometries)
    if (dimensions == 0).any():
        size = min(5, max(0.6, 200 / math.sqrt(rows)))
        axes.plot(
            *shapely.get_coordinates(geometries[dimensions == 0]).T,
            "o",
            color=colour[:3],
            ms=size,
            mew=0.3 * (size > 2),
            mec="k",
        )
    for dimension, style in (
        (1, {"fill": False, "ec": colour}),
        (2, {"fc": colour, "ec": "k", "lw": line_width}),
    ):
        chosen = shapely.orient_polygons(geometries[dimensions == dimension])
        shares = np.cumsum(shapely.get_num_coordinates(chosen)) // _VERTICES_PER_PATH
        for share in np.split(chosen, np.flatnonzero(np.diff(shares)) + 1):
            points = shapely.get_coordinates(share)
            if len(points):
                moves = np.full(len(points), Path.LINETO)
                moves[flatten(share).ring_offsets[:-1]] = Path.MOVETO
                axes.add_artist(
                    PathPatch(Path(points, moves), snap=False, in_layout=False, **style)
                )
                axes.update_datalim([points.min(axis=0), points.max(axis=0)])
