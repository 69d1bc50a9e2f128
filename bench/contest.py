"""Decides which trials run, on which CPUs and in what order."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from tqdm import tqdm

from bench import trial
from bench.contestants import ON_RECORDIO
from bench.trial import Result, Trial
from bench.workloads import Job


class ThreadResults(NamedTuple):
    one: Result
    two: Result
    beside_spinner: Result


def usable_cores() -> list[int]:
    """One CPU of each physical core, since two hyperthreads of a core are not twice one."""
    cores: dict[str, int] = {}
    for cpu in sorted(os.sched_getaffinity(0)):
        siblings = Path(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list")
        cores.setdefault(siblings.read_text() if siblings.exists() else str(cpu), cpu)
    return list(cores.values())


def usable_cpus() -> list[int]:
    """Those on distinct cores first."""
    cores = usable_cores()
    return cores + sorted(os.sched_getaffinity(0).difference(cores))


def compare_readers(workload: str, jobs: Mapping[str, Job], rounds: int) -> Mapping[str, Result]:
    cpu = usable_cpus()[0]
    trials = [Trial(contestant, job, (cpu,)) for contestant, job in jobs.items()]
    return dict(zip(jobs, _best_of(rounds, trials, workload), strict=True))


def compare_threads(job: Job, rounds: int) -> ThreadResults:
    first, second = usable_cpus()[:2]
    trials = [
        Trial(ON_RECORDIO, job, (first,)),
        Trial(ON_RECORDIO, replace(job, threads=2), (first, second)),
        Trial(ON_RECORDIO, job, (first,), spinner_cpu=second),
    ]
    return ThreadResults(*_best_of(rounds, trials, "threads"))


def _best_of(rounds: int, trials: list[Trial], title: str) -> list[Result]:
    """The trials take turns, so that a slow spell of the machine falls on all of them."""
    turns = tqdm(trials * rounds, title, leave=False, disable=None)
    results = [trial.run(turn) for turn in turns]
    return [_best(results[i :: len(trials)]) for i in range(len(trials))]


def _best(results: list[Result]) -> Result:
    """Noise only ever slows a pass, so the best rate is the truest. Memory is the worst seen."""
    return Result(
        per_cpu_second=max(result.per_cpu_second for result in results),
        per_second=max(result.per_second for result in results),
        peak_bytes=max(result.peak_bytes for result in results),
        distance=results[0].distance,
    )
