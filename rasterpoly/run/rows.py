"""What a job's rows hold, for files and for Arrow."""

from rasterpoly.jit import Array
from rasterpoly.options import Options
from rasterpoly.pipeline.regions import Regions
from rasterpoly.run.job import Job


def columns_of(rows: Regions, job: Job) -> dict[str, Array]:
    return {"value": job.raster.values_of(rows.keys), "pixels": rows.pixels}


def may_have_parts(options: Options) -> bool:
    return bool(options.dissolve) or options.connectivity == 8
