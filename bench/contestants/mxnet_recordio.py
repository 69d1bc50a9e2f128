"""MXNet's sequential reader."""

from mxnet.recordio import MXRecordIO

from bench.workloads import Job, Payloads


def payloads(job: Job) -> Payloads:
    # The reader closes its file when the iterator lets go of it.
    return iter(MXRecordIO(job.path, "r").read, None)
