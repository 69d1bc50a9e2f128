"""DALI on the CPU. Only a JPEG's crop is decoded, inexactly, and resized without antialiasing."""

from pathlib import Path
from typing import Any

import numpy as np
from nvidia.dali import Pipeline, fn, math, types

from bench.workloads import (
    AREA_RANGE,
    BATCH_SIZE,
    CROP_ATTEMPTS,
    CROP_SIDE,
    MAX_ASPECT,
    MEAN,
    RESIZE_SIDE,
    SHUFFLE_BUFFER,
    STD,
    Batches,
    Job,
)

RESIZE = {"size": (CROP_SIDE, CROP_SIDE), "interp_type": types.INTERP_LINEAR, "antialias": False}


def batches(job: Job) -> Batches:
    training = job.task == "train"
    # Prefetching would decode batches beyond the end of the pass, on the clock.
    pipeline = Pipeline(
        BATCH_SIZE,
        job.threads,
        device_id=None,
        seed=0,
        prefetch_queue_depth=1,
        exec_async=False,
        exec_pipelined=False,
    )
    with pipeline:
        jpegs, labels = fn.readers.mxnet(
            path=job.path,
            index_path=str(Path(job.path).with_suffix(".idx")),
            random_shuffle=training,
            initial_fill=SHUFFLE_BUFFER,
            pad_last_batch=True,
        )
        pipeline.set_outputs(_train(jpegs) if training else _evaluate(jpegs), labels)
    for start in range(0, job.records, BATCH_SIZE):
        images, labels = (output.as_array()[: job.records - start] for output in pipeline.run())
        yield images, labels.ravel().astype(np.int64)


def _train(jpegs: Any) -> Any:
    crops = fn.decoders.image_random_crop(
        jpegs,
        random_area=AREA_RANGE,
        random_aspect_ratio=(1 / MAX_ASPECT, MAX_ASPECT),
        num_attempts=CROP_ATTEMPTS,
        use_fast_idct=True,
    )
    # Resizing from right to left flips for free.
    flip = fn.cast(fn.random.coin_flip(), dtype=types.FLOAT)
    start, end = fn.stack(0.0, flip), fn.stack(1.0, 1 - flip)
    return fn.resize(crops, roi_start=start, roi_end=end, roi_relative=True, **RESIZE)


def _evaluate(jpegs: Any) -> Any:
    shape = fn.peek_image_shape(jpegs, dtype=types.FLOAT)
    side = math.min(shape[0], shape[1]) * (CROP_SIDE / RESIZE_SIDE)
    crops = fn.decoders.image_crop(jpegs, crop_h=side, crop_w=side, use_fast_idct=True)
    return fn.crop_mirror_normalize(
        fn.resize(crops, **RESIZE),
        mean=[255 * mean for mean in MEAN],
        std=[255 * std for std in STD],
        output_layout="CHW",
    )
