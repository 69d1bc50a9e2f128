"""recfeed at its defaults, but for the number of threads."""

import recfeed
from bench.workloads import BATCH_SIZE, CROP_SIDE, MEAN, RESIZE_SIDE, STD, Batches, Job
from recfeed import transforms as T


def batches(job: Job) -> Batches:
    training = job.task == "train"
    loader = recfeed.ImageLoader(
        job.path,
        batch_size=BATCH_SIZE,
        transform=(
            [T.RandomResizedCrop(CROP_SIDE), T.RandomHorizontalFlip()]
            if training
            else [T.Resize(RESIZE_SIDE), T.CenterCrop(CROP_SIDE), T.Normalize(MEAN, STD)]
        ),
        shuffle=training,
        threads=job.threads,
    )
    try:
        for batch in loader:
            assert batch.labels is not None
            yield batch.images, batch.labels
    finally:
        loader.close()
