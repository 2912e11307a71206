"""GeoJSON, written in batches from flat arrays."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain
from typing import Any

import orjson
import shapely
from geopandas import GeoDataFrame

from rasterpoly.adapters.geometries import as_geometries
from rasterpoly.export.batches import attribute_columns, checked_frame, in_batches
from rasterpoly.export.geojson.geometry import Style, geometry_texts
from rasterpoly.export.geojson.lonlat import projection_from
from rasterpoly.export.geojson.properties import column_texts
from rasterpoly.export.geojson.texts import interleave
from rasterpoly.options import check_count
from rasterpoly.threads import ordered_map, thread_count

_MAX_THREADS = 3  # orjson holds the interpreter lock, so more would only hold more batches


def to_geojson(
    frame: GeoDataFrame,
    *,
    precision: int | None = None,
    rfc7946: bool = True,
    threads: int | None = None,
) -> str:
    """A frame as a GeoJSON FeatureCollection.

    By default it follows RFC 7946: longitude and latitude, right-hand winding, and cut at the
    antimeridian. A frame with no CRS keeps its coordinates.

    Parameters
    ----------
    precision
        Decimals to round coordinates to. An error if that would spoil a polygon.
    rfc7946
        False keeps the frame's CRS, and names it in a `crs` member.
    threads
        One per core by default.

    Examples
    --------
    >>> print(to_geojson(GeoDataFrame({"a": [1]}, geometry=[shapely.Point(2, 3)])), end="")
    {"type":"FeatureCollection","features":[
    {"type":"Feature","properties":{"a":1},"geometry":{"type":"Point","coordinates":[2.0,3.0]}}
    ]}
    """
    return b"".join(
        geojson_chunks([checked_frame(frame)], precision, rfc7946, False, threads)
    ).decode()


def geojson_chunks(
    frames: Iterable[GeoDataFrame],
    precision: int | None,
    rfc7946: bool,
    lines: bool,
    threads: int | None,
) -> Iterator[Any]:
    """The bytes of a FeatureCollection, or with `lines`, of one feature to a line."""
    if precision is not None:
        check_count("precision", precision, least=0, most=20)
    if lines and not rfc7946:
        raise ValueError(
            "line-delimited GeoJSON has nowhere to name a CRS; write .geojson to keep it"
        )
    batches = in_batches(frames)
    opening = [batch for _, batch in zip(range(2), batches, strict=False)]
    crs, projection = opening[0].crs, None
    if rfc7946 and crs:
        projection = projection_from(crs, shapely.get_coordinates(as_geometries(opening[0])[:1000]))
    encode = partial(_features, style=Style(projection, rfc7946, precision), lines=lines)
    threads = min(thread_count(threads), _MAX_THREADS) if len(opening) > 1 else 1
    chunks = filter(len, ordered_map(encode, chain(opening, batches), threads, ahead=threads))
    if lines:
        yield from chunks
        return
    first = next(chunks, b",")  # any error in it comes before the first byte
    yield b'{"type":"FeatureCollection",%s"features":[' % (
        _crs_member(crs) if crs and not rfc7946 else b""
    )
    yield first[1:]
    yield from chunks
    yield b"\n]}\n"


def _features(batch: GeoDataFrame, style: Style, lines: bool) -> memoryview | bytes:
    if len(batch) == 0:
        return b""
    label = (b"" if lines else b",\n") + b'{"type":"Feature","properties":{'
    columns = []
    for name, column in attribute_columns(batch).items():
        columns.append((label + orjson.dumps(name) + b":", column_texts(column)))
        label = b","
    label = (b"" if columns else label) + b'},"geometry":'
    columns.append((label, geometry_texts(as_geometries(batch), style)))
    return interleave(columns, b"}\n" if lines else b"}").data


def _crs_member(crs: Any) -> bytes:
    """As in the 2008 specification. GDAL also reads a name that is WKT."""
    code = crs.to_json_dict().get("id")  # searching the database for one can take half a second
    name = "urn:ogc:def:crs:{authority}::{code}".format(**code) if code else crs.to_wkt()
    return b'"crs":%s,' % orjson.dumps({"type": "name", "properties": {"name": name}})
