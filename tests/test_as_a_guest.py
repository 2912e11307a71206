"""A call leaves its host program as it found it, and survives what the host does meanwhile."""

import gc
import os
import sys
import threading
import warnings

import geopandas
import numpy as np
import pandas as pd
import pytest
import shapely
from geopandas.testing import assert_geodataframe_equal

import rasterpoly
from rasterpoly.adapters.results import assembly
from rasterpoly.core import limits
from tests.common import ROOT, run_python

SAMPLE = ROOT / "data" / "landcover.tif"


def every_feature(folder):
    frame = rasterpoly.vectorize(SAMPLE, min_area=4, simplify=1)
    list(rasterpoly.shapes(np.eye(3, dtype="u1")))
    rasterpoly.sjoin(frame.assign(geometry=frame.centroid), frame)
    sprite = rasterpoly.convex_parts(rasterpoly.outline(ROOT / "data" / "sprite.png"))
    for suffix in "geojson", "parquet", "gpkg", "fgb", "shp", "csv":
        rasterpoly.write(sprite, folder / f"sprite.{suffix}", overwrite=True)
        rasterpoly.convert(SAMPLE, folder / f"cover.{suffix}", overwrite=True)


def test_our_code_never_touches_process_wide_state(tmp_path):
    """Not even for a moment, since the host may change it, or fork, in that moment."""
    every_feature(tmp_path)  # importing a library may add filters of its own
    touched, environment, filters = [], dict(os.environ), list(warnings.filters)
    forbidden = {gc.disable, gc.enable, gc.freeze, gc.set_threshold}

    def watch(frame, event, called):
        is_filter = event == "call" and frame.f_globals.get("__name__") == "warnings"
        caller = frame.f_back if is_filter else frame
        is_ours = caller.f_globals.get("__name__", "").startswith("rasterpoly")
        if is_ours and (is_filter or (event == "c_call" and called in forbidden)):
            touched.append(caller.f_code.co_qualname)

    threading.setprofile(watch)
    sys.setprofile(watch)
    try:
        every_feature(tmp_path)
    finally:
        sys.setprofile(None)
        threading.setprofile(None)
    assert (touched, dict(os.environ), warnings.filters) == ([], environment, filters)


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
def test_a_fork_between_calls(tmp_path):
    code = f"""
        import multiprocessing, pathlib, threading
        from tests.test_as_a_guest import every_feature
        folder = pathlib.Path({str(tmp_path)!r})
        every_feature(folder)
        child = multiprocessing.get_context("fork").Process(target=every_feature, args=[folder])
        child.daemon = True
        child.start()
        child.join(100)
        print(threading.active_count(), child.exitcode)
    """
    assert run_python(code, cwd=ROOT) == "1 0\n"


@pytest.fixture(params=["_geometry_column_name", "pandas.api.internals"])
def renamed(request, monkeypatch):
    """Returns a function that takes away one of the private names."""

    def rename():
        if request.param.startswith("pandas"):
            monkeypatch.setitem(sys.modules, request.param, None)
        else:
            quick = assembly._from_blocks

            def unnamed(columns, names, index, _geometry):
                return quick(columns, names, index, None)

            monkeypatch.setattr(assembly, "_from_blocks", unnamed)
        assembly._quickest_way.cache_clear()

    yield rename
    assembly._quickest_way.cache_clear()


def test_frames_by_the_documented_way(renamed):
    points = geopandas.GeoDataFrame(
        {
            "objects": pd.Series(["a", "b"], dtype=object),
            "times": pd.to_datetime(["2020-01-01", None], utc=True),
            "kinds": pd.Categorical(["x", "y"]),
        },
        geometry=shapely.points([0.5, 9], [0.5, 9]),
        crs=3857,
    ).set_axis(["same", "same"])

    def frames():
        cover = rasterpoly.vectorize([[1, 2]], crs=3857)
        return cover, cover[:0], rasterpoly.sjoin(points, cover, how="left")

    expected = frames()
    renamed()
    assert assembly._quickest_way() is assembly._by_constructor
    for found, frame in zip(frames(), expected, strict=True):
        assert_geodataframe_equal(found, frame)


@pytest.mark.parametrize(
    ("line", "folder", "files", "prefix"),
    [
        ("0::/pod/app", "pod", ("memory.max", "memory.current"), ""),
        ("0::/", "", ("memory.max", "memory.current"), ""),
        (
            "4:memory:/a",
            "memory",
            ("memory.limit_in_bytes", "memory.usage_in_bytes"),
            "total_",
        ),
    ],
)
def test_a_containers_memory_limit(tmp_path, monkeypatch, request, line, folder, files, prefix):
    group, mib = tmp_path / "groups" / folder, 2**20
    (group / "app").mkdir(parents=True)
    (group / "app" / "memory.max").write_text("max\n")
    (group / files[0]).write_text(f"{512 * mib}\n")
    (group / files[1]).write_text(f"{508 * mib}\n")
    (group / "memory.stat").write_text(
        f"{prefix}inactive_file {5 * mib}\n{prefix}active_file {mib}\n"
    )
    (tmp_path / "own").write_text(f"1:cpu:/\n{line}\n")
    monkeypatch.setattr(limits, "_OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(limits, "_ALL_GROUPS", tmp_path / "groups")
    limits._limited_groups.cache_clear()
    request.addfinalizer(limits._limited_groups.cache_clear)
    noise = np.random.default_rng(0).integers(0, 9, (480, 480), "u1")
    with pytest.raises(MemoryError, match="and 10 MiB are free"):
        rasterpoly.vectorize(noise)
