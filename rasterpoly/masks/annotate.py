"""A folder of masks, or one annotation format, to another: file to file."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Unpack

from rasterpoly.adapters.rasters.pictures import SUFFIXES, files_in
from rasterpoly.core.options import Options, PathLike, ShapeOptions
from rasterpoly.core.signatures import public
from rasterpoly.masks.dataset import AnnotationCounts, Categories, with_categories
from rasterpoly.masks.formats import AnnotationFormat, check_output, read_dataset, write_dataset
from rasterpoly.masks.images import Images, is_truth_file, stem_of
from rasterpoly.masks.mask_files import read_mask_files
from rasterpoly.masks.sheets import checked_options
from rasterpoly.masks.yolo_writer import LABELS, YAML


@public(Options)
def annotate(
    source: PathLike,
    path: PathLike,
    *,
    format: AnnotationFormat = "coco",
    categories: Categories | None = None,
    images: Images | None = None,
    split: bool = False,
    keep_crowds: bool = False,
    overwrite: bool = False,
    **options: Unpack[ShapeOptions],
) -> AnnotationCounts:
    """Turn mask images into an annotation file, or one format into another.

    Parameters
    ----------
    source
        A label or binary image, or a folder of them, each read as `instances` reads it. It may also
        be anything that `read_annotations` takes.
    path, format, keep_crowds, overwrite
        As in `write_annotations`.
    categories
        For masks, the one name of all instances, in a list; it is "object" by default. With
        `split`, the names of the values from 1 up, or a mapping of values to names. For an
        annotation file, its categories in a new order.
    images
        The folder of the pictures, or their sizes as in `read_annotations`. Masks take the
        pictures' names, and YOLO labels their sizes. For results, it is the COCO file whose ids
        they take.
    split
        Take the masks' values for classes, and each connected piece for an instance.
    threshold, min_area, fill_holes, simplify, smooth, square, subpixel, threads, progress
        As in `instances`. They shape masks and run lengths.

    Returns
    -------
    AnnotationCounts
        The numbers of `annotations` and `images` written, and of annotations `left_out`.
    """
    source, shaping = Path(source), checked_options(options)
    check_output(path, format, overwrite)
    folder, masks = _masks_in(source)
    if masks:
        dataset = read_mask_files(folder, masks, shaping, split, images, categories, format)
    elif split:
        raise ValueError(f"split is for mask images, and {source} holds annotations")
    else:
        _check_inputs_stay([source, source / LABELS, images], Path(path), format)
        dataset = read_dataset(source, images, shaping)
        _check_inputs_stay(dataset.sources, Path(path), format)  # a YAML file may lead anywhere
        if categories is not None:
            dataset = with_categories(dataset, categories, str(source))
        if format == "coco-results" and is_truth_file(images):
            from rasterpoly.masks.coco_reader import with_ids_of

            dataset = with_ids_of(dataset, Path(str(images)))
    return write_dataset(dataset, path, format, overwrite, keep_crowds)


def _masks_in(source: Path) -> tuple[Path, list[str]]:
    """Find a folder and the mask images in it. There are none if the source is annotations."""
    if not source.exists():
        raise FileNotFoundError(f"there is no file or folder {source}")
    if not source.is_dir():
        return source.parent, [source.name] if source.suffix.lower() in SUFFIXES else []
    names = files_in(source, {*SUFFIXES, ".txt"})
    masks = [name for name in names if not name.lower().endswith(".txt")]
    labels = {stem_of(name) for name in set(names) - set(masks)}
    has_folder_of_labels = any("labels" in name.split("/") for name in labels)
    is_yolo = has_folder_of_labels or not labels.isdisjoint(map(stem_of, masks))
    if not names:
        raise FileNotFoundError(f"the folder {source} has no mask images and no YOLO labels")
    return source, [] if is_yolo else masks


def _check_inputs_stay(inputs: Iterable[object], path: Path, form: str) -> None:
    """Masks need no check: no output has their suffix, and labels are never replaced among them."""
    from rasterpoly.export.collisions import check_apart

    paths = [Path(each) for each in inputs if isinstance(each, str | os.PathLike)]
    check_apart([path / YAML if form == "yolo" else path], filter(Path.is_file, paths))
    for given in paths if form == "yolo" else ():
        if given.exists() and given.resolve().is_relative_to((path / LABELS).resolve()):
            raise ValueError(
                f"writing {path} would replace the input {given}; give the output another name"
            )
