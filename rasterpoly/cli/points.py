"""Reading the points of a join, and placing them in the polygons' CRS."""

import csv
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyproj
import shapely
from geopandas import GeoDataFrame
from geopandas.array import GeometryArray

from rasterpoly.adapters.geometries import as_geometries, point_coordinates
from rasterpoly.adapters.placement import checked_crs
from rasterpoly.adapters.vector_files import read_vector
from rasterpoly.cli.shared import report
from rasterpoly.jit import Array
from rasterpoly.joins import point_tables
from rasterpoly.threads import map_slices, thread_count


class Points(NamedTuple):
    frame: GeoDataFrame  # in its own CRS
    xs: Array  # in the polygons'
    ys: Array
    blank: int  # rows without coordinates
    from_csv: bool


def read_points(
    path: str,
    polygons: GeoDataFrame,
    x: str | None,
    y: str | None,
    crs: Any,
    encoding: str,
    layer: str | None,
    as_objects: bool,
    threads: int | None = None,
) -> Points:
    """Unless `as_objects`, a CSV file's frame gets no Points, which take longer than the join."""
    if threads is not None:  # Arrow's pools belong to the process, which is the command's own
        pa.set_cpu_count(thread_count(threads))
        pa.set_io_thread_count(thread_count(threads))
    crs = crs and checked_crs(crs)
    from_csv = Path(path).suffix.lower() in point_tables.SUFFIXES
    if from_csv:
        csv.field_size_limit(2**31 - 1)  # a cell of WKT may be far longer than the default
        table = point_tables.read_point_table(Path(path), x, y, encoding)
        if table.rows_above_header:
            report(f"{path}: skipped {table.rows_above_header} line(s) above the header")
        if table.has_units_row:
            report(f"{path}: skipped the row of units below the header")
        xs, ys = table.xs, table.ys
        crs = crs or (pyproj.CRS(4326) if table.in_degrees else None)
        located = ~np.isnan(xs + ys)
        geometries = np.full(len(xs), None, object)
        if as_objects:
            geometries[located] = shapely.points(xs[located], ys[located])
        name = "geometry"
        while name in table.columns:
            name += "_"
        frame = GeoDataFrame(
            table.columns.assign(**{name: GeometryArray(geometries)}), geometry=name
        )
    else:
        frame = read_vector(path, layer)
        if frame is None:
            cause = (
                "it is not a vector file, GeoParquet or CSV"
                if Path(path).exists()
                else "no such file"
            )
            raise OSError(f"cannot read points from {path}: {cause}")
        found = point_coordinates(as_geometries(frame))
        if found is None:
            raise ValueError(
                f"{path} holds {', '.join(frame.geom_type.dropna().unique())}; expected only points"
            )
        xs, ys = found
        if crs and frame.crs and not crs.equals(frame.crs, ignore_axis_order=True):
            raise ValueError(f"--crs says {crs.name}, but {path} says {frame.crs.name}")
        crs = crs or frame.crs

    blank = int(np.isnan(xs + ys).sum())
    if crs is None and polygons.crs:
        _check_plausible(path, xs, ys, polygons)
        report(f"{path} names no CRS; taking it as the polygons', {polygons.crs.name}")
        crs = polygons.crs
    if crs and crs.is_geographic and ((np.abs(ys) > 90) | (np.abs(xs) > 360)).any():
        row = ((np.abs(ys) > 90) | (np.abs(xs) > 360)).argmax()
        raise ValueError(
            f"{path} has the point ({xs[row]}, {ys[row]}), which is no longitude and latitude; "
            "check --x, --y and --crs"
        )
    if crs and polygons.crs:
        xs, ys = _reprojected(xs, ys, crs, polygons, threads)
    return Points(frame.set_crs(crs, allow_override=True), xs, ys, blank, from_csv)


def _check_plausible(path: str, xs: Array, ys: Array, polygons: GeoDataFrame) -> None:
    """Points with no CRS may be in the polygons' own, unless their numbers say otherwise."""
    located = ~np.isnan(xs + ys)
    xs, ys = xs[located], ys[located]
    west, south, east, north = polygons.total_bounds
    like_degrees = ((np.abs(xs) <= 360) & (np.abs(ys) <= 90)).all()
    among = ((west <= xs) & (xs <= east) & (south <= ys) & (ys <= north)).any()
    if (
        len(xs)
        and len(polygons)
        and (like_degrees != polygons.crs.is_geographic or not (among or like_degrees))
    ):
        raise ValueError(
            f"{path} names no CRS, and its points do not look like the polygons', "
            f"{polygons.crs.name}; "
            f"name it with --crs{' EPSG:4326 for longitude and latitude' if like_degrees else ''}"
        )


def _reprojected(
    xs: Array, ys: Array, crs: Any, polygons: GeoDataFrame, threads: int | None
) -> tuple[Array, Array]:
    xs, ys = xs.copy(), ys.copy()
    if not crs.equals(polygons.crs, ignore_axis_order=True):
        try:
            transformer = pyproj.Transformer.from_crs(crs, polygons.crs, always_xy=True)
        except pyproj.exceptions.ProjError as error:
            raise ValueError(
                f"cannot reproject the points from {crs.name} to {polygons.crs.name}"
            ) from error
        map_slices(
            lambda share: transformer.transform(xs[share], ys[share], inplace=True),
            len(xs),
            50_000,
            threads,
        )
    if polygons.crs.is_geographic and len(polygons):  # one of the two may run from 0 to 360
        west, _, east, _ = polygons.total_bounds
        xs += 360 * ((xs < west) & (xs + 360 <= east)) - 360 * ((xs > east) & (xs - 360 >= west))
    return xs, ys
