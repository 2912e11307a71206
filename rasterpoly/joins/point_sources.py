"""Reading the points of a join, and placing them in the polygons' CRS."""

import logging
import os
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np
import pyproj
import shapely
from geopandas import GeoDataFrame, GeoSeries
from geopandas.array import GeometryArray

from rasterpoly.adapters.geometries import as_geometries, point_coordinates
from rasterpoly.adapters.placement import checked_crs
from rasterpoly.adapters.vector_files import read_vector
from rasterpoly.jit import Array
from rasterpoly.joins import point_tables
from rasterpoly.joins.names import free_name
from rasterpoly.threads import map_slices

PointSource: TypeAlias = GeoDataFrame | GeoSeries | str | os.PathLike[str]
AnyCRS: TypeAlias = pyproj.CRS | str | int

_log = logging.getLogger(__name__)


class Points(NamedTuple):
    frame: GeoDataFrame  # in its own CRS
    xs: Array  # in the polygons', once placed
    ys: Array
    blank: int  # rows without coordinates
    from_csv: bool


@dataclass(frozen=True)
class PointReader:
    """See `rasterpoly.join` for the meanings."""

    x: str | None = None
    y: str | None = None
    crs: AnyCRS | None = None
    encoding: str = "utf-8"
    layer: str | None = None
    threads: int | None = None

    def read(self, source: PointSource, polygons: GeoDataFrame, as_objects: bool) -> Points:
        """Unless `as_objects`, a CSV file's rows get no Points, which take longer than the join."""
        crs = None if self.crs is None else checked_crs(self.crs)
        is_file = isinstance(source, str | os.PathLike)
        name = os.fspath(source) if is_file else "the frame of points"
        from_csv = is_file and Path(name).suffix.lower() in point_tables.SUFFIXES
        if from_csv:
            frame, xs, ys = self._read_csv(Path(name), as_objects)
        else:
            frame = self._read_file(name) if is_file else _as_frame(source)
            xs, ys = _coordinates(name, frame, self.threads)
            if crs and frame.crs and not crs.equals(frame.crs, ignore_axis_order=True):
                raise ValueError(f"crs (--crs) says {crs.name}, but {name} says {frame.crs.name}")
        blank = int(np.isnan(xs + ys).sum())
        crs = crs or frame.crs
        if crs is None and polygons.crs:
            _check_plausible(name, xs, ys, polygons)
            _log.warning("%s names no CRS; taking it as the polygons', %s", name, polygons.crs.name)
            crs = polygons.crs
        if crs and crs.is_geographic:
            _check_degrees(name, xs, ys)
        if crs and polygons.crs:
            xs, ys = _reprojected(xs, ys, crs, polygons, self.threads)
        return Points(frame.set_crs(crs, allow_override=True), xs, ys, blank, from_csv)

    def _read_csv(self, path: Path, as_objects: bool) -> tuple[GeoDataFrame, Array, Array]:
        table = point_tables.read_point_table(path, self.x, self.y, self.encoding)
        if table.rows_above_header:
            _log.warning("%s: skipped %d line(s) above the header", path, table.rows_above_header)
        if table.has_units_row:
            _log.warning("%s: skipped the row of units below the header", path)
        xs, ys = table.xs, table.ys
        geometries = np.full(len(xs), None, object)
        if as_objects:
            located = ~np.isnan(xs + ys)
            geometries[located] = shapely.points(xs[located], ys[located])
        name = free_name("geometry", table.columns)
        column = GeometryArray(geometries, 4326 if table.in_degrees else None)
        return GeoDataFrame(table.columns.assign(**{name: column}), geometry=name), xs, ys

    def _read_file(self, path: str) -> GeoDataFrame:
        frame = read_vector(path, self.layer, "choose one with points_layer= (--points-layer)")
        if frame is None:
            exists = Path(path).exists()
            cause = "it is not a vector file, GeoParquet or CSV" if exists else "no such file"
            raise OSError(f"cannot read points from {path}: {cause}")
        return frame.reset_index(drop=frame.index.names == [None])


def _as_frame(source: object) -> GeoDataFrame:
    if isinstance(source, GeoSeries):
        return GeoDataFrame(geometry=source)
    if not isinstance(source, GeoDataFrame):
        raise TypeError(
            "points must be a GeoDataFrame, a GeoSeries, or the path of a vector or CSV file; "
            f"got {type(source).__name__}"
        )
    return source


def _coordinates(name: str, frame: GeoDataFrame, threads: int | None) -> tuple[Array, Array]:
    found = point_coordinates(as_geometries(frame), threads)
    if found is None:
        kinds = ", ".join(frame.geom_type.dropna().unique())
        raise ValueError(f"{name} holds {kinds}; expected only points")
    return found


def _check_degrees(name: str, xs: Array, ys: Array) -> None:
    is_beyond = (np.abs(ys) > 90) | (np.abs(xs) > 360)
    if is_beyond.any():
        row = is_beyond.argmax()
        raise ValueError(
            f"{name} has the point ({xs[row]}, {ys[row]}), which is no longitude and latitude; "
            "check x, y and crs (--x, --y and --crs)"
        )


def _check_plausible(name: str, xs: Array, ys: Array, polygons: GeoDataFrame) -> None:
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
        hint = ", which is EPSG:4326 for longitude and latitude" if like_degrees else ""
        raise ValueError(
            f"{name} names no CRS, and its points do not look like the polygons', "
            f"{polygons.crs.name}; "
            f"name it with crs= (--crs){hint}"
        )


def _reprojected(
    xs: Array, ys: Array, crs: pyproj.CRS, polygons: GeoDataFrame, threads: int | None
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
