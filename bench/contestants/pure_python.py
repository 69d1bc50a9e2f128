"""The reader that a careful person writes with `struct` and Pillow.

It takes every shortcut that Pillow has: cropping and resizing are one call, large JPEGs are
decoded at a reduced scale, and training batches stay in the layout that Pillow produces.
"""

import io

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from bench.contestants import _by_hand
from bench.workloads import CROP_SIDE, Batches, Job


def batches(job: Job) -> Batches:
    return _by_hand.collate(job, _by_hand.read_records(job), _train, _evaluate)


def _train(row: NDArray[np.uint8], data: bytes) -> None:
    image = Image.open(io.BytesIO(data))
    crop = _resized_crop(image, _by_hand.train_box(*image.size))
    if _by_hand.flips():
        crop = crop.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
    row[...] = np.asarray(crop)


def _evaluate(row: NDArray[np.float32], data: bytes) -> None:
    image = Image.open(io.BytesIO(data))
    _by_hand.normalize(row, np.asarray(_resized_crop(image, _by_hand.eval_box(*image.size))))


def _resized_crop(image: Image.Image, box: _by_hand.Box) -> Image.Image:
    left, top, right, bottom = box
    width, height = image.size
    shrink = min(right - left, bottom - top) / CROP_SIDE
    if shrink >= 2 and (draft := image.draft(None, (int(width / shrink), int(height / shrink)))):
        _, (_, _, drafted_width, _) = draft
        scale = drafted_width / width
        box = left * scale, top * scale, right * scale, bottom * scale
    if image.mode not in ("RGB", "L"):
        image = image.convert("RGB")
    crop = image.resize((CROP_SIDE, CROP_SIDE), Image.Resampling.BILINEAR, box)
    return crop if crop.mode == "RGB" else crop.convert("RGB")
