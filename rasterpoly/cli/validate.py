"""`rasterpoly validate`."""

from typing import Any

import click

import rasterpoly
from rasterpoly.cli import shared


@click.command("validate")
@click.argument("path", metavar="POLYGONS_OR_RASTER")
@click.option("-n", "--n", type=int, default=100_000, show_default=True, help="Points to test.")
@click.option("--seed", type=int, default=0, help="For drawing the points.")
@shared.layer_flag
@click.option("--out", metavar="FILE", help="Write the disagreements here.")
@shared.to_crs_flag
@shared.precision_flag
@shared.picture_flags
@shared.raster_flags
def command(path: str, out: str | None, **flags: Any) -> int:
    """Check the crossing test against Shapely; the status is 1 if they disagree.

    A raster is vectorized first, and every pixel's centre must then fall in a polygon of its own
    value, unless an option that changes regions or boundaries is given.
    """
    found = shared.call(rasterpoly.validate, path, out, **flags)
    lines = [
        f"{found.polygons:,} polygons, {found.points:,} points, {found.tests:,} tests: "
        f"{found.disagreements:,} disagreements with Shapely"
    ]
    if found.disagreements:
        lines.append(f"exact arithmetic sides with rasterpoly in {found.upheld:,} of them")
    if found.pixels is not None:
        lines.append(
            f"{found.pixels:,} pixel centres: {found.misplaced:,} not in a polygon of their own "
            "value"
        )
    click.echo("\n".join(lines), err=out == "-")
    return 0 if found.passed else 1
