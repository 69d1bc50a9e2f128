"""The jobs whose results are pinned. They use only the public API.

A release pins the jobs that its tables had, by name. So add jobs freely, and change none.
"""

import hashlib
import os
import shutil
from pathlib import Path

import numpy as np

import recfeed
from command import command
from recfeed import transforms as T
from recfeed.compat import mxnet as mx
from recfeed.compat import tfrecord

CROP = [T.RandomCrop(8, padding=2), T.RandomHorizontalFlip()]
WINDOW = 12_000
PICTURES = ["baseline.jpg", "progressive.jpg", "grey.jpg", "alpha.png", "lossy.webp"]
PICTURES += ["palette.png", "plain.bmp"]

SOURCES = {
    "plain": "{}/plain.rec",
    "sharded": "{}/sharded.tfrecord@3",
    "gzip": "{}/packed.tfrecord@3.gz",
    "remote": "file://{}/plain.rec",
    "remote shards": "file://{}/sharded.tfrecord@3",
    "folders": "{}/folders",
}
ORDERS = {
    "in order": {},
    "shuffled": {"shuffle": True},
    "rank 1 of 3": {"shuffle": True, "rank": 1, "world_size": 3},
    "trimmed": {"shuffle": True, "rank": 1, "world_size": 2, "drop_last": True},
    "replacing": {"shuffle": True, "on_error": "replace"},
    "chosen": {"shuffle": True, "indices": [1, 3, 3, 20, 8, 9, 10, 11, 15, 2]},
}

# Nothing is resized in these, so their pixels are exact.
EXACT = {
    "none": [],
    "center crop": T.CenterCrop((9, 40)),
    "random crop": T.RandomCrop(12, padding=(1, 2, 3, 4), padding_mode="reflect"),
    "flips": [T.RandomHorizontalFlip(), T.RandomVerticalFlip(0.3)],
    "pad": T.Pad(2, fill=(1, 2, 3)),
    "jitter": T.ColorJitter(0.4, 0.4, 0.4, 0.1),
    "lighting": T.RandomLighting(0.5),
    "floats": T.Compose([T.RandomCrop(4), T.ToTensor(), T.Normalize((0.4, 0.5, 0.6), 0.25)]),
    "mxnet colour": mx.io.make_transform(
        data_shape=(3, 8, 8), rand_crop=True, rand_mirror=True, random_h=20, dtype="uint8"
    ),
    "grey": T.Grayscale(),
    "random grey": T.RandomGrayscale(0.5),
    "levels": [T.RandomInvert(), T.RandomSolarize(100), T.RandomPosterize(3)],
    "histograms": [T.RandomEqualize(), T.RandomAutocontrast()],
    "sharpness": T.RandomAdjustSharpness(2),
    "rotation": [T.RandomRotation(40, expand=True, fill=9), T.CenterCrop(20)],
    "affine": T.RandomAffine(20, (0.1, 0.2), (0.8, 1.2), (-5, 5, -9, 9), center=(3, 4)),
    "rand augment": T.RandAugment(3, 12, fill=(1, 2, 3)),
    "trivial augment": T.TrivialAugmentWide(),
    **{f"auto augment {each.name}": T.AutoAugment(each) for each in T.AutoAugmentPolicy},
    "erasing": T.RandomErasing(0.7, value=(1, 2, 3)),
    "zoom out": [T.RandomZoomOut(7, (1, 2)), T.CenterCrop(24)],
    "combinations": [
        T.RandomApply([T.RandomInvert(1), T.RandomVerticalFlip()], 0.6),
        T.RandomChoice([T.RandomCrop(8), T.CenterCrop(8)], [3, 1]),
    ],
    "halves": T.ToDtype("float16"),
}
# These blend pixels, and may move by the two levels that the manual allows.
RESIZED = {
    "resize": [T.Resize(10, max_size=14), T.CenterCrop(8)],
    "nearest": T.Resize((7, 9), T.InterpolationMode.NEAREST),
    "resized crop": [T.RandomResizedCrop(8, interpolation="bicubic"), T.RandomHorizontalFlip()],
    "letterbox": T.Letterbox(12),
    "mxnet warp": mx.io.make_transform(
        data_shape=(3, 8, 8), resize=14, max_rotate_angle=20, max_shear_ratio=0.1, dtype="uint8"
    ),
    "mxnet area crop": mx.io.make_transform(
        data_shape=(3, 8, 8), random_resized_crop=True, min_random_area=0.2, dtype="uint8"
    ),
    "mxnet square crop": mx.io.make_transform(
        data_shape=(3, 8, 8), rand_crop=True, min_crop_size=9, max_crop_size=12, dtype="uint8"
    ),
    "lanczos": T.Resize((7, 9), T.InterpolationMode.LANCZOS),
    "blur": [T.GaussianBlur((3, 5)), T.CenterCrop(8)],
    "smooth rotation": [T.RandomRotation(30, T.InterpolationMode.BILINEAR), T.CenterCrop(8)],
    "smooth affine": [T.RandomAffine(9, shear=9, interpolation="bicubic"), T.CenterCrop(8)],
    "scale jitter": [T.ScaleJitter((12, 12), (0.5, 2)), T.RandomCrop(8, pad_if_needed=True)],
}

