"""Whether gigabytes of episodes shuffle within a small limit, and how much an epoch reads."""

import argparse
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from bench import datasets, episodes
from bench.contestants.recfeed import step_loader
from bench.photo_sets import PHOTO_SETS
from bench.processes import in_new_process, resident_bytes
from bench.workloads import ACTION_CHUNK, ACTION_WIDTH, CAMERA_KEYS, EPISODE_STEPS

MIB = 1 << 20
LIMIT = 256 * MIB
EPOCHS = 3
MOST_READ_PER_USED = 1.5
MOST_LATER_GROWTH = 4 * MIB


class Run(NamedTuple):
    index_bytes: int
    peak_growths: list[int]  # of resident memory, after each epoch
    epoch_read_bytes: int


def _bytes_read() -> int:
    return int(Path("/proc/self/io").read_text().split()[1])


def _run(path: Path, epochs: int) -> Run:
    before, growths, read = resident_bytes("VmRSS"), [], 0
    with step_loader(str(path), memory_limit=LIMIT) as loader:
        index_bytes = loader.stats.memory_bytes
        for _ in range(epochs):
            read = _bytes_read()
            for _ in loader:
                pass
            read = _bytes_read() - read
            growths.append(resident_bytes("VmHWM") - before)
    return Run(index_bytes, growths, read)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.long_episodes", description=__doc__)
    parser.add_argument("--photos", type=Path, default="../shared/photos")
    parser.add_argument("--gigabytes", type=float, default=5)
    options = parser.parse_args()
    frames = list(PHOTO_SETS["episodes"].encode(list(datasets.find_jpegs(options.photos))))
    frame_bytes = sum(map(len, frames)) / len(frames)
    tenth = round(options.gigabytes * 1e8 / (frame_bytes * len(CAMERA_KEYS) * EPISODE_STEPS)) or 1

    with tempfile.TemporaryDirectory() as folder:
        for count, epochs in (tenth, 0), (10 * tenth, EPOCHS):
            path, steps = Path(folder, f"{count}.tfrecord"), count * EPISODE_STEPS
            datasets.write(path, episodes.pack(frames, count))
            run = in_new_process(_run, path, epochs)
            print(
                f"{path.stat().st_size / 1e9:.2f} GB, {steps:,} steps: "
                f"an index of {run.index_bytes / steps:.1f} bytes a step"
            )
    growths = run.peak_growths
    ratio = run.epoch_read_bytes / (steps * (frame_bytes + 4 * ACTION_CHUNK * ACTION_WIDTH))
    peaks = ", ".join(f"{growth / MIB:.1f}" for growth in growths)
    print(f"Peak growth after each epoch: {peaks} MiB, with a limit of {LIMIT // MIB}")
    print(f"An epoch reads {ratio:.2f} times the bytes that it uses")
    flat = growths[-1] - growths[0] <= MOST_LATER_GROWTH
    return 0 if growths[-1] <= LIMIT and flat and ratio <= MOST_READ_PER_USED else 1


if __name__ == "__main__":
    sys.exit(main())
