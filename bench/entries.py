"""Reads the command line, and writes the data of each job that it asks for."""

import argparse
import platform
import re
import sys
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from bench import datasets
from bench.contestants import BY_HAND, CONTESTANTS, ON_RECORDIO, REPOSITORY
from bench.photo_sets import PHOTO_SETS
from bench.workloads import BY_HAND_WORKLOADS, WORKLOADS, Job, split

DATA_FOLDER = REPOSITORY / "build" / "bench"


class Entries(NamedTuple):
    conditions: str  # the machine and the sizes, without which figures cannot be compared
    jobs: dict[str, dict[str, Job]]  # by workload, then by contestant


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def argument_parser(module: str, description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog=f"python -m {module}", description=description)
    option = parser.add_argument
    option("--photos", type=Path, default="../shared/photos", help="default: %(default)s")
    option("--workloads", nargs="+", choices=WORKLOADS, default=WORKLOADS)
    option("--records", type=positive, default=1024, help="of images; default: %(default)s")
    option("--examples", type=positive, default=200_000, help="in tab; default: %(default)s")
    option("--rounds", type=positive, default=3, help="the median counts; default: %(default)s")
    return parser


def absent(contestants: Sequence[str]) -> dict[str, str]:
    """The contestants that are not installed, each with the command that installs it."""
    return {
        name: f"make peer-{CONTESTANTS[name].environment}"
        for name in contestants
        if not CONTESTANTS[name].interpreter.exists()
    }


def prepare(options: argparse.Namespace, contestants: Sequence[str]) -> Entries:
    if sys.platform != "linux":
        raise SystemExit("The benchmark needs Linux, to pin processes and read their peak memory.")
    photos = list(islice(datasets.find_jpegs(options.photos), options.records))
    if not photos and any(split(workload)[1] in PHOTO_SETS for workload in options.workloads):
        raise SystemExit(
            f"Found no JPEG photographs in {options.photos}. "
            "Name a folder of them: make bench PHOTOS=folder"
        )
    data = datasets.Datasets(DATA_FOLDER, photos, options.records, options.examples)
    jobs = {workload: _jobs(workload, contestants, data) for workload in options.workloads}
    return Entries(
        _conditions(data, options.rounds),
        {workload: entered for workload, entered in jobs.items() if entered},
    )


def _jobs(workload: str, contestants: Sequence[str], data: datasets.Datasets) -> dict[str, Job]:
    """A job for each contestant that can do the workload."""
    task, _ = split(workload)
    able = [name for name in contestants if task in CONTESTANTS[name].tasks]
    if workload in BY_HAND_WORKLOADS:
        able = [name for name in able if name in (BY_HAND, ON_RECORDIO)]
    jobs = {suffix: data.job(workload, suffix) for suffix in {CONTESTANTS[n].suffix for n in able}}
    return {name: job for name in able if (job := jobs[CONTESTANTS[name].suffix])}


def _conditions(data: datasets.Datasets, rounds: int) -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return (
        f"One core of {model[1] if model else platform.machine()}, "
        f"Python {platform.python_version()}, "
        f"{data.images:,} images from {len(data.photos):,} photographs, "
        f"{data.examples:,} Examples, median of {rounds}"
    )
