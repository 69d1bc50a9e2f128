"""Finds where each record of a shard starts: from an index file that proves right, or by a scan."""

from array import array
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from threading import Event
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from recfeed._base import machine
from recfeed._base.errors import FormatError
from recfeed._base.log import logger
from recfeed._datasets import index_files
from recfeed._datasets.containers import CONTAINERS
from recfeed._datasets.index_cache import CacheEntry
from recfeed._datasets.options import OpenOptions
from recfeed._native import Records, Source
from recfeed._storage.urls import display_name, is_url

Starts = NDArray[np.uint64]

# Up to this size, a dataset's index files are checked record by record. Beyond it that would cost
# what the index is there to save, so they are sampled, and each record is checked when it is read.
_CHECKED_IN_FULL = 256 << 20
_SAMPLES = 1024
_REMOTE_SAMPLES = 4  # of each shard, whatever its size, since each costs a request
_SCAN_STEP = 1 << 15
_MOST_THREADS = 8


class ShardIndex(NamedTuple):
    """Where the records of one shard lie."""

    starts: Starts  # each record's offset, and then where the last record ends
    index_file: str | None = None  # where the offsets were read, unless a scan found them

    @property
    def records(self) -> int:
        return len(self.starts) - 1


def largest_record(starts: Starts) -> int:
    step = 1 << 16  # In pieces, so as not to hold a second array the size of the index.
    pieces = (starts[i : i + step + 1] for i in range(0, len(starts) - 1, step))
    return max((int(np.diff(piece).max()) for piece in pieces), default=0)


class _Abandoned(Exception):
    """Another shard has failed, or the user has pressed Ctrl-C."""


class Indexer:
    """Indexes all the shards of a source, several at once."""

    def __init__(
        self, source: Source, locations: list[str], options: OpenOptions, exact: bool
    ) -> None:
        """With `exact`, index files are never just sampled, and the caller reports on them."""
        self._source, self._paths, self._exact = source, locations, exact
        self._storage, self._index_dir = options.storage, options.index_dir
        shards = range(len(locations))
        self._container = CONTAINERS.get(next(filter(None, map(source.format, shards)), ""))
        self._sampled = sum(map(source.size, shards)) > _CHECKED_IN_FULL
        self._abandoned = Event()

    def run(self) -> list[ShardIndex]:
        shards = range(len(self._paths))
        # Requests wait for the network, not for a CPU.
        useful = _MOST_THREADS if any(map(is_url, self._paths)) else machine.default_threads()
        threads = min(len(shards), useful, _MOST_THREADS)
        if threads == 1:
            return list(map(self._index, shards))
        with ThreadPoolExecutor(threads) as pool:
            try:
                return list(pool.map(self._index, shards))
            finally:
                self._abandoned.set()

    def _index(self, shard: int) -> ShardIndex:
        container = self._container  # An empty shard has none of its own, but may have an index.
        if container is None:
            return ShardIndex(np.zeros(1, np.uint64))
        complaint = None
        # An index says nothing that helps to read a compressed file, except its keys.
        wanted = container.has_keys or not self._source.compression(shard)
        found = (
            index_files.candidates(self._paths[shard], container, self._storage) if wanted else ()
        )
        for path in found:
            try:
                listed = index_files.read_starts(path, container, self._storage)
            except (OSError, FormatError) as error:
                if is_url(path) and not isinstance(error, FormatError | PermissionError):
                    raise  # A fault of the network says nothing about the index or the data.
                complaint = f"{display_name(path)} cannot be read ({error})"
                continue
            count = len(listed)
            if not count and not self._source.format(shard):
                continue
            if count and (end := self._end_if_matching(shard, np.frombuffer(listed, np.uint64))):
                listed.append(end)
                return ShardIndex(np.frombuffer(listed, np.uint64), path)
            complaint = (
                f"{display_name(path)} does not match it: its {count} records are not those in "
                "the file"
            )
            del listed
        starts = self._recall_or_scan(shard)
        if complaint and not self._exact:
            logger.warning(
                "%s: the index %s. It is ignored, and a scan found %d records. Either the index is "
                "stale or the data is incomplete.",
                self._source.paths[shard],
                complaint,
                len(starts) - 1,
            )
        return ShardIndex(starts)

    def _steps(self, records: Records) -> Iterator[tuple[Starts, NDArray[np.bool_]]]:
        """Some records' starts followed by the last one's end, and which of them are damage."""
        starts = np.empty(_SCAN_STEP + 1, np.uint64)
        damaged = np.empty(_SCAN_STEP, np.uint8)
        while count := records.scan(starts, damaged):
            if self._abandoned.is_set():
                raise _Abandoned
            starts[count] = records.offset
            yield starts[: count + 1], damaged[:count].view(np.bool_)

    def _recall_or_scan(self, shard: int) -> Starts:
        if self._index_dir is None:
            return self._scan(shard)
        entry = CacheEntry(self._index_dir, self._source, shard, self._paths[shard])
        if (starts := entry.load()) is None:
            entry.save(starts := self._scan(shard))
        return starts

    def _scan(self, shard: int) -> Starts:
        records = Records(self._source, shard=shard, only=True)
        found = array("Q")  # An array grows in place, so memory never holds two copies.
        for starts, _ in self._steps(records):
            found.frombytes(starts[:-1].tobytes())
        found.append(records.offset)
        return np.frombuffer(found, np.uint64)

    def _end_if_matching(self, shard: int, listed: Starts) -> int | None:
        return self._sample(shard, listed) or self._confirm(shard, listed)

    def _confirm(self, shard: int, listed: Starts) -> int | None:
        """Where the records end, if the index lists them all, and more only within damage."""
        records = Records(self._source, shard=shard, only=True)
        for starts, damaged in self._steps(records):
            first, beyond = np.searchsorted(listed, starts[[0, -1]])
            if np.array_equal(listed[first:beyond], starts[:-1]):
                continue
            places = np.searchsorted(listed, starts)
            if places[-2] == len(listed) or (listed[places[:-1]] != starts[:-1]).any():
                return None
            if ((np.diff(places) != 1) & ~damaged).any():
                return None
        return records.offset if int(listed[-1]) < records.offset else None

    def _sample(self, shard: int, listed: Starts) -> int | None:
        """The file's size, if records spread over the index begin and end as it says."""
        size, remote = self._source.size(shard), is_url(self._paths[shard])
        if self._exact or not (self._sampled or remote):
            return None
        if self._source.compression(shard) or listed[0] or listed[-1] >= size:
            return None
        samples = _REMOTE_SAMPLES if remote else max(_SAMPLES // len(self._paths), 8)
        for i in np.unique(np.linspace(0, len(listed) - 1, samples).round().astype(int)).tolist():
            end = int(listed[i + 1]) if i + 1 < len(listed) else size
            if self._source.record_end(shard, int(listed[i])) != end:
                return None
        return size
