"""Writes the small synthetic datasets that a release's pins are made from."""

import zlib
from contextlib import chdir

import numpy as np
from PIL import Image

import framing
import recfeed
import tfds_folders as tfds
from command import command
from pictures import encode

RECORDS, DAMAGED = 26, 9
CLASSES = ["cat", "dog", "emu"]
EPISODE_LENGTHS = [4, 1, 7, 3, 5, 2]


def write(folder):
    _write_records(folder)
    _write_pictures(folder)
    _write_tfds(folder / "tfds")
    _write_episodes(folder)
    with chdir(folder):
        # These report the damaged picture, and exit with 1.
        command("pack", "folders", "-o", "named.rec")
        command("pack", "folders", "-o", "named.tar.gz", "--shards", 2, "--shuffle")
    with recfeed.Writer(folder / "dealt.tar", shards=2) as writer:
        for payload in list(recfeed.open(folder / "named@2.tar.gz"))[:10]:
            writer.write(payload)


def picture(number, size=(20, 16)):
    colours = np.random.default_rng(number).integers(0, 256, (3, 4, 3), "u1")
    return Image.fromarray(colours).resize(size, Image.BICUBIC)


def _frames(number, count):
    return [encode(picture(100 * number + step, (5, 4)), "PNG") for step in range(count)]


def _write_records(folder):
    images = []
    for number in range(RECORDS):
        path = folder / "folders" / CLASSES[number // 9] / f"{number:02}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        picture(number).save(path, optimize=True)
        if number == DAMAGED:
            path.write_bytes(path.read_bytes()[:-20])
        images.append(path.read_bytes())
    with recfeed.Writer(folder / "plain.rec") as writer:
        for number, image in enumerate(images):
            writer.write(recfeed.pack_image_record(image, number), key=100 + number)
    for name in ("sharded.tfrecord", "packed.tfrecord.gz"):
        with recfeed.Writer(folder / name, shards=3) as writer:
            for number, image in enumerate(images):
                writer.write(recfeed.pack_example({"image": image, "label": number}))


def _write_pictures(folder):
    large = picture(0, (45, 37))
    large.save(folder / "baseline.jpg", quality=90)
    large.save(folder / "progressive.jpg", progressive=True)
    large.convert("L").save(folder / "grey.jpg")
    large.save(folder / "lossy.webp")
    Image.merge("RGBA", [*picture(1).split(), picture(2).convert("L")]).save(folder / "alpha.png")
    picture(3).quantize(5).save(folder / "palette.png")
    picture(4, (10, 8)).save(folder / "plain.bmp")


def _scene(number):
    """An Example with a feature of each kind that a loader reads."""
    random = np.random.default_rng(number)
    corners = random.uniform(0, 0.4, (1 + number % 3, 2))
    mask = random.integers(0, 4, (4, 5), "u1").repeat(4, 0).repeat(4, 1) * 50
    depth = random.integers(0, 1 << 16, (4, 5), "u2")
    return {
        "image": encode(picture(number), "JPEG", optimize=True),
        "label": number % 3,
        "mask": encode(Image.fromarray(mask), "PNG"),
        "depth": encode(Image.fromarray(depth), "PNG"),
        "video": _frames(number, 1 + number % 3),
        "objects/bbox": np.hstack([corners, corners + 0.5]),
        "objects/label": np.arange(len(corners)),
        "deflated": zlib.compress(depth[0].tobytes()),
        "pose": framing.tensor("float32", (2,), framing.field(4, random.random(2, "f4").tobytes())),
        "pixels": picture(number, (3, 2)).tobytes(),
        "number": number,
    }


def _write_tfds(folder):
    shards = {"train": [range(3), range(3, 7), range(7, 10)], "test": [range(10, 12)]}
    framed = {
        name: [[framing.tfrecord(recfeed.pack_example(_scene(n))) for n in each] for each in split]
        for name, split in shards.items()
    }
    tfds.write_splits(folder, framed)
    features = {
        "image": tfds.image(),
        "label": tfds.label(3),
        "mask": tfds.image(1),
        "depth": tfds.image(1, "uint16"),
        "video": tfds.sequence(tfds.image()),
        "objects": tfds.sequence(tfds.group({"bbox": tfds.box(), "label": tfds.label(3)})),
        "deflated": tfds.tensor("uint16", 5, encoding="zlib"),
        "number": tfds.tensor("int64"),
    }
    tfds.write_features(folder, features)
    (folder / "label.labels.txt").write_text("".join(f"{name}\n" for name in CLASSES))


def _write_episodes(folder):
    """The same episodes as flat lists, which RLDS has, and as feature lists."""
    for name in ("episodes.tfrecord", "episodes.tfrecord.gz", "sequences.tfrecord"):
        with recfeed.Writer(folder / name) as writer:
            for number, length in enumerate(EPISODE_LENGTHS):
                context = {"task": f"task {number}"}
                steps = {
                    "steps/camera": _frames(number, length),
                    "steps/action": np.arange(2.0 * length).reshape(-1, 2) + 100 * number,
                }
                parts = (context, steps) if name.startswith("sequences") else (context | steps,)
                writer.write(recfeed.pack_example(*parts))
