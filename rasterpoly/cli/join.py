"""`rasterpoly join`."""

from typing import Any

import click

import rasterpoly
from rasterpoly.cli import shared

_STATISTICS = ("sum", "mean", "min", "max")


@click.command("join")
@click.argument("points")
@click.argument("polygons")
@click.argument("out")
@click.option(
    "--how",
    type=click.Choice(["inner", "left", "right"]),
    help="left keeps every point, right every polygon.",
)
@click.option(
    "--predicate",
    type=click.Choice(["intersects", "within", "touches"]),
    help="within leaves out points on a border.",
)
@click.option("--one", is_flag=True, help="At most one polygon per point: the first.")
@click.option(
    "--max-distance",
    type=shared.NUMBER,
    help="Give a point in no polygon the nearest within this: CRS units, or metres for degrees.",
)
@click.option("--count", is_flag=True, help="Write the polygons, with their number of points.")
@shared.flags(
    *(
        click.option(
            f"--{name}",
            multiple=True,
            metavar="COLUMN,...",
            help=f"As --count, with the {name} of these.",
        )
        for name in _STATISTICS
    )
)
@click.option("--x", help="In a table: the x or longitude column.")
@click.option("--y", help="In a table: the y or latitude column.")
@click.option("--crs", help="The points' CRS, where their file has none.")
@click.option("--encoding", help="CSV: the text encoding; UTF-8 by default.")
@click.option("--points-layer", help="Where POINTS has several layers.")
@shared.layer_flag
@shared.raster_flags
@shared.output_flags
def command(points: str, polygons: str, out: str, count: bool, **flags: Any) -> None:
    """Give each point the attributes of the polygon that holds it.

    POINTS is a CSV, Parquet or vector file of any size, or a folder of Parquet files. POLYGONS is a
    vector file, or a raster, which is vectorized first. The points are reprojected as needed.
    """
    agg: dict[str, list[str]] = {}
    for statistic in _STATISTICS:
        for name in (name for listed in flags.pop(statistic) for name in listed.split(",")):
            agg.setdefault(name.strip(), []).append(statistic)
    if count or agg:
        del flags["how"]  # every polygon is written
        counts = shared.call(rasterpoly.summarize, points, polygons, agg, path=out, **flags)
    else:
        counts = shared.call(rasterpoly.join, points, polygons, out, **flags)
    fate = " (kept)" if flags.get("how") == "left" else " (left out; --how left keeps them)"
    if count or agg or counts.matched == counts.points:
        fate = ""
    shared.report(
        f"{counts.points:,} points: {counts.matched:,} matched, {counts.unmatched:,} in no "
        f"polygon, {counts.blank:,} without coordinates{fate}; {counts.rows:,} rows to {out}"
    )
