"""MXNet's native image iterator."""

from mxnet.io import ImageRecordIter

from bench.contestants import _record_iter
from bench.workloads import Batches, Job


def batches(job: Job) -> Batches:
    return _record_iter.run(ImageRecordIter, job)
