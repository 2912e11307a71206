"""Reading and comparing CRSs, and the one place where transformers are made."""

import math
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pyproj import CRS


def require_same_crs(left: "CRS | None", right: "CRS | None", names: tuple[str, str]) -> None:
    """A missing CRS agrees with any. `names` start the message's two halves."""
    if left is None or right is None or left is right or left.equals(right, ignore_axis_order=True):
        return
    one, other = (":".join(crs.to_authority() or [crs.name]) for crs in (left, right))
    raise ValueError(f"{names[0]} in {one} and {names[1]} in {other}; reproject one with to_crs")


def is_in_degrees(crs: "CRS | None") -> bool:
    if crs is None or not crs.is_geographic:
        return False
    return math.isclose(crs.axis_info[0].unit_conversion_factor, math.radians(1), rel_tol=1e-6)


def checked_crs(given: Any, name: str = "crs") -> Any:
    import pyproj

    try:
        return pyproj.CRS.from_user_input(given)
    except pyproj.exceptions.CRSError as error:
        raise ValueError(f"{name}={given!r} is not a CRS: {error}") from error
