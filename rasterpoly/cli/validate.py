"""`rasterpoly validate`."""

from typing import Any

import click

from rasterpoly.cli import shared

_MOVES_BOUNDARIES = ("min_area", "fill_holes", "simplify", "min_turn", "smooth", "square")


@click.command("validate")
@click.argument("path", metavar="POLYGONS_OR_RASTER")
@click.option(
    "-n", "--n", "count", type=int, default=100_000, show_default=True, help="Points to test."
)
@click.option("--seed", type=int, default=0, help="For drawing the points.")
@click.option("--layer", help="Where the file has several layers.")
@click.option("--out", metavar="FILE", help="Write the disagreements here.")
@shared.overwrite_flag
@shared.raster_flags
def command(
    path: str,
    count: int,
    seed: int,
    layer: str | None,
    out: str | None,
    overwrite: bool,
    **flags: Any,
) -> int:
    """Check the crossing test against Shapely; the status is 1 if they disagree.

    A raster is vectorized first, and every pixel's centre must then fall in a polygon of its own
    value, unless an option that changes regions or boundaries is given.
    """
    import pandas as pd

    from rasterpoly.export.files import STANDARD_OUTPUT, Output
    from rasterpoly.joins.validation import cross_validate, misplaced_pixels
    from rasterpoly.options import Options
    from rasterpoly.threads import thread_count

    threads = flags["threads"]
    thread_count(threads)
    shared.check_files([path, flags["mask"]], out, None, overwrite)
    # In their own CRS, the points keep every bit.
    output = None if out is None else Output(out, overwrite, rfc7946=False, threads=threads)
    shared.get_ready(threads)
    options = shared.given(flags)
    polygons, is_raster = shared.read_polygons(path, layer, options)
    tested = cross_validate(polygons, n=count, seed=seed, threads=flags["threads"])
    wrong = tested[~tested["agree"]].reset_index(drop=True)
    lines = [
        f"{len(polygons):,} polygons, {tested.index.nunique():,} points, {len(tested):,} tests: "
        f"{len(wrong):,} disagreements with Shapely"
    ]
    if len(wrong):
        lines.append(
            "exact arithmetic sides with rasterpoly in "
            f"{(wrong['exact'] == wrong['rasterpoly']).sum():,} of them"
        )
    failures = len(wrong)
    if is_raster and all(options.get(name) in (None, 0, "lossless") for name in _MOVES_BOUNDARIES):
        pixels, misplaced, examples = misplaced_pixels(polygons, path, Options(**options))
        lines.append(f"{pixels:,} pixel centres: {misplaced:,} not in a polygon of their own value")
        failures += misplaced
        wrong = (
            pd.concat([wrong.convert_dtypes(), examples], ignore_index=True) if misplaced else wrong
        )
    click.echo("\n".join(lines), err=out == STANDARD_OUTPUT)
    if output is not None:
        output.write_frame(wrong, kinds=["Point"])
    return 1 if failures else 0
