"""The one pass that checks every episode, and maps where each keeps its steps."""

from array import array
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import accumulate
from threading import Event
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from recfeed._base.errors import LimitError
from recfeed._base.log import logger
from recfeed._base.overlap import overlapped
from recfeed._datasets.index_cache import StepCacheEntry
from recfeed._datasets.indexing import Starts, largest_record
from recfeed._datasets.record_files import RecordFiles
from recfeed._fields.track import Track
from recfeed._native import Budget, EpisodeMapper, Tracks
from recfeed._storage.claims import Claims

_RUN_BYTES, _RUN_EPISODES = 4 << 20, 1024  # Between runs, a thread can see that it is to stop.
_MAPPER_BYTES = 2 << 20  # What a thread needs beside its episode.
_REMOTE_THREADS = 8  # Requests wait for the network, not for a CPU.
_BAD_BEFORE_WARNING = 16  # episodes
_COUNT_BYTES = 8  # of an episode's steps and words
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
        # Even under a tiny limit the pass starts, so that the error can say what a batch needs.
        room = max(memory_limit - self._set_aside, _MAPPER_BYTES)
        self._budget = Budget(room)
        # Half of the room is left for the maps, unless one thread alone needs more.
        each = _MAPPER_BYTES + 5 * max(map(largest_record, self._starts)) // 2
        wanted = max(threads, _REMOTE_THREADS) if episodes.is_remote else threads
        self._threads = max(min(wanted, room // 2 // each), 1)
        self._idle_mappers: list[EpisodeMapper] = []
        self._counts, self._maps = array("I"), array("I")  # These grow in place.
        self._entries: list[StepCacheEntry | None] = []
        self._next_shard = 0  # The first whose maps are not yet in those arrays.
        self._early: dict[int, _Mapped] = {}  # Later shards that are done.
        self._early_bytes = 0
        self._claims, self._abandoned = Claims(), Event()
        self._may_warn = True

    def run(self) -> EpisodeMaps:
        with ThreadPoolExecutor(self._threads, "recfeed-steps") as pool, self._claims:
            try:
                self._collect(pool)
            except LimitError as error:
                # The reader's advice is for loading. While indexing, no batch takes any memory.
                reason = error.reason.removesuffix(" or lower batch_size")
                raise LimitError(reason, error.path, error.record, error.offset) from None
            finally:
                self._abandoned.set()
                pool.shutdown(cancel_futures=True)
                self._idle_mappers.clear()
        sums = np.zeros((2, len(self._counts) // 2 + 1), np.int64)
        np.cumsum(np.frombuffer(self._counts, np.uint32).reshape(-1, 2).T, 1, out=sums[:, 1:])
        return EpisodeMaps(sums[0], sums[1], np.frombuffer(self._maps, np.uint32))

    def _collect(self, pool: ThreadPoolExecutor) -> None:
        """Maps the shards that no other process is mapping, and then waits for the rest."""
        shards = range(len(self._starts))
        self._entries = overlapped(self._entry_of, shards)
        overlapped(self._recall, shards)
        self._early_bytes = sum(len(part) for kept in self._early.values() for part in kept)
        self._append_early()
        claimed: list[int] = []
        self._map_shards(pool, self._unclaimed(shards[self._next_shard :], claimed))
        self._map_shards(pool, self._left_undone(claimed))

    def _unclaimed(self, shards: range, claimed: list[int]) -> Iterator[int]:
        """Claims each only when a thread is ready for it, and notes those that others have."""
        for shard in shards:
            if shard < self._next_shard or shard in self._early:
                continue
            if (entry := self._entries[shard]) and not self._claims.take(entry.path):
                claimed.append(shard)
            elif not self._has_appeared(shard):
                yield shard

    def _left_undone(self, claimed: list[int]) -> Iterator[int]:
        """Waits for all first, since a claim that is held while waiting would not be renewed."""
        entries = {shard: entry for shard in claimed if (entry := self._entries[shard])}
        for entry in entries.values():
            self._claims.wait_for(entry.path, self._abandoned)
        for shard, entry in entries.items():
            self._claims.take(entry.path)
            if not self._has_appeared(shard):
                yield shard

    def _has_appeared(self, shard: int) -> bool:
        """Whether another process has mapped the shard since the pass began."""
        if not ((entry := self._entries[shard]) and self._recall(shard)):
            return False
        self._claims.release(entry.path)
        self._early_bytes += sum(map(len, self._early[shard]))
        self._append_early()
        return True

    def _map_shards(self, pool: ThreadPoolExecutor, shards: Iterable[int]) -> None:
        fresh = self._mapped_runs(pool, shards)
        for shard, first in fresh:
            runs = _runs_until(len(self._starts[shard]) - 1, first, fresh)
            if shard == self._next_shard:
                self._append_shard(shard, runs)
            else:
                self._keep_early(shard, runs)
            self._append_early()

    def _append_shard(self, shard: int, runs: Iterator[_Mapped]) -> None:
        counts_before, maps_before = len(self._counts), len(self._maps)
        for mapped in runs:
            self._append(mapped)
        with memoryview(self._counts) as counts, memoryview(self._maps) as maps:
            self._save(shard, counts[counts_before:], maps[maps_before:])
        self._next_shard += 1

    def _keep_early(self, shard: int, runs: Iterator[_Mapped]) -> None:
        counts, maps = bytearray(), bytearray()
        for mapped in runs:
            counts += mapped[0]
            maps += mapped[1]
            self._early_bytes += sum(map(len, mapped))
            self._require_room()
        self._save(shard, memoryview(counts), memoryview(maps))
        self._early[shard] = counts, maps

    def _append_early(self) -> None:
        while kept := self._early.pop(self._next_shard, None):
            self._early_bytes -= sum(map(len, kept))
            self._append(kept)
            self._next_shard += 1

    def _save(self, shard: int, counts: memoryview, maps: memoryview) -> None:
        if entry := self._entries[shard]:
            entry.save(counts, maps)
            self._claims.release(entry.path)

    def _recall(self, shard: int) -> bool:
        """Whether the shard needs no mapping."""
        if len(self._starts[shard]) == 1:
            self._early[shard] = bytearray(), bytearray()
        elif (entry := self._entries[shard]) and (kept := entry.load(self._native_tracks)):
            self._early[shard] = kept
        return shard in self._early

    def _entry_of(self, shard: int) -> StepCacheEntry | None:
        episodes, starts = self._episodes, self._starts[shard]
        if episodes.options.index_dir is None or len(starts) == 1:
            return None
        asked = [tuple(track.as_mapped()) for track in self._tracks], episodes.options.max_nesting
        return StepCacheEntry(
            episodes.options.index_dir,
            episodes.source,
            shard,
            episodes.locations[shard],
            starts,
            repr(asked).encode(),
        )

    def _append(self, mapped: _Mapped) -> None:
        self._counts.frombytes(mapped[0])
        self._maps.frombytes(mapped[1])
        self._require_room()
        if self._may_warn and len(self._counts) // 2 >= _BAD_BEFORE_WARNING:
            self._may_warn = False
            self._warn_if_all_bad()

    def _require_room(self) -> None:
        # Each count takes 4 bytes now, and 8 more for its running sum at the end of the pass.
        index_bytes = 4 * (3 * len(self._counts) + len(self._maps))
        index_bytes += self._early_bytes
        if index_bytes + self._budget.used > self._budget.limit:
            raise LimitError(
                f"indexing the steps of the first {len(self._counts) // 2} episodes of "
                f"{len(self._episodes)} takes {self._set_aside + index_bytes + self._budget.used} "
                f"bytes, and memory_limit is {self._memory_limit}; raise memory_limit, or put "
                "fewer features in the schema"
            )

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

    def _mapped_runs(
        self, pool: ThreadPoolExecutor, shards: Iterable[int]
    ) -> Iterator[tuple[int, _Mapped]]:
        """In order. Only a few tasks wait at a time, since there may be millions."""
        waiting: deque[tuple[int, Future[list[_Mapped]]]] = deque()

        def oldest() -> Iterator[tuple[int, _Mapped]]:
            shard, future = waiting.popleft()
            return ((shard, mapped) for mapped in future.result())

        for shard in shards:
            runs = _runs_of(self._firsts[shard], self._starts[shard])
            # A compressed or remote file is read forwards, and so by one thread.
            for task in ([run] for run in runs) if self._episodes.random_access else [list(runs)]:
                waiting.append((shard, pool.submit(self._map_runs, task)))
                if len(waiting) > 2 * self._threads:
                    yield from oldest()
        while waiting:
            yield from oldest()

    def _map_runs(self, runs: list[range]) -> list[_Mapped]:
        try:
            mapper = self._idle_mappers.pop()
        except IndexError:
            mapper = EpisodeMapper(self._episodes.source, self._native_tracks, self._budget)
        mapped: list[_Mapped] = []
        for run in runs:
            if not self._abandoned.is_set():
                mapped.append(mapper.map(run.start, len(run)))
                self._claims.renew()
        self._idle_mappers.append(mapper)
        return mapped


def _runs_until(
    episodes: int, first: _Mapped, rest: Iterator[tuple[int, _Mapped]]
) -> Iterator[_Mapped]:
    """The runs of a shard of this many episodes. It does not wait for the next shard's first."""
    yield (mapped := first)
    while episodes := episodes - len(mapped[0]) // _COUNT_BYTES:
        yield (mapped := next(rest)[1])


def _runs_of(first: int, starts: Starts) -> Iterator[range]:
    low, count = 0, len(starts) - 1
    while low < count:
        full = int(np.searchsorted(starts, starts[low] + np.uint64(_RUN_BYTES)))
        high = min(full, low + _RUN_EPISODES, count)
        yield range(first + low, first + high)
        low = high
