"""Times recfeed in turn with other readers, on a folder of photographs."""

import argparse
import sys
from pathlib import Path

from bench import contest, datasets, report
from bench.contestants import INTERPRETERS, SUBJECT
from bench.trial import REPOSITORY
from bench.workloads import WORKLOADS, Job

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
    option("--contestants", nargs="+", choices=list(INTERPRETERS), default=list(INTERPRETERS))
    option("--records", type=positive, default=1000, help="in a pass; default: %(default)s")
    option("--rounds", type=positive, default=3, help="the best counts; default: %(default)s")
    option("--no-threads", action="store_true", help="leave out the trials that use two CPUs")
    return parser.parse_args()


def prepare_jobs(workloads: list[str], photos: list[Path], records: int) -> dict[str, Job]:
    """The datasets are written anew for each run, which also leaves them in the page cache."""
    paths: dict[str, Path] = {}
    jobs = {}
    for workload in workloads:
        task, dataset = workload.split("/")
        if dataset not in paths:
            paths[dataset] = datasets.pack(dataset, photos, records, DATA_FOLDER)
        jobs[workload] = Job(task, str(paths[dataset]), records)
    return jobs


def main() -> None:
    options = parse_arguments()
    if sys.platform != "linux":
        raise SystemExit("The benchmark needs Linux, to pin processes and read their peak memory.")
    photos = datasets.find_pictures(options.photos.rglob("*"))[: options.records]
    if not photos:
        raise SystemExit(
            f"Found no photographs in {options.photos}. "
            "Name a folder of them: make bench PHOTOS=folder"
        )

    report.print_conditions(len(photos), options.records, options.rounds)
    jobs = prepare_jobs(options.workloads, photos, options.records)
    for workload, job in jobs.items():
        results = contest.compare_readers(workload, job, options.contestants, options.rounds)
        report.print_readers(workload, results)

    if options.no_threads or SUBJECT not in options.contestants:
        return
    if len(contest.usable_cpus()) < 2:
        print("\nThe trials with two threads were left out: only one CPU is usable.")
        return
    workload = options.workloads[0]
    report.print_threads(workload, contest.compare_threads(jobs[workload], options.rounds))


if __name__ == "__main__":
    main()
