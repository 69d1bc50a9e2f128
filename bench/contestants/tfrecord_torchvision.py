"""The tfrecord package and torchvision, which resizes fastest on uint8 with channels last."""

from collections.abc import Callable

import numpy as np
import torch
from numpy.typing import NDArray
from tfrecord.iterator_utils import shuffle_iterator
from tfrecord.reader import example_loader
from torchvision.io import ImageReadMode, decode_jpeg
from torchvision.transforms.v2 import functional as F

from bench.contestants import _by_hand
from bench.workloads import CROP_SIDE, IMAGE_KEY, LABEL_KEY, SHUFFLE_BUFFER, Batches, Job


def batches(job: Job) -> Batches:
    torch.set_num_threads(job.threads)
    examples = example_loader(job.path, None, {IMAGE_KEY: "byte", LABEL_KEY: "int"})
    if job.task == "train":
        examples = shuffle_iterator(examples, min(SHUFFLE_BUFFER, job.records))
    records = ((example[IMAGE_KEY], example[LABEL_KEY][0]) for example in examples)
    return _by_hand.collate(job, records, _train, _evaluate)


def _train(row: NDArray[np.uint8], data: bytes) -> None:
    crop = _resized_crop(data, _by_hand.train_box)
    row[...] = (crop.flip(2) if _by_hand.flips() else crop).permute(1, 2, 0).numpy()


def _evaluate(row: NDArray[np.float32], data: bytes) -> None:
    _by_hand.normalize(row, _resized_crop(data, _by_hand.eval_box).permute(1, 2, 0).numpy())


def _resized_crop(data: bytes, choose: Callable[[int, int], _by_hand.Box]) -> torch.Tensor:
    image = decode_jpeg(torch.frombuffer(data, dtype=torch.uint8), ImageReadMode.RGB)
    _, height, width = image.shape
    rows, columns = _by_hand.slices(choose(width, height))
    return F.resize(image[:, rows, columns], [CROP_SIDE, CROP_SIDE], antialias=False)
