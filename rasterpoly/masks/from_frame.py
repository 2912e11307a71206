"""GeoDataFrames as annotation files."""

import json
from collections import Counter
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import shapely
from geopandas import GeoDataFrame

from rasterpoly.adapters.polygons.areas import require_polygons
from rasterpoly.core.flat import Flat, bounds, take
from rasterpoly.core.geometries import as_geometries, flatten
from rasterpoly.core.limits import check_annotated_size
from rasterpoly.core.options import PathLike
from rasterpoly.core.signatures import public
from rasterpoly.export.collisions import check_apart
from rasterpoly.export.frames import checked_frame
from rasterpoly.masks.coco_reader import with_ids_of
from rasterpoly.masks.dataset import (
    AnnotationCounts,
    Categories,
    Dataset,
    Record,
    Register,
    categories_from,
    check_fields,
    has_ids,
    unknown_category,
)
from rasterpoly.masks.formats import AnnotationFormat, check_output, write_dataset
from rasterpoly.masks.frame_layout import ABOUT, COUNTED_OFF, NEEDED, OWN_COLUMNS, RENAMED
from rasterpoly.masks.yolo_writer import MOST_CLASSES

_WORKED_OUT = ("pixels", "area", "bbox", "segmentation")


@public()
def write_annotations(
    frame: GeoDataFrame,
    path: PathLike,
    *,
    format: AnnotationFormat = "coco",
    categories: Categories | None = None,
    images: PathLike | None = None,
    keep_crowds: bool = False,
    overwrite: bool = False,
) -> AnnotationCounts:
    """Write a COCO file or a YOLO dataset, whole or not at all.

    Parameters
    ----------
    frame
        With the columns `image`, `width`, `height` and `category`, and polygons in pixels. COCO
        also takes its other columns, such as `score`. A row with no geometry only names its image.
    path
        A .json file, or for YOLO a folder, in which only `labels` and `data.yaml` are written.
    format
        "coco" for polygons, "coco-rle" for run lengths, "coco-results" for a list of run lengths
        with scores, or "yolo".
    categories
        All the categories, in order: a list of names, or a mapping of ids to names. A `category`
        that is a number is then a position in the list, from 0, or an id in the mapping. By
        default they are those of the file that was read, and then any others by name.
    images
        The COCO file whose ids the images and the categories take, by their names. Results need
        it, unless the frame and `categories` give those ids.
    keep_crowds
        In YOLO, which has no crowds, write each as one instance.
    overwrite
        Replace what exists. In a YOLO dataset, the splits that are not written stay.

    Returns
    -------
    AnnotationCounts
        The numbers of `annotations` and `images` written, and of annotations `left_out`.
    """
    check_output(path, format, overwrite)
    dataset = _dataset_of(checked_frame(frame), categories, format)
    if images is not None:
        check_apart([path], [images])
        dataset = with_ids_of(dataset, Path(images))
    return write_dataset(dataset, path, format, overwrite, keep_crowds)


def _dataset_of(frame: GeoDataFrame, categories: Categories | None, form: str) -> Dataset:
    if absent := [name for name in NEEDED if name not in frame]:
        raise ValueError(f"the frame needs the columns {', '.join(absent)}; add them with assign")
    skipped = (frame.active_geometry_name, *_WORKED_OUT)
    columns = {str(name): _listed(column) for name, column in frame.items() if name not in skipped}
    pictures, widths, heights, kinds = (columns.pop(name) for name in NEEDED)
    image_ids, category_ids = (
        columns.pop(name, [None] * len(frame)) for name in ("image_id", "category_id")
    )
    about = json.loads(frame.attrs.get(ABOUT, "{}"))
    known_images = Register(about.pop("images", ()), "file_name", image_ids)
    namer = _CategoryIds(categories, about.pop("categories", ()), kinds, category_ids, form)

    shapes, labels = _shapes_of(frame), frame.index.tolist()
    has_shape = np.diff(shapes.coord_offsets) > 0
    images: dict[Any, Record] = {}
    annotations, rows = [], []
    for row, (picture, kind) in enumerate(zip(pictures, kinds, strict=True)):
        where = f"the annotation in row {labels[row]!r}"
        if picture is None:
            raise ValueError(f"{where} has no image")
        claim = picture if image_ids[row] is None and isinstance(picture, int) else image_ids[row]
        image = known_images.enter(str(picture), claim)
        height, width = check_annotated_size(f"the image of {where}", heights[row], widths[row])
        size = {"width": width, "height": height}
        if images.setdefault(image["id"], image | size) != image | size:
            raise ValueError(
                f"{where} gives {picture} the size {width} × {height}, and an earlier row another"
            )
        if kind is not None or has_shape[row]:
            fields = {
                _field_name(name): column[row]
                for name, column in columns.items()
                if column[row] is not None
            }
            ids = {
                "image_id": image["id"],
                "category_id": namer.id_of(kind, category_ids[row], where),
            }
            check_fields(fields, where)
            annotations.append({"id": None} | ids | fields)
            rows.append(row)
    _check_in_images(shapes, widths, heights, labels)
    _number(annotations, is_from_file="image_id" in frame)
    geometry = take(shapes, np.array(rows, np.int64))
    is_counted_off = about.pop(COUNTED_OFF, False) or known_images.has_invented
    has_own_ids = not (is_counted_off or namer.register.has_invented or namer.is_unproven)
    records = namer.register.records
    return Dataset(geometry, annotations, list(images.values()), records, about, has_own_ids)


