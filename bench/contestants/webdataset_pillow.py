"""The webdataset package, with torchvision's transforms on Pillow's images.

At its fastest: it shuffles the encoded samples, opens them itself in place of `decode("pil")`,
which copies each picture once more, and uses no DataLoader.
"""

import io

import numpy as np
import torch
import webdataset
from numpy.typing import NDArray
from PIL import Image
from torchvision import transforms as T

from bench.contestants import _by_hand
from bench.workloads import CROP_SIDE, RESIZE_SIDE, SHUFFLE_BUFFER, Batches, Job

_TRAIN = T.Compose([T.RandomResizedCrop(CROP_SIDE), T.RandomHorizontalFlip()])
_EVALUATE = T.Compose([T.Resize(RESIZE_SIDE), T.CenterCrop(CROP_SIDE)])


def batches(job: Job) -> Batches:
    torch.set_num_threads(job.threads)
    torch.manual_seed(0)
    return _by_hand.collate(job, _records(job), _train, _evaluate)


def _records(job: Job) -> _by_hand.Records:
    samples = webdataset.WebDataset(job.path, shardshuffle=False)
    if job.shuffled:
        samples = samples.shuffle(SHUFFLE_BUFFER)
    return ((sample["jpg"], int(sample["cls"])) for sample in samples)


def _train(row: NDArray[np.uint8], data: bytes) -> None:
    row[...] = np.asarray(_TRAIN(_open(data)))


def _evaluate(row: NDArray[np.float32], data: bytes) -> None:
    _by_hand.normalize(row, np.asarray(_EVALUATE(_open(data))))


def _open(data: bytes) -> Image.Image:
    image = Image.open(io.BytesIO(data))
    return image if image.mode == "RGB" else image.convert("RGB")
