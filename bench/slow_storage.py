"""Times opening and one pass over photographs on a mount that delays every request.

It needs FUSE 3 with its headers. Each trial has a new mount, and so a cold page cache.
"""

import argparse
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import recfeed
from bench import datasets
from bench.contestants.recfeed import transform_for
from bench.workloads import BATCH_SIZE

CLASSES = 20
INDEXED, UNINDEXED, FOLDERS = "indexed/train.rec", "unindexed/train.rec", "folders"


def loader_of(source: Path) -> recfeed.ImageLoader:
    transform = transform_for("train")
    return recfeed.ImageLoader(source, BATCH_SIZE, transform, shuffle=True, threads=1)


def epoch(source: Path) -> None:
    for _ in loader_of(source):
        pass


def targets(source: Path) -> None:
    assert loader_of(source).targets is not None


def command(*words: object) -> None:
    line = [sys.executable, "-m", "recfeed", *map(str, words), "--threads", "1"]
    subprocess.run(line, check=True, capture_output=True)


def verify(source: Path) -> None:
    command("verify", source)


def pack(source: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        command("pack", source, "--shuffle", "-o", Path(folder, "packed.rec"))


class Row(NamedTuple):
    work: Callable[[Path], None]
    source: str
    target: float | None = None  # The least share of the rate with no delay.


ROWS = {
    "indexed": Row(epoch, INDEXED, 0.8),
    "unindexed": Row(epoch, UNINDEXED, 0.6),
    "folders": Row(epoch, FOLDERS),
    "targets": Row(targets, INDEXED),
    "verify": Row(verify, INDEXED),
    "verify-unindexed": Row(verify, UNINDEXED),
    "verify-folders": Row(verify, FOLDERS),
    "pack": Row(pack, INDEXED),
    "pack-folders": Row(pack, FOLDERS),
}


def write_data(photos: Path, folder: Path, records: int) -> None:
    images = list(datasets.repeat_jpegs(photos, records))
    datasets.write(folder / INDEXED, datasets.pack_images(images, ".rec"))
    (folder / UNINDEXED).parent.mkdir()
    (folder / UNINDEXED).hardlink_to(folder / INDEXED)
    for number, image in enumerate(images):
        path = folder / FOLDERS / f"class-{number % CLASSES}" / f"{number}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(image)


def compile_slowfs(source: Path, program: Path) -> None:
    flags = subprocess.check_output(["pkg-config", "--cflags", "--libs", "fuse3"], text=True)
    subprocess.run(["cc", "-O2", source, *shlex.split(flags), "-o", program], check=True)


@contextmanager
def mounted(slowfs: Path, folder: Path, milliseconds: float) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as point:
        subprocess.run([slowfs, folder, point, str(round(1000 * milliseconds))], check=True)
        try:
            yield Path(point)
        finally:
            subprocess.run(["fusermount3", "-uz", point], check=True)


def seconds(row: Row, slowfs: Path, folder: Path, milliseconds: float) -> float:
    with mounted(slowfs, folder, milliseconds) as point:
        start = time.perf_counter()
        row.work(point / row.source)
        return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.slow_storage", description=__doc__)
    option = parser.add_argument
    option("--rows", nargs="+", choices=ROWS, default=list(ROWS)[:3], help="default: %(default)s")
    option("--photos", type=Path, default="../shared/photos", help="default: %(default)s")
    option("--slowfs", type=Path, default="../shared/tools/slowfs.c", help="default: %(default)s")
    option("--records", type=int, default=6000, help="default: %(default)s")
    option("--delay", type=float, default=5, help="in milliseconds; default: %(default)s")
    option("--rounds", type=int, default=2, help="the best counts; default: %(default)s")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        slowfs, folder = Path(scratch, "slowfs"), Path(scratch, "data")
        compile_slowfs(arguments.slowfs, slowfs)
        write_data(arguments.photos, folder, arguments.records)
        print(f"{'':17}{'no delay':>9}{f'{arguments.delay:g} ms':>9}{'share':>7}{'target':>8}")
        for name in arguments.rows:
            row = ROWS[name]
            rounds = [
                [seconds(row, slowfs, folder, delay) for delay in (0, arguments.delay)]
                for _ in range(arguments.rounds)
            ]
            quick, slow = map(min, zip(*rounds, strict=True))
            target = f"{row.target:8.0%}" if row.target else ""
            print(f"{name:17}{quick:7.2f} s{slow:7.2f} s{quick / slow:7.0%}{target}", flush=True)


if __name__ == "__main__":
    main()
