"""How many rows to take at a time. The result never depends on it, only the time and memory."""

import math

import numpy as np

from rasterpoly.adapters.rasters.sources.bands import Bands
from rasterpoly.pipeline.engine import Plan

_WINDOW_PIXELS, _MOST_WIDENED, _MOST_WINDOW_PIXELS = 2**22, 2**25, 2**26
_WINDOWS_PER_THREAD = 6
_LEAST_ROWS, _ROWS_PER_MARGIN = 80, 4
_LEAST_SHARED_PIXELS = 2**19  # below this, threads cost an average raster more than they save
_LEAST_SAMPLED_PIXELS, _SAMPLED_ROWS = 2**16, 8
# Work is counted in pixel edges between unequal values. Scanning this many pixels costs as much.
_PIXELS_PER_EDGE = 200
_EDGES_PER_WINDOW = 12_000  # about five times what one more window costs
_LEAST_SHARED_EDGES = 36_000  # less does not repay starting threads and joining rests


def window_rows(source: Bands, threads: int, plan: Plan, bands: int) -> int:
    """Whole blocks: enough windows to keep the threads busy, but few regions crossing seams."""
    height, block_rows = plan.height, source.block_rows
    width = max(plan.width, 1) * bands  # all that a row holds
    if block_rows * width > _MOST_WINDOW_PIXELS:
        return math.ceil(block_rows / math.ceil(block_rows * width / _MOST_WINDOW_PIXELS))
    rows = height
    if threads > 1 and (most := _windows_worth_having(source, threads, plan)) > 1:
        # With work to spare, thinner windows let the caller start to build polygons sooner.
        least = _LEAST_ROWS // 2 if most > _WINDOWS_PER_THREAD * threads else _LEAST_ROWS
        fitting = height // (threads * (least + 16 * plan.style.reach))
        # Cleaning waits for every window, so there more windows overlap with nothing.
        each = 1 if plan.cleaning or plan.vote else max(1, min(_WINDOWS_PER_THREAD, fitting))
        rows = max(least, math.ceil(height / min(most, each * threads)))
    rows = min(rows, max(_WINDOW_PIXELS, min(_LEAST_ROWS * width, _MOST_WINDOW_PIXELS)) // width)
    if plan.vote is not None:  # the margins are read twice, so they must not outweigh the window
        rows = max(rows, min(_ROWS_PER_MARGIN * plan.vote.margin, _MOST_WIDENED // width))
    return max(1, math.ceil(rows / block_rows)) * block_rows


def _windows_worth_having(source: Bands, threads: int, plan: Plan) -> int:
    """A few rows of an array show how much work it holds. Other sources go by their size."""
    size, layers = plan.height * plan.width, getattr(source.reader, "layers", None)
    if size < _LEAST_SAMPLED_PIXELS:
        return 1
    if type(layers) is not np.ndarray or layers.size != size or plan.cleaning or plan.vote:
        return _WINDOWS_PER_THREAD * threads if size >= _LEAST_SHARED_PIXELS else 1
    step = max(1, source.height // _SAMPLED_ROWS)
    rows = layers[0, step // 2 :: step]
    edges = np.count_nonzero(rows[:, 1:] != rows[:, :-1]) * step
    work = int(edges) + size // _PIXELS_PER_EDGE
    # Shaping is more work, but its seams cost more too, and one window shares it among threads.
    return work // _EDGES_PER_WINDOW if work >= _LEAST_SHARED_EDGES else 1
