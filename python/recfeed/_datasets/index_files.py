"""The index files that other tools leave beside the data, with a line of text for each record."""

import codecs
import io
import os
import threading
from array import array
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import IO

import numpy as np
from numpy.typing import NDArray

from recfeed._base import checks
from recfeed._base.errors import FormatError
from recfeed._base.overlap import overlapped
from recfeed._datasets.containers import CONTAINERS, Container
from recfeed._native import index_column
from recfeed._storage.folder_names import FolderNames
from recfeed._storage.storage import Storage
from recfeed._storage.urls import has_query, is_url

_CHUNK = 64 << 10
# A bucket that may not be listed refuses to say that a key is absent.
_UNSEEN = FileNotFoundError, IsADirectoryError, PermissionError


def _stems(path: str) -> list[str]:
    stem, suffix = os.path.splitext(path)
    # In "train.tfrecord-00003-of-00008", what follows the dot is what tells the shards apart.
    return [path] if not suffix or "-of-" in suffix else [path, stem]


def _names(path: str, container: Container) -> list[str]:
    """All that an index of `path` might be called, with the preferred first."""
    stems = () if has_query(path) else _stems(path)
    return [stem + ending for stem in stems for ending in container.index_suffixes]


def _is_anothers(
    index: str, path: str, container: Container, is_file: Callable[[str], bool]
) -> bool:
    """Containers can share an index's suffix, as a.rec and a.tfrecord do a.idx."""
    for other in CONTAINERS.values():
        if other is not container and index.endswith(other.index_suffixes[:1]):
            neighbour = os.path.splitext(path)[0] + other.suffixes[0]
            if usual_path(neighbour, other) == index and neighbour != path and is_file(neighbour):
                return True
    return False


def candidates(path: str, container: Container, storage: Storage) -> list[str]:
    found = filter(storage.is_file, _names(path, container))
    return [name for name in found if not _is_anothers(name, path, container, storage.is_file)]


class IndexFinder:
    """Reads the index files of many shards, and asks for few names that are not there."""

    def __init__(self, paths: Sequence[str], container: Container, storage: Storage) -> None:
        self._paths, self.container, self._storage = paths, container, storage
        self._beside = FolderNames(paths if container.index_suffixes else ())
        self._lock = threading.Lock()

    def read_each(self, shard: int) -> Iterator[tuple[str, "array[int] | OSError | FormatError"]]:
        """Each of the shard's index files with its `read_starts`, or why it cannot be read."""
        path = self._paths[shard]
        names, is_remote = _names(path, self.container), is_url(path)
        if is_remote and len(self._paths) > 1:
            with self._lock:
                usual = self._usual_place
            names[: usual + 1] = names[usual : usual + 1] + names[:usual]
        for name in names:
            # Opening a remote file shows whether it is there, and asking first would be a request.
            starts = self._read(name) if is_remote or self._is_file(name) else None
            if starts is not None and not _is_anothers(name, path, self.container, self._is_file):
                yield name, starts

    @cached_property
    def _usual_place(self) -> int:
        """Which of its names the first remote shard's index has. The others' are tried so first."""
        names = _names(next(filter(is_url, self._paths)), self.container)
        found = overlapped(self._storage.is_file, names, at_once=len(names))
        return found.index(True) if any(found) else 0

    def _is_file(self, path: str) -> bool:
        return self._beside.may_hold(path) and self._storage.is_file(path)

    def _read(self, path: str) -> "array[int] | OSError | FormatError | None":
        """None if it is not there. A remote index that can be seen but not read is reported."""
        is_seen = not is_url(path)
        try:
            with self._storage.open(path) as file:
                is_seen = True
                return _ascending(_column_of(file, self.container.offset_column))
        except (OSError, FormatError) as error:
            if isinstance(error, _UNSEEN) and not is_seen:
                return None
            if is_url(path) and not isinstance(error, FormatError | PermissionError):
                raise  # A fault of the network says nothing about the index or the data.
            return error


def usual_path(path: str, container: Container) -> str:
    """Where MXNet, or the tfrecord package's indexer, would put the index."""
    if not container.index_suffixes:  # Only DALI reads a tar's, and train.idx may be train.rec's.
        return path + ".idx"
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
    with storage.open(path) as file:
        return _column_of(file, column)


def _column_of(file: IO[bytes], column: int) -> "array[int]":
    numbers, is_full = array("Q"), True
    while is_full:
        is_full = len(text := file.read(_CHUNK)) == _CHUNK
        text += file.readline(_CHUNK) if is_full else b""
        numbers.frombytes(index_column(text.removeprefix(codecs.BOM_UTF8), column))
    return numbers


def read_both_columns(path: str, storage: Storage) -> tuple[NDArray[np.uint64], NDArray[np.uint64]]:
    first, second = (np.frombuffer(read_column(path, n, storage), np.uint64) for n in (0, 1))
    return first, second


def read_starts(path: str, container: Container, storage: Storage) -> "array[int]":
    """The distinct offsets in ascending order."""
    return _ascending(read_column(path, container.offset_column, storage))


def _ascending(starts: "array[int]") -> "array[int]":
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
