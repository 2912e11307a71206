"""Every check of a layer or a raster, in one call."""

from dataclasses import dataclass, field
from typing import Any

import pandas as pd
from geopandas import GeoDataFrame

from rasterpoly.core.options import Options, PathLike
from rasterpoly.core.threads import thread_count
from rasterpoly.export.files import Output
from rasterpoly.export.targets import check_files
from rasterpoly.joins.polygon_sources import read_polygons
from rasterpoly.joins.validation.against_shapely import cross_validate
from rasterpoly.joins.validation.pixel_centres import misplaced_pixels

# These may carry a boundary past a pixel's centre. Lossless simplifying and `subpixel` never do.
_MOVE_CENTRES = ("min_area", "fill_holes", "simplify", "min_turn", "smooth", "square")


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


def validate(
    polygons: Any,
    path: PathLike | None = None,
    *,
    n: int = 100_000,
    seed: int = 0,
    layer: str | None = None,
    overwrite: bool = False,
    threads: int | None = None,
    progress: bool = False,
    **options: Any,
) -> Validation:
    """Check the crossing test against Shapely, and a raster's polygons against its pixels.

    Every pixel's centre must fall in a polygon of its own value. That check is left out when an
    option changes the regions or may move a boundary past a centre, and for several bands.

    Parameters
    ----------
    polygons
        A GeoDataFrame or GeoSeries, a vector file, or any raster that `vectorize` takes.
    path
        A file to write the failing points to, in any format of `write`.
    n, seed
        About how many points to draw for `cross_validate`, and the seed to draw them with.
    layer
        The layer to read, where the file has several.
    overwrite
        Replace `path` if it exists.
    threads
        How many to use; by default one for each core.
    progress
        Show progress while a raster is vectorized.
    **options
        For a raster, the options of `vectorize`.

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
    thread_count(threads)
    check_files([polygons, options.get("mask"), options.get("legend")], path, None, overwrite)
    # In their own CRS, the points keep every bit.
    output = None if path is None else Output(path, overwrite, rfc7946=False, threads=threads)
    frame, _, raster, _ = read_polygons(polygons, layer, options, threads, progress)
    tested = cross_validate(frame, n=n, seed=seed, threads=threads)
    failures = wrong = tested[~tested["agree"]].reset_index(drop=True)
    pixels, misplaced = None, 0
    reading = Options(**options, threads=threads)
    keeps_centres = all(options.get(name, 0) in (0, "lossless") for name in _MOVE_CENTRES)
    if raster is not None and keeps_centres and not reading.is_stack:
        pixels, misplaced, examples = misplaced_pixels(frame, polygons, reading)
        if misplaced:
            failures = pd.concat([wrong.convert_dtypes(), examples], ignore_index=True)
    if output is not None:
        output.write_frame(failures, kinds=["Point"])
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
