"""What a reader must do for itself when its library only decodes and resizes."""

import math
import random
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench import recordio
from bench.workloads import (
    AREA_RANGE,
    BATCH_SIZE,
    CROP_ATTEMPTS,
    CROP_SIDE,
    ERASED_AREAS,
    ERASED_ASPECTS,
    MAX_ASPECT,
    MEAN,
    RESIZE_SIDE,
    STD,
    VIEWS,
    Batches,
    Job,
)

Records = Iterator[tuple[bytes, float]]  # encoded image, label
Fill = Callable[[NDArray[Any], bytes], None]  # writes a batch's row from an encoded image
FillEach = Callable[[Sequence[NDArray[np.float32]], bytes], None]  # likewise, for each view
Box = tuple[float, float, float, float]  # left, top, right, bottom

# (pixel / 255 - mean) / std, as one multiplication and one subtraction.
GAIN = (1 / (255 * np.array(STD))).astype(np.float32).reshape(3, 1, 1)
BIAS = np.divide(MEAN, STD).astype(np.float32).reshape(3, 1, 1)


def read_records(job: Job) -> Records:
    offsets = recordio.read_offsets(Path(job.path))
    if job.shuffled:
        random.shuffle(offsets)
    with open(job.path, "rb") as file:
        for offset in offsets:
            yield recordio.read_image(file, offset)


def collate(job: Job, records: Records, train: Fill, evaluate: Fill) -> Batches:
    return collate_with(job, records, train if job.gives_bytes else evaluate)


def collate_with(job: Job, records: Records, fill: Fill) -> Batches:
    random.seed(0)
    [images] = _batch_arrays(job)
    while batch := list(islice(records, BATCH_SIZE)):
        for row, (data, _) in zip(images, batch, strict=False):
            fill(row, data)
        yield images[: len(batch)], np.array([label for _, label in batch], np.int64)


def collate_augmented(job: Job, fill: FillEach) -> Batches:
    random.seed(0)
    records, arrays = read_records(job), _batch_arrays(job)
    while batch := list(islice(records, BATCH_SIZE)):
        for row, (data, _) in enumerate(batch):
            fill([array[row] for array in arrays], data)
        views = tuple(array[: len(batch)] for array in arrays)
        labels = np.array([label for _, label in batch], np.int64)
        yield views if job.task == "views" else views[0], labels


def _batch_arrays(job: Job) -> list[NDArray[Any]]:
    """Every batch is written over the last, since fresh arrays of this size cost page faults."""
    if job.gives_bytes:  # in the layout that decoders produce
        return [np.empty((BATCH_SIZE, side, side, 3), np.uint8) for side in job.sides]
    return [np.empty((BATCH_SIZE, 3, side, side), np.float32) for side in job.sides]


def decode_each(job: Job, decode: Callable[[bytes], NDArray[np.uint8]]) -> Batches:
    for data, label in _in_memory(job):
        yield decode(data)[None], np.array([label], np.int64)


@cache
def _in_memory(job: Job) -> list[tuple[bytes, float]]:
    """Filled in the warm-up, so that only decoding is timed."""
    return list(read_records(job))


def normalize(row: NDArray[np.float32], crop: NDArray[np.uint8]) -> None:
    row[...] = crop.transpose(2, 0, 1)
    row *= GAIN
    row -= BIAS


def erase(row: NDArray[np.float32]) -> None:
    _, height, width = row.shape
    for _ in range(CROP_ATTEMPTS):
        area = width * height * random.uniform(*ERASED_AREAS)
        aspect = math.exp(random.uniform(*map(math.log, ERASED_ASPECTS)))
        rows, columns = round(math.sqrt(area * aspect)), round(math.sqrt(area / aspect))
        if rows < height and columns < width:
            top, left = random.randint(0, height - rows), random.randint(0, width - columns)
            row[:, top : top + rows, left : left + columns] = 0
            return


def flips() -> bool:
    return random.random() < 0.5


def eval_box(width: int, height: int) -> Box:
    """What Resize and CenterCrop keep, so that the rest need not be resized."""
    side = min(width, height) * CROP_SIDE / RESIZE_SIDE
    return _central_box(width, height, side, side)


def train_box(width: int, height: int, areas: tuple[float, float] = AREA_RANGE) -> Box:
    for _ in range(CROP_ATTEMPTS):
        area = width * height * random.uniform(*areas)
        aspect = MAX_ASPECT ** random.uniform(-1, 1)
        box_width, box_height = round(math.sqrt(area * aspect)), round(math.sqrt(area / aspect))
        if 0 < box_width <= width and 0 < box_height <= height:
            left, top = random.randint(0, width - box_width), random.randint(0, height - box_height)
            return left, top, left + box_width, top + box_height
    return _central_box(
        width, height, min(width, height * MAX_ASPECT), min(height, width * MAX_ASPECT)
    )


VIEW_CROPS = [(partial(train_box, areas=view.areas), view.side) for view in VIEWS]


def _central_box(width: int, height: int, box_width: float, box_height: float) -> Box:
    left, top = (width - box_width) / 2, (height - box_height) / 2
    return left, top, width - left, height - top


def slices(box: Box, scale: float = 1) -> tuple[slice, slice]:
    """The box's rows and columns, in a picture that was decoded at `scale`."""
    left, top, right, bottom = (round(edge * scale) for edge in box)
    return slice(top, bottom), slice(left, right)
