"""Whether two things may be compared, going by their CRSs."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pyproj import CRS


def require_same_crs(left: "CRS | None", right: "CRS | None", names: tuple[str, str]) -> None:
    """A missing CRS agrees with any. `names` start the message's two halves."""
    if left is None or right is None or left is right or left.equals(right, ignore_axis_order=True):
        return
    one, other = (":".join(crs.to_authority() or [crs.name]) for crs in (left, right))
    raise ValueError(f"{names[0]} in {one} and {names[1]} in {other}; reproject one with to_crs")
