"""Times recfeed.torch against DataLoader with two workers and torchvision, on two CPUs."""

import argparse
import json
import os
import subprocess
from itertools import cycle, islice
from pathlib import Path

from bench import datasets, report, rounds
from bench.contestants import CONTESTANTS, REPOSITORY
from bench.entries import DATA_FOLDER, positive

SUBJECT = "recfeed.torch"
RIVALS = ("DataLoader, Pillow", "DataLoader, torchvision.io")
TARGET = 2.5


def run_trial(name: str, records: str, photos: list[Path], cpus: list[int]) -> tuple[float, int]:
    """Images a second, and the peak bytes of the process tree."""
    child = subprocess.run(
        [CONTESTANTS["torchvision"].interpreter, "-m", "bench.dataloader_trial"],
        input=json.dumps({"name": name, "records": records, "photos": list(map(str, photos))}),
        cwd=REPOSITORY,
        env=os.environ | {"PYTHONPATH": str(REPOSITORY / "python")},
        preexec_fn=lambda: os.sched_setaffinity(0, cpus),
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    )
    rate, peak = json.loads(child.stdout.splitlines()[-1])
    return rate, peak


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.dataloader", description=__doc__)
    option = parser.add_argument
    option("--photos", type=Path, default="../shared/photos", help="default: %(default)s")
    option("--records", type=positive, default=2048, help="default: %(default)s")
    option("--rounds", type=positive, default=2, help="the best counts; default: %(default)s")
    options = parser.parse_args()

    cpus = rounds.usable_cpus()[:2]
    if len(cpus) < 2:
        raise SystemExit("This benchmark needs two CPUs.")
    if not CONTESTANTS["torchvision"].interpreter.exists():
        raise SystemExit("This benchmark needs torch. To install it: make peer-torch")
    photos = list(islice(cycle(datasets.find_jpegs(options.photos.resolve())), options.records))
    if not photos:
        raise SystemExit(f"Found no JPEG photographs in {options.photos}. Name them with --photos.")
    records = DATA_FOLDER / "dataloader.rec"
    datasets.write(records, datasets.pack_images(map(Path.read_bytes, photos), ".rec"))

    rates = dict.fromkeys((SUBJECT, *RIVALS), 0.0)
    peaks = dict.fromkeys(rates, 0)
    for name in [*rates] * options.rounds:
        rate, peak = run_trial(name, str(records), photos, cpus)
        rates[name], peaks[name] = max(rates[name], rate), max(peaks[name], peak)

    print(f"{f'train, {len(photos):,} images':<30}{'images/s':>10}{'peak MB':>9}   lead of recfeed")
    for name, rate in rates.items():
        lead = "" if name == SUBJECT else report.judge(rates[SUBJECT] / rate, TARGET)
        print(f"  {name:<28}{rate:>10,.0f}{peaks[name] / 1e6:>9,.0f}   {lead}".rstrip())
    if len(rounds.usable_cores()) < 2:
        print("  The two CPUs are hyperthreads of one core.")


if __name__ == "__main__":
    main()
