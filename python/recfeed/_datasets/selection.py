"""Which of a set's records are to be loaded."""

import hashlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from recfeed._base.errors import LimitError
from recfeed._datasets.record_set import Positions, Record, RecordSet
from recfeed._native import Budget

_POSITIONS_HASHED_AT_ONCE = 1 << 16
_MOST_LOOKED_AT = 1000
# The first records are read even under a tiny limit, so that the error can say what is needed.
_LEAST_LOOKING_BYTES = 1 << 20


@dataclass(frozen=True, eq=False)
class Selection:
    """Positions in a record set, in order and with any repeats. `chosen` is None for all."""

    records: RecordSet
    chosen: Positions | None = None

    @classmethod
    def checked(cls, records: RecordSet, indices: ArrayLike | None) -> Self:
        return cls(records, None if indices is None else _check_indices(indices, records))

    @property
    def positions(self) -> Positions:
        return self.records.positions if self.chosen is None else self.chosen

    @property
    def is_everything(self) -> bool:
        return self.chosen is None and self.records.has_whole_files

    @cached_property
    def fingerprint(self) -> str:
        """Stands for the records and the choice of them in a saved state."""
        digest, step = hashlib.sha256(), _POSITIONS_HASHED_AT_ONCE
        for part in self.records.fingerprint():
            digest.update(part)
        chosen = () if self.chosen is None else self.chosen
        for at in range(0, len(chosen), step):
            digest.update(np.asarray(chosen[at : at + step], "<i8").data)
        return digest.hexdigest()[:32]

    def has_fingerprint(self, fingerprint: object) -> bool:
        """All records in order have two fingerprints: as `chosen` lists them, and as None."""
        if fingerprint == self.fingerprint:
            return True
        whole = Selection(self.records)
        twin = Selection(self.records, whole.positions) if self.chosen is None else whole
        return fingerprint == twin.fingerprint and np.array_equal(self.as_array(), whole.as_array())

    def as_array(self) -> NDArray[np.int64]:
        if isinstance(positions := self.positions, range):
            return np.arange(positions.start, positions.stop, dtype=np.int64)
        return positions

    def without(self, unwanted: NDArray[np.int64]) -> "Selection":
        """`unwanted` is in ascending order."""
        if not len(unwanted):
            return self
        positions = self.positions
        if not isinstance(positions, range):
            return Selection(self.records, positions[~np.isin(positions, unwanted)])
        if unwanted[0] == len(self.records) - len(unwanted):  # A range needs no memory.
            stop = min(positions.stop, int(unwanted[0]))
            return Selection(self.records, range(positions.start, stop))
        return Selection(self.records, self.as_array()).without(unwanted)

    def first_records(self, memory_limit: int) -> Iterator[Record]:
        """The first sound ones, to learn what to expect from."""
        # Half, because each payload is copied out of the reader's buffer.
        budget = Budget(max(memory_limit // 2, _LEAST_LOOKING_BYTES))
        chosen = None if self.chosen is None else sorted(self.chosen[:_MOST_LOOKED_AT])
        records = islice(self.records.sound_records(chosen, budget), _MOST_LOOKED_AT)
        yield from islice(records, 1)
        with suppress(LimitError):  # A later record that is too large raises with its batch.
            yield from records


def _check_indices(indices: ArrayLike, records: RecordSet) -> Positions:
    count = len(records)
    is_run = isinstance(indices, range) and indices.step == 1
    if isinstance(indices, range) and is_run and 0 <= indices.start <= indices.stop <= count:
        return indices
    positions = np.asarray(indices)
    if positions.ndim != 1 or (positions.size and positions.dtype.kind not in "iu"):
        raise TypeError(
            "indices must be a flat sequence of integers, not "
            f"{type(indices).__name__} of {positions.dtype} with shape {positions.shape}"
        )
    for extreme in (positions.min(), positions.max()) if positions.size else ():
        if not 0 <= int(extreme) < count:
            raise ValueError(f"indices holds {extreme}, and the data has {count} {records.noun}")
    return positions.astype(np.int64)  # A copy, so that the caller cannot change it under a worker.
