"""Prints results, and holds them against the project's targets."""

from bench.contestants import BY_HAND, ON_RECORDIO, ON_TAR, ON_TFRECORD, SUBJECTS
from bench.rounds import ThreadResults, usable_cores
from bench.standings import Runs, medians, standing

# (workload, subject, rival): the least ratio of their rates per CPU-second.
SPEEDUP_TARGETS = {
    ("train/orig", ON_RECORDIO, "pure_python"): 1.8,
    ("train/small", ON_RECORDIO, "pure_python"): 1.8,
    ("train/orig", "compat.mxnet", "mxnet.io"): 2,
    ("train/small", "compat.mxnet", "mxnet.io"): 2,
    ("train/orig", ON_TAR, "webdataset"): 4,
    ("train/progressive", ON_RECORDIO, BY_HAND): 2.2,
    ("train/png", ON_RECORDIO, BY_HAND): 2,
    ("train/camera", ON_RECORDIO, BY_HAND): 2.2,
    ("flip/faces", ON_RECORDIO, BY_HAND): 2.5,
    ("flip/tiny-png", ON_RECORDIO, BY_HAND): 1.8,
    ("modern/orig", ON_RECORDIO, BY_HAND): 2.5,
    ("modern/orig", ON_RECORDIO, "torchvision.pil"): 6,
    ("views/orig", ON_RECORDIO, BY_HAND): 2.2,
    ("views/orig", ON_RECORDIO, "torchvision.pil"): 15,
    ("steps/episodes", ON_TFRECORD, "tf.data"): 3,
    ("raw/orig", ON_RECORDIO, "mxnet.recordio"): 1.1,
    ("raw/orig", ON_TFRECORD, "mxnet.recordio"): 1.1,
    ("raw/tab", ON_TFRECORD, "tf.data"): 5,
    ("parsed/tab", ON_TFRECORD, "tf.data"): 4.5,
    ("parsed/tab-gzip", ON_TFRECORD, "tf.data"): 2.6,
    ("rows/tab", "compat.tfrecord", "tfrecord"): 8,
}
# The least ratio to whichever peer is fastest.
LEAD_TARGETS = {"train/orig": 3.3, "train/small": 3, "eval/orig": 3.1, "decode/orig": 1.25}
TAR_TARGET = 0.9  # of the rate on RecordIO
TWO_THREADS_TARGET = 1.8
BESIDE_SPINNER_TARGET = 0.8

LEAD_WIDTH = 31


def print_conditions(conditions: str) -> None:
    print(conditions)
    print("Distance is the mean from Pillow's pixels, in levels of 255, over the first batch")


def print_readers(workload: str, runs: Runs) -> None:
    results = medians(runs)
    subjects = [name for name in SUBJECTS if name in results]
    titles = [f"lead of {subject}" for subject in subjects]
    print()
    _print_row(workload, "records/CPU-s", "records/s", "peak MB", "distance", titles)
    for name, result in results.items():
        leads = [
            judge(
                results[subject].per_cpu_second / result.per_cpu_second,
                SPEEDUP_TARGETS.get((workload, subject, name)),
            )
            for subject in subjects
            if name not in SUBJECTS
        ]
        rates = f"{result.per_cpu_second:,.0f}", f"{result.per_second:,.0f}"
        distance = "" if result.distance is None else f"{result.distance:.2f}"
        _print_row(f"  {name}", *rates, f"{result.peak_bytes / 1e6:,.0f}", distance, leads)
    if place := standing(runs):
        verdict = judge(place.lead, LEAD_TARGETS.get(workload))
        print(f"  Over the fastest peer, {place.peer}: {verdict}")
    if ON_TAR in results and ON_RECORDIO in results:
        ratio = results[ON_TAR].per_cpu_second / results[ON_RECORDIO].per_cpu_second
        print(f"  {ON_TAR} over {ON_RECORDIO}: {judge(ratio, TAR_TARGET)}")


def print_threads(workload: str, results: ThreadResults) -> None:
    print(f"\n{f'recfeed on {workload}':<36}{'images/s':>10}{'peak MB':>9}   over one thread")
    for name, result, target in [
        ("one thread", results.one, None),
        ("two threads", results.two, TWO_THREADS_TARGET),
        ("one, while a Python thread spins", results.beside_spinner, BESIDE_SPINNER_TARGET),
    ]:
        verdict = judge(result.per_second / results.one.per_second, target)
        print(
            f"  {name:<34}{result.per_second:>10,.0f}{result.peak_bytes / 1e6:>9,.0f}   {verdict}"
        )
    if len(usable_cores()) < 2:
        print("  The two CPUs are hyperthreads of one core, which holds both ratios down.")


def _print_row(
    name: str, cpu_rate: str, rate: str, peak: str, distance: str, leads: list[str]
) -> None:
    columns = "".join(lead.ljust(LEAD_WIDTH) for lead in leads)
    print(f"{name:<20}{cpu_rate:>14}{rate:>12}{peak:>9}{distance:>10}   {columns}".rstrip())


def judge(ratio: float, target: float | None) -> str:
    if target is None:
        return f"{ratio:.2f}x"
    return f"{ratio:.2f}x (target {target}x: {'met' if ratio >= target else 'MISSED'})"
