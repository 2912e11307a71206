"""A tolerance in metres, where pixels change their size across the raster.

The raster is cut into *belts*, across and down, in each of which they hardly change. An arc is
shaped in the metric of the belts that it passes, made just long enough to hold in all of them.
"""

import math
from collections.abc import Iterator

import numpy as np

from rasterpoly.core.jit import Array, kernel
from rasterpoly.pipeline.simplify.arcs import Arcs
from rasterpoly.pipeline.simplify.metric import Metric

_CHANGE_IN_A_BELT, _MOST_BELTS = 0.02, 128
_LEAST_SHARE = 1 / 16  # of the usual pixel. Near a pole they are taken to be no narrower than this.


class Belts:
    def __init__(self, forms: Array, height: int, width: int, metres: float) -> None:
        """`forms` holds E, F and G on an even grid: a step's square is E dx² + 2F dx dy + G dy²."""
        least, most = _stretches(forms, np.array([1.0, 0.0, 1.0]))
        widening = np.maximum(np.median(most) * _LEAST_SHARE**2 - least, 0)
        self.forms, least = forms + widening[..., None] * (1, 0, 1), least + widening
        self.counts = _belt_count(self.forms.swapaxes(0, 1)), _belt_count(self.forms)
        self.size = max(width, 1), max(height, 1)
        self.metres = min(metres, 2.0**28 * math.sqrt(least.min()))
        # No belt's line may move more pixels than these allow.
        self.widest_metric = Metric(0.0, math.sqrt((least / self.forms[..., 0]).min()))
        self.widest_tolerance = self.metres / math.sqrt(least.min()) * self.widest_metric.aspect
        self._known: dict[tuple[int, ...], tuple[float, Metric]] = {}

    def sort(self, arcs: Arcs) -> Iterator[tuple[Arcs, float, Metric]]:
        """The arcs in groups, each with its tolerance and the metric of that."""
        if self.counts == (1, 1):
            yield arcs, *self._within((0, 0, 0, 0))
            return
        belts = np.tile(self.counts, 2)
        spans = np.minimum(_boxes(arcs) * belts // np.tile(self.size, 2), belts - 1)
        codes = spans @ _MOST_BELTS ** np.arange(4)
        for code, first in zip(*np.unique(codes, return_index=True), strict=True):
            group = Arcs(arcs.table[codes == code], arcs.corners)
            yield group, *self._within(tuple(spans[first].tolist()))

    def _within(self, span: tuple[int, ...]) -> tuple[float, Metric]:
        """`span` is the first belt across and down, and then the last."""
        if span not in self._known:
            columns, rows = (
                slice(cells * first // belts, math.ceil(cells * (last + 1) / belts) + 1)
                for first, last, belts, cells in zip(
                    span[:2],
                    span[2:],
                    self.counts,
                    np.subtract(self.forms.shape[1::-1], 1),
                    strict=True,
                )
            )
            forms = self.forms[rows, columns]
            mean = forms.mean(axis=(0, 1))
            e, f, g = (mean * _stretches(forms, mean)[1].max()).tolist()
            metric = Metric(f / e, math.sqrt(e * g - f * f) / e)
            self._known[span] = self.metres / math.sqrt(e), metric
        return self._known[span]


def _stretches(forms: Array, base: Array) -> tuple[Array, Array]:
    """The least and the greatest ratio of a step's square in `forms` to its square in `base`."""
    (e, f, g), (base_e, base_f, base_g) = np.moveaxis(forms, -1, 0), np.moveaxis(base, -1, 0)
    area = base_e * base_g - base_f**2
    middle = (e * base_g + g * base_e - 2 * f * base_f) / (2 * area)
    spread = np.sqrt(np.maximum(middle**2 - (e * g - f**2) / area, 0))
    return middle - spread, middle + spread


def _belt_count(forms: Array) -> int:
    """How many belts lie one below another."""
    changes = np.abs(np.log(_stretches(forms[1:], forms[:-1]))).max(axis=(0, 2)) / 2
    return min(max(math.ceil(changes.sum() / _CHANGE_IN_A_BELT), 1), _MOST_BELTS)


@kernel
def _boxes(arcs: Arcs) -> Array:
    """Each arc's least x and y, and greatest x and y."""
    boxes = np.empty((len(arcs.table), 4), np.int64)
    for number in range(len(boxes)):
        corners = arcs.corners[arcs.table[number].first : arcs.table[number].last + 1]
        for axis in range(2):
            low = high = corners[0, axis]
            for place in range(len(corners)):
                low, high = min(low, corners[place, axis]), max(high, corners[place, axis])
            boxes[number, axis], boxes[number, 2 + axis] = low, high
    return boxes
