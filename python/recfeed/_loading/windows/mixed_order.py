"""The shuffle of compressed and remote records, which state version 2 stands for.

The records are cut into pieces: small blocks if a file can be read from anywhere, and otherwise
whole shards. Each epoch permutes the pieces, and a rank deals its share of them out to lanes. A
window takes the same fraction of every lane. So it holds many small pieces whole, or a run from
each of many large ones.

Windows are cut by counting records. Any window can thus be found without those before it, and one
large record moves no cut. Saved states depend on every constant here.
"""

from collections.abc import Iterator, Sequence
from itertools import accumulate, chain

import numpy as np
from numpy.typing import NDArray

from recfeed._datasets.record_set import Positions
from recfeed._loading.windows.extents import Access, Extents, SizeSummary, places_in
from recfeed._loading.windows.window_order import SPARES, Lane, WindowOrder
from recfeed._native import CELL_BYTES, permute

_BLOCKS_IN_A_WINDOW = 128  # 512 KiB each by default. Smaller ones would cost too many requests.
_LEAST_BLOCK, _LEAST_BLOCKS_IN_A_WINDOW = 64 << 10, 8
_PLANNED_LANES = 8
_LEAST_RECORDS_IN_A_LANE = 8
_LEAST_EPISODES_IN_A_LANE = 2  # So that the readers together take about as much as the window.
_EIGHTHS_FILLED = 7  # on average, so that few windows are too full and have to be halved
_BYTES_FOR_A_PIECE = 48  # in the arrays of an epoch


class _Lanes:
    """Pieces that are dealt out in turn. A piece is a range of the ascending positions."""

    def __init__(self, lows: NDArray[np.int64], counts: NDArray[np.int64], lanes: int) -> None:
        self._lows = [lows[lane::lanes] for lane in range(lanes)]
        self._firsts = [np.append(0, counts[lane::lanes].cumsum()) for lane in range(lanes)]
        self._sums = list(accumulate((int(firsts[-1]) for firsts in self._firsts), initial=0))

    def between(self, start: int, stop: int) -> Iterator[list[slice]]:
        """For each lane, the parts of its pieces that make up these rows."""
        taken = _apportion(start, self._sums), _apportion(stop, self._sums)
        for lows, firsts, low, high in zip(self._lows, self._firsts, *taken, strict=True):
            pieces = range(firsts.searchsorted(low, "right") - 1, firsts.searchsorted(high))
            parts = []
            for i in pieces if low < high else ():
                first, shift = int(firsts[i]), int(lows[i] - firsts[i])
                parts.append(slice(shift + max(low, first), shift + min(high, int(firsts[i + 1]))))
            yield parts


def _apportion(rows: int, sums: Sequence[int]) -> list[int]:
    """Shares out `rows` in proportion to the lengths whose prefix sums are `sums`.

    No share shrinks as `rows` grows, which rounding each by itself would not ensure.
    """
    if len(sums) == 2:
        return [rows]
    half = len(sums) // 2
    left = rows * (sums[half] - sums[0]) // (sums[-1] - sums[0])
    return _apportion(left, sums[: half + 1]) + _apportion(rows - left, sums[half:])


