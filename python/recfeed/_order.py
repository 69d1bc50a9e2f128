"""Which records an epoch holds, and in what order."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from recfeed._native import Window

Positions = range | NDArray[np.int64]


class Leg(NamedTuple):
    """Rows drawn from one population, as csrc/pipeline/order.h holds them."""

    window: Window | None
    members: Positions
    shuffle: bool
    first_draw: int
    first_slot: int
    stride: int
    rows: int


@dataclass(frozen=True)
class Stretch:
    """What is left of one epoch."""

    epoch_key: int
    start: int  # rows of it that have been delivered


class Schedule(Protocol):
    """One way to get a source's records to a pipeline."""

    def memory_options(self, spare: int) -> list[tuple[int, int]]:
        """Pairs of legs alive at once and the bytes that they take, best first.

        No legs alive means that they hold no records, and can all be pushed at once.
        """

    def legs(self, stretch: Stretch, alive: int, budget: int) -> Iterator[Leg]:
        """A leg may reuse the memory of the one that came `alive` legs before it."""


@dataclass(frozen=True)
class Direct:
    """Workers read each record where it lies, so the shuffle is global."""

    members: Positions
    shuffle: bool
    rows: int

    def memory_options(self, spare: int) -> list[tuple[int, int]]:
        return [(0, 0)]

    def legs(self, stretch: Stretch, alive: int, budget: int) -> Iterator[Leg]:
        rows = max(self.rows - stretch.start, 0)
        yield Leg(None, self.members, self.shuffle, 0, stretch.start, 1, rows)


def check_indices(indices: ArrayLike, count: int) -> Positions:
    if (
        isinstance(indices, range)
        and indices.step == 1
        and 0 <= indices.start <= indices.stop <= count
    ):
        return indices
    positions = np.asarray(indices)
    if positions.ndim != 1 or (positions.size and positions.dtype.kind not in "iu"):
        raise TypeError(
            "indices must be a flat sequence of integers, not "
            f"{type(indices).__name__} of {positions.dtype} with shape {positions.shape}"
        )
    for extreme in (positions.min(), positions.max()) if positions.size else ():
        if not 0 <= int(extreme) < count:
            raise ValueError(f"indices holds {extreme}, and the data has {count} records")
    return positions.astype(np.int64)  # A copy, so that the caller cannot change it under a worker.
