"""recfeed at its defaults, but for the number of threads."""

from contextlib import closing
from typing import Any

import recfeed
from bench.contestants import _by_hand, _recipes
from bench.workloads import (
    ACTION_CHUNK,
    ACTION_KEY,
    ACTION_WIDTH,
    BATCH_SIZE,
    CAMERA_KEYS,
    CROP_SIDE,
    EXAMPLE_BATCH_SIZE,
    FEATURES,
    MEAN,
    RESIZE_SIDE,
    STD,
    VIEWS,
    Batches,
    Examples,
    Job,
    Payloads,
)
from recfeed import transforms as T


def transform_for(task: str) -> list[object]:
    if task == "train":
        return [T.RandomResizedCrop(CROP_SIDE), T.RandomHorizontalFlip()]
    if task == "float":
        return [*transform_for("train"), T.Normalize(MEAN, STD)]
    if task == "flip":
        return [T.RandomHorizontalFlip()]
    if task == "eval":
        return [T.Resize(RESIZE_SIDE), T.CenterCrop(CROP_SIDE), T.Normalize(MEAN, STD)]
    if task == "modern":
        return _recipes.modern(T)
    return [T.Views(_recipes.one_view(T, view) for view in VIEWS)]


def image_loader(job: Job) -> recfeed.ImageLoader:
    return recfeed.ImageLoader(
        job.path,
        batch_size=BATCH_SIZE,
        transform=transform_for(job.task),
        shuffle=job.shuffled,
        threads=job.threads,
    )


def epoch(loader: recfeed.ImageLoader) -> Batches:
    for batch in loader:
        assert batch.labels is not None
        yield batch.images, batch.labels


def batches(job: Job) -> Batches:
    with closing(image_loader(job)) as loader:
        yield from epoch(loader)


augmented = flipped = normalized = batches


def step_loader(path: str, **options: Any) -> recfeed.StepLoader:
    schema: dict[str, Any] = {
        CAMERA_KEYS[0]: recfeed.ImageFeature([T.Resize((CROP_SIDE, CROP_SIDE))]),
        ACTION_KEY: recfeed.Feature("float32", (ACTION_WIDTH,)),
    }
    offsets = {ACTION_KEY: range(ACTION_CHUNK)}
    return recfeed.StepLoader(path, BATCH_SIZE, schema, offsets=offsets, shuffle=True, **options)


def steps(job: Job) -> Batches:
    """Each pass indexes the steps anew."""
    with step_loader(job.path, threads=job.threads) as loader:
        for batch in loader:
            yield batch[CAMERA_KEYS[0]], batch[ACTION_KEY]


def decoded(job: Job) -> Batches:
    return _by_hand.decode_each(job, recfeed.decode_image)


def payloads(job: Job) -> Payloads:
    # Not through a generator, whose cost would show. The file closes with the last reference.
    return iter(recfeed.open(job.path))


def examples(job: Job) -> Examples:
    schema = {name: recfeed.Feature(dtype, shape) for name, (dtype, shape) in FEATURES.items()}
    loader = recfeed.ExampleLoader(job.path, EXAMPLE_BATCH_SIZE, schema=schema, threads=job.threads)
    with closing(loader):
        yield from loader
