"""simplejpeg and OpenCV, with every shortcut: an inexact IDCT, DCT scaling and no antialiasing."""

import math
from collections.abc import Callable

import cv2
import numpy as np
import simplejpeg  # type: ignore[import-untyped]
from numpy.typing import NDArray

from bench.contestants import _by_hand
from bench.workloads import CROP_SIDE, Batches, Job

SIZE = CROP_SIDE, CROP_SIDE


def batches(job: Job) -> Batches:
    cv2.setNumThreads(job.threads)
    return _by_hand.collate(job, _by_hand.read_records(job), _train, _evaluate)


def decoded(job: Job) -> Batches:
    return _by_hand.decode_each(job, simplejpeg.decode_jpeg)


def _train(row: NDArray[np.uint8], data: bytes) -> None:
    cv2.resize(_decode_crop(data, _by_hand.train_box), SIZE, dst=row)
    if _by_hand.flips():
        cv2.flip(row, 1, dst=row)


def _evaluate(row: NDArray[np.float32], data: bytes) -> None:
    _by_hand.normalize(row, cv2.resize(_decode_crop(data, _by_hand.eval_box), SIZE))


def _decode_crop(data: bytes, choose: Callable[[int, int], _by_hand.Box]) -> NDArray[np.uint8]:
    height, width, _, _ = simplejpeg.decode_jpeg_header(data)
    left, top, right, bottom = box = choose(width, height)
    shrink = min(right - left, bottom - top) / CROP_SIDE
    # Only powers of two have vector code: any other scale is slower than none.
    divisor = 2 ** int(math.log2(max(shrink, 1)))
    image: NDArray[np.uint8] = simplejpeg.decode_jpeg(
        data,
        fastdct=True,
        fastupsample=True,
        min_height=math.ceil(height / divisor),
        min_width=math.ceil(width / divisor),
    )
    return image[_by_hand.slices(box, image.shape[1] / width)]
