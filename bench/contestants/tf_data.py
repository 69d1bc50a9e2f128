"""tf.data at its fastest on one CPU: records are batched before they are parsed or reach Python.

It always checks CRCs. Only a JPEG's crop is decoded, inexactly, and resized without antialiasing.
Graphs are cached, and so traced in the warm-up, since a training run traces them only once.
"""

import os
from functools import cache
from itertools import chain

import tensorflow as tf

from bench.contestants._by_hand import BIAS, GAIN
from bench.workloads import (
    ACTION_CHUNK,
    ACTION_KEY,
    ACTION_WIDTH,
    AREA_RANGE,
    BATCH_SIZE,
    CAMERA_KEYS,
    CROP_ATTEMPTS,
    CROP_SIDE,
    EXAMPLE_BATCH_SIZE,
    FEATURES,
    IMAGE_KEY,
    LABEL_KEY,
    MAX_ASPECT,
    RESIZE_SIDE,
    SHUFFLE_BUFFER,
    Batches,
    Examples,
    Job,
    Payloads,
)

DTYPES = {"int64": tf.int64, "float32": tf.float32, "bytes": tf.string}
RAW_BATCH_BYTES = 1 << 20  # spreads the cost of a call from Python, yet stays in cache


def batches(job: Job) -> Batches:
    yield from _image_dataset(job).as_numpy_iterator()


normalized = batches


def steps(job: Job) -> Batches:
    yield from _step_dataset(job).as_numpy_iterator()


def payloads(job: Job) -> Payloads:
    batch_size = max(1, RAW_BATCH_BYTES * job.records // os.path.getsize(job.path))
    batches = _records(job).batch(batch_size)
    return chain.from_iterable(batch.numpy().tolist() for batch in batches)


def examples(job: Job) -> Examples:
    yield from _example_dataset(job).as_numpy_iterator()


@cache
def _example_dataset(job: Job) -> tf.data.Dataset:
    features = {
        name: tf.io.FixedLenFeature(shape, DTYPES[dtype])
        for name, (dtype, shape) in FEATURES.items()
    }
    batches = _records(job).batch(EXAMPLE_BATCH_SIZE)
    return batches.map(lambda batch: tf.io.parse_example(batch, features))


@cache
def _image_dataset(job: Job) -> tf.data.Dataset:
    features = {
        IMAGE_KEY: tf.io.FixedLenFeature((), tf.string),
        LABEL_KEY: tf.io.FixedLenFeature((), tf.int64),
    }
    transform = {"train": _train, "float": _train_to_float, "eval": _evaluate}[job.task]

    def load(record: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        example = tf.io.parse_single_example(record, features)
        return transform(example[IMAGE_KEY]), example[LABEL_KEY]

    records = _records(job).shuffle(SHUFFLE_BUFFER, seed=0) if job.shuffled else _records(job)
    return records.map(load).batch(BATCH_SIZE)


@cache
def _step_dataset(job: Job) -> tf.data.Dataset:
    """As Octo does it: chunks are gathered by episode, and frames are decoded after the shuffle."""
    features = {
        CAMERA_KEYS[0]: tf.io.FixedLenSequenceFeature((), tf.string, allow_missing=True),
        ACTION_KEY: tf.io.FixedLenSequenceFeature((ACTION_WIDTH,), tf.float32, allow_missing=True),
    }

    def split(record: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        episode = tf.io.parse_single_example(record, features)
        length = tf.shape(episode[ACTION_KEY])[0]
        chunks = tf.minimum(tf.range(length)[:, None] + tf.range(ACTION_CHUNK), length - 1)
        return episode[CAMERA_KEYS[0]], tf.gather(episode[ACTION_KEY], chunks)

    def load(jpeg: tf.Tensor, actions: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        frame = tf.io.decode_jpeg(jpeg, 3, fancy_upscaling=False, dct_method="INTEGER_FAST")
        return tf.cast(tf.image.resize(frame, (CROP_SIDE, CROP_SIDE)), tf.uint8), actions

    rows = _records(job).map(split).unbatch().shuffle(SHUFFLE_BUFFER, seed=0)
    return rows.map(load).batch(BATCH_SIZE)


def _train(jpeg: tf.Tensor) -> tf.Tensor:
    return tf.image.random_flip_left_right(tf.cast(_random_crop(jpeg), tf.uint8))


def _train_to_float(jpeg: tf.Tensor) -> tf.Tensor:
    return _normalize(tf.image.random_flip_left_right(_random_crop(jpeg)))


def _random_crop(jpeg: tf.Tensor) -> tf.Tensor:
    corner, size, _ = tf.image.sample_distorted_bounding_box(
        tf.io.extract_jpeg_shape(jpeg),
        tf.zeros((1, 0, 4)),
        min_object_covered=0,
        aspect_ratio_range=(1 / MAX_ASPECT, MAX_ASPECT),
        area_range=AREA_RANGE,
        max_attempts=CROP_ATTEMPTS,
        use_image_if_no_bounding_boxes=True,
    )
    return _resized_crop(jpeg, corner[:2], size[:2])


def _evaluate(jpeg: tf.Tensor) -> tf.Tensor:
    shape = tf.io.extract_jpeg_shape(jpeg)[:2]
    size = tf.fill([2], tf.reduce_min(shape) * CROP_SIDE // RESIZE_SIDE)
    return _normalize(_resized_crop(jpeg, (shape - size) // 2, size))


def _normalize(image: tf.Tensor) -> tf.Tensor:
    return tf.transpose(image, (2, 0, 1)) * GAIN - BIAS


def _resized_crop(jpeg: tf.Tensor, corner: tf.Tensor, size: tf.Tensor) -> tf.Tensor:
    window = tf.concat([corner, size], 0)
    crop = tf.io.decode_and_crop_jpeg(
        jpeg, window, channels=3, fancy_upscaling=False, dct_method="INTEGER_FAST"
    )
    return tf.image.resize(crop, (CROP_SIDE, CROP_SIDE))


def _records(job: Job) -> tf.data.Dataset:
    options = tf.data.Options()
    # With one CPU, the tuner and the prefetching that it adds are only overhead.
    options.autotune.enabled = False
    return tf.data.TFRecordDataset(job.path, "GZIP" if job.gzipped else "").with_options(options)
