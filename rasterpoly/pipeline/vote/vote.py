"""The vote: each class's mask is blurred, and each pixel takes the class that is highest there.

A strip keeps the majority at its middle if it is wider than 1.35 times the blur's σ, which tells σ
from the width. A window is read with a margin, and gets the pixels that a vote on the whole raster
would give it. Before that, all the windows are polled, to find the classes' weights.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rasterpoly.core.jit import Array
from rasterpoly.pipeline.sheet import Protected
from rasterpoly.pipeline.trace import Pixels
from rasterpoly.pipeline.vote.ballots import HIDDEN, ballots_of, pixels_of
from rasterpoly.pipeline.vote.paint import paint
from rasterpoly.pipeline.vote.poll import Poll, poll_of
from rasterpoly.pipeline.vote.scores import TILE_ROWS, Blur
from rasterpoly.pipeline.vote.shares import Weights, fixed_kinds, weigh

_WIDTH_PER_SIGMA = 1.35
_SLACK = 0.7  # pixels, so that a strip of just the width stays, and one a pixel narrower goes
_BLOCK_PER_SIGMA = 0.8
_REACH = 2.5  # of the blur, in σ
_MOST_STRETCH = 8  # of the usual pixel. Near a pole they are taken to be no narrower than this.
_POLLED_PER_BLOCK, _FEWEST_POLLED, _MOST_POLLED = 1 / 16, 2**13, 2**19  # pixels


class Vote(NamedTuple):
    blur: Blur
    height: int
    polled: float  # the share of the pixels
    protected: Protected | None
    weights: Weights | None = None  # known after the poll

    @property
    def margin(self) -> int:
        """The most rows that a window needs above it, and below."""
        return (self.blur.taps_down.shape[1] + 1) * self.blur.down

    def rows_for(self, top: int, bottom: int) -> tuple[int, int]:
        """The rows to read for a window."""
        return max(top - self.margin, 0), min(bottom + self.margin, self.height)

    def poll(self, pixels: Pixels, top: int, bottom: int) -> Poll:
        """A window's part of the poll. `pixels` are those of `rows_for`."""
        ballots, keys = ballots_of(pixels, self.rows_for(top, bottom)[0])
        return poll_of(ballots, keys, self.blur, self.polled, (top, bottom), self.height)

    def weighed(self, polls: Sequence[Poll]) -> "Vote":
        return self._replace(weights=weigh(polls, self.protected))

    def hold(self, pixels: Pixels, top: int, bottom: int) -> Pixels:
        """A window's pixels after the vote. `pixels` are those of `rows_for`."""
        assert self.weights is not None
        ballots, keys = ballots_of(pixels, self.rows_for(top, bottom)[0])
        codes = paint(ballots, self.blur, self.weights.for_keys(keys), top, bottom)
        before = ballots.codes[top - ballots.top : bottom - ballots.top]
        if self.protected is not None:
            is_fixed = fixed_kinds(keys, self.protected)[ballots.kind_of]
            np.copyto(codes, ballots.code_of[ballots.kind_of][before], where=is_fixed[before])
        if pixels.shown is not None:
            np.copyto(codes, HIDDEN, where=before == HIDDEN)
        return pixels_of(codes, keys, pixels)


def plan_vote(shape: tuple[int, int], widths: Array, protected: Protected | None) -> Vote | None:
    """`widths` has the width in pixels, down and across, at even steps from the top to the bottom.

    There is no vote if no pixel is as narrow as that.
    """
    if widths.max() <= 1 or 0 in shape:
        return None
    widths = np.minimum(widths, _MOST_STRETCH * np.median(widths, axis=0))
    sigmas = (np.minimum(widths, shape) - _SLACK).clip(0) / _WIDTH_PER_SIGMA
    down, across = np.rint(sigmas.min(axis=0) * _BLOCK_PER_SIGMA).clip(1).astype(int).tolist()
    tops = np.arange(0, shape[0], TILE_ROWS * down)
    middles = (tops + np.append(tops[1:], shape[0])) / 2
    taps_down, taps_across = (
        _taps(np.interp(middles, np.linspace(0, shape[0], len(each)), each), size)
        for each, size in zip(sigmas.T, (down, across), strict=True)
    )
    pixels = math.prod(shape)
    polled = min(max(pixels / (down * across) * _POLLED_PER_BLOCK, _FEWEST_POLLED), _MOST_POLLED)
    blur = Blur(down, across, taps_down, taps_across)
    return Vote(blur, shape[0], min(polled / pixels, 1.0), protected)


def _taps(sigmas: Array, size: int) -> Array:
    """Half of each Gaussian, in blocks, less the blur that counting and interpolating add."""
    sigmas = np.sqrt((sigmas**2 - (size**2 - 1) / 4).clip(0.01))[:, None] / size
    radii = np.rint(_REACH * sigmas)
    distances = np.arange(radii.max() + 1)
    return (np.exp(-0.5 * (distances / sigmas) ** 2) * (distances <= radii)).astype(np.float32)
