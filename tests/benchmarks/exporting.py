"""Writing, beside GeoPandas."""

import tempfile
from functools import partial
from pathlib import Path

import geopandas
import shapely

import rasterpoly
from tests.benchmarks.harness import Table, best_time, duration, extra_memory, ours_time
from tests.benchmarks.inputs import rasters_in, varied
from tests.benchmarks.points import scatter


def joined_points(polygons, count=1_000_000):
    located = shapely.points(*scatter(polygons.geometry.values, count, "uniform"))
    names = [f"site {number}" for number in range(count)]
    return rasterpoly.sjoin(
        geopandas.GeoDataFrame({"name": names}, geometry=located, crs=polygons.crs), polygons
    )


def run(settings):
    pieces = [sample for sample in varied(settings.data) if sample.name.endswith("²")]
    frames = {
        sample.name: sample.vectorize() for sample in [*rasters_in(settings.rasters), *pieces]
    }
    frames["a million joined points"] = joined_points(next(iter(frames.values())))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "out.geojson")
        for reproject in (False, True):
            title = f"GeoJSON {'with' if reproject else 'without'} reprojection"
            table = Table(
                title,
                "frame",
                "rasterpoly `write`",
                "`to_json`",
                "`to_file`",
                "ratio",
                "`to_geojson`",
            )
            for name, frame in frames.items():
                if reproject and (frame.crs is None or frame.crs.is_geographic):
                    continue

                def ready(frame=frame, reproject=reproject):
                    return frame.to_crs(4326) if reproject else frame

                table.compare(
                    [name],
                    ours_time(partial(_anew, path, rasterpoly.write, frame, rfc7946=reproject)),
                    best_time(lambda: ready().to_json()),
                    best_time(
                        lambda: _anew(path, geopandas.GeoDataFrame.to_file, ready(), use_arrow=True)
                    ),
                    after=[
                        duration(
                            ours_time(partial(rasterpoly.to_geojson, frame, rfc7946=reproject))
                        )
                    ],
                )
            table.mean()

        table = Table(
            "Other formats, and memory",
            "frame",
            "format",
            "rasterpoly",
            "GeoPandas",
            "ratio",
            "MiB beyond the frame",
        )
        largest = max(frames, key=lambda name: frames[name].count_coordinates().sum())
        for name in (largest, "a million joined points"):
            frame = frames[name].rename(columns={"index_right": "polygon"})
            for suffix in ("geojson", "parquet", "gpkg", "fgb", "shp"):
                path = path.with_suffix(f".{suffix}")
                ours = partial(_anew, path, rasterpoly.write, frame)
                seconds, memory = ours_time(ours), f"{extra_memory(ours):.0f}"
                if suffix == "geojson":
                    table.row(name, suffix, duration(seconds), "above", "", memory)
                    continue
                options = {"SPATIAL_INDEX": "NO"} if suffix == "fgb" else {}
                writer = partial(type(frame).to_file, use_arrow=True, **options)
                theirs = best_time(
                    partial(
                        _anew,
                        path,
                        type(frame).to_parquet if suffix == "parquet" else writer,
                        frame,
                    )
                )
                table.compare([name, suffix], seconds, theirs, after=[memory])

        table = Table("`preview`", "frame", "rasterpoly", "`GeoDataFrame.plot`", "ratio")
        path, frame = path.with_suffix(".png"), frames[largest]
        theirs = best_time(
            lambda: frame.plot("value", edgecolor="k", lw=0.1, figsize=(10, 8)).figure.savefig(
                path, dpi=140
            )
        )
        table.compare([largest], ours_time(partial(_anew, path, rasterpoly.preview, frame)), theirs)


def _anew(path, write, frame, **options):
    for old in path.parent.iterdir():
        old.unlink()
    write(frame, path, **options)
