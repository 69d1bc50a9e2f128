"""Prints results, and holds them against the project's targets."""

import platform
import re
from collections.abc import Mapping
from pathlib import Path

from bench.contest import ThreadResults, usable_cores
from bench.contestants import SUBJECT
from bench.trial import Result

# (workload, rival): the least that recfeed's rate per CPU-second should be, over the rival's.
SPEEDUP_TARGETS = {
    ("train/orig", "pure_python"): 1.8,
    ("train/small", "pure_python"): 1.8,
}
TWO_THREADS_TARGET = 1.8
BESIDE_SPINNER_TARGET = 0.8


def print_conditions(photos: int, records: int, rounds: int) -> None:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    print(f"{model[1] if model else platform.machine()}, Python {platform.python_version()}")
    print(f"{records:,} records from {photos:,} photographs, one pinned CPU, best of {rounds}")


def print_readers(workload: str, results: Mapping[str, Result]) -> None:
    print(f"\n{workload:<24}{'images/CPU-s':>12}{'images/s':>10}{'peak MB':>9}   recfeed's lead")
    for name, result in results.items():
        lead = ""
        if name != SUBJECT and SUBJECT in results:
            ratio = results[SUBJECT].per_cpu_second / result.per_cpu_second
            lead = _judge(ratio, SPEEDUP_TARGETS.get((workload, name)))
        rates = f"{result.per_cpu_second:>12,.0f}{result.per_second:>10,.0f}"
        print(f"  {name:<22}{rates}{result.peak_bytes / 1e6:>9,.0f}   {lead}".rstrip())


def print_threads(workload: str, results: ThreadResults) -> None:
    print(f"\n{f'{SUBJECT} on {workload}':<36}{'images/s':>10}{'peak MB':>9}   over one thread")
    for name, result, target in [
        ("one thread", results.one, None),
        ("two threads", results.two, TWO_THREADS_TARGET),
        ("one, while a Python thread spins", results.beside_spinner, BESIDE_SPINNER_TARGET),
    ]:
        verdict = _judge(result.per_second / results.one.per_second, target)
        print(
            f"  {name:<34}{result.per_second:>10,.0f}{result.peak_bytes / 1e6:>9,.0f}   {verdict}"
        )
    if len(usable_cores()) < 2:
        print("  The two CPUs are hyperthreads of one core, which holds both ratios down.")


def _judge(ratio: float, target: float | None) -> str:
    if target is None:
        return f"{ratio:.2f}x"
    return f"{ratio:.2f}x (target {target}x: {'met' if ratio >= target else 'MISSED'})"
