"""A picture of polygons or joined points, over their raster."""

import math
from typing import Any

import numpy as np
import pandas as pd
import shapely
from geopandas import GeoDataFrame
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize, to_rgba
from matplotlib.figure import Figure
from matplotlib.patches import Patch, PathPatch
from matplotlib.path import Path
from matplotlib.transforms import Affine2D

from rasterpoly import flat as kinds
from rasterpoly.adapters.geometries import as_geometries, flatten
from rasterpoly.adapters.layer import choose_layer
from rasterpoly.adapters.sources import open_bands
from rasterpoly.adapters.sources.bands import Bands
from rasterpoly.export.collisions import check_apart
from rasterpoly.export.frames import checked_frame
from rasterpoly.export.staging import PathLike, check_target, staged
from rasterpoly.jit import Array

SUFFIXES = (".png", ".jpg", ".jpeg", ".svg", ".pdf")
_LEGEND_ROWS = 20
_BACKDROP_SIDE = 1600
_VERTICES_PER_PATH = 50_000  # Agg refuses a path that covers too many cells
_NO_CLASS = to_rgba("0.55")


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
        What goes underneath: any raster that `vectorize` takes, whose colour table is then used,
        or a GeoDataFrame of polygons.
    overwrite
        Replace a file that exists.

    Returns
    -------
    matplotlib.figure.Figure
    """
    frame = checked_frame(frame)
    if path is not None:
        check_apart([path], [] if isinstance(source, GeoDataFrame) else [source])
        check_target(path, SUFFIXES, overwrite)
    figure = Figure(figsize=(10, 8), dpi=140)
    axes = figure.add_subplot(aspect="equal")
    axes.ticklabel_format(style="plain", useOffset=False)
    axes.tick_params(labelsize=8)
    bands, y_runs_down = None, frame.crs is None and source is None
    if isinstance(source, GeoDataFrame):
        outlines = source.to_crs(frame.crs) if frame.crs and source.crs else source
        _draw(axes, as_geometries(outlines), to_rgba("0.93"), 0.3)
    elif source is not None:
        bands = open_bands(source, assumed_crs=frame.crs)
        frame = frame.to_crs(bands.crs) if frame.crs and bands.crs else frame
        y_runs_down = _draw_raster(axes, bands)

    geometries = as_geometries(frame)
    vertices = shapely.get_num_coordinates(geometries).sum()
    codes, colours = _classes(figure, axes, frame, None if bands is None else bands.palette)
    for code, rows in pd.Series(codes).groupby(codes).indices.items():
        red, green, blue, _ = colours[code] if code >= 0 else _NO_CLASS
        opacity = 0.85 if bands is None or bands.palette is not None else 0.45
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
        with staged(path, overwrite) as draft:
            figure.savefig(draft, bbox_inches="tight")
    return figure


def _classes(
    figure: Figure, axes: Any, frame: GeoDataFrame, palette: Array | None
) -> tuple[Array, Array]:
    """Each row's class (−1 for none) and each class's colour; adds the legend."""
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
    if (
        name == "value"
        and numeric
        and palette is not None
        and np.isin(numbers, np.arange(len(palette))).all()
    ):
        colours = palette[numbers.astype(int)] / 255
    elif numeric and (name == "points" or (name == "value" and len(values) > 2 * _LEGEND_ROWS)):
        finite = numbers[np.isfinite(numbers)]
        scale = ScalarMappable(Normalize(finite.min(), finite.max()), "viridis")
        figure.colorbar(scale, ax=axes, label=name, shrink=0.6)
        shades = np.clip(np.asarray(scale.norm(numbers)) * 255, 0, 255).astype(int)
        return np.where(codes < 0, -1, shades[codes]), colormaps["viridis"](np.arange(256))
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
            facecolor=colours[code][:3], edgecolor="0.3", label=str(values[code]).removesuffix(".0")
        )
        for code in commonest
    ]
    handles += [Patch(facecolor=_NO_CLASS, label="none")] * bool((codes < 0).any())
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


def _thinned(bands: Bands, top: int, bottom: int, step: int) -> Array:
    """Colours, a palette's positions, or real values with NaN where they do not count."""
    if bands.is_picture or bands.palette is not None:
        chosen = tuple(range(min(len(bands.dtypes), 4) if bands.is_picture else 1))
        return bands.read(chosen, top, bottom)[0][:, ::step, ::step].copy()
    layer = choose_layer(bands, (bands.chosen or 0) + 1)
    pixels, counted = layer.read_masked(top, bottom)
    real = layer.packing.unpack(pixels[::step, ::step]).astype(float)
    if counted is not None:
        real[~counted[::step, ::step]] = np.nan
    return real[None]


def _draw_raster(axes: Any, bands: Bands) -> bool:
    """Draw a thinned copy; return whether it is in pixel coordinates, with y running down."""
    step = math.ceil(max(bands.height, bands.width, 1) / _BACKDROP_SIDE)
    rows = step * math.ceil(max(bands.block_rows, 2**22 // max(bands.width, 1)) / step)
    windows = [
        _thinned(bands, top, min(top + rows, bands.height), step)
        for top in range(0, bands.height, rows)
    ]
    if not windows:
        return True
    layers = np.concatenate(windows, axis=1)
    image: Array
    if bands.palette is not None:
        image = bands.palette.take(layers[0], axis=0, mode="clip")
    elif bands.is_picture:
        image = np.clip(
            layers.transpose(1, 2, 0)
            / (np.iinfo(layers.dtype).max if layers.dtype.kind == "u" else 1),
            0,
            1,
        )
    else:
        image = np.ma.masked_invalid(layers[0])
    a, b, c, d, e, f = (bands.transform or (1, 0, 0, 0, 1, 0))[:6]
    placement = Affine2D.from_values(a, d, b, e, c, f)
    extent = 0, step * image.shape[1], step * image.shape[0], 0
    shown = axes.imshow(
        image,
        cmap="gray",
        extent=extent,
        interpolation="nearest",
        transform=placement + axes.transData,
    )
    shown.sticky_edges.x[:], shown.sticky_edges.y[:] = [], []
    axes.ignore_existing_data_limits = True
    axes.update_datalim(
        placement.transform([(x, y) for x in (0, bands.width) for y in (0, bands.height)])
    )
    axes.set_autoscale_on(True)
    axes.margins(0.01)
    return bands.transform is None
