"""Holds a reader's first batch against what Pillow makes of the records with those labels."""

import io
from collections.abc import Sequence
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from bench import recipe_checks, recordio
from bench.workloads import (
    AUGMENTED_TASKS,
    BATCH_SIZE,
    CROP_SIDE,
    MEAN,
    RESIZE_SIDE,
    STD,
    Batches,
    Job,
)

# Resizing without antialiasing costs a few levels. Another photograph is some seventy away.
MOST_LEVELS = 12
# How far a crop's colours may be from its photograph's, over how far they are from the others'.
MOST_COLOUR_RATIO = 0.75
MOST_AUGMENTED_COLOUR_RATIO = 0.9
BINS_PER_CHANNEL = 4
AUGMENTED_BATCHES = 2  # enough to miss a step that one picture in five should have


def inspect(job: Job, delivery: Batches) -> float | None:
    """The mean distance from Pillow in levels, or None where the crops are random.

    Raises ValueError if the pictures are the wrong ones.
    """
    if job.task in AUGMENTED_TASKS:
        _inspect_augmented(job, delivery)
        return None
    with closing(delivery):
        rows = (row for batch in delivery for row in zip(*batch, strict=True))
        images, labels = zip(*islice(rows, BATCH_SIZE), strict=True)
    convert = _as_bytes if job.task == "float" else _as_levels
    pictures: list[NDArray[Any]] = [convert(image) for image in images]
    if job.task == "steps":
        labels = tuple(int(actions[0, 0]) for actions in labels)
    sources = _read_sources(job, labels)
    if job.task not in _REFERENCES:
        _compare_colours(pictures, sources, MOST_COLOUR_RATIO)
        return None
    references = map(_REFERENCES[job.task], sources)
    distances = [
        np.abs(picture - np.asarray(reference, np.float32)).mean()
        for picture, reference in zip(pictures, references, strict=True)
    ]
    distance = float(np.mean(distances))
    if not distance <= MOST_LEVELS:
        raise ValueError(f"the pictures are {distance:.1f} levels from Pillow's")
    return distance


def _inspect_augmented(job: Job, delivery: Batches) -> None:
    views: list[list[NDArray[np.uint8]]] = [[] for _ in job.sides]
    labels: list[int] = []
    with closing(delivery):
        for images, batch_labels in islice(delivery, AUGMENTED_BATCHES):
            labels += batch_labels.tolist()
            for view, array in zip(views, images if job.task == "views" else [images], strict=True):
                view += map(_as_bytes, array)
    _compare_colours(views[0], _read_sources(job, labels), MOST_AUGMENTED_COLOUR_RATIO)
    if job.task == "modern":
        recipe_checks.check_modern(views[0])
    else:
        recipe_checks.check_views(views)


def _as_bytes(image: NDArray[np.float32]) -> NDArray[np.uint8]:
    levels: NDArray[Any] = np.rint((image.transpose(1, 2, 0) * STD + MEAN) * 255)
    if not 0 <= levels.min() <= levels.max() <= 255:
        raise ValueError("the pictures are not normalized as the recipe says")
    return levels.astype(np.uint8)


def _read_sources(job: Job, labels: Sequence[int]) -> list[bytes]:
    path = Path(job.path).with_suffix(".rec")
    offsets = recordio.read_offsets(path)
    with path.open("rb") as file:
        return [recordio.read_image(file, offsets[label])[0] for label in labels]


def _as_levels(image: NDArray[Any]) -> NDArray[Any]:
    """Height x width x RGB, from 0 to 255."""
    if image.shape[2] != 3:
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


def _stretch(source: bytes) -> Image.Image:
    return _decode(source).resize((CROP_SIDE, CROP_SIDE), Image.Resampling.BILINEAR)


_REFERENCES = {"decode": _decode, "eval": _evaluate, "steps": _stretch}  # The tasks with no draws.


def _compare_colours(crops: list[NDArray[Any]], sources: list[bytes], most_ratio: float) -> None:
    others = np.array([[one != other for other in sources] for one in sources])
    if not others.any():
        return  # A single photograph has none to be mistaken for.
    of_crops = np.array([_histogram(crop) for crop in crops])
    by_source = {source: _histogram(np.asarray(_decode(source))) for source in set(sources)}
    of_sources = np.array([by_source[source] for source in sources])
    distances = np.abs(of_crops[:, None] - of_sources).sum(axis=2)
    if distances.diagonal().mean() > most_ratio * distances[others].mean():
        raise ValueError("the crops do not have the colours of the photographs that they name")


def _histogram(picture: NDArray[Any]) -> NDArray[Any]:
    red, green, blue = picture.reshape(-1, 3).T // (256 // BINS_PER_CHANNEL)
    bins = (red * BINS_PER_CHANNEL + green) * BINS_PER_CHANNEL + blue
    return np.bincount(bins, minlength=BINS_PER_CHANNEL**3) / len(bins)
