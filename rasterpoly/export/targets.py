"""The checks on a call's output and its picture, to be made before any work."""

from collections.abc import Iterable

from rasterpoly.core.options import PathLike
from rasterpoly.export.collisions import check_apart
from rasterpoly.export.staging import check_target


def check_files(
    inputs: Iterable[object], path: PathLike | None, preview: PathLike | None, overwrite: bool
) -> None:
    """Refuse outputs that would replace an input or each other, and a preview that cannot be."""
    # A frame comes from no file, and its columns could be taken for a dataset's attributes.
    check_apart([path, preview], [each for each in inputs if not hasattr(type(each), "to_crs")])
    if preview is not None:
        from rasterpoly.export.picture import SUFFIXES

        check_target(preview, SUFFIXES, overwrite)
