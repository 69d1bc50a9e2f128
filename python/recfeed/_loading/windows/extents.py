"""Where records lie in their shards, and how large they are."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from recfeed._datasets.indexing import Starts
from recfeed._datasets.record_files import RecordFiles
from recfeed._datasets.record_set import Positions, RecordSet
from recfeed._datasets.step_set import StepSet
from recfeed._native import CELL_BYTES

# What a shuffle can take its pieces to be. "blocks" can be read from anywhere in a file, and
# "shards" only from their start. "streams" are shards that each hold a connection open meanwhile.
Access = Literal["blocks", "shards", "streams"]

_RECORDS_AT_ONCE = 1 << 16  # So as not to hold a second array the size of the index.
_MOST_OUTLIERS = 8  # Saved states depend on it.


class Spans(NamedTuple):
    """Records of one shard, and the offsets at which each starts and ends."""

    shard: int
    positions: Positions
    starts: Starts
    ends: Starts

    @property
    def sizes(self) -> Starts:
        return self.ends - self.starts


class SizeSummary(NamedTuple):
    """The sizes of some records, with a few that are far larger than the rest set apart.

    The index cannot tell such an outlier from a stretch of damage, which takes no memory.
    """

    usual_count: int = 0
    usual_total: int = 0
    usual: int = 0  # the largest record that is no outlier
    outliers: tuple[int, ...] = ()  # largest first

    @property
    def largest(self) -> int:
        return self.outliers[0] if self.outliers else self.usual

    @property
    def total(self) -> int:
        return self.usual_total + sum(self.outliers)

    @property
    def mean(self) -> int:
        """What a usual record takes in a window, with its cell."""
        return CELL_BYTES + -(-self.usual_total // max(self.usual_count, 1))

    def without_outliers(self) -> Self:
        return self._replace(outliers=())


def files_of(records: RecordSet) -> RecordFiles:
    files = records.episodes if isinstance(records, StepSet) else records
    assert isinstance(files, RecordFiles)
    return files


def access_to(records: RecordSet) -> Access:
    files = files_of(records)
    _ = files.source  # An unpickled set learns of its servers as it opens its files.
    if not all(file.has_ranges for file in map(files.cache.file_at, files.locations) if file):
        return "streams"
    return "shards" if files.compression else "blocks"


class Extents:
    """The index of a record set. A step has no place in a file, so only its size means anything.

    Attributes:
        firsts: Each shard's first position, and then the position after the last record.
        starts: For each shard, where its records start, and then where the last ends.
        steps: The set, if its records are cut from episodes.
        stored: The extents of what the files hold: those episodes, or else these records.
    """

    def __init__(self, records: RecordSet) -> None:
        layout = records.shard_layout()
        self.starts = [starts for _, starts in layout]
        self.firsts = np.cumsum([layout[0][0], *(len(starts) - 1 for starts in self.starts)])
        self.steps = records if isinstance(records, StepSet) else None
        self._episodes = None if self.steps is None else Extents(self.steps.episodes)

    @property
    def stored(self) -> "Extents":
        return self._episodes or self

    @property
    def positions(self) -> range:
        return range(self.firsts[0], self.firsts[-1])

    def spans(self, ascending: Positions) -> Iterator[Spans]:
        for at in range(0, len(ascending), _RECORDS_AT_ONCE):
            part = ascending[at : at + _RECORDS_AT_ONCE]
            first, last = (self.firsts.searchsorted([part[0], part[-1]], "right") - 1).tolist()
            cuts = places_in(part, self.firsts[first : last + 2]).tolist()
            for shard, (low, high) in enumerate(pairwise(cuts), first):
                if low < high:
                    yield self._spans_in(shard, part[low:high])

    def stored_spans(self, ascending: Positions) -> Iterator[Spans]:
        """What has to be read for these records."""
        if self.steps is None:
            return self.spans(ascending)
        return self.stored.spans(np.unique(self.steps.places_of(as_array(ascending))[0]))

    def summary(self, ascending: Positions) -> SizeSummary:
        total, top = 0, list[int]()
        for spans in self.spans(ascending):
            sizes = spans.sizes
            total += int(sizes.sum())
            if len(top) > _MOST_OUTLIERS:
                sizes = sizes[sizes > top[-1]]
            top += np.sort(sizes)[-_MOST_OUTLIERS - 1 :].tolist()
            top = sorted(top, reverse=True)[: _MOST_OUTLIERS + 1]
        if not top:
            return SizeSummary()
        ordinary = top[min(_MOST_OUTLIERS, len(ascending) // 2)]
        outliers = tuple(size for size in top if size > 2 * ordinary)
        count = len(ascending) - len(outliers)
        return SizeSummary(count, total - sum(outliers), top[len(outliers)], outliers)

    def _spans_in(self, shard: int, positions: Positions) -> Spans:
        starts, first = self.starts[shard], int(self.firsts[shard])
        if isinstance(positions, range):
            own = starts[positions.start - first : positions.stop - first + 1]
            return Spans(shard, positions, own[:-1], own[1:])
        numbers = positions - first
        return Spans(shard, positions, starts[numbers], starts[1:][numbers])


def places_in(ascending: Positions, positions: NDArray[np.int64]) -> NDArray[np.int64]:
    """For each of `positions`, how many of `ascending` are below it."""
    if isinstance(ascending, range):
        return np.minimum(np.maximum(positions - ascending.start, 0), len(ascending))
    return ascending.searchsorted(positions)


def as_array(positions: Positions) -> NDArray[np.int64]:
    if isinstance(positions, range):
        return np.arange(positions.start, positions.stop, dtype=np.int64)
    return positions
