"""The data that the reader of each guide brings, written to the current folder."""

import json
from pathlib import Path

import numpy as np

import recfeed
import tfds_folders
from framing import tfrecord
from pictures import encode, noise, scene

CLASSES = ["cat", "dog", "fox"]
FRAME_STEP, EPISODE_LENGTHS = 5, (40, 25, 31, 12)


def _save(name, data):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(data)


def _photos(count):
    """Each class is tinted in a channel of its own, so a model can learn them."""
    for number in range(count):
        pixels = scene(120 + number % 50, 160 + number // 50) // 2
        pixels[..., number % 3] += 120
        yield encode(pixels, "JPEG"), number % 3


def class_colors(batches, channel_axis=1):
    """Each class's mean colour, which shows the labels, the channels and the scale at once."""
    images, labels = map(np.concatenate, zip(*batches, strict=True))
    colors = np.moveaxis(images, channel_axis, 1).mean(axis=(2, 3), dtype=float)
    return [colors[labels == label].mean(axis=0) for label in range(len(CLASSES))]


def class_folders():
    for number, (jpeg, label) in enumerate(_photos(150)):
        _save(f"photos/{CLASSES[label]}/{number}.jpg", jpeg)


def unlabelled_photos():
    for number, (jpeg, _) in enumerate(_photos(66)):
        _save(f"photos/all/{number}.jpg", jpeg)


def coco():
    """Each object is a white rectangle on black. Every fifth image has none."""
    images, annotations = [], []
    for number in range(20):
        height, width = 120 + 4 * number, 200 - 2 * number
        mask = np.zeros((height, width), np.uint8)
        images.append(
            {"id": number, "file_name": f"{number}.jpg", "width": width, "height": height}
        )
        for x, y, label in [(10 + number, 20, 1), (100, 70, 2)][: min(number % 5, 2)]:
            mask[y : y + 40, x : x + 50] = label
            box = {"bbox": [x, y, 50, 40], "category_id": label, "iscrowd": 0}
            annotations.append({"image_id": number, **box})
        _save(f"images/{number}.jpg", encode(np.dstack([(mask > 0) * np.uint8(255)] * 3), "JPEG"))
        _save(f"masks/{number}.png", encode(mask))
    annotations.append({"image_id": 0, "bbox": [0, 0, 9, 9], "category_id": 1, "iscrowd": 1})
    categories = [{"id": 1, "name": "cat"}, {"id": 2, "name": "dog"}]
    contents = {"images": images, "annotations": annotations, "categories": categories}
    Path("annotations.json").write_text(json.dumps(contents))


def episodes():
    """A frame's level and an action's values tell their step."""
    records = []
    for number, length in enumerate(EPISODE_LENGTHS):
        levels = np.arange(length, dtype=np.uint8) * FRAME_STEP
        frames = [encode(np.full((96, 128, 3), level), "JPEG") for level in levels]
        actions = np.arange(length, dtype=np.float32)[:, None] * np.ones(7, np.float32)
        for step, frame in enumerate(frames):
            _save(f"recordings/{number}/{step:04}.jpg", frame)
        np.save(f"recordings/{number}/actions.npy", actions)
        steps = {"steps/observation/image_0": frames, "steps/action": actions}
        records.append(tfrecord(recfeed.pack_example(steps)))
    tfds_folders.write_splits("bridge_dataset/1.0.0", {"train": [records * 5]})
    camera = tfds_folders.group({"image_0": tfds_folders.image()})
    step = tfds_folders.group({"observation": camera, "action": tfds_folders.tensor("float32", 7)})
    tfds_folders.write_features("bridge_dataset/1.0.0", {"steps": tfds_folders.sequence(step)})


def record_files():
    """As MXNet and TensorFlow write them, so the TFRecords have no index."""
    with (
        recfeed.Writer("train.rec") as rec,
        recfeed.Writer("train.tfrecord", shards=2, index=False) as tf,
    ):
        for jpeg, label in _photos(64):
            rec.write(recfeed.pack_image_record(jpeg, label))
            tf.write(recfeed.pack_example({"image/encoded": jpeg, "image/class/label": label}))


def damaged_file():
    """Record 22 has half a JPEG, and record 40 has lost its header."""
    with recfeed.Writer("train.rec") as writer:
        for number in range(60):
            jpeg = encode(noise(64, 64 + number), "JPEG")
            kept = jpeg[: len(jpeg) // 2] if number == 22 else jpeg
            writer.write(recfeed.pack_image_record(kept, number % 3))
    with open("train.rec", "r+b") as file:
        file.seek(int(Path("train.idx").read_text().splitlines()[40].split()[1]))
        file.write(bytes(512))


WRITERS = {
    "train-a-classifier.md": class_folders,
    "self-supervised-views.md": unlabelled_photos,
    "detection-and-masks.md": coco,
    "robot-episodes.md": episodes,
    "move-from-mxnet-or-tf-data.md": record_files,
    "find-and-repair-damage.md": damaged_file,
}
