"""One band's statistics, gathered window by window."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from rasterpoly.adapters.rasters.band_view import BandView
from rasterpoly.adapters.rasters.dtypes import numeric_dtype
from rasterpoly.core.jit import Array, frozen
from rasterpoly.core.limits import require_memory
from rasterpoly.crossing.scanline import Window
from rasterpoly.pipeline.trace import ALL_COUNTED
from rasterpoly.zonal import moments, piles, tallies
from rasterpoly.zonal.piles import Pile
from rasterpoly.zonal.tallies import Tallies
from rasterpoly.zonal.weights import Weighed

MAX_CLASSES = 1024


class Entry(NamedTuple):
    """What one window adds for some zones."""

    zones: Array
    moments: Array | None
    unfinished: Tallies | None  # of the zones that are in other windows too, or have piles
    piles: dict[int, Pile]


class Accumulator:
    """`entries` may run on any thread: it writes only the rows of zones that are all its own."""

    def __init__(self, view: BandView, names: tuple[str, ...], windows_left: Array) -> None:
        """`windows_left` is the number of windows that each zone is in."""
        self.view, self.names, self.windows_left = view, names, windows_left.copy()
        self.is_shared, zones = windows_left > 1, len(windows_left)
        self.dtype = numeric_dtype(view.dtype)
        self.moments = moments.no_moments(zones, self.dtype)
        self.medians, self.majorities = np.full(zones, np.nan), np.zeros(zones, self.dtype)
        self.tallied_weights = np.zeros(zones)
        self.classes: list[Tallies] = []
        self.unfinished: list[Tallies] = []
        self.piles: dict[int, list[Pile]] = {}
        self.tallied_names = set(names).intersection(tallies.NAMES)

    def entries(self, window: Window, scanned: Iterable[Weighed]) -> Iterator[Entry]:
        pixels, mask = self.view.read_masked(
            window.top, window.bottom, slice(window.left, window.right)
        )
        pixels = frozen(pixels.astype(bool) if pixels.dtype == bool else pixels, self.dtype)
        counted = ALL_COUNTED if mask is None else frozen(mask).view(np.uint8)
        for weighed in scanned:
            zones, measured, unfinished, piled = weighed.found.zones, None, None, {}
            if self.tallied_names:
                sizes, is_shared = tallies.pixels_in(weighed.found), self.is_shared[zones]
                if self.tallied_names == {"median"} and pixels.itemsize > 2:
                    for place in np.flatnonzero(sizes >= piles.LEAST_PIXELS).tolist():
                        if pile := piles.pile_up(weighed, place, sizes[place], pixels, counted):
                            piled[int(zones[place])], sizes[place], is_shared[place] = pile, 0, True
                tallied = tallies.tally(weighed, sizes, pixels, counted)
                unfinished = tallied.take(is_shared)
                self._finish(tallied.take(~is_shared))
            if len(self.tallied_names) < len(self.names):
                measured = moments.measure(weighed, pixels, counted, "std" in self.names)
            yield Entry(zones, measured, unfinished, piled)

    def add(self, entries: Iterable[Entry]) -> None:
        """Take one window's entries. A zone's tallies are dropped once it has had its last."""
        ends_some = False
        for zones, measured, unfinished, piled in entries:
            for zone, pile in piled.items():
                self.piles.setdefault(zone, []).append(pile)
            if measured is not None:
                moments.add_moments(self.moments, zones, measured)
            self.windows_left[zones] -= 1
            if unfinished is not None and len(unfinished.zones):
                self.unfinished.append(unfinished)
                ends_some |= not self.windows_left[unfinished.zones].all()
        held = sum(each.weights.nbytes for each in self.unfinished)
        piled_bytes = sum(pile.values.nbytes for own in self.piles.values() for pile in own)
        needed = 8 * held + piled_bytes
        require_memory(needed, "tallying large zones' values", "leave out median and majority")
        if ends_some:
            ended, going_on = [], []
            for each in self.unfinished:
                has_ended = self.windows_left[each.zones] == 0
                if has_ended.any():
                    ended.append(each.take(has_ended))
                if not has_ended.all():
                    going_on.append(each.take(~has_ended) if has_ended.any() else each)
            self.unfinished = going_on
            tallied = tallies.united(ended)
            self._finish(tallied)
            for zone in [each for each in self.piles if self.windows_left[each] == 0]:
                _, _, values, weights = tallied.take(tallied.zones == zone)
                rest = Pile(values, np.arange(len(values) + 1), weights)
                self.medians[zone] = piles.median_of([*self.piles.pop(zone), rest])

    def _finish(self, tallied: Tallies) -> None:
        self.tallied_weights[tallied.zones] = tallies.totals(tallied)
        if "majority" in self.names:
            self.majorities[tallied.zones] = tallies.majorities(tallied)
        if "median" in self.names:
            values, weights = tallied.values.astype(float), tallied.weights.copy()
            self.medians[tallied.zones] = tallies.medians(tallied.offsets, values, weights)
        if "fractions" in self.names:
            self._check_classes(int(np.diff(tallied.offsets).max(initial=0)))
            self.classes.append(tallied)

    def _check_classes(self, count: int) -> None:
        if count > MAX_CLASSES:
            raise ValueError(
                f"fractions makes a column for each class, and {self.view.source.name} has over "
                f"{MAX_CLASSES:,} values in the polygons; class them first, as with numpy.digitize"
            )

    def columns(self) -> Iterator[tuple[str, Any]]:
        packing, is_missing = self.view.packing, self.tallied_weights == 0
        for name in self.names:
            if name == "fractions":
                yield from self._fractions(is_missing)
            elif name == "median":
                yield name, packing.unpack(self.medians)
            elif name != "majority":
                yield name, moments.statistic(name, self.moments, packing)
            else:
                yield name, moments.real_values(self.majorities, is_missing, packing)

    def _fractions(self, is_missing: Array) -> Iterator[tuple[str, Array]]:
        found = [np.empty(0, self.dtype), *(each.values for each in self.classes)]
        classes = np.sort(pd.unique(np.concatenate(found)))
        self._check_classes(len(classes))
        require_memory(8 * len(classes) * len(is_missing), "the fractions", "use fewer classes")
        shares = np.zeros((len(classes), len(is_missing)))
        for zones, offsets, values, weights in self.classes:
            shares[np.searchsorted(classes, values), np.repeat(zones, np.diff(offsets))] = weights
        shares /= np.where(is_missing, np.nan, self.tallied_weights)
        texts = self.view.as_printed(self.view.packing.unpack(classes))
        for text, column in zip(texts, shares, strict=True):
            yield f"fraction_{text.removesuffix('.0')}", column
