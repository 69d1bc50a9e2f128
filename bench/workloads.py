"""What contestants are asked to do, and how their answer is checked.

train: shuffle, RandomResizedCrop(224) and a random flip, to uint8 in either layout.
eval:  Resize(256), CenterCrop(224) and Normalize, to float32 NCHW.

Each task runs on each dataset, and a workload is named for the pair: "train/orig".
"""

from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

# Importing NumPy starts threads, which must wait until the process has been pinned.
if TYPE_CHECKING:
    from numpy.typing import NDArray

TASKS = ("train", "eval")
DATASETS = ("orig", "small")
WORKLOADS = tuple(f"{task}/{dataset}" for task in TASKS for dataset in DATASETS)

BATCH_SIZE = 64
CROP_SIDE = 224
RESIZE_SIDE = 256
MEAN = (0.485, 0.456, 0.406)
STD = (0.229, 0.224, 0.225)


@dataclass(frozen=True)
class Job:
    """One pass over a RecordIO file, in which each record's label is its position."""

    task: str
    path: str
    records: int
    threads: int = 1


Batches = Generator[tuple["NDArray[Any]", "NDArray[Any]"], None, None]
Reader = Callable[[Job], Batches]


def check_images(job: Job, images: "NDArray[Any]") -> None:
    chw, hwc = (3, CROP_SIDE, CROP_SIDE), (CROP_SIDE, CROP_SIDE, 3)
    dtype, shapes = ("uint8", [chw, hwc]) if job.task == "train" else ("float32", [chw])
    if images.dtype != dtype or images.shape[1:] not in shapes:
        raise ValueError(f"{job.task} wants {dtype} {shapes}, not {images.dtype} {images.shape}")


def check_labels(job: Job, labels: list[int]) -> None:
    if sorted(labels) != list(range(job.records)):
        raise ValueError(f"the pass did not deliver each of the {job.records} records once")
