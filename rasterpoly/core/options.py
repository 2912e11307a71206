"""The options of `vectorize` and its relatives, checked once."""

import math
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import Enum
from numbers import Integral
from typing import Any, Literal, TypedDict, get_args

from affine import Affine

from rasterpoly.core.checks import check_amount, check_choice, is_number, spelt

MAX_SMOOTH = 8
# What `map_scale` sets, in millimetres on the paper, and the power of a length that each is.
_ON_PAPER = {"min_width": (0.5, 1), "min_area": (2.0, 2), "simplify": (0.05, 1)}
_FAIR_SMOOTH = 2


class _NotGiven(int):
    """A default of 0, which `map_scale` can tell from a 0 that was asked for."""


class _Metres(float):
    """A size on the ground, whatever `units` says."""


_UNSET = _NotGiven(0)


class Default(Enum):
    FROM_SOURCE = "<the source's>"

    def __repr__(self) -> str:
        return self.value


FROM_SOURCE = Default.FROM_SOURCE
Band = int | Literal["alpha", "rgb"] | None
SomeBands = Band | Literal["all"] | Iterable[int]
AcrossBands = Literal["argmax", "combine"]
BAND_WORDS = ("all", "alpha", "rgb", *get_args(AcrossBands))
Units = Literal["pixel", "map", "metre", "metres", "meter", "meters", "m"]
ExtraColumn = Literal["name", "color", "area", "range", "confidence"]
PathLike = str | os.PathLike[str]


# What editors and type checkers see of the options. `Options` has the same names.
class WorkOptions(TypedDict, total=False):
    threads: int | None
    progress: bool


class ShapeOptions(WorkOptions, total=False):
    threshold: float | None
    min_area: float
    fill_holes: float | bool
    simplify: float | Literal["lossless"]
    smooth: float
    square: float
    subpixel: bool


class VectorizeOptions(ShapeOptions, total=False):
    band: SomeBands | AcrossBands
    variable: str | None
    mask: Any
    nodata: float | Default | None
    transform: Affine | None
    crs: Any
    reclass: Mapping[Any, float | None] | PathLike | None
    values: Iterable[float] | None
    bins: Iterable[float] | None
    connectivity: int
    min_width: float
    protect: Iterable[float | None] | None
    map_scale: float | None
    min_turn: float
    units: Units
    dissolve: bool
    columns: ExtraColumn | Iterable[str] | None
    legend: Mapping[Any, Any] | PathLike | None


