"""The order of epochs that are not shuffled, and of shuffled ones that resume a version 1 state.

Shards are read forwards. A shuffle takes them in groups of up to eight, and a window holds a run
of records from each shard of a group. Saved states depend on every constant here.
"""

from bisect import bisect_left
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from recfeed._datasets.indexing import Starts, largest_record
from recfeed._datasets.record_set import Positions
from recfeed._loading.windows.extents import Extents, SizeSummary
from recfeed._loading.windows.window_order import SPARES, Lane, WindowOrder
from recfeed._native import CELL_BYTES, permutation

_MOST_SHARDS_IN_A_WINDOW = 8
_LEAST_RECORDS_IN_A_RUN = 8
_LEAST_EPISODES_IN_A_RUN = 2  # So that the readers together take about as much as the window.
_UNSHUFFLED_WINDOW = 4 << 20


class _Run(NamedTuple):
    """Records that are read in one sweep forwards."""

    positions: Positions
    ends: Starts  # prefix sums of their sizes, from any origin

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


class SweepOrder(WindowOrder):
    """Has a lane for each shard of a group."""

    def __init__(
        self, extents: Extents, positions: Positions, *, shuffle: bool, window: int, replace: bool
    ) -> None:
        super().__init__(extents, positions, shuffle)
        if self._as_listed:
            sizes = np.concatenate([np.diff(starts) for starts in extents.starts])
            listed = np.asarray(positions)
            self._runs = [_Run(listed, _prefix_sums(sizes[listed - extents.firsts[0]]))]
        else:
            self._runs = [_run_of(extents, own) for own in self._shards()]
        mixes = shuffle or replace or self._as_listed
        self._window = window if mixes else min(window, _UNSHUFFLED_WINDOW)
        largest = CELL_BYTES + max(map(largest_record, extents.starts))
        least_run = max(
            _LEAST_RECORDS_IN_A_RUN * largest, _LEAST_EPISODES_IN_A_RUN * self.episode_sizes.largest
        )
        runs = min(self._window // least_run, _MOST_SHARDS_IN_A_WINDOW, len(self._runs))
        self.planned_lanes = self.most_lanes = max(runs, 1) if shuffle else 1
        if replace and self._window >= 2 * SPARES * largest:
            self._choose_spares(run.positions for run in self._runs)

    def window_bytes(self, sizes: SizeSummary) -> int:
        """A window can pass its size by one record in each run."""
        most = self._window + self.most_lanes * (CELL_BYTES + sizes.largest)
        return min(most, sizes.total + CELL_BYTES * self.count)

    def _cut(self, epoch_key: int, share: range, start: int) -> Iterator[tuple[int, list[Lane]]]:
        runs, first = list(self._runs_in(share, epoch_key)), 0
        groups = -(-len(runs) // self.most_lanes)
        for group in (runs[i::groups] for i in range(groups)):
            pieces = -(-sum(run.memory_bytes() for run in group) // self._window)
            pieces = min(pieces, sum(len(run.positions) for run in group) * len(group))
            for parts in zip(*(run.split(pieces) for run in group), strict=True):
                yield first, [[part.positions] for part in parts]
                first += sum(len(part.positions) for part in parts)

    def _runs_in(self, share: range, epoch_key: int) -> Iterator[_Run]:
        count, end = len(self._runs), 0
        for i in permutation(count, epoch_key) if self.shuffle else range(count):
            first, end = end, end + len(self._runs[i].positions)
            low, high = max(share.start, first), min(share.stop, end)
            if low < high:
                yield self._runs[i].part(low - first, high - first)


def _run_of(extents: Extents, own: Positions) -> _Run:
    shard = int(extents.firsts.searchsorted(own[0], "right")) - 1
    first, starts = int(extents.firsts[shard]), extents.starts[shard]
    if isinstance(own, range):
        return _Run(own, starts[own.start - first : own.stop - first + 1])
    return _Run(own, _prefix_sums(starts[own - first + 1] - starts[own - first]))


def _prefix_sums(sizes: Starts) -> Starts:
    return np.concatenate([np.zeros(1, np.uint64), np.cumsum(sizes)])
