"""Streams the records of a sliced split, with no index."""

import sys
from collections.abc import Callable, Sequence

import numpy as np

from recfeed._base.errors import CorruptRecordError, Error, LimitError, Place
from recfeed._datasets.splits import Cut
from recfeed._native import Exclusive, Records

_SKIPPED_AT_ONCE = 1 << 15


class CutStream(Exclusive):
    """Like `Records`, for shards of which only some records are wanted.

    Args:
        open_shard: Gives the records of one shard alone, and raises their damage.
        on_count: Is told the number of each shard that has a cut, and how many records it holds.
    """

    def __init__(
        self,
        cuts: Sequence[Cut | None],
        open_shard: Callable[[int], Records],
        on_damage: Callable[[Error], object] | None,
        on_count: Callable[[int, int], object] | None = None,
    ) -> None:
        self._cuts, self._open_shard = cuts, open_shard
        self._on_damage, self._on_count = on_damage, on_count
        self._shift = 0  # from a record's number in its shard to its position
        self._start_shard(0, first_position=0)

    def next_item(self) -> bytes:
        while self._shard < len(self._cuts):
            if (passed := self._passed()) < self._start:
                self._skip_to(self._start)
                passed = self._passed()
            try:
                if passed < self._stop and (payload := next(self._records, None)) is not None:
                    return payload
            except Error as error:
                if error.record is not None:
                    error.record += self._shift
                if not (self._on_damage and isinstance(error, CorruptRecordError | LimitError)):
                    raise
                self._on_damage(error.with_traceback(None))
            else:
                self._end_shard()
        raise StopIteration

    @property
    def place(self) -> Place:
        """The path, position and offset of the last record."""
        path, number, offset = self._records.place
        return path, number + self._shift, offset

    def _passed(self) -> int:
        """How many of this shard's records are behind the cursor."""
        return self._records.place[1] + 1

    def _start_shard(self, shard: int, first_position: int) -> None:
        if shard < len(self._cuts):
            wanted = cut.records if (cut := self._cuts[shard]) else slice(0, None)
            self._records = self._open_shard(shard)
            self._start, self._stop = wanted.start, wanted.stop or sys.maxsize
            self._shift = first_position - self._start
        self._shard = shard

    def _end_shard(self) -> None:
        end = self._shift + min(max(self._passed(), self._start), self._stop)
        if self._on_count and self._cuts[self._shard]:
            self._skip_to(sys.maxsize)
            self._on_count(self._shard, self._passed())
        self._start_shard(self._shard + 1, end)

    def _skip_to(self, number: int) -> None:
        starts, damaged = (
            np.empty(_SKIPPED_AT_ONCE, np.uint64),
            np.empty(_SKIPPED_AT_ONCE, np.uint8),
        )
        while (left := number - self._passed()) > 0 and self._records.scan(starts[:left], damaged):
            pass
