"""One polygon for each object that a model or a labeller has marked."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd
from affine import Affine
from geopandas import GeoDataFrame
from geopandas.array import GeometryArray

from rasterpoly.adapters.rasters.sources import is_a, is_band
from rasterpoly.adapters.results.assembly import assemble
from rasterpoly.core.geometries import polygons_of
from rasterpoly.core.limits import while_they_fit
from rasterpoly.core.options import InstanceOptions
from rasterpoly.geodesy.crs import checked_crs
from rasterpoly.masks.labels import trace_labels
from rasterpoly.masks.stacks import trace_stack

_COLUMNS = pd.Index(["id", "pixels", "geometry"])
_BYTES_PER_VERTEX = 32
_LEAST_PICTURE = 17  # pixels a side; a smaller array of three or four columns may be a stack


def instances(
    masks: Any,
    *,
    threshold: float | None = None,
    min_area: float = 0,
    fill_holes: float | bool = 0,
    simplify: float | Literal["lossless"] = 0,
    smooth: float = 0,
    square: float = 0,
    subpixel: bool = False,
    transform: Affine | None = None,
    crs: Any = None,
    threads: int | None = None,
) -> GeoDataFrame:
    """Turn instance masks into valid polygons, one row for each, with its holes and pieces.

    Time and memory follow the vertices, after one fast pass over the pixels of any arrays.

    Parameters
    ----------
    masks
        A label image in which 0 is background, as any 2-D source of `vectorize`. Or a stack: an
        (N, H, W) or (N, 1, H, W) array or tensor, a list of masks, or a list of COCO run lengths.
        Those may overlap, and differ in size.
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
    arguments = dict(locals())
    del arguments["masks"]
    options = InstanceOptions.for_shapes(**arguments)
    masks, is_stack = _sorted_out(masks)
    if is_stack:
        batches = while_they_fit(trace_stack(masks, options, "mask {}".format), _BYTES_PER_VERTEX)
        built = [(polygons_of(each.geometry), each.pixels) for each in batches]
        geometries, pixels = map(np.concatenate, zip(*built, strict=True))
        ids, crs = np.arange(len(pixels)), None if crs is None else checked_crs(crs)
    else:
        (labelled,) = while_they_fit([trace_labels(masks, options)], _BYTES_PER_VERTEX)
        ids, shapes, pixels, crs = labelled
        geometries = polygons_of(shapes)
    columns = [ids, pixels, GeometryArray(geometries, crs)]
    return assemble(columns, _COLUMNS, pd.RangeIndex(len(ids)), "geometry")


def _sorted_out(masks: Any) -> tuple[Any, bool]:
    """The masks as a sequence or as one source, and whether they are a stack."""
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
    if array.ndim == 3 and array.shape[2] in (1, 3, 4) and min(array.shape[:2]) >= _LEAST_PICTURE:
        raise ValueError(
            f"masks has shape {array.shape}, as a picture does; a stack is (N, H, W), so move the "
            "last axis to the front, or take one channel"
        )
    if array.ndim not in (2, 3) and array.shape[1:-2] != (1,):
        given = f"shape {array.shape}" if array.ndim else type(masks).__name__
        raise ValueError(
            "masks must be a label image, an (N, H, W) array, or a list of masks or of run "
            f"lengths; got {given}"
        )
    return array, array.ndim > 2
