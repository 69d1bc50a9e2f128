"""tf.data at its fastest on one CPU: records are batched before they are parsed or reach Python.

It always checks CRCs.
"""

import os
from itertools import chain

import tensorflow as tf

from bench.workloads import EXAMPLE_BATCH_SIZE, FEATURES, Examples, Job, Payloads

DTYPES = {"int64": tf.int64, "float32": tf.float32, "bytes": tf.string}
RAW_BATCH_BYTES = 1 << 20  # spreads the cost of a call from Python, yet stays in cache


def payloads(job: Job) -> Payloads:
    batch_size = max(1, RAW_BATCH_BYTES * job.records // os.path.getsize(job.path))
    batches = _records(job).batch(batch_size)
    return chain.from_iterable(batch.numpy().tolist() for batch in batches)


def examples(job: Job) -> Examples:
    features = {
        name: tf.io.FixedLenFeature(shape, DTYPES[dtype])
        for name, (dtype, shape) in FEATURES.items()
    }
    batches = _records(job).batch(EXAMPLE_BATCH_SIZE)
    yield from batches.map(lambda batch: tf.io.parse_example(batch, features)).as_numpy_iterator()


def _records(job: Job) -> tf.data.Dataset:
    options = tf.data.Options()
    # With one CPU, the tuner and the prefetching that it adds are only overhead.
    options.autotune.enabled = False
    return tf.data.TFRecordDataset(job.path, "GZIP" if job.gzipped else "").with_options(options)
