"""The drop-in for MXNet's image iterator."""

from bench.contestants import _record_iter
from bench.workloads import Batches, Job
from recfeed.compat.mxnet.io import ImageRecordIter


def batches(job: Job) -> Batches:
    return _record_iter.run(ImageRecordIter, job)
