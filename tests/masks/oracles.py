"""Masks to test with, and how pycocotools and Ultralytics turn annotations back into pixels."""

import contextlib
import io

import cv2
import numpy as np
from pycocotools import mask as coco_masks
from pycocotools.coco import COCO
from scipy import ndimage

from tests.common import blobs


def random_masks(rng, count, shape=(37, 45)):
    """With holes, pieces, specks and corner joins; the second is empty and the third full."""
    masks = np.stack(
        [blobs(rng, shape, rng.integers(2, 6), rng.uniform(0.5, 4)) == 1 for _ in range(count)]
    )
    for mask in masks[::3]:
        mask[: rng.integers(shape[0])] = mask[:, rng.integers(shape[1]) + 1 :] = False
    masks[1], masks[2] = False, True
    return masks


def random_labels(rng, shape=(60, 70)):
    labels = ndimage.label(blobs(rng, shape, 2, 2.0))[0] * 3 + blobs(rng, shape, 2, 5.0)
    return np.where(labels > 2, labels, 0).astype("u2")


def compressed(mask):
    encoded = coco_masks.encode(np.asfortranarray(mask, "u1"))
    return encoded | {"counts": encoded["counts"].decode()}


def listed(mask):
    flips = np.flatnonzero(np.diff(mask.ravel("F"), prepend=False))
    return {
        "size": list(mask.shape),
        "counts": np.diff(flips, prepend=0, append=mask.size).tolist(),
    }


def load_coco(path):
    with contextlib.redirect_stdout(io.StringIO()):
        return COCO(str(path))


def coco_pixels(coco):
    return [coco.annToMask(each).astype(bool) for each in coco.dataset["annotations"]]


def yolo_pixels(path, shape):
    """As Ultralytics 8.4 does: float32, more points along the edges, whole numbers, fillPoly."""
    rings = [
        np.array(line.split()[1:], "f4").reshape(-1, 2) for line in path.read_text().splitlines()
    ]
    count, masks = max([999, *map(len, rings)]) + 1, []
    for ring in (np.vstack([each, each[:1]]) for each in rings):
        own = np.arange(len(ring))
        along = np.union1d(np.linspace(0, own[-1], count - len(ring)), own)
        points = np.column_stack([np.interp(along, own, axis) for axis in ring.T]).astype("f4")
        masks.append(np.zeros(shape, "u1"))
        cv2.fillPoly(masks[-1], [(points * np.array(shape[::-1], "f4")).astype("i4")], 1)
    return [mask.astype(bool) for mask in masks]


def iou(one, other):
    return (one & other).sum() / (one | other).sum()