@dataclass(frozen=True, kw_only=True)
class Options:
    """See `rasterpoly.vectorize` for the meanings."""

    band: SomeBands | AcrossBands = None
    variable: str | None = None
    mask: Any = None
    nodata: float | Default | None = FROM_SOURCE
    transform: Affine | None = None
    crs: Any = None
    reclass: Any = None
    values: Iterable[float] | None = None
    threshold: float | None = None
    bins: Iterable[float] | None = None
    connectivity: int = 4
    min_width: float = _UNSET
    min_area: float = _UNSET
    protect: Iterable[float | None] | None = None
    fill_holes: float | bool = 0
    map_scale: float | None = None
    simplify: float | Literal["lossless"] = _UNSET
    min_turn: float = 0
    smooth: float = _UNSET
    square: float = 0
    subpixel: bool = False
    units: Units = "pixel"
    dissolve: bool = False
    columns: str | Iterable[str] | None = None
    legend: Any = None
    threads: int | None = None
    progress: bool = False

    def __post_init__(self) -> None:
        check_choice("connectivity", self.connectivity, (4, 8))
        object.__setattr__(self, "units", spelt("units", self.units, ("pixel", "map", "metre")))
        check_amount("min_width", self.min_width)
        check_amount("min_area", self.min_area)
        check_amount("fill_holes", self.fill_holes)
        check_amount("min_turn", self.min_turn, most=180)
        check_amount("smooth", self.smooth, most=MAX_SMOOTH)
        check_amount("square", self.square)
        check_choice("subpixel", self.subpixel, (False, True))
        if self.square and (self.simplify or self.smooth):
            raise ValueError("square takes the place of simplify and smooth; leave those out")
        if self.simplify != "lossless":
            check_amount("simplify", self.simplify, alternative=', or "lossless"')
        object.__setattr__(self, "band", _checked_band(self.band))
        self._check_surface()
        if self.nodata not in (None, FROM_SOURCE) and not is_number(self.nodata):
            raise ValueError(f"nodata must be a number or None; got {self.nodata!r}")
        if self.threshold is not None:
            if not is_number(self.threshold) or math.isnan(self.threshold):
                raise ValueError(f"threshold must be a number; got {self.threshold!r}")
            if self.bins is not None:
                raise ValueError("threshold and bins both make classes; pass one of them")
        if self.bins is not None and is_number(self.bins):
            raise ValueError(
                f"bins takes the edges of classes, not their number; for one edge, pass "
                f"bins=[{self.bins}] or threshold={self.bins}"
            )
        for name in ("values", "bins"):
            if getattr(self, name) is not None:
                object.__setattr__(self, name, _numbers(name, getattr(self, name)))
        if self.bins is not None:
            _check_bins(tuple(self.bins))
        if self.protect is not None:
            object.__setattr__(self, "protect", _numbers("protect", self.protect, or_none=True))
        if self.map_scale is not None:
            self._follow_scale(self.map_scale)
        is_shaped = self.simplify or self.square or not isinstance(self.smooth, _NotGiven)
        if self.subpixel and self.min_width and not is_shaped:
            # The vote moves most borders off their crossings, and would leave them as stairs.
            object.__setattr__(self, "smooth", _FAIR_SMOOTH)
        if self.columns is not None:
            names = [self.columns] if isinstance(self.columns, str) else list(self.columns)
            for name in names:
                check_choice("each of columns", name, get_args(ExtraColumn))
            if "range" in names and not self.is_cut:
                raise ValueError(
                    'the column "range" gives the edges of bins; pass bins or threshold'
                )
            has_scores = self.band == "argmax" or self.threshold is not None
            if "confidence" in names and (not has_scores or self.band == "combine"):
                raise ValueError(
                    'the column "confidence" is the mean of a region\'s own score, so it needs '
                    'band="argmax", or threshold= on one band at a time; for other means, pass the '
                    "polygons to zonal_stats"
                )
            object.__setattr__(self, "columns", tuple(names))

    def _check_surface(self) -> None:
        if self.band == "argmax" and self.is_cut:
            other = "threshold" if self.bins is None else "bins"
            raise ValueError(f'band="argmax" and {other}= both make classes; pass one of them')
        if self.subpixel and self.band == "combine":
            raise ValueError(
                'subpixel follows one surface, and band="combine" has one for each band; '
                "round the borders with smooth= instead"
            )
        if self.subpixel and not self.is_cut and self.band != "argmax":
            raise ValueError(
                "subpixel places borders where a surface crosses a level, or two scores cross; "
                'pass threshold or bins, or band="argmax"'
            )

    def _follow_scale(self, scale: float) -> None:
        if not is_number(scale) or not 1 <= scale < math.inf:
            raise ValueError(
                f"map_scale must be a number, 1 or more, such as 50_000 for 1:50,000; got {scale!r}"
            )
        sizes: dict[str, float] = {
            name: _Metres(size * math.prod([float(scale) / 1000] * power))
            for name, (size, power) in _ON_PAPER.items()
        }
        sizes["smooth"] = _FAIR_SMOOTH
        for name, size in sizes.items():
            is_replaced = self.square and name in ("simplify", "smooth")
            if isinstance(getattr(self, name), _NotGiven) and not is_replaced:
                object.__setattr__(self, name, size)

    def units_of(self, name: str) -> str:
        """The units of one of the sizes. Those that `map_scale` has set are in metres."""
        return "metre" if isinstance(getattr(self, name), _Metres) else self.units

    @property
    def needs_ground(self) -> bool:
        return self.units == "metre" or self.map_scale is not None

    @property
    def may_have_parts(self) -> bool:
        return bool(self.dissolve) or self.connectivity == 8

    @property
    def is_cut(self) -> bool:
        """Whether classes are made by cutting the pixels' values at levels."""
        return self.threshold is not None or self.bins is not None

    @property
    def keeps_values(self) -> bool:
        """Whether the rows' values are the pixels' own, which the source's legend describes."""
        return not self.is_cut and self.reclass is None and self.band != "argmax"

    @property
    def is_stack(self) -> bool:
        """Whether the rows say which band they are from."""
        return self.band == "all" or isinstance(self.band, tuple)


def _numbers(name: str, given: object, or_none: bool = False) -> tuple[Any, ...]:
    if isinstance(given, Mapping):
        meaning = "the edges of classes" if name == "bins" else "the values to keep"
        advice = "; to change values, pass it as reclass=" if name == "values" else ""
        raise ValueError(f"{name} takes a list of {meaning}, not a mapping; got {given!r}{advice}")
    numbers = tuple(given) if isinstance(given, Iterable) else (given,)
    if not all(is_number(each) or (or_none and each is None) for each in numbers):
        raise ValueError(f"{name} must be a list of numbers; got {given!r}")
    return numbers


def _checked_band(band: Any) -> SomeBands | AcrossBands:
    if band is None or isinstance(band, Integral):
        return band  # type: ignore[return-value]
    if isinstance(band, str) and band in BAND_WORDS:
        return band  # type: ignore[return-value]
    numbers = tuple(dict.fromkeys(band)) if isinstance(band, Iterable) else ()
    if not numbers or not all(isinstance(each, Integral) for each in numbers):
        raise ValueError(
            'band must be a number, a list of numbers, "all", "alpha", "rgb", "argmax" or '
            f'"combine"; got {band!r}'
        )
    return numbers


def _check_bins(bins: tuple[float, ...]) -> None:
    is_ordered = list(bins) in (sorted(bins), sorted(bins, reverse=True))
    if not bins or any(map(math.isnan, bins)) or not is_ordered:
        raise ValueError(f"bins must be class edges in rising or falling order; got {list(bins)}")
