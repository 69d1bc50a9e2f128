"""Times one pass of a reader in this process, and checks what it delivered."""

import time
from contextlib import closing
from typing import NamedTuple

from bench.workloads import Job, Reader, check_images, check_labels


class Rates(NamedTuple):
    per_cpu_second: float  # CPU time of the whole process, in all its threads
    per_second: float


def warm_up(reader: Reader, job: Job) -> None:
    """Loads one batch, which gets lazy imports out of the way."""
    with closing(reader(job)) as batches:
        images, _ = next(batches)
        check_images(job, images)


def time_pass(reader: Reader, job: Job) -> Rates:
    """Building the loader and closing it are counted."""
    delivered: list[int] = []
    cpu_start, wall_start = time.process_time(), time.perf_counter()
    for _, labels in reader(job):
        delivered += labels.tolist()
    cpu_seconds, seconds = time.process_time() - cpu_start, time.perf_counter() - wall_start
    check_labels(job, delivered)
    return Rates(job.records / cpu_seconds, job.records / seconds)
