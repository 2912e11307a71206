"""`rasterpoly join`."""

from typing import Any

import click

from rasterpoly.cli import shared


@click.command("join")
@click.argument("points_path", metavar="POINTS")
@click.argument("polygons_path", metavar="POLYGONS")
@click.argument("out")
@click.option(
    "--how",
    type=click.Choice(["inner", "left", "right"]),
    default="inner",
    help="left keeps every point, right every polygon.",
)
@click.option(
    "--predicate",
    type=click.Choice(["intersects", "within", "touches"]),
    default="intersects",
    help="within leaves out points on a border.",
)
@click.option("--one", is_flag=True, help="At most one polygon per point: the first.")
@click.option("--count", is_flag=True, help="Write the polygons, with their number of points.")
@click.option("--x", help="CSV: the x or longitude column.")
@click.option("--y", help="CSV: the y or latitude column.")
@click.option("--crs", help="The points' CRS, where their file has none.")
@click.option("--encoding", default="utf-8", help="CSV: the text encoding.")
@click.option("--points-layer", help="Where POINTS has several layers.")
@click.option("--layer", help="Where POLYGONS has several layers.")
@shared.raster_flags
@shared.output_flags
def command(
    points_path: str,
    polygons_path: str,
    out: str,
    how: str,
    predicate: str,
    one: bool,
    count: bool,
    x: str | None,
    y: str | None,
    crs: str | None,
    encoding: str,
    points_layer: str | None,
    layer: str | None,
    precision: int | None,
    keep_crs: bool,
    overwrite: bool,
    preview: str | None,
    **flags: Any,
) -> None:
    """Give each point the attributes of the polygon that holds it.

    POINTS is a vector file, GeoParquet or CSV. POLYGONS is a vector file, or a raster, which is
    vectorized first. The points are reprojected as needed.
    """
    import numpy as np

    from rasterpoly.adapters.geometries import as_geometries
    from rasterpoly.cli.points import read_points
    from rasterpoly.export.files import Output
    from rasterpoly.joins.sjoin import frame_of_pairs, query_once

    threads = flags["threads"]
    shared.check_files([points_path, polygons_path, flags["mask"]], out, preview, overwrite)
    output = Output(out, overwrite, precision, not keep_crs, threads)
    shared.get_ready(threads)
    polygons, is_raster = shared.read_polygons(polygons_path, layer, shared.given(flags))
    as_objects = not count and how != "right" and (output.suffix != ".csv" or preview is not None)
    points = read_points(
        points_path, polygons, x, y, crs, encoding, points_layer, as_objects, threads
    )

    pairs = query_once(as_geometries(polygons), points.xs, points.ys, predicate, threads=threads)
    is_first = np.diff(pairs[0], prepend=-1) > 0
    pairs = pairs[:, is_first] if one else pairs
    if count:
        if "points" in polygons:
            raise ValueError(f"{polygons_path} already has a column named 'points'")
        result = polygons.assign(points=np.bincount(pairs[1], minlength=len(polygons)))
    else:
        left, right = (
            _for_joining(points.frame, how == "right"),
            _for_joining(polygons, how == "left"),
        )
        position = "index_left" if how == "right" else "index_right"
        position = position[:10] if output.suffix == ".shp" else position
        while position in left or position in right:  # the output of an earlier join
            position += "_"
        lead, other = (right, left) if how == "right" else (left, right)
        lead.index.name, other.index.name = object(), position  # the first can clash with nothing
        result = frame_of_pairs(left, right, pairs, how, "left", "right", [], threads=threads)
        result = result.reset_index(drop=True)
        result[position] = result[position].astype("Int64")

    from_csv = None
    if points.from_csv and not count and how != "right":
        from_csv = list(result.columns[: points.frame.shape[1]])
        if output.suffix == ".shp":  # it has no empty text, and a blank cell is a missing one
            result[from_csv] = result[from_csv].mask(result[from_csv] == "")
    no_points = as_objects and result.empty  # then the rows cannot tell the layer's type
    output.write_frame(result, from_csv, kinds=["Point"] if no_points else None)
    if preview:
        from rasterpoly.export import picture

        picture.preview(
            result, preview, source=polygons_path if is_raster else polygons, overwrite=overwrite
        )

    matched, blank = int(is_first.sum()), points.blank
    fate = "kept" if how == "left" and not count else "left out; --how left keeps them"
    shared.report(
        f"{len(points.xs):,} points: {matched:,} matched, {len(points.xs) - matched - blank:,} in "
        "no polygon, "
        f"{blank:,} without coordinates{f' ({fate})' if matched < len(points.xs) else ''}; "
        f"{len(result):,} rows to {out}"
    )


def _for_joining(frame: Any, may_be_missing: bool) -> Any:
    """A plain index; and where rows may go unmatched, integers that stay integers."""
    frame = frame.reset_index(drop=frame.index.names == [None])
    exact = [name for name, dtype in frame.dtypes.items() if dtype.kind in "biu" and may_be_missing]
    return frame.assign(**{name: frame[name].convert_dtypes() for name in exact})
