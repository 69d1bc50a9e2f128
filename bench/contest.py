"""Times every workload against every peer, and updates the performance page.

Results are saved after each workload. Those of an earlier run under the same conditions are kept
until they are replaced, so --workloads can finish a run that was interrupted.
"""

from bench import entries, page, report, rounds, saved
from bench.contestants import CONTESTANTS, RANKED_SUBJECTS, SUBJECTS


def main() -> None:
    options = entries.argument_parser("bench.contest", __doc__).parse_args()
    contestants = [name for name in CONTESTANTS if name in RANKED_SUBJECTS or name not in SUBJECTS]
    if absent := entries.absent(contestants):
        raise SystemExit(f"The contest needs {', '.join(absent)}. To install them: make peers")
    entered = entries.prepare(options, contestants)
    report.print_conditions(entered.conditions)
    contest = saved.load()
    if contest is None or contest.conditions != entered.conditions:
        contest = saved.Contest(entered.conditions)
    for workload, jobs in entered.jobs.items():
        runs = rounds.compare_readers(workload, jobs, options.rounds, eliminate=True)
        contest.results[workload] = runs
        saved.save(contest)
        report.print_readers(workload, runs)
    print()
    page.update(contest)


if __name__ == "__main__":
    main()
