"""Writes the benchmark's datasets.

photo_sets.py has those of pictures. The others are:

tab:      the Examples of an invented click log.
tab-gzip: the same, compressed. TFRecord only, since RecordIO's own readers cannot inflate.
"""

import math
import tarfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import cycle, islice
from pathlib import Path

import recfeed
from bench import checks, clicks, episodes
from bench.photo_sets import PHOTO_SETS
from bench.workloads import (
    EPISODE_STEPS,
    IMAGE_KEY,
    LABEL_KEY,
    PICTURE_TASKS,
    Columns,
    Job,
    split,
)

PICTURE_SUFFIXES = {".jpeg", ".jpg", ".png", ".webp"}
# The share of the records that a task gets, where a peer would take minutes over all of them.
SHORTER_TASKS = {"views": 1 / 2, "rows": 1 / 4}


@dataclass
class Datasets:
    """Writes each file anew when it is first wanted, which leaves it in the page cache."""

    folder: Path
    photos: list[Path]  # repeated if they are too few
    images: int
    examples: int
    _written: set[Path] = field(default_factory=set)
    _encoded: dict[str, list[bytes]] = field(default_factory=dict)

    def job(self, workload: str, suffix: str) -> Job | None:
        """None if the workload's dataset does not come in that format."""
        task, dataset = split(workload)
        name = dataset.removesuffix("-gzip")
        gzip = name != dataset
        if gzip and suffix == ".rec":
            return None
        count = self._count(name, SHORTER_TASKS.get(task, 1))
        job = Job(task, str(self._file(name, count, suffix, gzipped=gzip)), count)
        if task == "raw":
            checks.save_answers(job, self._payloads(name, count, suffix))
        elif task in ("parsed", "rows"):
            checks.save_answers(job, islice(checks.row_bytes(self._clicks), count))
        elif task in PICTURE_TASKS:
            self._file(name, count, ".rec")  # where `pictures` finds the originals
        return job

    def _file(self, name: str, count: int, suffix: str, gzipped: bool = False) -> Path:
        path = self.folder / str(count) / f"{name}{suffix}{'.gz' if gzipped else ''}"
        if path not in self._written:
            write(path, self._payloads(name, count, suffix))
            self._written.add(path)
        return path

    def _count(self, name: str, share: float) -> int:
        if name not in PHOTO_SETS:
            return math.ceil(self.examples * share)
        unit = EPISODE_STEPS if name == "episodes" else 1
        return math.ceil(self.images * share * PHOTO_SETS[name].records_factor / unit) * unit

    def _payloads(self, name: str, count: int, suffix: str) -> Iterable[bytes]:
        if name not in PHOTO_SETS:
            return self._packed_clicks[:count]
        if name not in self._encoded:
            self._encoded[name] = list(islice(PHOTO_SETS[name].encode(self.photos), self.images))
        images = islice(cycle(self._encoded[name]), count)
        if (name, suffix) == ("episodes", ".tfrecord"):
            return episodes.pack(list(images), count // EPISODE_STEPS)
        return pack_images(images, suffix)

    @cached_property
    def _clicks(self) -> Columns:
        return clicks.invent(self.examples)

    @cached_property
    def _packed_clicks(self) -> list[bytes]:
        return [
            recfeed.pack_example({name: column[row] for name, column in self._clicks.items()})
            for row in range(self.examples)
        ]


def find_pictures(paths: Iterable[Path]) -> list[Path]:
    return sorted(
        path
        for path in paths
        if path.suffix.lower() in PICTURE_SUFFIXES and not path.name.startswith(".")
    )


def find_jpegs(folder: Path) -> Iterator[Path]:
    """Several peers decode nothing but JPEG."""
    return filter(is_jpeg, find_pictures(folder.rglob("*")))


def repeat_jpegs(folder: Path, count: int) -> Iterator[bytes]:
    return islice(cycle(map(Path.read_bytes, find_jpegs(folder))), count)


def is_jpeg(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) == b"\xff\xd8"


def pack_images(images: Iterable[bytes], suffix: str) -> Iterator[bytes]:
    """As each format customarily holds images. The label is the position."""
    for position, image in enumerate(images):
        if suffix == ".rec":
            yield recfeed.pack_image_record(image, position, id=position)
        elif suffix == ".tar":
            label = str(position).encode()
            yield _member(f"{position:08}.cls", label) + _member(f"{position:08}.jpg", image)
        else:
            yield recfeed.pack_example({IMAGE_KEY: image, LABEL_KEY: position})


def _member(name: str, data: bytes) -> bytes:
    """As webdataset's TarWriter makes it, whose time with a fraction takes a pax header."""
    header = tarfile.TarInfo(name)
    header.size, header.mtime = len(data), 1e9 + 0.5
    return header.tobuf(tarfile.PAX_FORMAT) + data + bytes(-len(data) % tarfile.BLOCKSIZE)


def write(path: Path, payloads: Iterable[bytes]) -> int:
    """Returns the number of records."""
    path.parent.mkdir(parents=True, exist_ok=True)
    count = 0
    with recfeed.Writer(path) as writer:
        for payload in payloads:
            writer.write(payload)
            count += 1
    return count
