"""The drop-in for the tfrecord package."""

from bench.workloads import FEATURES, Job, Rows
from recfeed.compat.tfrecord import example_loader


def rows(job: Job) -> Rows:
    return example_loader(job.path, None, {name: dtype for name, (dtype, _) in FEATURES.items()})
