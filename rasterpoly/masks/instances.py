"""One polygon for each object that a model or a labeller has marked."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias, Unpack

import numpy as np
import pandas as pd
from affine import Affine
from geopandas import GeoDataFrame
from geopandas.array import GeometryArray

from rasterpoly.adapters.rasters.sources import RasterSource, is_a, is_band
from rasterpoly.adapters.results.assembly import assemble
from rasterpoly.core.geometries import polygons_of
from rasterpoly.core.jit import Array
from rasterpoly.core.limits import while_they_fit
from rasterpoly.core.options import Options, ShapeOptions
from rasterpoly.core.signatures import public
from rasterpoly.geodesy.crs import checked_crs
from rasterpoly.masks.labels import open_labels, whole_labels
from rasterpoly.masks.sheets import PIECES, checked_options
from rasterpoly.masks.stacks import trace_stack
from rasterpoly.pipeline.regions import concatenated, grouped
from rasterpoly.run.in_memory import run_in_memory
from rasterpoly.run.job import prepare

Masks: TypeAlias = "RasterSource | Mapping[str, Any] | Sequence[RasterSource | Mapping[str, Any]]"

_COLUMNS = pd.Index(["id", "pixels", "geometry"])
_BYTES_PER_VERTEX = 32
_LEAST_PICTURE = 17  # pixels a side; a smaller array with few columns may be a stack


@public(Options)
def instances(
    masks: Masks,
    *,
    transform: Affine | None = None,
    crs: Any = None,
    **options: Unpack[ShapeOptions],
) -> GeoDataFrame:
    """Turn instance masks into valid polygons, one row for each, with its holes and pieces.

    Time and memory follow the vertices, after one fast pass over the pixels of any arrays.

    Parameters
    ----------
    masks
        A label image in which 0 is background, as a colour picture or any one-band source of
        `vectorize`. It may also be a stack: an (N, H, W) or (N, 1, H, W) array or tensor, a list of
        masks, or a list of COCO run lengths. Those may overlap, and differ in size.
    threshold
        Pixels above this belong to the mask. Probabilities and logits need it.
    min_area
        Drop pieces with fewer pixels. Pixels that meet at a corner are one piece.
    fill_holes
        Fill holes with fewer pixels, or with True, all. Another label is no hole.
    simplify, smooth, square, subpixel
        As in `vectorize`, in pixels. Labels that touch keep their shared borders.
    transform, crs
        Where the image lies. By default, x is the column and y the row.
    threads
        One per core by default. The result does not depend on it.
    progress
        Show a progress bar.

    Returns
    -------
    GeoDataFrame
        Columns `id`, `pixels` and `geometry`, by rising `id`: the label, or the position in the
        stack. An empty mask keeps its row, with no geometry, so that scores and classes line up.

    Examples
    --------
    >>> instances(np.array([[[1, 1], [0, 0]], [[0, 0], [0, 0]]], bool)).geometry.tolist()
    [<POLYGON ((0 0, 2 0, 2 1, 0 1, 0 0))>, None]
    """
    crs = None if crs is None else checked_crs(crs)
    checked = checked_options({**options, "transform": transform, "crs": crs})
    given, is_stack = _sorted_out(masks)
    if is_stack:
        batches = while_they_fit(trace_stack(given, checked, "mask {}".format), _BYTES_PER_VERTEX)
        built = [(polygons_of(each.geometry), each.pixels) for each in batches]
        geometries, pixels = map(np.concatenate, zip(*built, strict=True))
        ids = np.arange(len(pixels))
    else:
        ids, pixels, geometries, crs = _trace_labels(given, checked)
    columns = [ids, pixels, GeometryArray(geometries, crs)]
    return assemble(columns, _COLUMNS, pd.RangeIndex(len(ids)), "geometry")


def _trace_labels(image: Any, options: Options) -> tuple[Array, Array, Array, Any]:
    """Give the rising labels, their pixels, their geometries and the CRS."""
    has_threshold = options.threshold is not None
    if not isinstance(image, np.ndarray):
        image = open_labels(image, has_threshold, in_pixels=False, crs=options.crs).as_source()
    job = prepare(image, options if has_threshold else replace(options, nodata=0), variant=PIECES)
    rows = concatenated(run_in_memory(job, options.progress))
    labels = whole_labels(job.raster.values_of(rows.keys), job.raster.source.name)
    ids, places = np.unique(labels, return_inverse=True)
    (rows,) = while_they_fit([grouped(rows, places)], _BYTES_PER_VERTEX)
    return ids, rows.pixels, polygons_of(rows.geometry), job.raster.crs


def _sorted_out(masks: Any) -> tuple[Any, bool]:
    """Give the masks as a sequence or as one source, and say whether they are a stack."""
    if isinstance(masks, Mapping):
        return [masks], True
    is_source = isinstance(masks, str | os.PathLike) or hasattr(masks, "read_masks")
    if is_source or is_band(masks) or is_a(masks, "PIL.Image", "Image"):
        return masks, False
    if isinstance(masks, Sequence) and (
        len(masks) == 0 or isinstance(masks[0], Mapping) or np.ndim(masks[0]) > 1
    ):
        return masks, True
    if is_a(masks, "xarray", "DataArray") and masks.ndim == 2:
        return masks, False
    array = np.asanyarray(masks)
    if array.ndim == 3 and _may_have_masks_last(array):
        raise ValueError(
            f"masks has shape {array.shape}, as a picture does, or the (H, W, N) of pycocotools; "
            "a stack is (N, H, W), so pass np.moveaxis(masks, -1, 0), or one channel, or "
            f"list(masks) if these are {len(array)} masks"
        )
    if array.ndim not in (2, 3) and array.shape[1:-2] != (1,):
        given = f"shape {array.shape}" if array.ndim else type(masks).__name__
        raise ValueError(
            "masks must be a label image, an (N, H, W) array, or a list of masks or of run "
            f"lengths; got {given}"
        )
    return array, array.ndim > 2


def _may_have_masks_last(array: Array) -> bool:
    """Its last axis is much the shortest, or it is in Fortran's order, as pycocotools decodes."""
    side, last = min(array.shape[:2]), array.shape[2]
    is_narrow = side >= _LEAST_PICTURE and (last < _LEAST_PICTURE or 4 * last <= side)
    return is_narrow or (np.isfortran(array) and array.dtype == np.uint8)
