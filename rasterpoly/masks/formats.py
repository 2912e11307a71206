"""Choosing a reader by a path, and a writer by a format's name."""

from pathlib import Path
from typing import Literal, get_args

from rasterpoly.core.checks import check_choice
from rasterpoly.core.options import Options, PathLike
from rasterpoly.export.staging import check_target
from rasterpoly.masks.coco_writer import write_coco
from rasterpoly.masks.dataset import AnnotationCounts, Dataset
from rasterpoly.masks.images import Images, is_truth_file
from rasterpoly.masks.yolo_writer import check_yolo_target, write_yolo

AnnotationFormat = Literal["coco", "coco-rle", "coco-results", "yolo"]


def read_dataset(path: Path, images: Images | None, options: Options) -> Dataset:
    """The readers need Shapely, which a folder of masks does without."""
    from rasterpoly.masks.coco_reader import read_coco, sizes_in
    from rasterpoly.masks.yolo_reader import read_yolo

    if path.is_dir() or path.suffix.lower() in (".yaml", ".yml", ".txt"):
        return read_yolo(path, sizes_in(Path(str(images))) if is_truth_file(images) else images)
    return read_coco(path, images, options)


def check_output(path: PathLike, form: str, overwrite: bool) -> None:
    check_choice("format", form, get_args(AnnotationFormat))
    if form == "yolo":
        check_yolo_target(path, overwrite)
    else:
        check_target(path, [".json"], overwrite)


def write_dataset(
    dataset: Dataset, path: PathLike, form: str, overwrite: bool, keep_crowds: bool
) -> AnnotationCounts:
    if form == "yolo":
        return write_yolo(dataset, path, overwrite, keep_crowds)
    return write_coco(dataset, path, form, overwrite)
