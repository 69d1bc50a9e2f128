"""The loaders whose whole batches are pinned, each as a function of a release's folder.

A release pins the loaders that the tables had, by name. So add loaders freely, and change none.
"""

import hashlib
from functools import partial

import numpy as np

import recfeed
from recfeed import ExampleLoader, Feature, ImageFeature, ImageLoader, StepLoader
from recfeed import transforms as T
from released.jobs import CROP, WINDOW

STEP_SCHEMA = {
    "steps/camera": ImageFeature([T.RandomCrop(3), T.RandomHorizontalFlip()]),
    "steps/action": Feature("float32", (2,)),
    "task": Feature("bytes"),
}
OFFSETS = {"steps/camera": [-1, 0], "steps/action": range(3)}
MASK = ImageFeature(mode="stored", follows="image", fill=255)
DEPTH = ImageFeature(mode="stored", follows="image")
WARPS = [T.RandomAffine(20, (0.1, 0.1)), T.RandAugment(), T.RandomZoomOut(), T.RandomCrop(12, 2)]
SMALL_FLOATS = [T.CenterCrop(6), T.ToTensor()]


def _make(kind, source, batch_size, content, folder, **options):
    options = {"shuffle": True, "seed": 7, "on_error": "mask", "shuffle_window": WINDOW} | options
    loader = kind(source.format(folder), batch_size, content, **options)
    loader.set_epoch(2)
    return loader


def _images(source="{}/plain.rec", transform=CROP, batch_size=4, **options):
    return partial(_make, ImageLoader, source, batch_size, transform, **options)


def _scenes(transform, **options):
    return _images("{}/tfds", transform, **{"split": "train"} | options)


def _examples(schema, source="{}/tfds", batch_size=4, **options):
    return partial(_make, ExampleLoader, source, batch_size, schema, **{"split": "all"} | options)


def _as_declared(folder, **options):
    schema = recfeed.open(f"{folder}/tfds", split="all").declared_schema()
    return _examples(schema)(folder, **options)


def _steps(source="{}/episodes.tfrecord", **options):
    return partial(_make, StepLoader, source, 4, STEP_SCHEMA, offsets=OFFSETS, **options)


def many_draws(transform):
    """Enough rows for a policy to draw each of its operations."""
    return _images(transform=transform, batch_size=150, indices=[0] * 300)


# Nothing is resized or mixed in these, so their batches are exact.
EXACT = {
    "weights": _images(weights=[n % 4 for n in range(26)]),
    "weights, replacing": _images(
        weights=[1 + 9 * (n == 9) for n in range(26)], on_error="replace"
    ),
    "repeats, rank 1 of 2": _images(repeats=3, rank=1, world_size=2),
    "weights and repeats of a subset": _images(indices=range(3, 14), weights=range(11), repeats=2),
    "subset in windows": _images("{}/packed.tfrecord@3.gz", indices=[*range(1, 26, 2), 3, 3]),
    "tar": _images("{}/dealt@2.tar"),
    "gzip tar": _images("{}/named@2.tar.gz"),
    "remote tar": _images("file://{}/dealt@2.tar"),
    "tar members": _examples(None, "{}/dealt@2.tar", split=None),
    "slice": _scenes(CROP, split="train[20%:]+test"),
    "remote slice": _images("file://{}/tfds", split="train[2:9]"),
    "raw pixels": _scenes(T.RandomCrop(2), image_key="pixels", image_shape=(2, 3, 3)),
    "declared schema": _as_declared,
    "encodings": _examples(
        {
            "deflated": Feature("uint16", (5,), encoding="zlib"),
            "pose": Feature("float32", (2,), encoding="tensor"),
        }
    ),
    "views": _images(transform=[T.RandomCrop(12), T.Views([CROP, CROP, [T.RandomInvert()]])]),
    "mask of the main image": _scenes(WARPS, features={"mask": MASK}),
    "mask and depth": _examples({"image": ImageFeature(WARPS), "mask": MASK, "depth": DEPTH}),
    "three frames": _examples({"video": ImageFeature(T.RandomCrop(3), frames=3)}),
    "all frames": _examples({"video": ImageFeature(T.RandomCrop(3), frames="all")}),
    "feature lists": _examples(
        {"steps/action": Feature("float32", (None, 2))}, "{}/sequences.tfrecord", split=None
    ),
    "steps": _steps(),
    "steps in order": _steps(shuffle=False),
    "steps of feature lists": _steps("{}/sequences.tfrecord"),
    "steps, rank 2 of 3": _steps(rank=2, world_size=3),
    "steps by weight": _steps(indices=range(2, 20), weights=range(18), repeats=2),
    "gzip steps": _steps("{}/episodes.tfrecord.gz"),
    "remote steps": _steps("file://{}/episodes.tfrecord"),
    "rand augment": many_draws(T.RandAugment()),
    "trivial augment": many_draws(T.TrivialAugmentWide()),
    **{f"auto augment {p.name}": many_draws(T.AutoAugment(p)) for p in T.AutoAugmentPolicy},
}

