"""A stack of masks, as arrays or as run lengths: a row for each."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from rasterpoly.core.flat import Flat, offsets_of, unite_rows
from rasterpoly.core.jit import Array
from rasterpoly.core.limits import check_annotated_size
from rasterpoly.core.options import Options
from rasterpoly.masks.cutouts import Cutout
from rasterpoly.masks.run_lengths import trace_runs
from rasterpoly.masks.sheets import LEVEL_BITS, Tracer


class Instances(NamedTuple):
    geometry: Flat  # MISSING for an empty mask
    pixels: Array


def trace_stack(
    masks: Sequence[Any], options: Options, name_of: Callable[[int], str]
) -> Iterable[Instances]:
    """Trace the masks, in one batch or more."""
    tracer = Tracer.of(options)

    def trace(share: range) -> Instances:
        pieces = tracer.trace([_cut_out(masks[each], tracer, name_of(each)) for each in share])
        starts = np.searchsorted(pieces.keys >> LEVEL_BITS, np.arange(len(share) + 1))
        return Instances(
            unite_rows(pieces.geometry, starts), np.diff(offsets_of(pieces.pixels)[starts])
        )

    return tracer.in_batches(trace, len(masks))


def _cut_out(mask: Any, tracer: Tracer, name: str) -> Cutout:
    if isinstance(mask, Mapping):
        mask = mask.get("segmentation", mask)  # as in Segment Anything's and COCO's records
    if isinstance(mask, Mapping):
        if tracer.options.threshold is not None:
            raise ValueError(f"threshold is for arrays, and {name} is run lengths")
        return trace_runs(mask, tracer.margin, name)
    mask, is_plain = _as_array(mask, name), True
    if tracer.options.threshold is None and mask.itemsize > 1:
        levels, mask = mask, mask != 0
        is_plain = not mask.any() or bool((levels[mask] == levels.flat[mask.argmax()]).all())
    cutout, has_one_level = tracer.cut_out(mask)
    if not is_plain or not has_one_level:
        raise ValueError(
            f"{name} has several values besides 0; pass threshold to cut it at one, or pass a "
            "label image by itself"
        )
    return cutout


def _as_array(given: Any, name: str) -> Array:
    mask = given.filled(0) if isinstance(given, np.ma.MaskedArray) else np.asarray(given)
    mask = mask[0] if mask.ndim == 3 and len(mask) == 1 else mask
    if mask.ndim != 2 or mask.dtype.kind not in "biuf":
        raise ValueError(
            f"{name} must be a 2-D array of numbers, or run lengths; got shape {mask.shape} of "
            f"{mask.dtype}"
        )
    check_annotated_size(name, *mask.shape)
    return mask
