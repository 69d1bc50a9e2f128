"""Holds a reader's first batch against what Pillow makes of the records with those labels."""

import io
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from bench import recordio
from bench.workloads import BATCH_SIZE, CROP_SIDE, MEAN, RESIZE_SIDE, STD, Batches, Job

# Resizing without antialiasing costs a few levels. Another photograph is some seventy away.
MOST_LEVELS = 12
# How far a crop's colours may be from its photograph's, over how far they are from the others'.
MOST_COLOUR_RATIO = 0.75
BINS_PER_CHANNEL = 4


def inspect(job: Job, delivery: Batches) -> float | None:
    """The mean distance from Pillow in levels, or None where the crops are random.

    Raises ValueError if the pictures are the wrong ones.
    """
    with closing(delivery):
        rows = (row for batch in delivery for row in zip(*batch, strict=True))
        images, labels = zip(*islice(rows, BATCH_SIZE), strict=True)
    pictures = [_as_levels(image) for image in images]
    sources = _read_sources(job, labels)
    if job.task == "train":
        _compare_colours(pictures, sources)
        return None
    references = map(_evaluate if job.task == "eval" else _decode, sources)
    distances = [
        np.abs(picture - np.asarray(reference, np.float32)).mean()
        for picture, reference in zip(pictures, references, strict=True)
    ]
    distance = float(np.mean(distances))
    if not distance <= MOST_LEVELS:
        raise ValueError(f"the pictures are {distance:.1f} levels from Pillow's")
    return distance


def _read_sources(job: Job, labels: tuple[int, ...]) -> list[bytes]:
    path = Path(job.path).with_suffix(".rec")
    offsets = recordio.read_offsets(path)
    with path.open("rb") as file:
        return [recordio.read_image(file, offsets[label])[0] for label in labels]


def _as_levels(image: NDArray[Any]) -> NDArray[Any]:
    """Height x width x RGB, from 0 to 255."""
    if image.shape == (3, CROP_SIDE, CROP_SIDE):
        image = image.transpose(1, 2, 0)
    return image if image.dtype == np.uint8 else (image * STD + MEAN) * 255


def _decode(source: bytes) -> Image.Image:
    return Image.open(io.BytesIO(source)).convert("RGB")


def _evaluate(source: bytes) -> Image.Image:
    """Resize and CenterCrop, rounded as torchvision rounds them."""
    image = _decode(source)
    width, height = (RESIZE_SIDE * side // min(image.size) for side in image.size)
    left, top = round((width - CROP_SIDE) / 2), round((height - CROP_SIDE) / 2)
    resized = image.resize((width, height), Image.Resampling.BILINEAR)
    return resized.crop((left, top, left + CROP_SIDE, top + CROP_SIDE))


def _compare_colours(crops: list[NDArray[Any]], sources: list[bytes]) -> None:
    others = np.array([[one != other for other in sources] for one in sources])
    if not others.any():
        return  # A single photograph has none to be mistaken for.
    of_crops = np.array([_histogram(crop) for crop in crops])
    of_sources = np.array([_histogram(np.asarray(_decode(source))) for source in sources])
    distances = np.abs(of_crops[:, None] - of_sources).sum(axis=2)
    if distances.diagonal().mean() > MOST_COLOUR_RATIO * distances[others].mean():
        raise ValueError("the crops do not have the colours of the photographs that they name")


def _histogram(picture: NDArray[Any]) -> NDArray[Any]:
    red, green, blue = picture.reshape(-1, 3).T // (256 // BINS_PER_CHANNEL)
    bins = (red * BINS_PER_CHANNEL + green) * BINS_PER_CHANNEL + blue
    return np.bincount(bins, minlength=BINS_PER_CHANNEL**3) / len(bins)