class MixedOrder(WindowOrder):
    """Has as many lanes as it has room for, where more lanes give a window more pieces."""

    def __init__(
        self, extents: Extents, positions: Positions, access: Access, *, window: int, replace: bool
    ) -> None:
        super().__init__(extents, positions, shuffle=True)
        self._window, self._access = window, access
        block = max(
            window // _BLOCKS_IN_A_WINDOW, min(_LEAST_BLOCK, window // _LEAST_BLOCKS_IN_A_WINDOW)
        )
        self._block_rows = max(block // self.sizes.mean, 1)
        pieces = len(self._shard_bounds) - 1
        if access == "blocks":
            pieces += self.count // self._block_rows + 1
        self.table_bytes += _BYTES_FOR_A_PIECE * pieces

        usual = CELL_BYTES + self.sizes.usual
        least_lane = max(
            _LEAST_RECORDS_IN_A_LANE * usual, _LEAST_EPISODES_IN_A_LANE * self.episode_sizes.usual
        )
        self.planned_lanes = max(min(window // least_lane, _PLANNED_LANES, pieces), 1)
        # Up to half of the window goes to further readers.
        further = 0 if access == "streams" else window // 2 // self.parked_bytes
        self.most_lanes = max(min(self.planned_lanes + further, pieces), 1)
        if access == "blocks" and extents.steps is None:  # No block lasts beyond a window.
            self.planned_lanes = self.most_lanes = 1
        if replace and window >= 2 * SPARES * usual:
            self._choose_spares(self._shards())

    def window_bytes(self, sizes: SizeSummary) -> int:
        """A window can pass its size by its largest record."""
        return min(self._window + CELL_BYTES + sizes.largest, sizes.total + CELL_BYTES * self.count)

    def _cut(self, epoch_key: int, share: range, start: int) -> Iterator[tuple[int, list[Lane]]]:
        lows, counts = self._pieces_in(share, epoch_key)
        rows, share_bytes = len(share), len(share) * self.sizes.mean
        # A piece that is smaller than a parked reader is better held whole.
        is_lasting = share_bytes > max(self._window, len(lows) * self.parked_bytes)
        count = min(self.most_lanes if is_lasting else self.planned_lanes, len(lows))
        lanes = _Lanes(lows, counts, count)
        room = self._window - max(count - self.planned_lanes, 0) * self.parked_bytes
        windows = 1
        if share_bytes > room:
            windows = min(-(-8 * share_bytes // (_EIGHTHS_FILLED * room)), rows)
        for n in range(start * windows // rows, windows):
            yield from self._fitted(lanes, rows * n // windows, rows * (n + 1) // windows, room)

    def _fitted(
        self, lanes: _Lanes, start: int, stop: int, room: int
    ) -> Iterator[tuple[int, list[Lane]]]:
        """These rows as one window, or as several where their records are larger than most."""
        runs = [[self._ascending[part] for part in parts] for parts in lanes.between(start, stop)]
        total = largest = 0
        for spans in chain.from_iterable(map(self.extents.spans, chain.from_iterable(runs))):
            sizes = spans.sizes
            total, largest = total + int(sizes.sum()), max(largest, int(sizes.max()))
        if total - largest + CELL_BYTES * (stop - start - 1) > room:
            yield from self._fitted(lanes, start, (start + stop) // 2, room)
            yield from self._fitted(lanes, (start + stop) // 2, stop, room)
            return
        if self._access == "blocks" and self.extents.steps is None:
            runs[0].sort(key=lambda run: run[0])  # Blocks that adjoin then share a request.
        yield start, runs

    def _pieces_in(
        self, share: range, epoch_key: int
    ) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """The first member and the length of each, in the epoch's order."""
        bounds = self._block_bounds(epoch_key) if self._access == "blocks" else self._shard_bounds
        order = np.empty(len(bounds) - 1, np.int64)
        permute(order, epoch_key)
        ends = np.diff(bounds)[order].cumsum()
        own = slice(ends.searchsorted(share.start, "right"), ends.searchsorted(share.stop) + 1)
        lows, highs = bounds[order[own]], bounds[order[own] + 1]
        lows[0] = highs[0] - (ends[own][0] - share.start)
        highs[-1] -= ends[own][-1] - share.stop
        return lows, highs - lows

    def _block_bounds(self, epoch_key: int) -> NDArray[np.int64]:
        """They move with the epoch, so that neighbours are not always in one window."""
        members = self._ascending
        cuts = np.arange(epoch_key % self._block_rows, self.count, self._block_rows)
        if self.extents.steps is not None:  # An episode is fetched whole, so no cut divides one.
            at = cuts + members.start if isinstance(members, range) else members[cuts]
            cuts = places_in(members, at - self.extents.steps.places_of(at)[1])
        return np.union1d(cuts, self._shard_bounds)
