"""The tfrecord package. It checks no CRC, reuses one buffer, and imports torch if it finds it."""

from itertools import islice

import numpy as np
from tfrecord.reader import example_loader, tfrecord_iterator

from bench.workloads import EXAMPLE_BATCH_SIZE, FEATURES, Examples, Job, Payloads, Rows

KINDS = {"int64": "int", "float32": "float", "bytes": "byte"}


def payloads(job: Job) -> Payloads:
    records: Payloads = tfrecord_iterator(job.path, compression_type=_compression(job))
    return records


def rows(job: Job) -> Rows:
    description = {name: KINDS[dtype] for name, (dtype, _) in FEATURES.items()}
    loader: Rows = example_loader(job.path, None, description, compression_type=_compression(job))
    return loader


def examples(job: Job) -> Examples:
    loader = rows(job)
    while batch := list(islice(loader, EXAMPLE_BATCH_SIZE)):
        yield {
            name: np.array(
                [row[name] for row in batch], object if dtype == "bytes" else dtype
            ).reshape(-1, *shape)
            for name, (dtype, shape) in FEATURES.items()
        }


def _compression(job: Job) -> str | None:
    return "gzip" if job.gzipped else None
