"""A folder with one subfolder of image files for each class."""

import hashlib
import os
import re
from array import array
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import compress

import numpy as np
from numpy.typing import ArrayLike, NDArray

from recfeed._base.errors import Error, FormatError, Place
from recfeed._base.log import logger
from recfeed._base.overlap import overlapped
from recfeed._datasets import listing
from recfeed._datasets.options import OpenOptions
from recfeed._datasets.record_set import RecordSet
from recfeed._native import Source

_LARGE_IMAGE_BYTES = 256 << 10
_SPLIT = re.compile(r"(train(ing)?|val|valid(ation)?|eval|dev|test(ing)?)\d*", re.IGNORECASE)


class PackedPaths(Sequence[str]):
    """Paths in one string of bytes, at a fraction of the memory that a list would take."""

    def __init__(self, paths: Iterator[str]) -> None:
        packed, starts = bytearray(), array("q")
        for path in paths:
            starts.append(len(packed))
            packed += os.fsencode(path) + b"\0"
        self.packed = bytes(packed)
        self.starts = np.frombuffer(starts, np.int64)

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, position: int) -> str:  # type: ignore[override]
        start = int(self.starts[position])
        return os.fsdecode(self.packed[start : self.packed.index(0, start)])


class ClassFolders(RecordSet):
    """Each image file is a record, and its folder gives its label."""

    payload = "image file"

    def __init__(self, folders: list[str], options: OpenOptions) -> None:
        counts, names = [0] * len(folders), hashlib.sha256()
        suffixes, left_out = listing.image_suffixes(folders), list[str]()

        def walk() -> Iterator[str]:
            roots = list(map(os.path.abspath, folders))
            listings = overlapped(partial(_names_within, suffixes), roots)
            for label, folder in enumerate(roots):
                for name in listings[label].split("\0")[:-1]:
                    path = folder + name
                    if not listing.is_image(path, suffixes):
                        left_out.append(path)
                        continue
                    names.update(os.fsencode(f"{label}{name}\0"))
                    counts[label] += 1
                    yield path

        listed, classes = PackedPaths(walk()), list(map(os.path.basename, folders))
        if left_out:
            logger.warning(
                "%s: left out, since the folders have other images: %s; to load them, use .ppm",
                os.path.dirname(folders[0]),
                listing.describe(left_out),
            )
        self._adopt(options, classes, listed, np.cumsum(counts), names.digest())

    def _adopt(
        self,
        options: OpenOptions,
        classes: list[str],
        paths: PackedPaths,
        class_ends: NDArray[np.int64],
        names_digest: bytes,
    ) -> None:
        RecordSet.__init__(self, options)
        self._classes, self._names_digest = classes, names_digest
        self.paths = self._listing = paths
        self.labels_of = partial(_labels_of, class_ends)

    def is_fault_of_a_record(self, error: Exception) -> bool:
        return isinstance(error, Error | FileNotFoundError | PermissionError | IsADirectoryError)

    def locate(self, position: int) -> Place:
        return self.paths[position], position, None

    def classes(self) -> list[str]:
        return self._classes

    def fingerprint(self) -> list[bytes]:
        return [self._names_digest]

    @property
    def index_bytes(self) -> int:
        return len(self._listing.packed) + self._listing.starts.nbytes

    @property
    def record_bytes(self) -> int:
        return len(self) * _LARGE_IMAGE_BYTES  # Asking each file would take too long.

    def _count(self) -> int:
        return len(self.paths)

    def _open(self) -> Source:
        paths = self._listing
        return Source.of_files(paths, self.options.max_record_bytes, paths.packed, paths.starts)


def _names_within(suffixes: tuple[str, ...], folder: str) -> str:
    """What follows `folder` in each image's path, and a zero. One string takes little memory."""
    paths = listing.images_within(folder, suffixes + listing.LAST_RESORT_SUFFIXES)
    return "".join(f"{path[len(folder) :]}\0" for path in paths)


def _labels_of(class_ends: NDArray[np.int64], positions: ArrayLike) -> NDArray[np.int64]:
    return np.searchsorted(class_ends, np.asarray(positions), "right")


def find(folder: str) -> list[str] | None:
    """The class folders, or None if `folder` is not laid out that way."""
    files, subfolders = listing.entries(folder)
    suffixes = listing.image_suffixes(subfolders)
    have_images = overlapped(partial(listing.has_images, suffixes=suffixes), subfolders)
    filled = list(compress(subfolders, have_images))
    if not filled or listing.record_families(files):
        return None
    if loose := [name for name in files if listing.is_image(name, suffixes)]:
        raise FormatError(
            f"holds the class folders {listing.describe(subfolders)}, and images that are in "
            f"none: {listing.describe(loose)}",
            folder,
        )
    splits = [name for name in filled if _SPLIT.fullmatch(os.path.basename(name))]
    if all(_holds_classes(name, suffixes) for name in filled) or len(splits) == len(filled) > 1:
        raise FormatError(
            f"holds {listing.describe(filled)}, which look like whole datasets and not like "
            "classes; name one of them",
            folder,
        )
    if empty := sorted(set(subfolders) - set(filled)):
        logger.warning("%s: classes with no images: %s", folder, listing.describe(empty))
    return subfolders


def _holds_classes(folder: str, suffixes: tuple[str, ...]) -> bool:
    files, subfolders = listing.entries(folder)
    if any(listing.is_image(name, suffixes) for name in files):
        return False
    return sum(listing.has_images(name, suffixes) for name in subfolders) > 1
