"""The spatial join to the nearest geometry."""

import geopandas
import numpy as np
from geopandas import GeoDataFrame

from rasterpoly.adapters.points.arrays import raveled
from rasterpoly.core.checks import check_amount, check_choice
from rasterpoly.core.geometries import as_geometries, point_coordinates
from rasterpoly.core.signatures import public
from rasterpoly.core.threads import thread_count
from rasterpoly.joins.locator import Locator
from rasterpoly.joins.sjoin_frames import check_frames, like_geopandas
from rasterpoly.joins.sjoin_pairs import are_polygons
from rasterpoly.joins.sjoin_rows import frame_of_pairs


@public()
def sjoin_nearest(
    left_df: GeoDataFrame,
    right_df: GeoDataFrame,
    how: str = "inner",
    max_distance: float | None = None,
    lsuffix: str = "left",
    rsuffix: str = "right",
    distance_col: str | None = None,
    exclusive: bool = False,
    *,
    threads: int | None = None,
) -> GeoDataFrame:
    """`geopandas.sjoin_nearest`, with the polygons nearest to points found by our own index.

    That is points on the left, or with ``how="right"`` on the right. Other pairings go to
    GeoPandas. A point has a row for each polygon that ties, in their frame's order.

    Parameters
    ----------
    left_df, right_df
        GeoDataFrames in the same CRS. Distances are in its units, also if those are degrees.
    how
        "inner" and "left" find the nearest right rows to each left one, and "left" keeps those
        with none. "right" is "left" the other way round.
    max_distance
        Look no further than this.
    lsuffix, rsuffix
        Added to the names of columns that both frames have.
    distance_col
        The name of a column for the distances, which are 0 inside a polygon.
    exclusive
        Pass over geometries that are equal, as a point and a polygon never are.
    threads
        How many to use; by default one for each core.

    Examples
    --------
    >>> import shapely
    >>> points = GeoDataFrame(geometry=shapely.points([1, 5], [1, 6]))
    >>> zones = GeoDataFrame({"name": ["a"]}, geometry=[shapely.box(0, 0, 2, 2)])
    >>> sjoin_nearest(points, zones, distance_col="distance")
          geometry  index_right name  distance
    0  POINT (1 1)            0    a       0.0
    1  POINT (5 6)            0    a       5.0
    """
    check_choice("how", how, ("inner", "left", "right"))
    check_frames(left_df, right_df)
    thread_count(threads)
    if max_distance is not None:
        check_amount("max_distance", max_distance)

    def by_geopandas(left: GeoDataFrame, right: GeoDataFrame) -> GeoDataFrame:
        arguments = how, max_distance, lsuffix, rsuffix, distance_col, exclusive
        return geopandas.sjoin_nearest(left, right, *arguments)

    sides = as_geometries(left_df), as_geometries(right_df)
    points, polygons = sides[::-1] if how == "right" else sides
    is_ours = left_df.columns.nlevels == right_df.columns.nlevels == 1 and max_distance != 0
    found = point_coordinates(points, threads) if is_ours and are_polygons(polygons) else None
    if found is None:
        return by_geopandas(left_df, right_df)

    locator = Locator(polygons, len(points))
    pairs, distances = locator.all_nearest(
        raveled(found[0]), raveled(found[1]), max_distance, threads
    )
    rows = pairs[::-1] if how == "right" else pairs
    joined = frame_of_pairs(left_df, right_df, rows, how, lsuffix, rsuffix, [], threads)
    is_in_degrees = any(each.crs and each.crs.is_geographic for each in (left_df, right_df))
    joined = like_geopandas(joined, left_df, right_df, by_geopandas, warns=is_in_degrees)
    if distance_col is not None:
        rows_each = np.bincount(pairs[0], minlength=len(points))
        joined[distance_col] = np.repeat(distances, np.maximum(rows_each, how != "inner"))
    return joined
