"""The reader that a careful person writes with `struct` and Pillow.

It takes every shortcut that Pillow has: cropping and resizing are one call, large JPEGs are
decoded at a reduced scale, and training batches stay in the layout that Pillow produces.
"""

import io
import math
import random
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from bench import recordio
from bench.workloads import BATCH_SIZE, CROP_SIDE, MEAN, RESIZE_SIDE, STD, Batches, Job

Box = tuple[float, float, float, float]  # left, top, right, bottom

# torchvision's defaults for RandomResizedCrop.
AREA_RANGE = (0.08, 1.0)
MAX_ASPECT = 4 / 3
CROP_ATTEMPTS = 10

# (pixel / 255 - mean) / std, as one multiplication and one subtraction.
GAIN = (1 / (255 * np.array(STD))).astype(np.float32).reshape(3, 1, 1)
BIAS = np.divide(MEAN, STD).astype(np.float32).reshape(3, 1, 1)


def batches(job: Job) -> Batches:
    rng = random.Random(0)
    offsets = recordio.read_offsets(Path(job.path))
    training = job.task == "train"
    if training:
        rng.shuffle(offsets)
    with open(job.path, "rb") as file:
        for start in range(0, len(offsets), BATCH_SIZE):
            records = [recordio.read_image(file, at) for at in offsets[start : start + BATCH_SIZE]]
            encoded = [image for image, _ in records]
            images = _train_batch(encoded, rng) if training else _eval_batch(encoded)
            yield images, np.array([label for _, label in records], np.int64)


def _train_batch(encoded: list[bytes], rng: random.Random) -> NDArray[np.uint8]:
    batch = np.empty((len(encoded), CROP_SIDE, CROP_SIDE, 3), np.uint8)
    for row, data in zip(batch, encoded, strict=True):
        image = Image.open(io.BytesIO(data))
        crop = _resized_crop(image, _random_box(*image.size, rng))
        if rng.random() < 0.5:
            crop = crop.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
        row[...] = np.asarray(crop)
    return batch


def _eval_batch(encoded: list[bytes]) -> NDArray[np.float32]:
    batch = np.empty((len(encoded), 3, CROP_SIDE, CROP_SIDE), np.float32)
    for row, data in zip(batch, encoded, strict=True):
        image = Image.open(io.BytesIO(data))
        side = min(image.size) * CROP_SIDE / RESIZE_SIDE
        crop = _resized_crop(image, _central_box(*image.size, side, side))
        row[...] = np.asarray(crop).transpose(2, 0, 1)
        row *= GAIN
        row -= BIAS
    return batch


def _resized_crop(image: Image.Image, box: Box) -> Image.Image:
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


def _random_box(width: int, height: int, rng: random.Random) -> Box:
    for _ in range(CROP_ATTEMPTS):
        area = width * height * rng.uniform(*AREA_RANGE)
        aspect = MAX_ASPECT ** rng.uniform(-1, 1)
        box_width, box_height = round(math.sqrt(area * aspect)), round(math.sqrt(area / aspect))
        if 0 < box_width <= width and 0 < box_height <= height:
            left, top = rng.randint(0, width - box_width), rng.randint(0, height - box_height)
            return left, top, left + box_width, top + box_height
    return _central_box(
        width, height, min(width, height * MAX_ASPECT), min(height, width * MAX_ASPECT)
    )


def _central_box(width: int, height: int, box_width: float, box_height: float) -> Box:
    left, top = (width - box_width) / 2, (height - box_height) / 2
    return left, top, width - left, height - top
