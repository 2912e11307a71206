"""Vectorizing and joining on Dask."""

from dataclasses import dataclass, replace
from typing import Any

from geopandas import GeoDataFrame

from rasterpoly.adapters import frames
from rasterpoly.adapters.layer import Layer
from rasterpoly.adapters.sources.arrays import ArrayReader
from rasterpoly.jit import Array
from rasterpoly.options import Options
from rasterpoly.pipeline.clean.passes import Ruling, Survey, rule_on, survey
from rasterpoly.pipeline.engine import join, settle
from rasterpoly.pipeline.regions import Regions, dissolved, no_regions
from rasterpoly.pipeline.sheet import Sheet
from rasterpoly.run.job import Job, Window, prepare
from rasterpoly.run.streaming import frame_from

try:
    import dask.dataframe
    import dask_geopandas  # noqa: F401 (teaches Dask to hold GeoDataFrames)
    from dask import delayed
except ImportError as error:
    _MISSING: ImportError | None = error
else:
    _MISSING = None

_FAN_IN = 8  # sheets to a join

Settled = tuple[Regions, Sheet | None]


def vectorize_dask(source: Any, *, window: int | None = None, **options: Any) -> Any:
    """The polygons of `vectorize`, as a lazy dask-geopandas frame. Needs the `dask` extra.

    `source` is a path that every worker can read, a Dask array or a chunked DataArray. Each task
    reads `window` full-width rows. Only the boundaries of regions that reach a window's edge go on
    to other tasks, which join them in a tree.
    """
    if _MISSING is not None:
        raise ImportError(
            "vectorize_dask needs the dask extra: pip install '.[dask]'"
        ) from _MISSING
    checked = Options(**{"threads": 1, **options})
    job = prepare(source, checked, window, streamed=True)
    meta = frame_from(no_regions(), job)
    layers = job.raster.layer, job.raster.mask
    inputs = [
        (each, *blocks)
        for each, *blocks in zip(
            job.windows, *(_blocks(layer, job) for layer in layers), strict=True
        )
    ]
    # One copy of the job goes to the cluster, without the Dask arrays, which become dependencies.
    shipped = delayed(
        replace(
            _with_readers(job, *(_Block(None, 0) if _is_lazy(layer) else None for layer in layers)),
            windows=[],
        ),
        traverse=False,
    )

    rulings: list[list[Any]] = [[] for _ in inputs]
    for step in job.plan.cleaning if inputs else ():
        surveys = [
            delayed(_survey)(shipped, *given, earlier)
            for given, earlier in zip(inputs, rulings, strict=True)
        ]
        ruled = delayed(_rule, nout=len(inputs))(shipped, job.plan.cleaning.index(step), surveys)
        rulings = [[*earlier, ruling] for earlier, ruling in zip(rulings, ruled, strict=True)]

    level = [
        delayed(_settle_window, nout=2)(shipped, *given, ruled)
        for given, ruled in zip(inputs, rulings, strict=True)
    ]
    batches = [polygons for polygons, _ in level] or [delayed(no_regions)()]
    while len(level) > 1:
        rests = [rest for _, rest in level]
        level = [
            delayed(_settle_seams, nout=2)(shipped, rests[at : at + _FAN_IN])
            for at in range(0, len(rests), _FAN_IN)
        ]
        batches += [polygons for polygons, _ in level]
    parts = (
        [delayed(_dissolved)(batches, shipped)]
        if checked.dissolve
        else [delayed(frame_from)(each, shipped) for each in batches]
    )
    return dask.dataframe.from_delayed(parts, meta=meta, verify_meta=False)


@dataclass(frozen=True)
class _Block:
    """A reader for the one window of a Dask array that a task was given."""

    layers: Any
    top: int

    def read(self, bands: tuple[int, ...], top: int, bottom: int) -> tuple[Array, Array | None]:
        return ArrayReader(self.layers).read(bands, top - self.top, bottom - self.top)


def _is_lazy(layer: Layer | None) -> bool:
    return layer is not None and bool(
        getattr(getattr(layer.source.reader, "layers", None), "chunks", None)
    )


def _blocks(layer: Any, job: Job) -> list[Any]:
    if not _is_lazy(layer) or not job.windows:
        return [None] * len(job.windows)
    rows = tuple(bottom - top for top, bottom in job.windows)
    return list(layer.source.reader.layers[:, :].rechunk((-1, rows, -1)).to_delayed().ravel())


def _with_readers(job: Job, pixels: _Block | None, mask: _Block | None) -> Job:
    def swapped(layer: Any, reader: _Block | None) -> Any:
        return (
            layer if reader is None else replace(layer, source=replace(layer.source, reader=reader))
        )

    raster = job.raster
    return replace(
        job,
        raster=replace(
            raster, layer=swapped(raster.layer, pixels), mask=swapped(raster.mask, mask)
        ),
    )


def _sheet(job: Job, window: Window, pixels: Any, mask: Any, rulings: list[Ruling]) -> Sheet:
    job = _with_readers(
        job, *(None if block is None else _Block(block, window[0]) for block in (pixels, mask))
    )
    return job.clean(job.trace(window), rulings)


def _survey(job: Job, window: Window, pixels: Any, mask: Any, rulings: list[Ruling]) -> Survey:
    return survey(job.plan.cleaning[len(rulings)], _sheet(job, window, pixels, mask, rulings))


def _rule(job: Job, step: int, surveys: list[Survey]) -> list[Ruling]:
    return rule_on(job.plan.cleaning[step], surveys)


def _settle_window(
    job: Job, window: Window, pixels: Any, mask: Any, rulings: list[Ruling]
) -> Settled:
    return settle(_sheet(job, window, pixels, mask, rulings), job.plan)


def _settle_seams(job: Job, rests: list[Sheet]) -> Settled:
    return settle(join(rests, job.plan), job.plan)


def _dissolved(batches: list[Regions], job: Job) -> GeoDataFrame:
    return frames.collect([dissolved(batches)], job.raster)
