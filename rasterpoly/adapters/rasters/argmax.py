"""`band="argmax"`: each pixel's class is the band with the highest score.

A band that has no data at a pixel cannot win it, and of equal scores the first band wins. Where
`reclass` makes one class of several bands, that class's score is the highest of theirs.
"""

from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np

from rasterpoly.adapters.rasters.band_view import BandView, Layer, both, part_of
from rasterpoly.adapters.rasters.classing import Classing, OneBand, keyed, one_band, with_gaps
from rasterpoly.adapters.rasters.keys import values_in
from rasterpoly.adapters.rasters.lookups import take
from rasterpoly.adapters.rasters.reclass import NewValues, held_by
from rasterpoly.core.jit import Array, frozen, kernel
from rasterpoly.core.options import Options
from rasterpoly.pipeline.means import Scores
from rasterpoly.pipeline.sheet import Surface
from rasterpoly.pipeline.trace import Pixels

CLASS_DTYPE = np.dtype(np.int64)
_PIXELS_AT_ONCE = 2**16  # their best scores stay in the processor's cache from band to band


@dataclass(frozen=True)
class Argmax(Classing):
    bands: tuple[OneBand, ...]
    score_dtype: np.dtype[Any]
    groups: Array  # for each band, the number of its class among those that there are
    keys: Array  # for each of those classes
    is_kept: Array  # whether it gets rows

    def pixels(self, layers: list[Layer], shown: Array | None) -> Pixels:
        return self._keyed(*self._winners(layers), shown)

    def with_surface(
        self, layers: list[Layer], shown: Array | None, first_row: int
    ) -> tuple[Pixels, Surface]:
        groups, has_data = self._winners(layers)
        scores = self._class_scores(layers, shown, np.arange(len(self.keys)))
        surface = Surface(scores, frozen(groups), np.empty(0), first_row)
        return self._keyed(groups, has_data, shown), surface

    def scores(self, layers: list[Layer], shown: Array | None) -> Scores:
        kept = np.flatnonzero(self.is_kept)  # a class that is left out has no key of its own
        return Scores(self._class_scores(layers, shown, kept), self.keys[kept].astype(np.uint64))

    def values_of(self, keys: Array) -> list[Array]:
        return [values_in(keys, CLASS_DTYPE)]

    def _winners(self, layers: list[Layer]) -> tuple[Array, Array]:
        """The group of each pixel's best band, and whether any band has data there."""
        height, width = layers[0][0].shape
        winners = np.zeros((height, width), self.groups.dtype)
        has_data = np.empty((height, width), bool)
        step = max(1, _PIXELS_AT_ONCE // width)
        for rows in (slice(top, top + step) for top in range(0, height, step)):
            best = np.full(winners[rows].shape, np.nan, self.score_dtype)
            for band, (pixels, counted), group in zip(self.bands, layers, self.groups, strict=True):
                layer = pixels[rows], part_of(counted, rows)
                scores = self._scores_in(band, layer, None)
                _challenge(scores.ravel(), group, best.ravel(), winners[rows].ravel())
            np.equal(best, best, out=has_data[rows])
        return winners, has_data

    def _scores_in(self, band: OneBand, layer: Layer, shown: Array | None) -> Array:
        return with_gaps(*band.real(layer, shown), self.score_dtype)

    def _keyed(self, groups: Array, has_data: Array, shown: Array | None) -> Pixels:
        counted = shown if has_data.all() else both(shown, has_data)
        if not self.is_kept.all():
            counted = both(counted, take(self.is_kept, groups))
        are_keys = np.array_equal(self.keys, np.arange(len(self.keys)))
        return keyed(groups if are_keys else take(self.keys, groups), counted)

    def _class_scores(self, layers: list[Layer], shown: Array | None, groups: Array) -> Array:
        stack = np.empty((len(groups), *layers[0][0].shape), self.score_dtype)
        for highest, group in zip(stack, groups, strict=True):
            own = np.flatnonzero(self.groups == group)
            scores = (self._scores_in(self.bands[band], layers[band], shown) for band in own)
            highest[:] = reduce(np.fmax, scores)
        return frozen(stack)


def argmax_of(views: list[BandView], options: Options, mapping: NewValues) -> Argmax:
    name = views[0].source.name
    if absent := [old for old in mapping if old not in range(len(views))]:
        raise ValueError(
            f"reclass lists the class {absent[0]}, but the {len(views)} bands of {name} are the "
            f"classes 0 to {len(views) - 1}"
        )
    for old, new in mapping.items():
        held_by(CLASS_DTYPE, old, new or 0, "the classes")
    classes = [mapping.get(band, band) for band in range(len(views))]
    distinct = list(dict.fromkeys(classes))
    keys = np.array([each or 0 for each in distinct], CLASS_DTYPE).view(np.uint64)
    wanted = distinct if options.values is None else list(options.values)
    bands = tuple(one_band(view, replace(options, values=None), {}) for view in views)
    return Argmax(
        bands=bands,
        score_dtype=np.result_type(np.float32, *{band.dtype for band in bands}),
        keys=keys.astype(np.min_scalar_type(keys.max())),
        is_kept=np.array([each is not None and each in wanted for each in distinct]),
        groups=np.array(list(map(distinct.index, classes)), np.min_scalar_type(len(distinct))),
    )


@kernel
def _challenge(scores: Array, group: int, best: Array, winners: Array) -> None:
    """Give `group` the pixels where its score is the best yet. NaN is no score."""
    for index in range(len(scores)):
        score, held, holder = scores[index], best[index], winners[index]
        wins = (score == score) & (not score <= held)
        best[index], winners[index] = score if wins else held, group if wins else holder