# These resize, or compute with floats, so their batches are compared within a tolerance.
CLOSE = {
    "mixup": _scenes([*SMALL_FLOATS, T.MixUp(alpha=0.8, num_classes=3)], batch_size=3),
    "cutmix": _scenes([*SMALL_FLOATS, T.CutMix(num_classes=3)], batch_size=3),
    "either mix": _scenes(
        [*SMALL_FLOATS, T.RandomChoice([T.MixUp(num_classes=3), T.CutMix(num_classes=3)])],
        batch_size=2,
        rank=1,
        world_size=2,
    ),
    "noise": _scenes(
        [
            *SMALL_FLOATS,
            T.RandomErasing(0.7, value="random"),
            T.RandomErasing(value="random-color"),
        ]
    ),
    "resized views": _scenes(T.Views([T.RandomResizedCrop(6), T.RandomResizedCrop(4, (0.1, 0.4))])),
    "boxes": _scenes(
        [T.RandomZoomOut(), T.RandomIoUCrop(), T.RandomRotation(20), T.Resize((8, 8))],
        boxes=True,
        features={"mask": MASK},
    ),
}

# Those of `EXACT` that are also pickled in mid-epoch. None is remote, since a remote file counts as
# changed once a checkout has given it another time.
PICKLED = ["weights and repeats of a subset", "subset in windows", "tar", "slice", "views"]
PICKLED += ["mask of the main image", "mask and depth", "steps", "gzip steps"]


def indexing_steps(path, index_dir=None):
    """A loader that keeps the steps of `path` in `index_dir`."""
    return _steps("{}", index_dir=index_dir)(path)


def arrays(value, name=""):
    """Yields every array within a batch, or within a list of batches, with a name for each."""
    if isinstance(value, np.ndarray):
        yield name, value
    elif value is not None:
        for key, part in _parts(value).items():
            yield from arrays(part, f"{name}/{key}")


def _parts(value):
    if isinstance(value, list | tuple):
        return dict(enumerate(value))
    names = ("images", "labels", "features", "boxes", "indices", "valid")
    names += ("episodes", "steps", "is_pad")
    attributes = {name: getattr(value, name) for name in names if hasattr(value, name)}
    return dict(value) | attributes if isinstance(value, dict) else attributes


def outline(batches):
    """Each batch's positions, and a digest of the names, types, shapes and values in it."""
    lines = []
    for batch in batches:
        digest = hashlib.sha256()
        for name, array in arrays(batch):
            digest.update(f"{name} {array.dtype} {array.shape}".encode())
            digest.update(repr(array.tolist()).encode() if array.dtype == "O" else array.tobytes())
        lines.append(f"{batch.indices[:4].tolist()} {digest.hexdigest()[:16]}")
    return lines


def joined(loader):
    """An epoch as a flat array for each name. Offsets and positions show where batches end."""
    batches = [dict(arrays(batch)) for batch in loader]
    return {name: np.concatenate([each[name].ravel() for each in batches]) for name in batches[0]}
