"""How the records of an epoch get to a pipeline's workers."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate, cycle
from typing import Protocol

from recfeed._datasets.selection import Selection
from recfeed._loading.order import RankSlice, Segment, WindowContents, WindowOrder, global_order
from recfeed._loading.sampling import Sampling
from recfeed._loading.settings import Settings
from recfeed._native import CELL_BYTES, Budget, Reader, Records, Source, Window

_STREAMED_BYTES, _STREAMED_RECORDS = 1 << 20, 4096  # in a window
_GATHER_STEP = 2 << 20  # Between steps, the reading thread can see that it is no longer wanted.
_READER_BYTES = 768 << 10  # The inflater's 320 KiB, and the buffer that it fills.
_ROUNDING = 192 << 10


class Transport(Protocol):
    """Gives the segments of an epoch, with their records in windows if workers cannot read them."""

    def memory_options(self, spare: int) -> list[tuple[int, int]]:
        """Pairs of windows held at once and the bytes that they take, best first."""

    def segments(self, part: RankSlice, windows: int, memory: Budget) -> Iterator[Segment]:
        """A segment may reuse the window of the one that came `windows` segments before it."""

    def has_rows(self, count: int) -> bool:
        """Whether an epoch has at least `count` rows, over all ranks."""


def choose_transport(
    selection: Selection, sampling: Sampling, settings: Settings, record_bytes: int
) -> Transport:
    """`record_bytes` is the size of a typical record."""
    records, replace = selection.records, settings.policy == "replace"
    if records.random_access:
        return RandomAccess(selection, sampling, settings.shuffle)
    if selection.is_everything and settings.world_size == 1 and not (settings.shuffle or replace):
        return Sequential(records.source, record_bytes)
    order = WindowOrder(
        records.shard_layout(),
        selection.positions,
        shuffle=settings.shuffle,
        shuffle_window=settings.shuffle_window,
        replace=replace,
        held_by_reader=records.largest_parent,
    )
    return Windowed(records.source, order)


class RandomAccess:
    """Workers read each record where it lies, so the shuffle is global."""

    def __init__(self, selection: Selection, sampling: Sampling, shuffle: bool) -> None:
        self._positions, self._sampling, self._shuffle = selection.positions, sampling, shuffle

    def memory_options(self, spare: int) -> list[tuple[int, int]]:
        return [(0, 0)]

    def segments(self, part: RankSlice, windows: int, memory: Budget) -> Iterator[Segment]:
        if self._sampling.option:  # The draws are in their final order.
            yield global_order(self._sampling.draw(self._positions, part.epoch_key), False, part)
        else:
            yield global_order(self._positions, self._shuffle, part)

    def has_rows(self, count: int) -> bool:
        return count <= len(self._positions)


@dataclass(frozen=True)
class Windowed:
    """Reads into windows the records that an order names."""

    source: Source
    order: WindowOrder

    def memory_options(self, spare: int) -> list[tuple[int, int]]:
        order, largest = self.order, self.order.largest_record
        window = order.window_bytes + _ROUNDING + len(order.spares) * (largest + _ROUNDING)
        readers = order.runs_at_once * (_READER_BYTES + 5 * order.largest_read // 2)
        return [(windows, windows * window + readers) for windows in (2, 1)]

    def segments(self, part: RankSlice, windows: int, memory: Budget) -> Iterator[Segment]:
        readers = [Reader(self.source, memory) for _ in range(self.order.runs_at_once)]
        ring = cycle([Window(memory) for _ in range(windows)])
        for contents, window in zip(self.order.windows(part), ring, strict=False):
            _fill(window, contents, readers)
            yield contents.segment._replace(window=window)

    def has_rows(self, count: int) -> bool:
        return count <= self.order.count


def _fill(window: Window, contents: WindowContents, readers: list[Reader]) -> None:
    """Lays the runs end to end. They are read round-robin, so that remote ones arrive together."""
    runs, spares, payload_bytes, segment = contents
    window.start(len(segment.members) + len(spares), payload_bytes)
    firsts = list(accumulate(map(len, runs), initial=0))
    rounds = payload_bytes // len(runs) // _GATHER_STEP + 1
    for turn in range(rounds):
        for reader, run, first in zip(readers, runs, firsts, strict=False):
            low, high = len(run) * turn // rounds, len(run) * (turn + 1) // rounds
            if low < high:
                window.gather(first + low, reader, run[low:high])
    if len(spares):
        window.gather(len(window), readers[0], spares)


@dataclass
class Sequential:
    """Streams all records in file order, which needs no counting pass."""

    source: Source
    record_bytes: int
    _records_seen: int = 0
    _end_seen: bool = False

    def memory_options(self, spare: int) -> list[tuple[int, int]]:
        window = _STREAMED_BYTES + CELL_BYTES * _STREAMED_RECORDS + _ROUNDING + self.record_bytes
        reader = _READER_BYTES + 5 * self.record_bytes // 2
        # Larger records may be to come, so what can be spared is set aside for them.
        return [(windows, max(windows * window + reader, spare // 2)) for windows in (3, 1)]

    def segments(self, part: RankSlice, windows: int, memory: Budget) -> Iterator[Segment]:
        records = Records(self.source, budget=memory)
        ring = cycle([Window(memory) for _ in range(windows)])
        window, end, more = next(ring), 0, True
        while more:
            window.start(_STREAMED_RECORDS, _STREAMED_BYTES)
            more = window.stream(records)
            first, end = end, end + len(window)
            self._records_seen = max(self._records_seen, end)
            self._end_seen |= not more
            skipped = max(part.epoch_row(part.start) - first, 0)
            if (rows := len(window) - skipped) > 0:
                yield Segment(range(len(window)), False, rows, skipped, first, window=window)
                window = next(ring)

    def has_rows(self, count: int) -> bool:
        # A pass reads ahead of its batches, so the answer is nearly always known.
        if count > self._records_seen and not self._end_seen:
            next(self.segments(RankSlice(origin=count - 1), 1, Budget(sys.maxsize)), None)
        return count <= self._records_seen
