"""Writes the benchmark's datasets.

orig:     photographs as they come.
small:    the same at short side 256, quality 90 and 4:2:0, as im2rec is commonly run.
tab:      the Examples of an invented click log.
tab-gzip: the same, compressed. TFRecord only, since RecordIO's own readers cannot inflate.
"""

import io
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import cycle, islice
from pathlib import Path

from PIL import Image

import recfeed
from bench import checks, clicks
from bench.workloads import (
    IMAGE_KEY,
    LABEL_KEY,
    PHOTO_DATASETS,
    PICTURE_TASKS,
    RESIZE_SIDE,
    Columns,
    Job,
    split,
)

PICTURE_SUFFIXES = {".jpeg", ".jpg", ".png", ".webp"}


@dataclass
class Datasets:
    """Writes each file anew when it is first wanted, which leaves it in the page cache."""

    folder: Path
    photos: list[Path]  # repeated if they are too few
    images: int
    examples: int
    _written: set[Path] = field(default_factory=set)

    def job(self, workload: str, suffix: str) -> Job | None:
        """None if the workload's dataset does not come in that format."""
        task, dataset = split(workload)
        name, _, gzip = dataset.partition("-")
        if gzip and suffix == ".rec":
            return None
        path = self._file(name, suffix, gzipped=bool(gzip))
        job = Job(task, str(path), self.images if name in PHOTO_DATASETS else self.examples)
        if task == "raw":
            checks.save_answers(job, self._payloads(name, suffix))
        elif task in ("parsed", "rows"):
            checks.save_answers(job, checks.row_bytes(self._clicks))
        elif task in PICTURE_TASKS:
            self._file(name, ".rec")  # where `pictures` finds the originals
        return job

    def _file(self, name: str, suffix: str, gzipped: bool = False) -> Path:
        path = self.folder / f"{name}{suffix}{'.gz' if gzipped else ''}"
        if path not in self._written:
            write(path, self._payloads(name, suffix))
            self._written.add(path)
        return path

    def _payloads(self, name: str, suffix: str) -> Iterable[bytes]:
        if name not in PHOTO_DATASETS:
            return self._packed_clicks
        return pack_images(islice(cycle(map(_ENCODERS[name], self.photos)), self.images), suffix)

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


def is_jpeg(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) == b"\xff\xd8"


def pack_images(images: Iterable[bytes], suffix: str) -> Iterator[bytes]:
    """As each format customarily holds images. The label is the position."""
    for position, image in enumerate(images):
        if suffix == ".rec":
            yield recfeed.pack_image_record(image, position, id=position)
        else:
            yield recfeed.pack_example({IMAGE_KEY: image, LABEL_KEY: position})


def write(path: Path, payloads: Iterable[bytes]) -> int:
    """Returns the number of records."""
    path.parent.mkdir(parents=True, exist_ok=True)
    count = 0
    with recfeed.Writer(path) as writer:
        for payload in payloads:
            writer.write(payload)
            count += 1
    return count


def _shrink(photo: Path) -> bytes:
    with Image.open(photo) as image:
        scale = RESIZE_SIDE / min(image.size)
        size = round(image.width * scale), round(image.height * scale)
        small = image.convert("RGB").resize(size, Image.Resampling.BILINEAR)
    encoded = io.BytesIO()
    small.save(encoded, "JPEG", quality=90, subsampling="4:2:0")
    return encoded.getvalue()


_ENCODERS: dict[str, Callable[[Path], bytes]] = {"orig": Path.read_bytes, "small": _shrink}
