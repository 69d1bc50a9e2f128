"""Lets `make test-wheel-arm` compare two wheels, on files that only one of them wrote.

python batches.py write FOLDER     makes a dataset of each kind
python batches.py digest FOLDER    prints a line for each batch of each recipe on each dataset
"""

import hashlib
import io
import sys
from pathlib import Path

import numpy as np
from PIL import Image

import recfeed
from recfeed import transforms as T

CLASSES = 4
# By file name: Pillow's mode, format and options.
DATASETS = {
    "baseline-420.rec": ("RGB", "JPEG", {"quality": 90}),
    "baseline-422.rec": ("RGB", "JPEG", {"subsampling": 1, "restart_marker_rows": 1}),
    "baseline-444.tfrecord": ("RGB", "JPEG", {"subsampling": 0, "quality": 98}),
    "progressive.rec": ("RGB", "JPEG", {"progressive": True}),
    "grey.rec": ("L", "JPEG", {}),
    "cmyk.rec": ("CMYK", "JPEG", {}),
    "png.rec": ("RGB", "PNG", {}),
    "png-alpha.rec": ("RGBA", "PNG", {}),
    "png-palette.rec": ("P", "PNG", {}),
    "webp-lossy.rec": ("RGB", "WEBP", {}),
    "webp-lossless.rec": ("RGB", "WEBP", {"lossless": True, "method": 0}),
    "gzip.tfrecord.gz": ("RGB", "JPEG", {}),
}
NORMALIZE = T.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
CROP_AND_FLIP = [T.RandomResizedCrop(96), T.RandomHorizontalFlip()]
VIEW = [*CROP_AND_FLIP, T.ColorJitter(0.4, 0.4, 0.2, 0.1), T.GaussianBlur(9), NORMALIZE]
RECIPES = {
    "unresized": T.RandomCrop(150),
    "evaluation": [T.Resize(40, "bicubic"), T.CenterCrop(32), NORMALIZE],
    "crop and flip": [*CROP_AND_FLIP, NORMALIZE],
    "modern": [
        *CROP_AND_FLIP,
        T.RandAugment(2, 9, interpolation="bilinear"),
        NORMALIZE,
        T.RandomErasing(0.5, value="random"),
        T.ToDtype("float16"),
        T.RandomChoice([T.MixUp(alpha=0.2, num_classes=CLASSES), T.CutMix(num_classes=CLASSES)]),
    ],
    "views": T.Views([VIEW, VIEW]),
}


def picture(number):
    """Smooth colours under grain, in sizes that end within a JPEG's blocks."""
    random = np.random.default_rng(number)
    size = (170 + 37 * number, 400 - 13 * number)
    smooth = Image.fromarray(random.integers(0, 256, (6, 7, 3), "u1")).resize(size, Image.BICUBIC)
    grainy = np.asarray(smooth) + random.normal(0, 12, (size[1], size[0], 3))
    return Image.fromarray(grainy.clip(0, 255).astype("u1"))


def write(folder):
    folder.mkdir()
    for name, (mode, kind, options) in DATASETS.items():
        with recfeed.Writer(folder / name) as writer:
            for number in range(16):
                file, label = io.BytesIO(), number % CLASSES
                picture(number).convert(mode).save(file, kind, **options)
                if name.endswith(".rec"):
                    writer.write(recfeed.pack_image_record(file.getvalue(), label))
                else:
                    writer.write(recfeed.pack_example({"image": file.getvalue(), "label": label}))


def digest(folder):
    for name in DATASETS:
        for title, recipe in RECIPES.items():
            for batch in recfeed.ImageLoader(folder / name, 8, recipe, shuffle=True, threads=2):
                contents = np.asarray(batch.images).tobytes() + batch.labels.tobytes()
                print(name, title, batch.indices.tolist(), hashlib.sha256(contents).hexdigest())


if __name__ == "__main__":
    {"write": write, "digest": digest}[sys.argv[1]](Path(sys.argv[2]))