# These need boxes or whole batches, and so are only pickled. loaders.py has their results.
OF_BATCHES = [
    T.Views([CROP, [T.RandomInvert()]]),
    T.MixUp(alpha=0.2, num_classes=3),
    T.CutMix(num_classes=3),
    T.RandomIoUCrop(0.4, sampler_options=[0.1, 0.5]),
]

FEATURES = [
    recfeed.Feature("int64"),
    recfeed.Feature("float32", (None, 2), default=[]),
    recfeed.Feature("uint8", (4, 4), raw=True),
    recfeed.Feature("bytes", default=b"none"),
    recfeed.Feature("uint16", (None, 5), encoding="zlib"),
    recfeed.Feature("float32", (2,), encoding="tensor"),
    recfeed.ImageFeature([T.RandomCrop(4), T.ToTensor()], frames="all", shape=(6, 8, 3)),
    recfeed.ImageFeature(mode="stored", follows="image", frames=2, fill=255),
]

SPLITS = ["train[2:8]", "train[:25%]", "train[35%:75%]", "train[:12.5%]", "train[-3:]"]
SPLITS += ["train[:2shard]", "train[1shard]", "test+train[:3]+train[2:4]", "all"]

# The time of modification that is part of an entry in `index_dir`.
INDEXED_AT = 1_700_000_000


def digest(array):
    return hashlib.sha256(np.ascontiguousarray(array)).hexdigest()[:16]


def loader(folder, source, order, **options):
    options = {"on_error": "mask", "shuffle_window": WINDOW, **ORDERS[order], **options}
    return recfeed.ImageLoader(SOURCES[source].format(folder), 4, CROP, **options)


def outline(batches):
    return [
        f"{batch.indices.tolist()} {batch.labels.tolist()} {digest(batch.images)}"
        for batch in batches
    ]


def transformed(folder, transform):
    """Twelve draws on one picture."""
    options = {"indices": [0] * 12, "seed": 5, "layout": "NHWC"}
    [batch] = recfeed.ImageLoader(f"{folder}/plain.rec", 12, transform, **options)
    return batch.images


def decoded(folder, name):
    data = (folder / name).read_bytes()
    return [digest(recfeed.decode_image(data, mode)) for mode in ("rgb", "bgr", "gray", "rgba")]


def drawn_alone(folder):
    """The draws of `decode_image`, for three seeds."""
    data = (folder / "baseline.jpg").read_bytes()
    return [digest(recfeed.decode_image(data, transform=CROP, seed=seed)) for seed in range(3)]


def drawn_in_examples(folder):
    """The draws of `examples()`, which has no seed."""
    examples = recfeed.open(folder / "tfds", split="train").examples
    return [digest(each["image"]) for each in examples({"image": recfeed.ImageFeature(CROP)})]


def sliced(folder, split):
    examples = recfeed.open(folder / "tfds", split=split).examples
    return [int(each["number"]) for each in examples({"number": recfeed.Feature("int64")})]


def datasets(folder):
    return [
        recfeed.open(f"{folder}/dealt@2.tar"),
        recfeed.open(f"{folder}/tfds", split="train[2:8]+test"),
    ]


def packed_in_order(folder, scratch):
    """The labels of what `recfeed pack --shuffle` writes."""
    output = scratch / "shuffled.rec"
    command("pack", folder / "plain.rec", "-o", output, "--shuffle", "--seed", 4)
    return recfeed.ImageLoader(output, 1).targets.tolist()


def record_iter(folder):
    """Two epochs of the MXNet drop-in."""
    options = {"shuffle": True, "rand_crop": True, "seed": 3, "on_error": "replace"}
    batches = mx.io.ImageRecordIter(
        path_imgrec=f"{folder}/plain.rec", data_shape=(3, 8, 8), batch_size=7, **options
    )
    seen = []
    for _ in range(2):
        seen += [f"{b.index.tolist()} {b.pad} {digest(b.data[0].asnumpy())}" for b in batches]
        batches.reset()
    return seen


def exceptions(folder):
    place = ("a.rec", 3, 120)
    kinds = ["Error", "FormatError", "CorruptRecordError", "ImageDecodeError", "SchemaError"]
    found = [getattr(recfeed, kind)("why", *place) for kind in [*kinds, "LimitError"]]
    try:
        next(tfrecord.example_loader(f"{folder}/sharded.tfrecord-00000-of-00003", None, ["absent"]))
    except KeyError as error:
        error.path = "a.tfrecord"
        found.append(error)
    return [*found, mx.MXNetError("why", *place)]


def describe_exception(error):
    kinds = [kind.__name__ for kind in type(error).__mro__]
    return [kinds, error.path, error.record, error.offset]


def index_entry_name(path, tag=""):
    return f"{path.name}.{hashlib.sha256(os.fsencode(path)).hexdigest()[:16]}{tag}.rfindex"


def copy_for_indexing(path, scratch):
    copy = Path(shutil.copyfile(path, scratch / path.name))
    os.utime(copy, (INDEXED_AT, INDEXED_AT))
    return copy
