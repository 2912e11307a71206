"""GeoJSON, written in batches from flat arrays."""

import pickle
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import TYPE_CHECKING, Any, NamedTuple

import orjson
import pyproj

from rasterpoly.core.flat import Flat
from rasterpoly.core.jit import Array
from rasterpoly.core.progress import with_progress
from rasterpoly.core.signatures import public
from rasterpoly.core.threads import ordered_map, thread_count
from rasterpoly.export.batches import Batch, Features, in_pieces
from rasterpoly.export.ends import with_matched_ends
from rasterpoly.export.geojson.geometry import geometry_texts, mover_from
from rasterpoly.export.geojson.properties import column_texts
from rasterpoly.export.geojson.rounding import SnapGrid, grid_of, vertices_of
from rasterpoly.export.geojson.texts import Texts, interleave
from rasterpoly.export.output import Output
from rasterpoly.export.placed import Placed, place
from rasterpoly.export.staging import print_bytes
from rasterpoly.geodesy.maps import in_plain_degrees

if TYPE_CHECKING:
    from geopandas import GeoDataFrame, GeoSeries

_SPOOL_BYTES = 2**26  # batches that wait to be rounded go to a temporary file beyond this
_MAX_THREADS = 3  # orjson holds the interpreter lock, so more would only hold more batches


@public()
def to_geojson(
    frame: "GeoDataFrame | GeoSeries",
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
    frame
        A GeoDataFrame or GeoSeries. Its other columns, and an index that is named or is not of
        integers, become the properties.
    precision
        Decimals to round coordinates to. Polygons stay valid and neighbours still match; it is an
        error if a whole polygon would vanish.
    rfc7946
        False keeps the frame's CRS, and names it in a `crs` member.
    threads
        One per core by default. The text does not depend on it.

    Examples
    --------
    >>> import shapely
    >>> from geopandas import GeoDataFrame
    >>> print(to_geojson(GeoDataFrame({"a": [1]}, geometry=[shapely.Point(2, 3)])), end="")
    {"type":"FeatureCollection","features":[
    {"type":"Feature","properties":{"a":1},"geometry":{"type":"Point","coordinates":[2.0,3.0]}}
    ]}
    """
    from rasterpoly.export.frames import features_of

    output = Output.of(None, {"precision": precision, "rfc7946": rfc7946, "threads": threads})
    return b"".join(_chunks(features_of(frame), output, lines=False)).decode()


def write_collection(features: Features, file: Path | None, output: Output) -> None:
    """With no file, it goes to standard output."""
    chunks = _chunks(features, output, lines=False)
    if file is None:
        print_bytes(chunks)
    else:
        _save(chunks, file)


def write_lines(features: Features, file: Path, output: Output) -> None:
    _save(_chunks(features, output, lines=True), file)


def write_records(features: Features, file: Path, output: Output) -> None:
    """Lines as an RFC 8142 sequence, in which a record separator starts each."""
    chunks = _chunks(features, output, lines=True)
    _save((b"\x1e" + bytes(each[:-1]).replace(b"\n", b"\n\x1e") + b"\n" for each in chunks), file)


def _save(chunks: Iterable[bytes], file: Path) -> None:
    with file.open("wb") as opened:
        opened.writelines(chunks)


def _chunks(features: Features, output: Output, lines: bool) -> Iterator[Any]:
    """The bytes of a FeatureCollection, or with `lines`, of one feature to a line."""
    precision, rfc7946 = output.precision, output.is_rfc7946
    if lines and not rfc7946:
        raise ValueError(
            "line-delimited GeoJSON has nowhere to name a CRS; write .geojson to keep it"
        )
    crs, given = features.crs, features.batches
    batches = in_pieces(
        with_matched_ends(given) if rfc7946 and crs and in_plain_degrees(crs) else given
    )
    opening = [batch for _, batch in zip(range(2), batches, strict=False)]
    prepare = partial(_prepare, move=mover_from(crs if rfc7946 else None))
    encode = partial(_features, right_handed=rfc7946, lines=lines)
    threads = min(thread_count(output.threads), _MAX_THREADS) if len(opening) > 1 else 1
    each = partial(ordered_map, threads=threads, ahead=threads)
    if precision is None:
        texts = each(lambda batch: encode(prepare(batch), None), chain(opening, batches))
    else:
        prepared = each(prepare, chain(opening, batches))
        texts = each(lambda pair: encode(*pair), _with_grid(prepared, precision))
    chunks = filter(len, with_progress(texts, None, "write", output.progress, "batch"))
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


class _Prepared(NamedTuple):
    properties: dict[str, Texts]
    geometries: Placed


def _prepare(batch: Batch, move: Callable[[Flat], Flat]) -> _Prepared:
    columns = batch.columns if len(batch) else {}
    properties = {name: column_texts(name, column) for name, column in columns.items()}
    return _Prepared(properties, place(batch.geometry, move, "GeoJSON"))


def _with_grid(
    batches: Iterable[_Prepared], precision: int
) -> Iterator[tuple[_Prepared, SnapGrid]]:
    """Any later batch can have a vertex that bends an edge, so all wait until the last is seen."""
    with SpooledTemporaryFile(_SPOOL_BYTES) as spool:
        vertices: list[Array] = []
        count = 0
        for batch in batches:
            vertices += map(vertices_of, batch.geometries.all_shapes())
            pickle.dump(batch, spool)
            count += 1
        grid = grid_of(vertices, precision)
        spool.seek(0)
        for _ in range(count):
            yield pickle.load(spool), grid


def _features(
    batch: _Prepared, grid: SnapGrid | None, right_handed: bool, lines: bool
) -> memoryview | bytes:
    if len(batch.geometries.shapes.kinds) == 0:
        return b""
    label = (b"" if lines else b",\n") + b'{"type":"Feature","properties":{'
    columns = []
    for name, texts in batch.properties.items():
        columns.append((label + orjson.dumps(name) + b":", texts))
        label = b","
    label = (b"" if columns else label) + b'},"geometry":'
    columns.append((label, geometry_texts(batch.geometries, grid, right_handed)))
    return interleave(columns, b"}\n" if lines else b"}").data


def _crs_member(crs: pyproj.CRS) -> bytes:
    """The member that the 2008 specification has. GDAL also reads a name that is WKT."""
    code = crs.to_json_dict().get("id")  # searching the database for one can take half a second
    name = "urn:ogc:def:crs:{authority}::{code}".format(**code) if code else crs.to_wkt()
    return b'"crs":%s,' % orjson.dumps({"type": "name", "properties": {"name": name}})
