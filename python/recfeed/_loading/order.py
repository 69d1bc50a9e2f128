"""Which records an epoch holds, and in what order. Nothing here reads a record.

Plain local files are one segment, under one permutation. Compressed and remote files are read into
windows, and each is a segment: see `windows/`.
"""

from dataclasses import dataclass
from typing import NamedTuple

from recfeed._datasets.record_set import Positions
from recfeed._native import Window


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
