"""`rasterpoly annotate`."""

from typing import Any

import click

import rasterpoly
from rasterpoly.cli import shared


def _categories(text: str) -> list[str] | dict[int, str]:
    entries = [each.strip() for each in text.split(",")]
    if not all("=" in each for each in entries):
        return entries
    return {
        int(number): name.strip() for number, _, name in (each.partition("=") for each in entries)
    }


@click.command("annotate")
@click.argument("source", metavar="IN")
@click.argument("out")
@click.option(
    "--format",
    type=click.Choice(["coco", "coco-rle", "coco-results", "yolo"], case_sensitive=False),
    help="COCO polygons by default. For yolo, OUT is a folder.",
)
@click.option(
    "--categories",
    type=shared.parsed("name,...|n=name,...", _categories),
    help="The name of all instances; with --split, of the values from 1 up.",
)
@click.option(
    "--images",
    metavar="PATH",
    help="The folder of pictures, or for results the COCO file with the ids.",
)
@click.option("--split", is_flag=True, help="Values are classes, and each piece is an instance.")
@click.option("--keep-crowds", is_flag=True, help="YOLO: write each crowd as one instance.")
@click.option("--threshold", type=shared.NUMBER, help="Make a mask of the pixels above this.")
@click.option("--min-area", type=shared.NUMBER, help="Drop pieces with fewer pixels.")
@shared.fill_holes_flag
@shared.simplify_flag
@shared.curve_flags
@shared.threads_flag
@shared.overwrite_flag
def command(source: str, out: str, **flags: Any) -> None:
    """Turn masks into COCO or YOLO annotations, or one of those into another.

    IN is a folder of label or binary images, in which each value but 0 is an instance; or a COCO
    file; or a YOLO dataset.
    """
    counts = shared.call(rasterpoly.annotate, source, out, **flags)
    left_out = (
        f"; {counts.left_out:,} with no area or of a crowd left out" if counts.left_out else ""
    )
    shared.report(
        f"{counts.annotations:,} annotations of {counts.images:,} images to {out}{left_out}"
    )
