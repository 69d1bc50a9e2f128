"""Finds where each record of a shard starts: from an index file that proves right, or by a scan."""

from array import array
from collections.abc import Generator, Iterator, Sequence
from enum import Enum, auto
from threading import Event

import numpy as np
from numpy.typing import NDArray

from recfeed._base import machine
from recfeed._base.errors import FormatError
from recfeed._base.log import logger
from recfeed._base.overlap import MOST_THREADS, Abandoned, overlapped
from recfeed._datasets.containers import CONTAINERS
from recfeed._datasets.index_cache import CacheEntry
from recfeed._datasets.index_files import IndexFinder
from recfeed._datasets.options import OpenOptions
from recfeed._datasets.shard_tables import ShardIndex as ShardIndex  # Old pickles name it here.
from recfeed._datasets.shard_tables import ShardIndexes
from recfeed._datasets.shard_tables import Starts as Starts
from recfeed._native import Records, Source
from recfeed._storage.block_cache import BlockCache
from recfeed._storage.claims import Claims
from recfeed._storage.urls import display_name, is_url

# Up to this size, a dataset's index files are checked record by record. Beyond it that would cost
# what the index is there to save, so they are sampled, and each record is checked when it is read.
_CHECKED_IN_FULL = 256 << 20
_SAMPLES, _LEAST_SAMPLES = 1024, 8  # of a dataset, and of a shard
_REMOTE_SAMPLES, _LEAST_REMOTE_SAMPLES, _MOST_REMOTE_SAMPLES = 64, 2, 4  # Each costs a request.
_HEADER_BYTES = 512  # What a probe reads.
_LARGE_RECORD = 256 << 10  # From this size, probing each header beats reading the records.
_SCAN_STEP, _LEAST_SCAN_STEP = 1 << 15, 1 << 10  # records

# A walk through a plain shard up to these sizes is brief, and holds little memory.
_SMALL_LOCAL, _SMALL_REMOTE = 4 << 20, 256 << 10
_MOST_LONG_WALKS = 8


def largest_record(starts: Starts) -> int:
    step = 1 << 16  # In pieces, so as not to hold a second array the size of the index.
    pieces = (starts[i : i + step + 1] for i in range(0, len(starts) - 1, step))
    return max((int(np.diff(piece).max()) for piece in pieces), default=0)


class _Pause(Enum):
    """Why the work on a shard is put off. Each is taken up in a round of its own, in this order."""

    LONG_WALK = auto()
    CLAIMED = auto()  # Another process is counting it.


_Task = Generator[_Pause, None, None]


