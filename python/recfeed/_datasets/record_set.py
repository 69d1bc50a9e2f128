"""The one interface to a set of records, whatever holds them."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from recfeed._base.errors import CorruptRecordError, Error, LimitError, Place, SchemaError
from recfeed._base.fork import ForkSafeLock
from recfeed._datasets.options import OpenOptions
from recfeed._fields.payloads import Featured, featured
from recfeed._native import Budget, Reader, Source

Positions = range | NDArray[np.int64]


class Record(NamedTuple):
    """A payload, and where it was read."""

    payload: bytes
    place: Place

    @property
    def position(self) -> int:
        return self.place[1]


class RecordSet(ABC):
    """Records at consecutive positions. It can be pickled, and shared by threads.

    Attributes:
        paths: The files, as messages show them.
        payload: The kind of payload that the records should have, by its name in the C table.
        noun: What messages call the records.
        labels_of: Gives the labels of positions, if the labels are not in the records.
    """

    paths: Sequence[str]
    payload: str
    noun = "records"
    labels_of: Callable[[ArrayLike], NDArray[np.int64]] | None = None

    def __init__(self, options: OpenOptions) -> None:
        self.options = options
        self.closed = False
        self._slice: range | None = None
        self._source: Source | None = None
        self._idle_readers: list[Reader] = []
        self._lock = ForkSafeLock()  # For what is built at first need. `close` never waits for it.

    @property
    def source(self) -> Source:
        """The C core's handle. A slice or an unpickled copy opens its files at first use."""
        self.require_open()
        if self._source is None:
            with self._lock:
                self._source = self._source or self._open()
            if self.closed:  # Another thread closed the set too early to see this source.
                self._source.close()
        return self._source

    @property
    def featured(self) -> Featured:
        """How to read the records' features."""
        return featured(self.payload)

    @property
    def is_slice(self) -> bool:
        return self._slice is not None

    @property
    def has_whole_files(self) -> bool:
        """Whether reading the files through gives just these records."""
        return not self.is_slice

    @property
    def positions(self) -> range:
        """A slice keeps the positions of the whole set. This may have to count the records."""
        return range(self._count()) if self._slice is None else self._slice

    @property
    def random_access(self) -> bool:
        """Whether a pipeline's workers can read any record where it lies."""
        return True

    @property
    def cache_bytes(self) -> int:
        """The memory that blocks of remote files may come to take."""
        return 0

    def shard_layout(self) -> list[tuple[int, NDArray[np.uint64]]]:
        """Each shard's first position, and the prefix sums of its records' sizes.

        Windows are planned from this, so a set with `random_access` need not have it.
        """
        raise NotImplementedError

    def __len__(self) -> int:
        return len(self.positions)

    @property
    def known_count(self) -> int | None:
        """None where counting would mean reading everything once more."""
        return len(self)

    def slice(self, start: int, stop: int) -> Self:
        """The records at these positions, with only their files and their part of the index."""
        part = copy.copy(self)  # A copy has no open files.
        part._slice = range(start, stop)
        return part

    def reopened(self) -> Self:
        """For an unpickled set: itself, or if its files have changed, one of what they now hold."""
        return self

    def read(self, position: int) -> bytes:
        try:
            reader = self._idle_readers.pop()
        except IndexError:
            reader = self._new_reader()
        try:
            return reader.read(position)
        finally:
            self._idle_readers.append(reader)

    def walk(
        self, positions: Iterable[int] | None = None, budget: Budget | None = None
    ) -> Iterator[Record | Error]:
        """Each record, or the damage in its place. By default all, in order."""
        reader = self._new_reader(budget)
        for position in self.positions if positions is None else map(int, positions):
            try:
                yield Record(reader.read(position), reader.place)
            except (CorruptRecordError, LimitError, SchemaError) as error:
                yield error

    def sound_records(
        self, positions: Iterable[int] | None = None, budget: Budget | None = None
    ) -> Iterator[Record]:
        """The undamaged records, for a survey. Damage is left for an epoch to report."""
        return (each for each in self.walk(positions, budget) if isinstance(each, Record))

    def is_fault_of_a_record(self, error: Exception) -> bool:
        """Whether `error` belongs to one record. Otherwise the storage failed, and may recover."""
        return isinstance(error, Error)

    def require_open(self) -> None:
        if self.closed:
            raise ValueError("the dataset is closed")

    def close(self) -> None:
        self.closed = True
        if self._source:
            self._source.close()
        self._idle_readers.clear()

    def __getstate__(self) -> dict[str, Any]:
        """The index goes along, so that other processes need not each build it."""
        return vars(self) | {"closed": False, "_source": None, "_idle_readers": [], "_lock": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=ForkSafeLock())

    def _new_reader(self, budget: Budget | None = None) -> Reader:
        self._count()
        return Reader(self.source, budget)

    @abstractmethod
    def _open(self) -> Source: ...

    @abstractmethod
    def _count(self) -> int: ...

    @abstractmethod
    def locate(self, position: int) -> Place: ...

    @abstractmethod
    def classes(self) -> list[str] | None:
        """The names of the labels, if they are known."""

    @abstractmethod
    def fingerprint(self) -> Iterable[bytes]:
        """Bytes that stand for the records. Moving or copying the files does not change them."""

    @property
    @abstractmethod
    def index_bytes(self) -> int: ...

    @property
    @abstractmethod
    def record_bytes(self) -> int:
        """About how large the records are together. 0 until they have been counted."""
