"""Decides which trials run, on which CPUs and in what order."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from tqdm import tqdm

from bench import trial
from bench.contestants import ON_RECORDIO
from bench.standings import Runs, finalists, medians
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


def compare_readers(
    workload: str, jobs: Mapping[str, Job], rounds: int, eliminate: bool = False
) -> Runs:
    """With `eliminate`, the peers that are far behind in the first round run in no other."""
    cpu = usable_cpus()[0]
    trials = {name: Trial(name, job, (cpu,)) for name, job in jobs.items()}
    runs = _take_turns(trials, 1, workload)
    staying = finalists(runs) if eliminate else list(trials)
    again = {name: replace(trials[name], inspect_pictures=False) for name in staying}
    for name, results in _take_turns(again, rounds - 1, workload).items():
        runs[name] += results
    return runs


def compare_threads(job: Job, rounds: int) -> ThreadResults:
    first, second = usable_cpus()[:2]
    trials = {
        "one": Trial(ON_RECORDIO, job, (first,)),
        "two": Trial(ON_RECORDIO, replace(job, threads=2), (first, second)),
        "beside_spinner": Trial(
            ON_RECORDIO, job, (first,), spinner_cpu=second, inspect_pictures=False
        ),
    }
    return ThreadResults(**medians(_take_turns(trials, rounds, "threads")))


def _take_turns(trials: Mapping[str, Trial], rounds: int, title: str) -> Runs:
    """The trials take turns, so that a slow spell of the machine falls on all of them."""
    runs: Runs = {name: [] for name in trials}
    for name in tqdm([*trials] * rounds, title, leave=False, disable=None):
        runs[name].append(trial.run(trials[name]))
    return runs
