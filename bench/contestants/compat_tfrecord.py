"""The drop-in for the tfrecord package, called and batched as that package's contestant is."""

from itertools import islice

import numpy as np

from bench.workloads import EXAMPLE_BATCH_SIZE, FEATURES, Examples, Job
from recfeed.compat.tfrecord import example_loader


def examples(job: Job) -> Examples:
    rows = example_loader(job.path, None, {name: dtype for name, (dtype, _) in FEATURES.items()})
    while batch := list(islice(rows, EXAMPLE_BATCH_SIZE)):
        yield {
            name: np.array(
                [row[name] for row in batch], object if dtype == "bytes" else dtype
            ).reshape(-1, *shape)
            for name, (dtype, shape) in FEATURES.items()
        }
