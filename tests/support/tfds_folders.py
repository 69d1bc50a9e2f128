"""Writes folders as TensorFlow Datasets does. tests/interop/test_tfds.py has the real thing."""

import gzip
import json
from pathlib import Path


def write_splits(folder, splits, compressed=False):
    """`splits` maps each name to its shards, and a shard is a list of framed records."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    described = []
    for name, shards in splits.items():
        for number, frames in enumerate(shards):
            path = Path(folder, f"d-{name}.tfrecord-{number:05}-of-{len(shards):05}")
            path.write_bytes(gzip.compress(b"".join(frames)) if compressed else b"".join(frames))
        size = sum(len(frame) - 16 for frames in shards for frame in frames)
        lengths = [str(len(frames)) for frames in shards]
        described.append({"name": name, "numBytes": str(size), "shardLengths": lengths})
    Path(folder, "dataset_info.json").write_text(json.dumps({"splits": described}))


def write_features(folder, features):
    Path(folder, "features.json").write_text(json.dumps(group(features)))


def node(class_name, kind, **body):
    return {"pythonClassName": f"tensorflow_datasets.core.features.x.{class_name}", kind: body}


def _shape(sides):
    return {"dimensions": [str(-1 if side is None else side) for side in sides]} if sides else {}


def group(features):
    return node("FeaturesDict", "featuresDict", features=features)


def sequence(feature, length=-1):
    return node("Sequence", "sequence", feature=feature, length=str(length))


def tensor(dtype, *sides, **more):
    return node("Tensor", "tensor", dtype=dtype, shape=_shape(sides), **more)


def image(channels=3, dtype="uint8"):
    return node("Image", "image", dtype=dtype, shape=_shape([None, None, channels]))


def label(count):
    return node("ClassLabel", "classLabel", numClasses=str(count))


def box(order="REL_YXYX"):
    return node("BBoxFeature", "boundingBox", bboxFormat=order)
