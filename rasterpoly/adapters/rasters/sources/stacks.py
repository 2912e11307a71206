"""What the bands of a stack stand for, such as time steps."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from rasterpoly.core.jit import Array

_REAL_CALENDARS = ("standard", "gregorian", "proleptic_gregorian")


@dataclass(frozen=True)
class BandAxis:
    name: str
    values: Array  # one for each band
    units: str = ""
    calendar: str = "standard"

    def labels(self) -> Array:
        """Numbers, times or text. A model's calendar has days that a datetime lacks, so is text."""
        values = self.values
        if " since " in self.units:
            import cftime

            try:
                values = cftime.num2date(values, self.units, self.calendar)
            except ValueError:  # such as "months since", which names no instant
                return values
            if self.calendar.lower() in _REAL_CALENDARS:
                return np.array([each.isoformat() for each in values], "M8[us]").astype("M8[ms]")
        if values.dtype.kind in "biufMm":
            return values
        return np.array([getattr(each, "isoformat", each.__str__)() for each in values], object)


def axes_in_tags(tags: Mapping[str, Any], count: int) -> tuple[BandAxis, ...]:
    """GDAL lays a netCDF's further dimensions out as bands, with the last running fastest."""
    names = re.findall(r"[^{},]+", tags.get("NETCDF_DIM_EXTRA", ""))
    listed = [re.findall(r"[^{},]+", tags.get(f"NETCDF_DIM_{name}_VALUES", "")) for name in names]
    if not names or math.prod(map(len, listed)) != count:  # a copy of some bands keeps all tags
        return ()
    try:
        grids = np.meshgrid(*(np.array(each, float) for each in listed), indexing="ij")
    except ValueError:
        return ()
    return tuple(
        BandAxis(
            name,
            grid.ravel(),
            tags.get(f"{name}#units", ""),
            tags.get(f"{name}#calendar", "standard"),
        )
        for name, grid in zip(names, grids, strict=True)
    )
