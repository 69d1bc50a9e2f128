"""One program for MXNet's ImageRecordIter and for the drop-in."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from bench.workloads import (
    AREA_RANGE,
    BATCH_SIZE,
    CROP_SIDE,
    MAX_ASPECT,
    MEAN,
    RESIZE_SIDE,
    STD,
    Batches,
    Job,
)

OPTIONS: dict[str, dict[str, object]] = {
    "train": {
        "shuffle": True,
        "random_resized_crop": True,
        "min_random_area": AREA_RANGE[0],
        "min_aspect_ratio": 1 / MAX_ASPECT,
        "max_aspect_ratio": MAX_ASPECT,
        "rand_mirror": True,
        "dtype": "uint8",
    },
    "eval": {
        "resize": RESIZE_SIDE,
        **{f"mean_{channel}": 255 * mean for channel, mean in zip("rgb", MEAN, strict=True)},
        **{f"std_{channel}": 255 * std for channel, std in zip("rgb", STD, strict=True)},
    },
}


def run(iterator_class: Callable[..., Any], job: Job) -> Batches:
    iterator = iterator_class(
        path_imgrec=job.path,
        path_imgidx=str(Path(job.path).with_suffix(".idx")),
        data_shape=(3, CROP_SIDE, CROP_SIDE),
        batch_size=BATCH_SIZE,
        preprocess_threads=job.threads,
        verbose=False,
        **OPTIONS[job.task],
    )
    for batch in iterator:
        rows = BATCH_SIZE - batch.pad
        yield batch.data[0].asnumpy()[:rows], batch.label[0].asnumpy()[:rows].astype("int64")
