"""Reading and comparing CRSs, and the one place where transformers are made."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pyproj import CRS, Transformer


def same_crs(one: "CRS | None", other: "CRS | str | None") -> bool:
    """In any order of axes, since x is always east here. A missing CRS is only like another."""
    if one is None or other is None:
        return one is other
    return one is other or one.equals(other, ignore_axis_order=True)


@lru_cache(maxsize=32)  # making one takes as long as writing a thousand polygons
def transformer_between(crs: "CRS", target: "CRS") -> "Transformer":
    """It takes and gives x before y, can be pickled, and is safe to share among threads."""
    import pyproj

    try:
        return pyproj.Transformer.from_crs(crs, target, always_xy=True)
    except pyproj.exceptions.ProjError as error:
        raise ValueError(f"cannot reproject from {crs.name} to {target.name}") from error


def require_same_crs(left: "CRS | None", right: "CRS | None", names: tuple[str, str]) -> None:
    """A missing CRS agrees with any. `names` start the message's two halves."""
    if left is None or right is None or same_crs(left, right):
        return
    one, other = (":".join(crs.to_authority() or [crs.name]) for crs in (left, right))
    raise ValueError(f"{names[0]} in {one} and {names[1]} in {other}; reproject one with to_crs")


def is_in_degrees(crs: "CRS | None") -> bool:
    if crs is None or not crs.is_geographic:
        return False
    return math.isclose(crs.axis_info[0].unit_conversion_factor, math.radians(1), rel_tol=1e-6)


@lru_cache(maxsize=32)  # every tile of a mosaic states the same one
def parse_crs(text: str) -> "CRS":
    import pyproj

    return pyproj.CRS.from_user_input(text)


def could_be_lonlat(bounds: Sequence[float]) -> bool:
    """Whether a box's numbers suit degrees. A grid may overshoot a pole, or start far east."""
    west, south, east, north = bounds
    return not (max(-west, east) > 425 or max(-south, north) > 90.5)


def checked_crs(given: Any, name: str = "crs") -> Any:
    import pyproj

    try:
        return pyproj.CRS.from_user_input(given)
    except pyproj.exceptions.CRSError as error:
        raise ValueError(f"{name}={given!r} is not a CRS: {error}") from error


def crs_of(given: object) -> "CRS | None":
    """The pyproj CRS of a GeoSeries, GeoDataFrame or their array; None for anything else."""
    return getattr(given, "crs", None) if hasattr(type(given), "to_crs") else None
