"""Times recfeed in turn with other readers, on photographs and on small Examples."""

import argparse
import sys
from itertools import islice
from pathlib import Path

from bench import chart, contest, datasets, report
from bench.contestants import BY_HAND, CONTESTANTS, ON_RECORDIO, REPOSITORY
from bench.photo_sets import PHOTO_SETS
from bench.workloads import BY_HAND_WORKLOADS, IMAGE_TASKS, PICTURE_TASKS, WORKLOADS, Job, split

DATA_FOLDER = REPOSITORY / "build" / "bench"


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    option = parser.add_argument
    option("--photos", type=Path, default="../shared/photos", help="default: %(default)s")
    option("--workloads", nargs="+", choices=WORKLOADS, default=WORKLOADS)
    option("--contestants", nargs="+", choices=list(CONTESTANTS), default=list(CONTESTANTS))
    option("--records", type=positive, default=1024, help="of images; default: %(default)s")
    option("--examples", type=positive, default=200_000, help="in tab; default: %(default)s")
    option("--rounds", type=positive, default=3, help="the best counts; default: %(default)s")
    option("--no-threads", action="store_true", help="leave out the trials that use two CPUs")
    option("--chart", type=Path, metavar="FILE", help="draw the image workloads as an SVG file")
    return parser.parse_args()


def installed(contestants: list[str]) -> list[str]:
    present = []
    for name in contestants:
        if CONTESTANTS[name].interpreter.exists():
            present.append(name)
        else:
            report.print_absent(name)
    return present


def prepare_jobs(workload: str, contestants: list[str], data: datasets.Datasets) -> dict[str, Job]:
    """A job for each contestant that can do the workload."""
    task, _ = split(workload)
    able = [name for name in contestants if task in CONTESTANTS[name].tasks]
    if workload in BY_HAND_WORKLOADS:
        able = [name for name in able if name in (BY_HAND, ON_RECORDIO)]
    jobs = {suffix: data.job(workload, suffix) for suffix in {CONTESTANTS[n].suffix for n in able}}
    return {name: job for name in able if (job := jobs[CONTESTANTS[name].suffix])}


def main() -> None:
    options = parse_arguments()
    if sys.platform != "linux":
        raise SystemExit("The benchmark needs Linux, to pin processes and read their peak memory.")
    photos = list(islice(datasets.find_jpegs(options.photos), options.records))
    if not photos and any(split(workload)[1] in PHOTO_SETS for workload in options.workloads):
        raise SystemExit(
            f"Found no JPEG photographs in {options.photos}. "
            "Name a folder of them: make bench PHOTOS=folder"
        )

    report.print_conditions(len(photos), options.records, options.examples, options.rounds)
    contestants = installed(options.contestants)
    data = datasets.Datasets(DATA_FOLDER, photos, options.records, options.examples)
    jobs = {workload: prepare_jobs(workload, contestants, data) for workload in options.workloads}
    charted = {}
    for workload, entries in jobs.items():
        if entries:
            results = contest.compare_readers(workload, entries, options.rounds)
            report.print_readers(workload, results)
            if split(workload)[0] in PICTURE_TASKS:
                charted[workload] = results
    if options.chart:
        chart.write(options.chart, charted)
        print(f"\nSaved the chart as {options.chart}")

    on_images = [workload for workload in jobs if split(workload)[0] in IMAGE_TASKS]
    if options.no_threads or ON_RECORDIO not in contestants or not on_images:
        return
    if len(contest.usable_cpus()) < 2:
        print("\nThe trials with two threads were left out: only one CPU is usable.")
        return
    job = jobs[on_images[0]][ON_RECORDIO]
    report.print_threads(on_images[0], contest.compare_threads(job, options.rounds))


if __name__ == "__main__":
    main()
