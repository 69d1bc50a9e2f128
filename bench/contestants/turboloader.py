"""TurboLoader's fused path, which decodes only the crop and does not antialias.

That path gives nothing but float32, and has no central crop. Its caches and its own format of
decoded pixels are left off, since every contestant starts from the JPEGs.

`DataLoader` is fastest with `pin_memory=True`, which recycles its batches but needs torch. So the
engine behind it is driven here as that option drives it, less the thread that prefetches.
"""

import numpy as np
from _turboloader import DirectBatchLoader  # type: ignore[import-not-found]

from bench.workloads import BATCH_SIZE, CROP_SIDE, MEAN, STD, Batches, Job


def normalized(job: Job) -> Batches:
    loader = DirectBatchLoader(
        job.path,
        CROP_SIDE,
        CROP_SIDE,
        batch_size=BATCH_SIZE,
        chw=True,
        normalize_01=True,
        mean=MEAN,
        std=STD,
        shuffle=True,
        antialias=False,
        train_aug=True,
        hflip_prob=0.5,
    )
    loader.begin_epoch(0, 0)
    images = np.empty((BATCH_SIZE, 3, CROP_SIDE, CROP_SIDE), np.float32)
    while facts := loader.next_batch_into(images):
        if facts["decode_failures"]:
            raise ValueError("TurboLoader could not decode some of the pictures")
        # It reads no labels: its manual has them looked up by position, which here is the label.
        yield images[: facts["batch_size"]], np.array(facts["indices"], np.int64)
