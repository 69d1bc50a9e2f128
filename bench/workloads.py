"""What contestants are asked to do.

train:  shuffle, RandomResizedCrop(224) and a random flip, to uint8 in either layout.
float:  train, then Normalize, to float32 NCHW.
eval:   Resize(256), CenterCrop(224) and Normalize, to float32 NCHW.
flip:   shuffle and a random flip, of pictures that have one size, to uint8 in either layout.
modern: train, then RandAugment(2, 9), Normalize and RandomErasing(0.25), to float32 NCHW.
views:  shuffle, and DINO's ten augmented crops of each image, to a tuple of float32 NCHW.
steps:  shuffle the steps of episodes; one camera's frame resized to 224, to uint8, and 16 actions.
decode: each whole image, from memory to RGB, at full quality.
raw:    hand each record's payload to Python, in file order.
parsed: all the features of each Example, in file order, as batches of NumPy arrays.
rows:   the same, as one dict for each Example.

A workload is a task on a dataset, and is named for the pair: "train/orig".
"""

from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

# Importing NumPy starts threads, which must wait until the process has been pinned.
if TYPE_CHECKING:
    from numpy.typing import NDArray

IMAGE_TASKS = ("train", "eval")
AUGMENTED_TASKS = ("modern", "views")
PICTURE_TASKS = (*IMAGE_TASKS, *AUGMENTED_TASKS, "float", "flip", "steps", "decode")
FLIPPED_SIDES = {"faces": 112, "tiny-png": 32}  # by dataset
# On these recfeed meets only the by-hand loader, the strongest peer that reads them all.
BY_HAND_WORKLOADS = (
    *(f"train/{name}" for name in ("progressive", "png", "webp", "camera", "soft-camera")),
    *(f"flip/{name}" for name in FLIPPED_SIDES),
)
WORKLOADS = (
    *(f"{task}/{dataset}" for task in IMAGE_TASKS for dataset in ("orig", "small")),
    "float/orig",
    *BY_HAND_WORKLOADS,
    "modern/orig",
    "views/orig",
    "steps/episodes",
    "decode/orig",
    "raw/orig",
    "raw/tab",
    "raw/tab-gzip",
    "parsed/tab",
    "parsed/tab-gzip",
    "rows/tab",
)

BATCH_SIZE = 64
CROP_SIDE = 224
RESIZE_SIDE = 256
MEAN = (0.485, 0.456, 0.406)
STD = (0.229, 0.224, 0.225)
SHUFFLE_BUFFER = 256  # records, for the readers that can only stream
IMAGE_KEY, LABEL_KEY = "image/encoded", "image/class/label"

# torchvision's defaults for RandomResizedCrop.
AREA_RANGE = (0.08, 1.0)
MAX_ASPECT = 4 / 3
CROP_ATTEMPTS = 10

OPERATIONS, MAGNITUDE = 2, 9  # of RandAugment
# What that magnitude comes to in torchvision, for the readers that spell the operations out.
SHEAR, TRANSLATION, ROTATION = 0.09, 30, 9  # a slope, pixels and degrees
ENHANCEMENT, POSTERIZE_BITS, SOLARIZE_FROM = 0.27, 7, 178.5
ERASING_CHANCE = 0.25
ERASED_AREAS, ERASED_ASPECTS = (0.02, 0.33), (0.3, 3.3)  # torchvision's defaults


class View(NamedTuple):
    """One of DINO's crops, which may be flipped, jittered, made grey, blurred and solarized."""

    side: int
    areas: tuple[float, float]
    blur_chance: float
    solarize_chance: float = 0


VIEWS = (
    View(CROP_SIDE, (0.4, 1), 1),
    View(CROP_SIDE, (0.4, 1), 0.1, 0.2),
    *[View(96, (0.05, 0.4), 0.5)] * 8,
)
JITTER = (0.4, 0.4, 0.2, 0.1)  # brightness, contrast, saturation, hue
JITTER_CHANCE, GREY_CHANCE = 0.8, 0.2
BLUR_TAPS, BLUR_SIGMAS = 9, (0.1, 2.0)
VIEW_SOLARIZE_FROM = 128

EPISODE_STEPS, FRAME_SIZE = 200, (320, 180)
CAMERA_KEYS = tuple(f"steps/observation/image_{number}" for number in range(3))
ACTION_KEY, ACTION_WIDTH, ACTION_CHUNK = "steps/action", 7, 16

EXAMPLE_BATCH_SIZE = 1024
FEATURES: dict[str, tuple[str, tuple[int, ...]]] = {  # name: dtype, shape
    "label": ("int64", ()),
    "dense": ("float32", (13,)),
    "sparse": ("int64", (26,)),
    "site": ("bytes", ()),
}


@dataclass(frozen=True)
class Job:
    """One pass over a file. An image's label is its position."""

    task: str
    path: str
    records: int
    threads: int = 1

    @property
    def sides(self) -> list[int]:
        """Of each picture that is made of an image."""
        if self.task == "flip":
            return [FLIPPED_SIDES[Path(self.path).stem]]
        return [view.side for view in VIEWS] if self.task == "views" else [CROP_SIDE]

    @property
    def shuffled(self) -> bool:
        return self.task in ("train", "float", "flip", "steps", *AUGMENTED_TASKS)

    @property
    def gives_bytes(self) -> bool:
        """Pictures come as uint8 in either layout, and not as float32 NCHW."""
        return self.task in ("train", "flip", "steps")

    @property
    def gzipped(self) -> bool:
        return self.path.endswith(".gz")


# Images and labels. The images are an array, or for views a tuple of arrays. A step's label is its
# chunk of actions.
Batches = Generator[tuple[Any, "NDArray[Any]"], None, None]
Payloads = Iterable[bytes | memoryview]
Columns = Mapping[str, "NDArray[Any]"]
Examples = Iterator[Columns]
Rows = Iterator[Mapping[str, Any]]
Reader = Callable[[Job], Iterable[Any]]


def split(workload: str) -> tuple[str, str]:
    task, dataset = workload.split("/")
    return task, dataset
