"""The transform and CRS of a result: the source's or the caller's, checked against each other."""

import math
from typing import TYPE_CHECKING, Any

from affine import Affine

from rasterpoly.adapters.rasters.sources.bands import Bands
from rasterpoly.adapters.rasters.sources.crs import could_be_degrees, furthest_centres
from rasterpoly.geodesy.crs import is_in_degrees

if TYPE_CHECKING:
    from pyproj import CRS

IDENTITY = Affine.identity()
_ONLY_LABELS = "crs= only labels coordinates. To reproject, call to_crs on the result"


def place(source: Bands, given: Any, given_crs: "CRS | None") -> tuple[Affine, "CRS | None"]:
    transform = _transform_of(source, given)
    crs = given_crs or source.crs
    if crs is None or 0 in source.shape:
        return transform, crs
    check_degrees(source.name, source.shape, transform, crs, is_given=given_crs is not None)
    is_relabelled = given is None and crs.is_projected and is_in_degrees(source.crs)
    if is_relabelled and could_be_degrees(transform, *source.shape):
        raise ValueError(f"{source.name} is in degrees, and {crs.name} is not; {_ONLY_LABELS}")
    return transform, crs


def check_degrees(
    name: str, shape: tuple[int, int], transform: Affine, crs: "CRS", is_given: bool
) -> None:
    if is_in_degrees(crs) and not could_be_degrees(transform, *shape):
        x, y = furthest_centres(transform, *shape)
        # A file's own grid may be padded past the poles, but not by whole turns.
        if is_given or max(x, y) > 1000:
            raise ValueError(
                f"{name} has coordinates as large as ({x:,.0f}, {y:,.0f}), which cannot be "
                f"longitudes and latitudes in {crs.name}; "
                + (_ONLY_LABELS if is_given else "pass its true CRS as crs=")
            )


def _transform_of(source: Bands, given: Any) -> Affine:
    if given is None and source.unplaced:
        raise ValueError(
            f"{source.name} {source.unplaced}; warp it to a grid first, or pass transform="
        )
    if given is None and source.transform is None and source.crs is not None:
        raise ValueError(
            f"{source.name} has a CRS, but no transform or coordinates to place it; pass transform="
        )
    return checked_transform(given if given is not None else source.transform)


def checked_transform(transform: Any) -> Affine:
    if transform is None:
        return IDENTITY
    if not isinstance(transform, Affine):
        raise TypeError(
            f"transform must be an affine.Affine; got {transform!r}. "
            "For a GDAL geotransform, pass Affine.from_gdal(*numbers)"
        )
    a, b, c, d, e, f = numbers = transform[:6]
    has_area = abs(a * e - b * d) > 1e-9 * math.hypot(a, d) * math.hypot(b, e)
    if not all(map(math.isfinite, numbers)) or not has_area:
        raise ValueError(
            f"the transform {tuple(numbers)} is singular or not finite: pixels have no area"
        )
    if max(abs(c) / math.hypot(a, b), abs(f) / math.hypot(d, e)) > 2**44:
        raise ValueError(
            f"the transform {tuple(numbers)} has pixels too small to tell apart so far from 0"
        )
    return transform
