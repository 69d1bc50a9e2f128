"""Times recfeed in turn with other readers, on photographs and on small Examples."""

from pathlib import Path

from bench import chart, entries, report, rounds
from bench.contestants import CONTESTANTS, ON_RECORDIO
from bench.standings import standings
from bench.workloads import IMAGE_TASKS, split


def main() -> None:
    parser = entries.argument_parser("bench", __doc__)
    option = parser.add_argument
    option("--contestants", nargs="+", choices=list(CONTESTANTS), default=list(CONTESTANTS))
    option("--no-threads", action="store_true", help="leave out the trials that use two CPUs")
    option("--chart", type=Path, metavar="FILE", help="draw the leads as an SVG file")
    options = parser.parse_args()

    absent = entries.absent(options.contestants)
    for name, command in absent.items():
        print(f"{name} is left out. To install it: {command}")
    contestants = [name for name in options.contestants if name not in absent]
    entered = entries.prepare(options, contestants)
    report.print_conditions(entered.conditions)
    results = {}
    for workload, jobs in entered.jobs.items():
        results[workload] = rounds.compare_readers(workload, jobs, options.rounds)
        report.print_readers(workload, results[workload])
    if options.chart:
        chart.write(options.chart, standings(results))
        print(f"\nSaved the chart as {options.chart}")

    on_images = [workload for workload in entered.jobs if split(workload)[0] in IMAGE_TASKS]
    if options.no_threads or ON_RECORDIO not in contestants or not on_images:
        return
    if len(rounds.usable_cpus()) < 2:
        print("\nThe trials with two threads were left out: only one CPU is usable.")
        return
    job = entered.jobs[on_images[0]][ON_RECORDIO]
    report.print_threads(on_images[0], rounds.compare_threads(job, options.rounds))


if __name__ == "__main__":
    main()
