"""`columns="confidence"`, against means over the pixels that the polygons burn back to."""

import math

import geopandas
import numpy as np
import pytest

from rasterpoly import convert, vectorize
from tests.adapters.test_several_bands import same_in_every_window, scores_of
from tests.checker import burn
from tests.common import UTM, seeds


def exact_mean(scores):
    scores = scores[~np.isnan(scores)].astype(float)
    return math.fsum(scores) / len(scores) if len(scores) else math.nan


def some_regions(rng):
    return {
        "min_width": rng.choice([0, 0, 3]),
        "min_area": rng.choice([0, 6]),
        "fill_holes": rng.choice([0, 9]),
        "connectivity": rng.choice([4, 8]),
        "dissolve": rng.random() < 0.3,
    }


@pytest.mark.parametrize("seed", seeds(40))
def test_the_mean_of_a_regions_own_class(seed):
    rng = np.random.default_rng(seed)
    scores = scores_of(rng, rng.integers(3, 6)).astype(["f4", "f8"][seed % 2])
    scores[:, rng.random(scores.shape[1:]) < 0.03] = np.nan
    scores[rng.random(scores.shape) < 0.03] = np.nan
    mapping = [{}, {0: None, 1: 0}, {0: 2, 1: -7}][seed % 3]
    regions = some_regions(rng) | {"band": "argmax", "reclass": mapping}
    shaping = [{}, {"subpixel": True}, {"simplify": 1}][rng.integers(3)]
    frame = same_in_every_window(scores, columns="confidence", **regions, **shaping)
    rows, expected = burn(vectorize(scores, **regions), scores.shape[1:]), []
    for row, value in enumerate(frame["value"]):
        own = [band for band in range(len(scores)) if mapping.get(band, band) == value]
        expected.append(exact_mean(np.fmax.reduce(scores[own])[rows == row]))
    assert frame["confidence"].tolist() == pytest.approx(expected, abs=1e-15, nan_ok=True)


@pytest.mark.parametrize("seed", seeds(40))
def test_the_mean_of_a_surface_of_any_size(seed):
    rng = np.random.default_rng(seed)
    heights = scores_of(rng, 1)[0]
    heights *= 10.0 ** (rng.choice([-200, -9, 0, 4, 250]) + rng.integers(-12, 12, heights.shape))
    shown = rng.random(heights.shape) > 0.03
    regions = some_regions(rng) | {"threshold": 0, "mask": shown}
    frame = same_in_every_window(heights, columns="confidence", **regions)
    rows = burn(frame, heights.shape)
    for row, found in enumerate(frame["confidence"]):
        own = heights[(rows == row) & shown]
        assert found == pytest.approx(exact_mean(own), rel=0, abs=1e-11 * np.abs(own).max())


def test_filled_pixels_count_if_they_have_a_score():
    scores = np.full((3, 5), 200, "uint8")
    scores[1, 1], scores[1, 3] = 60, 255
    frame = vectorize(scores, threshold=127, nodata=255, fill_holes=True, columns="confidence")
    assert frame[["pixels", "confidence"]].to_numpy().tolist() == [[15, 190]]


def test_infinite_scores_no_rows_and_stacks():
    options = {"threshold": 0, "columns": "confidence"}
    assert vectorize([[np.inf, 1, 0, 2]], **options)["confidence"].tolist() == [np.inf, 2]
    assert vectorize([[0]], **options)["confidence"].dtype == float
    assert vectorize(np.zeros((0, 0)), **options)["confidence"].dtype == float
    stack = np.ones((2, 5, 5)) * [[[0.25]], [[0.9]]]
    assert vectorize(stack, band="all", **options)["confidence"].tolist() == [0.25, 0.9]
    assert vectorize(stack, band="argmax", values=[7], columns="confidence").empty


@pytest.mark.parametrize("options", [{}, {"bins": [1]}, {"band": "combine", "threshold": 1}])
def test_it_needs_a_score(options):
    with pytest.raises(ValueError, match='needs band="argmax", or threshold'):
        vectorize(np.zeros((2, 5, 5)), columns="confidence", **options)


def test_a_shapefile_holds_it(tmp_path):
    scores = np.geomspace(1e-4, 1e6, 4000).reshape(40, 100)
    scores[::2] = scores[:, ::4] = 0
    options = {"threshold": 0, "columns": "confidence", "transform": UTM, "crs": 32612}
    convert(scores, tmp_path / "a.shp", **options)
    written = geopandas.read_file(tmp_path / "a.shp")["confidence"]
    assert sorted(written) == sorted(vectorize(scores, **options)["confidence"])
