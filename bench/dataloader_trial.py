"""One contestant of `bench.dataloader`, in torch's environment: JSON in, and JSON out.

DataLoader gets its best case: loose files in the page cache, workers that persist, uint8 output.
"""

import json
import multiprocessing
import os
import sys
import time
from pathlib import Path
from typing import Any

import torch

from bench.workloads import BATCH_SIZE, CROP_SIDE

WORKERS = 2
PASSES = 2


class Photos:
    def __init__(self, paths: list[str], pillow: bool) -> None:
        # Here, so that torchvision's own memory is not charged to recfeed.
        from torchvision.datasets.folder import pil_loader
        from torchvision.io import decode_image
        from torchvision.transforms import v2

        steps = [v2.RandomResizedCrop(CROP_SIDE), v2.RandomHorizontalFlip()]
        self._paths = paths
        self._load = pil_loader if pillow else lambda path: decode_image(path, "RGB")
        self._transform = v2.Compose([*steps, v2.PILToTensor()] if pillow else steps)

    def __len__(self) -> int:
        return len(self._paths)

    def __getitem__(self, position: int) -> tuple[Any, int]:
        return self._transform(self._load(self._paths[position])), position


def make_loader(name: str, records: str, photos: list[str]) -> Any:
    if name == "recfeed.torch":
        from recfeed import transforms as T
        from recfeed.torch import ImageLoader

        transform = [T.RandomResizedCrop(CROP_SIDE), T.RandomHorizontalFlip()]
        return ImageLoader(records, BATCH_SIZE, transform, shuffle=True, threads=WORKERS)
    return torch.utils.data.DataLoader(
        Photos(photos, pillow=name.endswith("Pillow")),
        BATCH_SIZE,
        shuffle=True,
        num_workers=WORKERS,
        persistent_workers=True,
    )


def time_pass(loader: Any, count: int) -> float:
    start, seen = time.perf_counter(), []
    for images, labels in loader:
        if (images.dtype, images.shape[1:]) != (torch.uint8, (3, CROP_SIDE, CROP_SIDE)):
            raise ValueError(f"a batch is {images.dtype} {images.shape}")
        seen += labels.tolist()
    seconds = time.perf_counter() - start
    if sorted(seen) != list(range(count)):
        raise ValueError(f"the pass did not deliver each of {count} images once")
    return count / seconds


def tree_bytes() -> int:
    """Proportional set sizes, so that a page which forked workers share counts once."""
    pids = [os.getpid(), *(child.pid for child in multiprocessing.active_children())]
    rollups = (Path(f"/proc/{pid}/smaps_rollup").read_text() for pid in pids)
    return sum(int(rollup.partition("\nPss:")[2].split()[0]) for rollup in rollups) * 1024


if __name__ == "__main__":
    trial = json.load(sys.stdin)
    loader = make_loader(**trial)
    # Reading memory is slow, so it has a pass of its own, which is also the warm-up.
    peak = max(tree_bytes() for _ in loader)
    print(json.dumps([max(time_pass(loader, len(trial["photos"])) for _ in range(PASSES)), peak]))
