"""Tells the cache which bytes of remote files a window needs, so that its requests overlap."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

import numpy as np

from recfeed._datasets.record_files import RecordFiles
from recfeed._loading.windows.extents import Extents, Spans
from recfeed._loading.windows.window_order import Lane
from recfeed._native import Reader

_SMALL_GAP = 4 << 10  # Records this close make one range, so that Python need not visit each.
_INFLATED_AHEAD, _INFLATER_INPUT = 128 << 10, 64 << 10
_MOST_KEPT = 32 << 20  # Leaves the cache room for the next window's requests.

_Range = tuple[str, int, int]


class _Expected(NamedTuple):
    """Part of a compressed file that is fetched for a lane, until `hold` is closed."""

    lane: int
    shard: int
    start: int
    end: int
    hold: ExitStack


class Fetching:
    """The ranges of plain files are exact. Those of compressed files are estimates, since an index
    counts inflated bytes, and so what a lane has not yet read is kept for its next window."""

    def __init__(self, files: RecordFiles, extents: Extents, readers: list[Reader]) -> None:
        self._files, self._extents, self._readers = files, extents, readers
        self._expected: list[_Expected] = []

    @contextmanager
    def of(self, lanes: list[Lane]) -> Iterator[None]:
        """For reading the lanes one after another."""
        exact: list[_Range] = []
        for lane, runs in enumerate(lanes):
            for spans in (each for run in runs for each in self._extents.stored_spans(run)):
                if self._files.shards[spans.shard].compression:
                    self._expect_compressed(lane, spans)
                else:
                    exact += self._plain_ranges(lane, spans)
        with self._files.cache.expect(exact):
            yield
        self._drop_what_is_passed()

    def close(self) -> None:
        while self._expected:
            self._expected.pop().hold.close()

    def _plain_ranges(self, lane: int, spans: Spans) -> Iterator[_Range]:
        shard, _, starts, ends = spans
        held, _ = self._readers[lane].progress_to(shard, int(starts[0]))
        gaps = np.flatnonzero(starts[1:] > ends[:-1] + _SMALL_GAP)
        lows, highs = starts[np.append(0, gaps + 1)].tolist(), ends[np.append(gaps, -1)].tolist()
        url = self._files.locations[shard]
        return ((url, max(low, held), high) for low, high in zip(lows, highs, strict=True))

    def _expect_compressed(self, lane: int, spans: Spans) -> None:
        shard, size = spans.shard, self._files.shards[spans.shard].size
        made, read = self._readers[lane].progress_to(shard, int(spans.starts[0]))
        to_make = int(spans.ends[-1]) - made
        if to_make <= 0:
            return
        ratio = read / made if made else min(size / int(self._extents.stored.starts[shard][-1]), 1)
        least = read + int(to_make * ratio * 0.95)
        most = read + int((to_make + _INFLATED_AHEAD) * ratio * 1.05) + _INFLATER_INPUT
        own = (each.end for each in self._expected if (each.lane, each.shard) == (lane, shard))
        start = max(read, max(own, default=0))
        # The part that may be left over is a request of its own, so that the rest is not kept too.
        for end in (least, most) if most < size else (size,):
            if start < end:
                hold = ExitStack()
                self._expected.append(_Expected(lane, shard, start, end, hold))
                url = self._files.locations[shard]
                hold.enter_context(self._files.cache.expect([(url, start, end)]))
                start = end

    def _drop_what_is_passed(self) -> None:
        kept, room = [], _MOST_KEPT
        for each in self._expected:
            _, read = self._readers[each.lane].progress_to(each.shard, sys.maxsize)
            if 0 < read < each.end and each.end - each.start <= room:
                room -= each.end - each.start
                kept.append(each)
            else:
                each.hold.close()
        self._expected = kept
