"""`rasterpoly outline`."""

import re
from typing import Any

import click

import rasterpoly
from rasterpoly.cli import shared


def _colour(text: str) -> str | list[int]:
    return [int(level) for level in text.split(",")] if re.fullmatch(r"[\d, ]+", text) else text


@click.command("outline")
@click.argument("images", metavar="IMAGE...", nargs=-1, required=True)
@click.argument("out")
@click.option("--threshold", type=shared.NUMBER, help="Solid above this alpha; 127 by default.")
@click.option(
    "--background",
    type=shared.parsed("colour", _colour),
    help="To flood in from the border: white, #ff00ff or 255,0,255.",
)
@click.option(
    "--tolerance", type=shared.NUMBER, help="How far a channel may differ from it; 16 by default."
)
@click.option("--solid", is_flag=True, help="Fill the holes.")
@click.option("--min-area", type=shared.NUMBER, help="Leave out parts with fewer pixels.")
@click.option(
    "--grid",
    type=shared.parsed("WxH", lambda text: tuple(map(int, re.split("[xX,]", text)))),
    help="The size of a sprite sheet's frames.",
)
@shared.boundary_flags
@click.option("--max-vertices", type=int, help="For each part, its holes included.")
@click.option("--enclose", is_flag=True, help="Never cut off a solid pixel.")
@click.option(
    "--origin",
    type=click.Choice(["top-left", "bottom-left", "center", "centre"]),
    help="y runs up unless it is top-left.",
)
@click.option("--scale", type=shared.NUMBER, help="World units per pixel.")
@click.option("--convex", is_flag=True, help="Split the parts into convex pieces.")
@click.option(
    "--piece-vertices", type=int, default=8, show_default=True, help="The most in a convex piece."
)
@shared.threads_flag
@shared.precision_flag
@shared.picture_flags
def command(images: tuple[str, ...], out: str, **flags: Any) -> int:
    """Outline the solid pixels of images, or of the images in folders.

    OUT is .geojson, .svg, .json (plain vertex lists), or - for GeoJSON on standard output. A bad
    image is reported, the rest are written, and the status is 1.
    """
    counts = shared.call(rasterpoly.write_outlines, images, out, on_error=_report_error, **flags)
    if counts.images:
        shared.report(
            f"{counts.polygons:,} polygons from {counts.images:,} of "
            f"{counts.images + counts.failed:,} images to {out}"
        )
    return 1 if counts.failed else 0


def _report_error(error: Exception) -> None:
    shared.report(shared.complaint(str(error), click.get_current_context().command))
