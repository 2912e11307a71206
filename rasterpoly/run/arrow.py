"""Vectorizing to GeoArrow."""

from itertools import starmap
from typing import Unpack

import pyarrow as pa

from rasterpoly.adapters.rasters.raster import Raster
from rasterpoly.adapters.rasters.sources import RasterSource
from rasterpoly.adapters.results.arrow import from_column, geoarrow_field, to_geoarrow
from rasterpoly.core.options import Options, VectorizeOptions
from rasterpoly.core.signatures import public
from rasterpoly.pipeline.regions import Regions, no_regions
from rasterpoly.run.in_memory import run_in_memory
from rasterpoly.run.job import prepare_each
from rasterpoly.run.streaming import stream_each, stream_rows

_SMALL_PIXELS = 2**26


@public(Options)
def vectorize_arrow(
    source: RasterSource, *, window: int | None = None, **options: Unpack[VectorizeOptions]
) -> pa.RecordBatchReader:
    """The rows of `vectorize` as a stream of GeoArrow batches, with no Shapely objects.

    Batches are computed as they are read, in the memory that `iter_vectorize` needs. Leave the
    source open and unchanged until the last is read.

    Parameters
    ----------
    source
        Any source of `vectorize`.
    window
        The number of rows of pixels to read at a time. By default it suits the source's blocks.
    **options
        Those of `vectorize`.

    Returns
    -------
    pyarrow.RecordBatchReader
        Columns `value`, `pixels` and `geometry`, which carries the CRS. It is `geoarrow.polygon`,
        or `geoarrow.multipolygon` with `dissolve` or ``connectivity=8``. It can be read once.

    Examples
    --------
    >>> (row,) = vectorize_arrow([[7]]).read_all().to_pylist()
    >>> row["value"], row["geometry"][0][:2]
    (7, [{'x': 0.0, 'y': 0.0}, {'x': 1.0, 'y': 0.0}])
    """
    checked = Options(**options)
    jobs = prepare_each(source, checked, window, streamed=True)
    first, has_parts = jobs[0].raster, checked.may_have_parts
    fields = [
        pa.field(name, from_column(column).type)
        for name, column in first.columns_of(no_regions()).items()
    ]
    schema = pa.schema([*fields, geoarrow_field(first.crs, has_parts)])

    def to_batch(rows: Regions, raster: Raster) -> pa.RecordBatch:
        columns = map(from_column, raster.columns_of(rows).values())
        geometry = to_geoarrow(rows.geometry, has_parts)
        return pa.RecordBatch.from_arrays([*columns, geometry], schema=schema)

    # Joining once, at the end, is quicker, and on so small a raster it holds little.
    is_small = window is None and first.height * first.width <= _SMALL_PIXELS
    batches = stream_each(jobs, checked.progress, run_in_memory if is_small else stream_rows)
    return pa.RecordBatchReader.from_batches(schema, starmap(to_batch, batches))
