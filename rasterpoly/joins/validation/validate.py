"""Every check of a layer or a raster, in one call."""

from dataclasses import dataclass, field
from typing import Unpack

import pandas as pd
from geopandas import GeoDataFrame

from rasterpoly.core.options import Options, PathLike
from rasterpoly.core.signatures import options_for, public
from rasterpoly.export.output import ConvertOptions, Output
from rasterpoly.joins.inputs import PolygonsOrRaster, polygons_for
from rasterpoly.joins.validation.against_shapely import cross_validate
from rasterpoly.joins.validation.pixel_centres import misplaced_pixels

# These may carry a boundary past a pixel's centre. Lossless simplifying and `subpixel` never do.
_MOVE_CENTRES = ("min_width", "min_area", "fill_holes", "simplify", "min_turn", "smooth", "square")


@dataclass(frozen=True)
class Validation:
    """What `validate` tested, and what failed."""

    polygons: int
    points: int
    tests: int  # pairs of a point and a polygon
    disagreements: int  # with Shapely
    upheld: int  # disagreements in which exact arithmetic sides with rasterpoly
    pixels: int | None  # centres looked up; None where that check does not apply
    misplaced: int
    failures: GeoDataFrame = field(repr=False)

    @property
    def passed(self) -> bool:
        return self.disagreements == 0 and self.misplaced == 0


@public(Options, Output, rfc7946=False)  # in their own CRS, the points keep every bit
def validate(
    polygons: PolygonsOrRaster,
    path: PathLike | None = None,
    *,
    n: int = 100_000,
    seed: int = 0,
    layer: str | None = None,
    **options: Unpack[ConvertOptions],
) -> Validation:
    """Check the crossing test against Shapely, and a raster's polygons against its pixels.

    Every pixel's centre must fall in a polygon of its own value. That check is left out when an
    option changes the regions or may move a boundary past a centre, and for several bands.

    Parameters
    ----------
    polygons
        Polygons in any form that `join` takes, or any raster that `vectorize` takes.
    path
        A file to write the failing points to, in any format of `write`.
    n, seed
        About how many points to draw for `cross_validate`, and the seed to draw them with.
    layer
        The layer to read, where the file has several.
    **options
        Those of `write`, and for a raster, those of `vectorize`.

    Returns
    -------
    Validation
        Whether it `passed`; the numbers of `polygons`, `points`, `tests`, `disagreements` (of which
        exact arithmetic `upheld` our answer in some), `pixels` and `misplaced` pixels; and
        `failures`, a frame of the points that failed.

    Examples
    --------
    >>> import numpy as np
    >>> result = validate(np.eye(4, dtype="uint8"), n=100)
    >>> result.passed, result.pixels
    (True, 16)
    """
    output = Output.of(path, options, [polygons])
    frame, is_vectorized, backdrop = polygons_for(polygons, layer, options)
    tested = cross_validate(frame, n=n, seed=seed, threads=output.threads)
    failures = wrong = tested[~tested["agree"]].reset_index(drop=True)
    pixels, misplaced = None, 0
    reading = Options(**options_for(Options, options))
    keeps_centres = all(getattr(reading, name) in (0, "lossless") for name in _MOVE_CENTRES)
    if is_vectorized and keeps_centres and not reading.is_stack:
        pixels, misplaced, examples = misplaced_pixels(frame, polygons, reading)
        if misplaced:
            failures = pd.concat([wrong.convert_dtypes(), examples], ignore_index=True)
    output.write_frame(failures, backdrop, kinds=["Point"])
    return Validation(
        polygons=len(frame),
        points=tested.index.nunique(),
        tests=len(tested),
        disagreements=len(wrong),
        upheld=int((wrong["exact"] == wrong["rasterpoly"]).sum()),
        pixels=pixels,
        misplaced=misplaced,
        failures=failures,
    )
