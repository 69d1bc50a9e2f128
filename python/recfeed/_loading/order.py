"""Which records an epoch holds, and in what order. Nothing here reads a record.

Plain local files are one segment, under one permutation. Compressed and remote files are read
forwards into windows, and shuffled within each. So that a window mixes classes even where the
files do not, it takes a run of records from each of several shards.

Saved states depend on every constant here.
"""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from recfeed._datasets.indexing import Starts, largest_record
from recfeed._datasets.record_set import Positions
from recfeed._native import CELL_BYTES, Window, permutation

_MOST_SHARDS_IN_A_WINDOW = 8
_LEAST_RECORDS_IN_A_RUN = 8
_LEAST_READS_IN_A_RUN = 2  # So that the readers together take about as much as the window.
_SPARES = 4  # records
_UNSHUFFLED_WINDOW = 4 << 20


class Segment(NamedTuple):
    """Rows drawn from one population, as `rf_segment` in csrc/pipeline/order.h holds them."""

    members: Positions  # positions, or with a window its cells
    shuffle: bool
    rows: int
    first_slot: int
    first_draw: int = 0
    stride: int = 1
    spares: int = 0
    window: Window | None = None


@dataclass(frozen=True)
class RankSlice:
    """One rank's part of what is left of an epoch.

    The epoch's rows are numbered over all ranks, and dealt out round-robin from `origin`. A number
    past the end pads a short rank with a repeat.
    """

    epoch_key: int = 0
    origin: int = 0  # rows of the epoch that had been delivered when the pass began
    rank: int = 0
    world_size: int = 1
    whole_batches_of: int | None = None  # With drop_last, ranks are trimmed and not padded.
    start: int = 0  # rows that the pass has delivered on this rank

    def epoch_row(self, row: int) -> int:
        return self.origin + row * self.world_size + self.rank

    def stop(self, count: int) -> int:
        """This rank's rows in the whole pass, if the epoch has `count`."""
        left = max(count - self.origin, 0)
        if batch_size := self.whole_batches_of:
            return left // (self.world_size * batch_size) * batch_size
        return -(-left // self.world_size)


def global_order(positions: Positions, shuffle: bool, part: RankSlice) -> Segment:
    rows = max(part.stop(len(positions)) - part.start, 0)
    return Segment(positions, shuffle, rows, part.epoch_row(part.start), stride=part.world_size)


class _Run(NamedTuple):
    """Records that are read in one sweep forwards."""

    positions: Positions
    ends: Starts  # prefix sums of their sizes, from any origin

    @property
    def payload_bytes(self) -> int:
        return int(self.ends[-1]) - int(self.ends[0])

    def memory_bytes(self, count: int | None = None) -> int:
        """What the first `count` records, or all, take in a window."""
        count = len(self.positions) if count is None else count
        return int(self.ends[count]) - int(self.ends[0]) + CELL_BYTES * count

    def part(self, low: int, high: int) -> "_Run":
        return _Run(self.positions[low:high], self.ends[low : high + 1])

    def split(self, pieces: int) -> Iterator["_Run"]:
        """Into runs that take about the same memory."""
        total, counts = self.memory_bytes(), range(len(self.positions) + 1)
        marks = (total * i // pieces for i in range(pieces + 1))
        cuts = [bisect_left(counts, mark, key=self.memory_bytes) for mark in marks]
        return (self.part(low, high) for low, high in pairwise(cuts))


class WindowContents(NamedTuple):
    """The records to read into a window, and the rows that are then drawn from it."""

    runs: list[NDArray[np.int64]]  # each of ascending positions
    spares: NDArray[np.int64]  # further records, which serve only to replace bad ones
    payload_bytes: int
    segment: Segment


class WindowOrder:
    """The order of records that are read forwards.

    Attributes:
        runs_at_once: The most runs in a window.
        largest_record: In bytes, with its cell.
        largest_read: The most bytes that a reader has to hold at once.
        window_bytes: The most that a window's records take, without the spares.
        spares: The positions that join a window with few records.
    """

    def __init__(
        self,
        shards: Sequence[tuple[int, Starts]],
        positions: Positions,
        *,
        shuffle: bool,
        shuffle_window: int,
        replace: bool,
        held_by_reader: int = 0,
    ) -> None:
        """`shards` has each one's first position and offsets. Records that are cut from larger
        ones give the size of the largest of those as `held_by_reader`."""
        self.count, self._shuffle = len(positions), shuffle
        ascending = isinstance(positions, range) or bool((positions[1:] >= positions[:-1]).all())
        self._as_listed = not (shuffle or ascending)
        if self._as_listed:
            sizes = np.concatenate([np.diff(starts) for _, starts in shards])
            listed = np.asarray(positions)
            self._runs = [_Run(listed, _prefix_sums(sizes[listed - shards[0][0]]))]
        else:
            self._runs = list(_shard_runs(shards, positions if ascending else np.sort(positions)))
        mixes = shuffle or replace or self._as_listed
        self._window = shuffle_window if mixes else min(shuffle_window, _UNSHUFFLED_WINDOW)
        self.largest_record = largest = CELL_BYTES + max(largest_record(s) for _, s in shards)
        self.largest_read = largest + held_by_reader
        least_run = max(_LEAST_RECORDS_IN_A_RUN * largest, _LEAST_READS_IN_A_RUN * held_by_reader)
        runs_that_fit = self._window // least_run
        runs = min(runs_that_fit, _MOST_SHARDS_IN_A_WINDOW, len(self._runs))
        self.runs_at_once = max(runs, 1) if shuffle else 1
        # A window can pass its size by one record in each run.
        total = sum(run.memory_bytes() for run in self._runs)
        self.window_bytes = min(self._window + self.runs_at_once * largest, total)
        # A rank's share can clip a shard to so few records that a bad one has no substitute.
        self.spares = np.zeros(0, np.int64)
        if replace and self._window >= 2 * _SPARES * largest:
            heads = {int(at) for run in self._runs[:_SPARES] for at in run.positions[:_SPARES]}
            self.spares = np.array(sorted(heads)[:_SPARES], np.int64)

    def windows(self, part: RankSlice) -> Iterator[WindowContents]:
        share = self._share(part)
        earlier = part.origin // part.world_size
        wanted = range(earlier + part.start, earlier + part.stop(self.count))
        end = 0
        for runs in self._all_windows(part.epoch_key, share) if wanted else ():
            first, end = end, end + sum(len(run.positions) for run in runs)
            # The last window also gives the row that pads a short rank.
            start = max(wanted.start, first)
            stop = wanted.stop if end == len(share) else min(wanted.stop, end)
            if start >= stop or first == end:
                continue
            spares = self.spares if end - first < _SPARES else self.spares[:0]
            cells: Positions = range(end - first)
            positions = [np.asarray(run.positions, np.int64) for run in runs]
            if self._as_listed:
                positions[0], cells = np.unique(positions[0], return_inverse=True)
            segment = Segment(
                cells,
                self._shuffle,
                rows=stop - start,
                first_slot=start - first,
                first_draw=share.start + first,
                spares=len(spares),
            )
            yield WindowContents(positions, spares, sum(r.payload_bytes for r in runs), segment)

    def _share(self, part: RankSlice) -> range:
        """A rank takes consecutive records of the shuffled shards, and so inflates only those."""
        size, longer = divmod(self.count, part.world_size)
        start = size * part.rank + min(part.rank, longer)
        stop = start + (size + 1 if part.rank < longer else size)
        if start == stop:
            return range(1)  # A rank with no records needs one to pad with.
        return range(start, stop)

    def _all_windows(self, epoch_key: int, share: range) -> Iterator[tuple[_Run, ...]]:
        count = len(self._runs)
        runs, end = [], 0
        for i in permutation(count, epoch_key) if self._shuffle else range(count):
            first, end = end, end + len(self._runs[i].positions)
            low, high = max(share.start, first), min(share.stop, end)
            if low < high:
                runs.append(self._runs[i].part(low - first, high - first))
        groups = -(-len(runs) // self.runs_at_once)
        for group in (runs[i::groups] for i in range(groups)):
            pieces = -(-sum(run.memory_bytes() for run in group) // self._window)
            pieces = min(pieces, sum(len(run.positions) for run in group) * len(group))
            yield from zip(*(run.split(pieces) for run in group), strict=True)


def _shard_runs(shards: Sequence[tuple[int, Starts]], ascending: Positions) -> Iterator[_Run]:
    for first, starts in shards:
        low, high = bisect_left(ascending, first), bisect_left(ascending, first + len(starts) - 1)
        if low == high:
            continue
        if isinstance(own := ascending[low:high], range):
            yield _Run(own, starts[own.start - first : own.stop - first + 1])
        else:
            yield _Run(own, _prefix_sums(starts[own - first + 1] - starts[own - first]))


def _prefix_sums(sizes: Starts) -> Starts:
    return np.concatenate([np.zeros(1, np.uint64), np.cumsum(sizes)])
