"""What the bands of a stack stand for, such as time steps."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from rasterpoly.core.jit import Array

_REAL_CALENDARS = ("standard", "gregorian", "proleptic_gregorian")
_NETCDF_FLOATS = (",5}", ",6}")  # how GDAL's "{size,type}" ends for NC_FLOAT and NC_DOUBLE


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


def varying(axes: Sequence[BandAxis]) -> list[BandAxis]:
    return [axis for axis in axes if (axis.values != axis.values[:1]).any()]


def names_along(axes: Sequence[BandAxis]) -> list[str]:
    """Each band's labels as one text, with times spelt as in a DataArray's index."""
    columns = []
    for axis in axes:
        labels = axis.labels()
        if labels.dtype.kind == "M":
            are_days = (labels == labels.astype("M8[D]")).all()
            labels = labels.astype("M8[D]" if are_days else "M8[s]")
        columns.append([re.sub(r"(?<=\d)T(?=\d\d:)", " ", str(each)) for each in labels])
    return ["_".join(each) for each in zip(*columns, strict=True)]


def axes_in_tags(tags_of: Callable[[int], Mapping[str, Any]], count: int) -> tuple[BandAxis, ...]:
    """The further dimensions of a netCDF file or the times of a GRIB file, or of a copy of one.

    `tags_of` gives a band's tags, and for 0 the file's. Only a band's own say where it lies, since
    a copy with bands swapped or dropped keeps the file's list of them unchanged.
    """
    tags = tags_of(0)
    names = re.findall(r"[^{},]+", tags.get("NETCDF_DIM_EXTRA", ""))
    names = [name for name in names if f"NETCDF_DIM_{name}_VALUES" in tags]  # with coordinates
    if not names and "GRIB_VALID_TIME" not in tags_of(1):
        return ()
    own = [tags_of(band + 1) for band in range(count)]

    def numbers(key: str, kind: type) -> Array:
        return np.array([kind(each[key].removesuffix("sec UTC")) for each in own])

    def axis(name: str) -> BandAxis:
        is_float = tags.get(f"NETCDF_DIM_{name}_DEF", "").endswith(_NETCDF_FLOATS)
        values = numbers(f"NETCDF_DIM_{name}", float if is_float else int)
        units, calendar = tags.get(f"{name}#units", ""), tags.get(f"{name}#calendar", "standard")
        return BandAxis(name, values, units, calendar)

    try:
        if names:
            return tuple(map(axis, names))
        return (BandAxis("time", numbers("GRIB_VALID_TIME", int), "seconds since 1970-01-01"),)
    except (KeyError, ValueError):  # some band does not say, or says it in no number
        return ()