def _field_name(column: str) -> str:
    name = column.removeprefix(RENAMED)
    return name if name in OWN_COLUMNS else column


def _listed(column: pd.Series) -> list[Any]:
    """Python's own values, with None for what is missing."""
    if column.dtype.kind in "Mm" or column.dtype.name == "geometry":
        column = column.astype(str).where(column.notna())
    return [
        None if is_missing else value.item() if isinstance(value, np.generic) else value
        for value, is_missing in zip(column.tolist(), column.isna().tolist(), strict=True)
    ]


def _shapes_of(frame: GeoDataFrame) -> Flat:
    if frame.crs is not None:
        raise ValueError(
            f"the geometry is in {frame.crs.name}, and annotations are in pixels; "
            "leave out transform and crs when you trace the masks"
        )
    geometries = as_geometries(frame)
    require_polygons(geometries, shapely.get_type_id(geometries))
    return flatten(geometries)


def _check_in_images(
    shapes: Flat, widths: list[Any], heights: list[Any], labels: list[Any]
) -> None:
    """A labeller may draw past the edge, but not by an image's whole size."""
    sizes = np.array([widths, heights] * 2, float).T
    is_astray = (np.abs(bounds(shapes) - sizes / 2) > 1.5 * sizes).any(axis=1)
    is_astray[shapes.rows_of(np.flatnonzero(~np.isfinite(shapes.coords).all(axis=1)))] = True
    if is_astray.any():
        row = int(is_astray.argmax())
        raise ValueError(
            f"the annotation in row {labels[row]!r} lies far outside its image of {widths[row]} × "
            f"{heights[row]}; the geometry must be in pixels"
        )


def _number(annotations: list[Record], is_from_file: bool) -> None:
    """Ids stay if they can. Positions from `instances` cannot: COCOeval takes 0 for no match."""
    given = Counter(each["id"] for each in annotations if each["id"] is not None)
    can_stay = max(given.values(), default=1) == 1 and (is_from_file or 0 not in given)
    last = max((each for each in given if isinstance(each, int)), default=0) if can_stay else 0
    for annotation in annotations:
        if annotation["id"] is None or not can_stay:
            annotation["id"] = last = last + 1


class _CategoryIds:
    """What each entry of the column `category` stands for."""

    def __init__(
        self, given: Any, from_file: list[Record], kinds: list[Any], claims: list[Any], form: str
    ) -> None:
        self.register = Register(
            from_file if given is None else categories_from(given), "name", claims
        )
        numbers = sorted({number for number in map(_whole, kinds) if number is not None})
        self.by_number = self.register.by_id
        self.is_unproven = given is not None and not has_ids(given)  # that the ids are a file's
        if self.is_unproven:
            self.by_number = dict(enumerate(self.register.records))
        if given is not None:
            return
        if form == "yolo" and numbers and not from_file:  # each number stays its class's
            numbers = list(range(min(numbers[-1] + 1, MOST_CLASSES)))
        for number in numbers:
            if number not in self.by_number:
                self.register.enter(str(number), number)
        named = {
            (str(kind), claim)
            for kind, claim in zip(kinds, claims, strict=True)
            if kind is not None and _whole(kind) is None
        }
        if not from_file:
            self.is_unproven = bool(named)  # a category_id may have been made from a YOLO class
            _check_numbers_stay({each for each in named if each[1] is not None}, form)
        self.register.last_id = max([self.register.last_id, *numbers])
        for name, claim in sorted(named, key=lambda each: (_whole(each[1]) or 0, str(each))):
            self.register.enter(name, claim)

    def id_of(self, kind: Any, claim: Any, where: str) -> Any:
        number = _whole(kind)
        found = (
            self.register.find(str(kind), claim) if number is None else self.by_number.get(number)
        )
        if found is None or kind is None:
            raise unknown_category(where, kind, self.register.records)
        return found["id"]


def _check_numbers_stay(named: set[tuple[str, Any]], form: str) -> None:
    """`merge` and `concat` drop the attrs, and with them the categories that no row has."""
    ids = {claim for _, claim in named}
    if len(ids) < len(named):
        raise ValueError(
            "two categories have one category_id, as in frames from files that number them "
            "differently; pass categories=, with all the names in order"
        )
    if form == "yolo" and ids not in (set(range(len(ids))), set(range(1, len(ids) + 1))):
        raise ValueError(
            "the frame lacks some of its file's categories, as after a merge, so the class numbers "
            "would shift; pass categories=, with all the names in order, or copy the attrs of the "
            "frame that was read"
        )


def _whole(given: Any) -> int | None:
    """Models give their classes as floats too."""
    is_whole = isinstance(given, Integral) or (isinstance(given, float) and given.is_integer())
    return int(given) if is_whole else None
