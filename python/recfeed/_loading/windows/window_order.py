"""What the orders of windows share: a rank's share of the records, and the rows of a window.

Saved states depend on every constant here.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from itertools import chain, islice, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from recfeed._datasets.record_set import Positions
from recfeed._loading.order import RankSlice, Segment
from recfeed._loading.windows.extents import Extents, SizeSummary, as_array, places_in

SPARES = 4  # records
PARKED_READER_BYTES = 512 << 10  # The inflater's 320 KiB, and what it has inflated ahead.
_BYTES_FOR_A_SHARD = 400  # in the tables of an order
_UNCOUNTED_SHARDS = 256  # The tables for this many take less than a worker's stack.

# Runs of ascending positions, which one reader takes in turn. It goes on from there in the next
# window, so a compressed shard is inflated once however many windows it lasts.
Lane = list[Positions]


class WindowContents(NamedTuple):
    """The records to read into a window, and the rows that are then drawn from it."""

    lanes: list[Lane]
    spares: NDArray[np.int64]  # further records, which serve only to replace bad ones
    segment: Segment


class WindowOrder(ABC):
    """Cuts an epoch into windows. Nothing here reads a record.

    Attributes:
        sizes: Of the records to load.
        episode_sizes: Of the episodes, if the records are steps.
        planned_lanes: The most lanes whose readers need memory beside the window.
        most_lanes: The most lanes in all. The others have their memory out of the window.
        rereads: Whether a lane's next record may be in the one that its reader read last.
        spares: The positions that join a window with few records.
        table_bytes: What the order itself takes.
    """

    planned_lanes: int
    most_lanes: int

    def __init__(self, extents: Extents, positions: Positions, shuffle: bool) -> None:
        self.extents, self.count, self.shuffle = extents, len(positions), shuffle
        ascending = isinstance(positions, range) or bool((positions[1:] >= positions[:-1]).all())
        self._ascending = members = positions if ascending else np.sort(positions)
        self._as_listed = not (shuffle or ascending)
        self.sizes, self.episode_sizes = extents.summary(members), SizeSummary()
        if extents.steps is not None:
            self.episode_sizes = extents.stored.summary(extents.stored.positions)
        repeats = not isinstance(members, range) and bool((members[1:] == members[:-1]).any())
        self.rereads = repeats or self._as_listed or extents.steps is not None
        self._shard_bounds = np.unique(places_in(members, extents.firsts))
        self.spares = np.zeros(0, np.int64)
        self.table_bytes = _BYTES_FOR_A_SHARD * max(len(extents.starts) - _UNCOUNTED_SHARDS, 0)

    @property
    def held_sizes(self) -> SizeSummary:
        """Of what a reader may have to hold from one window to the next."""
        if self.extents.steps is not None:
            return self.episode_sizes
        return self.sizes if self.rereads else SizeSummary()

    @property
    def parked_bytes(self) -> int:
        """What a reader takes between windows, unless it holds an outlier."""
        return PARKED_READER_BYTES + self.held_sizes.usual

    def windows(self, part: RankSlice) -> Iterator[WindowContents]:
        share = self._share(part)
        earlier = part.origin // part.world_size
        wanted = range(earlier + part.start, earlier + part.stop(self.count))
        cut = self._cut(part.epoch_key, share, min(wanted.start, len(share) - 1)) if wanted else ()
        for first, lanes in cut:
            end = first + sum(map(len, chain.from_iterable(lanes)))
            # The last window also gives the row that pads a short rank.
            start = max(wanted.start, first)
            stop = wanted.stop if end == len(share) else min(wanted.stop, end)
            if start >= stop or first == end:
                continue
            spares = self.spares if end - first < SPARES else self.spares[:0]
            cells: Positions = range(end - first)
            if self._as_listed:
                lanes[0][0], cells = np.unique(as_array(lanes[0][0]), return_inverse=True)
            segment = Segment(
                cells,
                self.shuffle,
                rows=stop - start,
                first_slot=start - first,
                first_draw=share.start + first,
                spares=len(spares),
            )
            yield WindowContents(lanes, spares, segment)

    @abstractmethod
    def window_bytes(self, sizes: SizeSummary) -> int:
        """The most that a window takes without its spares, if the records are of these sizes."""

    @abstractmethod
    def _cut(self, epoch_key: int, share: range, start: int) -> Iterator[tuple[int, list[Lane]]]:
        """The share's windows, each with its first row. Those before `start` may be left out."""

    def _share(self, part: RankSlice) -> range:
        """A rank takes consecutive records of the shuffled pieces, and so reads only those."""
        size, longer = divmod(self.count, part.world_size)
        start = size * part.rank + min(part.rank, longer)
        stop = start + (size + 1 if part.rank < longer else size)
        if start == stop:
            return range(1)  # A rank with no records needs one to pad with.
        return range(start, stop)

    def _shards(self) -> Iterator[Positions]:
        return (self._ascending[low:high] for low, high in pairwise(self._shard_bounds))

    def _choose_spares(self, runs: Iterator[Positions]) -> None:
        """A rank's share can clip a shard to so few records that a bad one has no substitute."""
        heads = {int(at) for run in islice(runs, SPARES) for at in run[:SPARES]}
        self.spares = np.array(sorted(heads)[:SPARES], np.int64)
