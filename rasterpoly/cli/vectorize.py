"""`rasterpoly vectorize`."""

import sys
import time
from typing import Any

import click

from rasterpoly.cli import shared


@click.command("vectorize")
@click.argument("raster")
@click.argument("out")
@shared.raster_flags
@shared.placing_flags
@click.option("--window", type=int, help="Rows to read at a time.")
@shared.output_flags
def command(
    raster: str,
    out: str,
    window: int | None,
    precision: int | None,
    keep_crs: bool,
    overwrite: bool,
    preview: str | None,
    **flags: Any,
) -> None:
    """Turn a raster of any size into polygons.

    OUT is a .geojson, .geojsonl, .gpkg, .parquet, .fgb, .shp or .csv file, or - for standard
    output.
    """
    started = time.perf_counter()
    from rasterpoly.export.files import Output
    from rasterpoly.export.targets import check_files
    from rasterpoly.options import Options
    from rasterpoly.run.convert import geometry_kinds, write_job
    from rasterpoly.run.job import prepare
    from rasterpoly.run.streaming import stream_rows

    check_files([raster, flags["mask"]], out, preview, overwrite)
    output = Output(out, overwrite, precision, not keep_crs, flags["threads"])
    shared.get_ready()
    options = Options(**shared.given(flags), progress=sys.stderr.isatty())
    job = prepare(raster, options, window, streamed=True)
    if preview is None:
        rows = write_job(job, options, output)
    else:
        from rasterpoly.adapters.frames import collect
        from rasterpoly.export import picture

        frame = collect(stream_rows(job, options.progress), job.raster)
        rows = len(frame)
        output.write_frame(frame, kinds=geometry_kinds(options))
        picture.preview(
            frame,
            preview,
            source=None if flags["transform"] or flags["crs"] else raster,
            overwrite=overwrite,
        )
    seconds = time.perf_counter() - started
    shared.report(
        f"{rows:,} polygons from {job.plan.width:,} × {job.plan.height:,} pixels to {out} in "
        f"{seconds:.1f} s"
    )
