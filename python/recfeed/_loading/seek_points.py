"""Keeps the seek points of JPEGs from one pass to the next. They affect only speed."""

from recfeed._datasets.record_set import RecordSet
from recfeed._native import SeekPoints

_LEAST_IMAGE_BYTES = 4 << 10  # A smaller image has no rows that are worth jumping over.


class SeekPointCache:
    """One loader's store of seek points, which is made anew when its room changes much."""

    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        self.store = SeekPoints(0, 0)

    def within(self, room: int, records: RecordSet, images: int) -> SeekPoints:
        """The store of earlier passes, unless it no longer fits or could be far larger.

        `images` is the number in a record.
        """
        count, total = records.source.count * images, records.record_bytes
        # A slice, such as a Ray task takes, is read only once, so its points would go unused.
        worthwhile = images and total >= count * _LEAST_IMAGE_BYTES and not records.is_slice
        wanted = min(room, total // 64 + 12 * count) if worthwhile else 0
        if self.store.used > room or self.store.capacity < wanted // 2:
            self.store = SeekPoints(count, wanted)
        self.store.stop_at(room)
        return self.store