class Indexer:
    """Indexes all the shards of a source.

    Most of the work on a shard is a few requests, and dozens of those can wait at once. Long walks
    take CPUs and buffers, so they come next and on fewer threads. Last come the shards that others
    were counting for `index_dir`, which by then are mostly done.
    """

    def __init__(
        self,
        source: Source,
        locations: Sequence[str],
        cache: BlockCache,
        options: OpenOptions,
        exact: bool,
    ) -> None:
        """With `exact`, index files are never just sampled, and the caller reports on them."""
        self._source, self._paths, self._cache, self._exact = source, locations, cache, exact
        self._storage, self._index_dir = options.storage, options.index_dir
        shards = range(len(locations))
        # An empty shard has no container of its own, but may have an index.
        self._container = CONTAINERS.get(next(filter(None, map(source.format, shards)), ""))
        self._sampled = sum(map(source.size, shards)) > _CHECKED_IN_FULL
        self._indexes = ShardIndexes(locations)
        self._paused: dict[_Pause, dict[int, _Task]] = {pause: {} for pause in _Pause}
        self._claims, self._failed = Claims(), Event()

    def run(self) -> ShardIndexes:
        if self._container is None:
            return self._indexes
        finder = IndexFinder(self._paths, self._container, self._storage)
        # Requests for URLs are known to wait, and not for a CPU.
        is_remote = any(map(is_url, self._paths))
        with self._claims:
            overlapped(
                lambda shard: self._advance(shard, self._index(shard, finder)),
                range(len(self._paths)),
                at_once=MOST_THREADS if is_remote else 1,
                failed=self._failed,
            )
            for tasks in filter(None, self._paused.values()):
                overlapped(
                    lambda item: self._advance(*item),
                    sorted(tasks.items()),
                    at_once=MOST_THREADS if is_remote else machine.default_threads(),
                    most=_MOST_LONG_WALKS,
                    failed=self._failed,
                )
        return self._indexes

    def _advance(self, shard: int, task: _Task) -> None:
        """Runs `task` to its end, or to a pause whose round is yet to come."""
        self._source.hold(shard)
        try:
            for pause in task:
                if shard not in self._paused[pause]:
                    self._paused[pause][shard] = task
                    return
        finally:
            self._source.let_go()

    def _index(self, shard: int, finder: IndexFinder) -> _Task:
        complaint = None
        # An index says nothing that helps to read a compressed file, except its keys.
        wanted = finder.container.has_keys or not self._source.compression(shard)
        for path, listed in finder.read_each(shard) if wanted else ():
            if isinstance(listed, OSError | FormatError):
                complaint = f"{display_name(path)} cannot be read ({listed})"
                continue
            count = len(listed)
            if not count and not self._source.format(shard):
                continue
            if count and (end := (yield from self._end_if_matching(shard, listed))):
                listed.append(end)
                self._indexes.put(shard, listed, path)
                return
            complaint = (
                f"{display_name(path)} does not match it: its {count} records are not those in "
                "the file"
            )
            del listed[:]
        starts = yield from self._recall_or_scan(shard)
        self._indexes.put(shard, starts)
        if complaint and not self._exact:
            logger.warning(
                "%s: the index %s. It is ignored, and a scan found %d records. Either the index is "
                "stale or the data is incomplete.",
                self._source.paths[shard],
                complaint,
                len(starts) - 1,
            )

    def _is_small(self, shard: int) -> bool:
        if self._source.compression(shard):
            return False
        most = _SMALL_REMOTE if is_url(self._paths[shard]) else _SMALL_LOCAL
        return self._source.size(shard) <= most

    def _before_walk(self, shard: int) -> _Task:
        if not self._is_small(shard):
            yield _Pause.LONG_WALK

    def _steps(self, shard: int, records: Records) -> Iterator[tuple[Starts, NDArray[np.bool_]]]:
        """Some records' starts followed by the last one's end, and which of them are damage."""
        step = min(_SCAN_STEP, _LEAST_SCAN_STEP + self._source.size(shard) // 8)
        starts, damaged = np.empty(step + 1, np.uint64), np.empty(step, np.uint8)
        while count := records.scan(starts, damaged):
            if self._failed.is_set():
                raise Abandoned
            self._claims.renew()
            starts[count] = records.offset
            yield starts[: count + 1], damaged[:count].view(np.bool_)

    def _recall_or_scan(self, shard: int) -> Generator[_Pause, None, "array[int]"]:
        if self._index_dir is None:
            yield from self._before_walk(shard)
            return self._scan(shard)
        entry = CacheEntry(self._index_dir, self._source, shard, self._paths[shard])
        if starts := entry.load():
            return starts
        yield from self._before_walk(shard)
        if not self._claims.take(entry.path):
            yield _Pause.CLAIMED
            self._claims.wait_for(entry.path, self._failed)
            # Wait only once. If index_dir cannot be written, more waits would make the ranks
            # count the shard one after another.
            self._claims.take(entry.path)
        if not (starts := entry.load()):
            entry.save(starts := self._scan(shard))
        self._claims.release(entry.path)
        return starts

    def _scan(self, shard: int) -> "array[int]":
        records = Records(self._source, shard=shard, only=True)
        found = array("Q")  # An array grows in place, so memory never holds two copies.
        for starts, _ in self._steps(shard, records):
            found.frombytes(starts[:-1].tobytes())
        found.append(records.offset)
        return found

    def _end_if_matching(
        self, shard: int, listed: "array[int]"
    ) -> Generator[_Pause, None, int | None]:
        if self._passes_probes(shard, listed):
            return self._source.size(shard)
        yield from self._before_walk(shard)
        return self._confirm(shard, np.frombuffer(listed, np.uint64))

    def _confirm(self, shard: int, listed: Starts) -> int | None:
        """Where the records end, if the index lists them all, and more only within damage."""
        records = Records(self._source, shard=shard, only=True)
        for starts, damaged in self._steps(shard, records):
            if len(starts) == len(listed) + 1 and starts[:-1].tobytes() == listed.tobytes():
                continue  # A whole small shard, at a fraction of the cost of what follows.
            first, beyond = np.searchsorted(listed, starts[[0, -1]])
            if np.array_equal(listed[first:beyond], starts[:-1]):
                continue
            places = np.searchsorted(listed, starts)
            if places[-2] == len(listed) or (listed[places[:-1]] != starts[:-1]).any():
                return None
            if ((np.diff(places) != 1) & ~damaged).any():
                return None
        return records.offset if int(listed[-1]) < records.offset else None

    def _passes_probes(self, shard: int, listed: "array[int]") -> bool:
        """Whether the index covers the file, and some records begin and end as it says."""
        source, size, path = self._source, self._source.size(shard), self._paths[shard]
        if self._exact or source.compression(shard) or listed[0] or listed[-1] >= size:
            return False
        if not (lines := self._lines_to_probe(shard, len(listed))):
            return False

        def matches(line: int) -> bool:
            end = listed[line + 1] if line + 1 < len(listed) else size
            return source.record_end(shard, listed[line]) == end

        if not is_url(path):
            return all(overlapped(matches, lines, most=max(MOST_THREADS // len(self._paths), 1)))
        headers = ((path, listed[n], min(listed[n] + _HEADER_BYTES, size)) for n in lines)
        with self._cache.expect(headers):
            return all(map(matches, lines))

    def _lines_to_probe(self, shard: int, count: int) -> Sequence[int]:
        """No line, if the shard is better read through. Otherwise the first and last are there."""
        if is_url(self._paths[shard]):
            if self._is_small(shard):
                return ()
            share = _REMOTE_SAMPLES // len(self._paths)
            samples = min(max(share, _LEAST_REMOTE_SAMPLES), _MOST_REMOTE_SAMPLES)
        elif self._sampled:
            samples = max(_SAMPLES // len(self._paths), _LEAST_SAMPLES)
        else:
            return range(count) if self._source.size(shard) >= count * _LARGE_RECORD else ()
        return sorted({round(n * (count - 1) / (samples - 1)) for n in range(samples)})
