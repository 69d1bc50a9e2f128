"""The one pass that checks every episode, and maps where each keeps its steps."""

from array import array
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import accumulate
from threading import Event
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from recfeed._base.errors import LimitError
from recfeed._base.log import logger
from recfeed._datasets.index_cache import StepCacheEntry
from recfeed._datasets.indexing import Starts, largest_record
from recfeed._datasets.record_files import RecordFiles
from recfeed._fields.track import Track
from recfeed._native import Budget, EpisodeMapper, Tracks

_RUN_BYTES, _RUN_EPISODES = 4 << 20, 1024  # Between runs, a thread can see that it is to stop.
_MAPPER_BYTES = 2 << 20  # What a thread needs beside its episode.
_REMOTE_THREADS = 8  # Requests wait for the network, not for a CPU.
_BAD_BEFORE_WARNING = 16  # episodes
_MAP_HEADER_WORDS = 3  # The first is the status. A bad episode's message follows them.

# As `EpisodeMapper.map` gives them: each episode's steps and words, and then the maps.
_Mapped = tuple[bytearray | memoryview, bytearray | memoryview]


class EpisodeMaps(NamedTuple):
    """The arrays of an `rf_step_index`. The first two have one entry more than there are maps."""

    first_steps: NDArray[np.int64]
    map_starts: NDArray[np.int64]
    maps: NDArray[np.uint32]


class StepIndexer:
    """Maps all the episodes of a set, several at once, within a memory limit."""

    def __init__(
        self, episodes: RecordFiles, tracks: Sequence[Track], threads: int, memory_limit: int
    ) -> None:
        self._episodes, self._tracks, self._memory_limit = episodes, tracks, memory_limit
        self._starts = [index.starts for index in episodes.index()]
        self._firsts = episodes.first_positions()
        self._native_tracks = Tracks(tracks, episodes.options.max_nesting)
        self._set_aside = episodes.index_bytes + episodes.cache_bytes
        # A tiny limit is to get as far as being told what a batch needs.
        room = max(memory_limit - self._set_aside, _MAPPER_BYTES)
        self._budget = Budget(room)
        # Half of the room is left for the maps, unless one thread alone needs more.
        each = _MAPPER_BYTES + 5 * max(map(largest_record, self._starts)) // 2
        wanted = max(threads, _REMOTE_THREADS) if episodes.is_remote else threads
        self._threads = max(min(wanted, room // 2 // each), 1)
        self._idle_mappers: list[EpisodeMapper] = []
        self._counts, self._maps = array("I"), array("I")  # These grow in place.
        self._abandoned = Event()
        self._may_warn = True

    def run(self) -> EpisodeMaps:
        with ThreadPoolExecutor(self._threads, "recfeed-steps") as pool:
            try:
                self._collect(pool)
            finally:
                self._abandoned.set()
                pool.shutdown(cancel_futures=True)
                self._idle_mappers.clear()
        sums = np.zeros((2, len(self._counts) // 2 + 1), np.int64)
        np.cumsum(np.frombuffer(self._counts, np.uint32).reshape(-1, 2).T, 1, out=sums[:, 1:])
        return EpisodeMaps(sums[0], sums[1], np.frombuffer(self._maps, np.uint32))

    def _collect(self, pool: ThreadPoolExecutor) -> None:
        recalled = deque(pool.map(self._recall, range(len(self._starts))))
        fresh = self._map_shards(pool, [n for n, (_, kept) in enumerate(recalled) if not kept])
        for end in self._firsts[1:]:
            entry, kept = recalled.popleft()
            if kept:
                self._append(kept)
                continue
            counts_before, maps_before = len(self._counts), len(self._maps)
            while self._firsts[0] + len(self._counts) // 2 < end:
                self._append(next(fresh))
            if entry:
                with memoryview(self._counts) as counts, memoryview(self._maps) as maps:
                    entry.save(counts[counts_before:], maps[maps_before:])

    def _recall(self, shard: int) -> tuple[StepCacheEntry | None, _Mapped | None]:
        episodes, starts = self._episodes, self._starts[shard]
        if episodes.options.index_dir is None or len(starts) == 1:
            return None, None
        asked = [tuple(track.as_mapped()) for track in self._tracks], episodes.options.max_nesting
        entry = StepCacheEntry(
            episodes.options.index_dir,
            episodes.source,
            shard,
            episodes.locations[shard],
            starts,
            repr(asked).encode(),
        )
        return entry, entry.load(self._native_tracks)

    def _append(self, mapped: _Mapped) -> None:
        self._counts.frombytes(mapped[0])
        self._maps.frombytes(mapped[1])
        index_bytes = 4 * (3 * len(self._counts) + len(self._maps))  # with the sums to come
        if index_bytes + self._budget.used > self._budget.limit:
            raise LimitError(
                f"indexing the steps of the first {len(self._counts) // 2} episodes of "
                f"{len(self._episodes)} takes {self._set_aside + index_bytes + self._budget.used} "
                f"bytes, and memory_limit is {self._memory_limit}; raise memory_limit, or put "
                "fewer features in the schema"
            )
        if self._may_warn and len(self._counts) // 2 >= _BAD_BEFORE_WARNING:
            self._may_warn = False
            self._warn_if_all_bad()

    def _warn_if_all_bad(self) -> None:
        """A misspelt name would otherwise show only after the whole pass, which may take hours."""
        sizes = self._counts[1::2]
        statuses = (
            self._maps[end - size] for end, size in zip(accumulate(sizes), sizes, strict=True)
        )
        if len(sizes) < len(self._episodes) and all(statuses):
            message = self._maps[_MAP_HEADER_WORDS : sizes[0]].tobytes().rstrip(b"\0")
            logger.warning(
                "%s: none of the first %d of %d episodes can be loaded, and indexing goes on; in "
                "the first, %s",
                self._episodes.paths[0],
                len(sizes),
                len(self._episodes),
                message.decode(errors="backslashreplace"),
            )

    def _map_shards(self, pool: ThreadPoolExecutor, shards: list[int]) -> Iterator[_Mapped]:
        """In order. Only a few tasks wait at a time, since there may be millions."""
        waiting: deque[Future[list[_Mapped]]] = deque()
        for shard in shards:
            runs = _runs_of(self._firsts[shard], self._starts[shard])
            # A compressed or remote file is read forwards, and so by one thread.
            for task in ([run] for run in runs) if self._episodes.random_access else [list(runs)]:
                waiting.append(pool.submit(self._map_runs, task))
                if len(waiting) > 2 * self._threads:
                    yield from waiting.popleft().result()
        while waiting:
            yield from waiting.popleft().result()

    def _map_runs(self, runs: list[range]) -> list[_Mapped]:
        try:
            mapper = self._idle_mappers.pop()
        except IndexError:
            mapper = EpisodeMapper(self._episodes.source, self._native_tracks, self._budget)
        mapped: list[_Mapped] = [
            mapper.map(run.start, len(run)) for run in runs if not self._abandoned.is_set()
        ]
        self._idle_mappers.append(mapper)
        return mapped


def _runs_of(first: int, starts: Starts) -> Iterator[range]:
    low, count = 0, len(starts) - 1
    while low < count:
        full = int(np.searchsorted(starts, starts[low] + np.uint64(_RUN_BYTES)))
        high = min(full, low + _RUN_EPISODES, count)
        yield range(first + low, first + high)
        low = high
