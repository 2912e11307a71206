"""The spatial join."""

import sys
from collections.abc import Hashable
from typing import TYPE_CHECKING

from geopandas import GeoDataFrame
from numpy.typing import ArrayLike

from rasterpoly.core.checks import check_choice
from rasterpoly.core.signatures import public
from rasterpoly.core.threads import thread_count
from rasterpoly.joins.sjoin_frames import join_with_index

if TYPE_CHECKING:
    import dask_geopandas


@public()
def sjoin(
    left_df: "GeoDataFrame | dask_geopandas.GeoDataFrame",
    right_df: GeoDataFrame,
    how: str = "inner",
    predicate: str = "intersects",
    lsuffix: str = "left",
    rsuffix: str = "right",
    distance: ArrayLike | None = None,
    on_attribute: Hashable | list[Hashable] = None,
    *,
    threads: int | None = None,
) -> "GeoDataFrame | dask_geopandas.GeoDataFrame":
    """`geopandas.sjoin`, with points against polygons, either way round, run on our own index.

    Other pairings and predicates go to GeoPandas. A row's matches come in the other frame's order.
    Frames in different CRSs are an error.

    Parameters
    ----------
    left_df, right_df
        GeoDataFrames. `left_df` may be a dask-geopandas frame of points; the result is then lazy.
    how
        "inner" keeps the matches, "left" every left row too, and "right" every right row.
    predicate
        What a left geometry must do to a right one, such as "intersects", "within" or "contains".
    lsuffix, rsuffix
        Added to the names of columns that both frames have.
    distance
        For the predicate "dwithin", in the CRS's units.
    on_attribute
        A column, or a list of them, in which matching rows must also be equal.
    threads
        How many to use; by default one for each core, and on Dask one for each task.

    Examples
    --------
    >>> import shapely
    >>> points = GeoDataFrame(geometry=shapely.points([1, 5], [1, 5]))
    >>> zones = GeoDataFrame({"name": ["a"]}, geometry=[shapely.box(0, 0, 2, 2)])
    >>> sjoin(points, zones)
          geometry  index_right name
    0  POINT (1 1)            0    a
    """
    check_choice("how", how, ("inner", "left", "right"))
    if threads is not None:
        thread_count(threads)  # a bad count is refused even where GeoPandas or Dask does the work
    arguments = how, predicate, lsuffix, rsuffix, distance, on_attribute
    if isinstance(left_df, getattr(sys.modules.get("dask_geopandas"), "GeoDataFrame", ())):
        from rasterpoly.joins.sjoin_dask import sjoin_partitions

        return sjoin_partitions(left_df, right_df, *arguments, threads=threads)
    return join_with_index(left_df, right_df, None, *arguments, threads=threads)
