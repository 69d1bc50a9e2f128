"""Times passes of a reader in this process."""

import time
from typing import NamedTuple

from bench.checks import CHECKS
from bench.workloads import PICTURE_TASKS, Job, Reader

# A pass over raw records can be over in milliseconds, which one interruption would spoil.
LEAST_SECONDS = 0.5
PICTURE_PASSES = 2


class Rates(NamedTuple):
    per_cpu_second: float  # CPU time of the whole process, in all its threads
    per_second: float


def warm_up(reader: Reader, job: Job) -> None:
    """Gets lazy imports out of the way, and makes the checks that are too slow to time."""
    CHECKS[job.task](job).inspect(reader(job))


def time_pass(reader: Reader, job: Job) -> Rates:
    """Building the reader and closing it are counted."""
    check = CHECKS[job.task](job)
    cpu_start, wall_start = time.process_time(), time.perf_counter()
    check.consume(reader(job))
    cpu_seconds, seconds = time.process_time() - cpu_start, time.perf_counter() - wall_start
    check.verify()
    return Rates(job.records / cpu_seconds, job.records / seconds)


def time_best_pass(reader: Reader, job: Job) -> Rates:
    if job.task in PICTURE_TASKS:
        # As many tries for a slow reader as for a fast one.
        return max(time_pass(reader, job) for _ in range(PICTURE_PASSES))
    deadline = time.perf_counter() + LEAST_SECONDS
    best = time_pass(reader, job)
    while time.perf_counter() < deadline:
        best = max(best, time_pass(reader, job))
    return best
