"""How the records of an epoch get to a pipeline's workers."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

from recfeed._datasets.record_set import RecordSet
from recfeed._datasets.selection import Selection
from recfeed._loading.order import RankSlice, Segment, global_order
from recfeed._loading.sampling import Sampling
from recfeed._loading.settings import Settings
from recfeed._loading.windows.extents import Extents, access_to, files_of
from recfeed._loading.windows.feed import Room
from recfeed._loading.windows.filling import Filling
from recfeed._loading.windows.mixed_order import MixedOrder
from recfeed._loading.windows.sweep_order import SweepOrder
from recfeed._loading.windows.window_order import WindowOrder
from recfeed._native import CELL_BYTES, Budget, Records, Source, Window

_STREAMED_BYTES, _STREAMED_RECORDS = 1 << 20, 4096  # in a window
_READER_BYTES = 768 << 10  # The inflater's 320 KiB, and the buffer that it fills.
_ROUNDING = 192 << 10
_MOST_READING_THREADS = 8


class Transport(Protocol):
    """Gives the segments of an epoch, with their records in windows if workers cannot read them."""

    def memory_options(self, spare: int, frugal: bool) -> list[tuple[int, int]]:
        """Pairs of windows held at once and the bytes that they take, best first.

        If `frugal`, they take nothing that serves only speed.
        """

    def segments(self, part: RankSlice, room: Room | None) -> Iterator[Segment]:
        """There is a `room` if the option that was chosen has windows."""

    def has_rows(self, count: int) -> bool:
        """Whether an epoch has at least `count` rows, over all ranks."""


def choose_transport(
    selection: Selection, sampling: Sampling, settings: Settings, record_bytes: int, old_order: bool
) -> Transport:
    """`record_bytes` is the size of a typical record. `old_order` is that of state version 1."""
    records, replace = selection.records, settings.policy == "replace"
    if records.random_access:
        return RandomAccess(selection, sampling, settings.shuffle)
    if selection.is_everything and settings.world_size == 1 and not (settings.shuffle or replace):
        return Sequential(records.source, record_bytes)
    extents, positions, window = Extents(records), selection.positions, settings.shuffle_window
    order: WindowOrder
    if settings.shuffle and not old_order:
        order = MixedOrder(extents, positions, access_to(records), window=window, replace=replace)
    else:
        order = SweepOrder(
            extents, positions, shuffle=settings.shuffle, window=window, replace=replace
        )
    return Windowed(records, order, settings.threads)


class RandomAccess:
    """Workers read each record where it lies, so the shuffle is global."""

    def __init__(self, selection: Selection, sampling: Sampling, shuffle: bool) -> None:
        self._positions, self._sampling, self._shuffle = selection.positions, sampling, shuffle

    def memory_options(self, spare: int, frugal: bool) -> list[tuple[int, int]]:
        return [(0, 0)]

    def segments(self, part: RankSlice, room: Room | None) -> Iterator[Segment]:
        if self._sampling.option:  # The draws are in their final order.
            yield global_order(self._sampling.draw(self._positions, part.epoch_key), False, part)
        else:
            yield global_order(self._positions, self._shuffle, part)

    def has_rows(self, count: int) -> bool:
        return count <= len(self._positions)


class Windowed:
    """Reads into windows the records that an order names."""

    def __init__(self, records: RecordSet, order: WindowOrder, threads: int) -> None:
        self._records, self._order = records, order
        # Without a shuffle, the cache's own read-ahead reaches further than one window.
        is_remote = files_of(records).is_remote
        self._fetches = order.shuffle and is_remote and access_to(records) != "streams"
        # The cache fetches ranges in the order of reading, so one thread reads them.
        useful = 1 if self._fetches else _MOST_READING_THREADS
        self._threads = min(threads, useful, order.most_lanes)

    def memory_options(self, spare: int, frugal: bool) -> list[tuple[int, int]]:
        """Outliers have room if it can be spared. They may be damage, so none is demanded."""
        counts, threads = ((1,), 1) if frugal else ((2, 1), self._threads)
        ample, reader = [], self._reader_bytes(outliers=True)
        for windows in counts:
            size = self._least_bytes(windows, outliers=True)
            more_threads = min(max(spare - size, 0) // 2 // reader, threads - 1)
            ample.append((windows, size + more_threads * reader))
        if not (self._order.sizes.outliers or self._order.episode_sizes.outliers):
            return ample
        least = [(windows, self._least_bytes(windows, outliers=False)) for windows in counts]
        return ample + [(windows, max(size, (size + spare) // 2)) for windows, size in least]

    def segments(self, part: RankSlice, room: Room | None) -> Iterator[Segment]:
        assert room
        unneeded = max(room.size - self._least_bytes(room.windows, outliers=True), 0)
        threads = min(1 + unneeded // self._reader_bytes(outliers=True), self._threads)
        filling = Filling(
            self._records, self._order, room.budget, threads=threads, fetch=self._fetches
        )
        return filling.segments(part, room.next_window)

    def has_rows(self, count: int) -> bool:
        return count <= self._order.count

    def _least_bytes(self, windows: int, *, outliers: bool) -> int:
        order = self._order
        sizes = order.sizes if outliers else order.sizes.without_outliers()
        spares = len(order.spares) * (CELL_BYTES + sizes.largest + _ROUNDING)
        window = order.window_bytes(sizes) + _ROUNDING + spares
        parked = (order.planned_lanes - 1) * order.parked_bytes
        if outliers:
            parked += sum(order.held_sizes.outliers[: order.most_lanes - 1])
        return windows * window + parked + self._reader_bytes(outliers=outliers) + order.table_bytes

    def _reader_bytes(self, *, outliers: bool) -> int:
        """What a reader takes while it reads."""
        both = self._order.sizes, self._order.episode_sizes
        return _READER_BYTES + 5 * sum(s.largest if outliers else s.usual for s in both) // 2


@dataclass
class Sequential:
    """Streams all records in file order, which needs no counting pass."""

    source: Source
    record_bytes: int
    _records_seen: int = 0
    _end_seen: bool = False

    def memory_options(self, spare: int, frugal: bool) -> list[tuple[int, int]]:
        window = _STREAMED_BYTES + CELL_BYTES * _STREAMED_RECORDS + _ROUNDING + self.record_bytes
        reader = _READER_BYTES + 5 * self.record_bytes // 2
        # Larger records may be to come, so what can be spared is set aside for them.
        counts = (1,) if frugal else (3, 1)
        return [(windows, max(windows * window + reader, spare // 2)) for windows in counts]

    def segments(self, part: RankSlice, room: Room | None) -> Iterator[Segment]:
        assert room
        records = Records(self.source, budget=room.budget)
        window, end, more = room.next_window(), 0, True
        while more:
            window.start(_STREAMED_RECORDS, _STREAMED_BYTES)
            more = window.stream(records)
            first, end = end, end + len(window)
            self._records_seen = max(self._records_seen, end)
            self._end_seen |= not more
            skipped = max(part.epoch_row(part.start) - first, 0)
            if (rows := len(window) - skipped) > 0:
                yield Segment(range(len(window)), False, rows, skipped, first, window=window)
                window = room.next_window() if more else window

    def has_rows(self, count: int) -> bool:
        # A pass reads ahead of its batches, so the answer is nearly always known.
        if count > self._records_seen and not self._end_seen:
            memory = Budget(sys.maxsize)
            room = Room(1, memory.limit, memory, lambda: Window(memory))
            next(self.segments(RankSlice(origin=count - 1), room), None)
        return count <= self._records_seen
