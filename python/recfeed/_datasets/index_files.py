"""The index files that other tools leave beside the data, with a line of text for each record."""

import codecs
import io
import os
from array import array

import numpy as np
from numpy.typing import NDArray

from recfeed._base import checks
from recfeed._datasets.containers import CONTAINERS, Container
from recfeed._native import index_column
from recfeed._storage.storage import Storage
from recfeed._storage.urls import has_query

_CHUNK = 64 << 10


def _stems(path: str) -> list[str]:
    stem, suffix = os.path.splitext(path)
    # In "train.tfrecord-00003-of-00008", what follows the dot is what tells the shards apart.
    return [path] if not suffix or "-of-" in suffix else [path, stem]


def candidates(path: str, container: Container, storage: Storage) -> list[str]:
    if has_query(path):
        return []
    names = [stem + ending for stem in _stems(path) for ending in container.index_suffixes]
    found = list(filter(storage.is_file, names))
    indexed = {each for each in CONTAINERS.values() if each.index_suffixes}
    for other in indexed - {container}:  # Containers can share an index's suffix.
        neighbour = os.path.splitext(path)[0] + other.suffixes[0]
        theirs = usual_path(neighbour, other)
        if theirs in found and neighbour != path and storage.is_file(neighbour):
            found.remove(theirs)
    return found


def usual_path(path: str, container: Container) -> str:
    """Where MXNet, or the tfrecord package's indexer, would put the index."""
    return path.removesuffix(container.suffixes[0]) + container.index_suffixes[0]


def own_names(path: str, container: Container) -> list[str]:
    """The names that no other file's index can have."""
    return sorted({usual_path(path, container), *(path + s for s in container.index_suffixes)})


def check_key(key: object) -> int | str:
    if not isinstance(key, str):
        return checks.integer("key", key, -(2**63))
    if key.split() != [key] or not key.isprintable():
        raise ValueError(f"a key must be one printable word, not {key!r}")
    return key


def read_column(path: str, column: int, storage: Storage) -> "array[int]":
    """Raises FormatError if the file is no index."""
    numbers = array("Q")
    with storage.open(path) as file:
        while text := file.read(_CHUNK) + file.readline(_CHUNK):
            numbers.frombytes(index_column(text.removeprefix(codecs.BOM_UTF8), column))
    return numbers


def read_both_columns(path: str, storage: Storage) -> tuple[NDArray[np.uint64], NDArray[np.uint64]]:
    first, second = (np.frombuffer(read_column(path, n, storage), np.uint64) for n in (0, 1))
    return first, second


def read_starts(path: str, container: Container, storage: Storage) -> "array[int]":
    """The distinct offsets in ascending order."""
    starts = read_column(path, container.offset_column, storage)
    view = np.frombuffer(starts, np.uint64)
    return starts if (view[1:] > view[:-1]).all() else array("Q", np.unique(view).tobytes())


def read_keys(path: str, storage: Storage) -> dict[int | str, int]:
    """Maps the keys of a RecordIO index to offsets. Keys that are numbers become integers."""
    with io.TextIOWrapper(
        storage.open(path), encoding="utf-8-sig", errors="surrogateescape"
    ) as file:
        lines = filter(None, map(str.split, file))
        return {canonical_key(key): int(offset) for key, offset, *_ in lines}


def canonical_key(key: int | str) -> int | str:
    return int(key) if isinstance(key, str) and key.removeprefix("-").isdecimal() else key
