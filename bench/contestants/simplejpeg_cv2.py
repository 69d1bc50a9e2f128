"""simplejpeg and OpenCV, with every shortcut: an inexact IDCT, DCT scaling and no antialiasing.

OpenCV decodes what is not JPEG.
"""

import random
from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
import simplejpeg  # type: ignore[import-untyped]
from numpy.typing import NDArray

from bench.contestants import _by_hand, _opencv
from bench.contestants._simplejpeg import decode_crop, decode_crops
from bench.workloads import (
    CROP_SIDE,
    ERASING_CHANCE,
    GREY_CHANCE,
    JITTER_CHANCE,
    OPERATIONS,
    VIEW_SOLARIZE_FROM,
    VIEWS,
    Batches,
    Job,
)

SIZE = CROP_SIDE, CROP_SIDE
JPEG_START = b"\xff\xd8"


def batches(job: Job) -> Batches:
    cv2.setNumThreads(job.threads)
    return _by_hand.collate(job, _by_hand.read_records(job), _train, _evaluate)


def augmented(job: Job) -> Batches:
    cv2.setNumThreads(job.threads)
    return _by_hand.collate_augmented(job, _modern if job.task == "modern" else _views)


def normalized(job: Job) -> Batches:
    cv2.setNumThreads(job.threads)
    return _by_hand.collate_with(job, _by_hand.read_records(job), _train_to_float)


def flipped(job: Job) -> Batches:
    cv2.setNumThreads(job.threads)
    return _by_hand.collate_with(job, _by_hand.read_records(job), _flip)


def decoded(job: Job) -> Batches:
    return _by_hand.decode_each(job, simplejpeg.decode_jpeg)


def _decode_other(data: bytes) -> Any:
    return cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR_RGB)


def _train(row: NDArray[np.uint8], data: bytes) -> None:
    if data.startswith(JPEG_START):
        crop = decode_crop(data, _by_hand.train_box, CROP_SIDE)
    else:
        image = _decode_other(data)
        crop = image[_by_hand.slices(_by_hand.train_box(image.shape[1], image.shape[0]))]
    cv2.resize(crop, SIZE, dst=row)
    if _by_hand.flips():
        cv2.flip(row, 1, dst=row)


def _flip(row: NDArray[np.uint8], data: bytes) -> None:
    if data.startswith(JPEG_START):
        simplejpeg.decode_jpeg(data, fastdct=True, fastupsample=True, buffer=row)
    else:
        row[...] = _decode_other(data)
    if _by_hand.flips():
        cv2.flip(row, 1, dst=row)


def _evaluate(row: NDArray[np.float32], data: bytes) -> None:
    _opencv.normalize(row, cv2.resize(decode_crop(data, _by_hand.eval_box, CROP_SIDE), SIZE))


def _train_to_float(row: NDArray[np.float32], data: bytes) -> None:
    crop = decode_crop(data, _by_hand.train_box, CROP_SIDE)
    _opencv.normalize(row, _resize_and_flip(crop, CROP_SIDE))


def _modern(rows: Sequence[NDArray[np.float32]], data: bytes) -> None:
    image = _resize_and_flip(decode_crop(data, _by_hand.train_box, CROP_SIDE), CROP_SIDE)
    for _ in range(OPERATIONS):
        image = _opencv.rand_augment_once(image)
    _opencv.normalize(rows[0], image)
    if random.random() < ERASING_CHANCE:
        _by_hand.erase(rows[0])


def _views(rows: Sequence[NDArray[np.float32]], data: bytes) -> None:
    for row, view, crop in zip(rows, VIEWS, decode_crops(data, _by_hand.VIEW_CROPS), strict=True):
        image = _resize_and_flip(crop, view.side)
        if random.random() < JITTER_CHANCE:
            image = _opencv.jitter(image)
        if random.random() < GREY_CHANCE:
            image = _opencv.grey(image)
        if random.random() < view.blur_chance:
            image = _opencv.blur(image)
        if random.random() < view.solarize_chance:
            image = _opencv.solarize(image, VIEW_SOLARIZE_FROM)
        _opencv.normalize(row, image)


def _resize_and_flip(crop: NDArray[np.uint8], side: int) -> Any:
    image = cv2.resize(crop, (side, side))
    return cv2.flip(image, 1, dst=image) if _by_hand.flips() else image
