"""Reading a file's records, or one shard's share of them."""

import os
from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import islice
from typing import NamedTuple, TypeVar

import numpy as np

from recfeed import _checks, _shards, _side_index
from recfeed._errors import CorruptRecordError, Error, FormatError
from recfeed._faults import logger
from recfeed._index import Indexer, Starts
from recfeed._native import Records, Source
from recfeed._paths import PathLike
from recfeed.compat.tfrecord._errors import DamagedFileError, NotRecordsError

ItemT = TypeVar("ItemT")
Shard = tuple[int, int]  # which share, and of how many

_MAX_RECORD_BYTES = 2**31 - 1  # Protobuf's own limit. The original sets none.


class _Stretch(NamedTuple):
    """Records that follow one another in the file. By default, all."""

    first: int = 0  # the position of the record at `start`
    start: int = 0
    end: int | None = None
    share: Shard = (0, 1)  # Only this hand is taken when they are dealt out in turn.


def read(
    data_path: PathLike,
    index_path: PathLike | None,
    shard: Shard | None,
    compression_type: str | None,
    parse: Callable[[bytes], ItemT],
) -> Iterator[ItemT]:
    if compression_type not in (None, "gzip", "zlib"):
        raise ValueError(
            f"compression_type must be None, 'gzip' or 'zlib', not {compression_type!r}"
        )
    with closing(_open(data_path)) as source:
        for stretch in _stretches(source, index_path, shard):
            records = Records(source, offset=stretch.start)
            try:
                yield from map(parse, _payloads(records, stretch))
            except Error as error:
                raise _placed(error, records, stretch) from None


def _open(data_path: PathLike) -> Source:
    path = os.fsdecode(data_path)
    try:
        source = _shards.open_shards([path], [os.path.abspath(path)], _MAX_RECORD_BYTES)
    except FormatError as error:
        raise NotRecordsError(error.reason, path) from None
    if source.format(0) == "recordio":
        source.close()
        raise NotRecordsError("this is RecordIO, not TFRecord; see recfeed.open", path)
    return source


def _stretches(source: Source, index_path: PathLike | None, shard: Shard | None) -> list[_Stretch]:
    if shard is None:
        return [_Stretch()] if index_path is None else _from_random_start(_listed(index_path))
    which, count = shard
    count = _checks.integer("the number of shards", count, 1)
    if not 0 <= which < count:
        raise IndexError(f"there is no shard {which} among {count}")
    if index_path is not None:
        starts = _listed(index_path)
        if len(starts) and starts[0]:
            logger.warning(
                "%s leaves out the first records, which are read all the same", index_path
            )
    elif source.compression(0) or count == 1:
        # Counting the records first would inflate the file twice.
        return [_Stretch(share=(which, count))]
    else:
        (index,) = Indexer(source, [os.path.abspath(source.paths[0])], None).run()
        starts = index.starts[:-1]
    total = max(len(starts), 1)  # An empty index must not hide a file that has records.
    return _between(starts, total * which // count, total * (which + 1) // count)


def _listed(index_path: PathLike) -> Starts:
    path = os.fsdecode(index_path)
    try:
        return np.frombuffer(_side_index.read_starts(path, "tfrecord"), np.uint64)
    except FormatError as error:
        raise ValueError(f"{path} is not an index: {error.reason}") from None


def _from_random_start(starts: Starts) -> list[_Stretch]:
    total = max(len(starts), 1)
    first = np.random.randint(total)
    return _between(starts, first, total) + _between(starts, 0, first)


def _between(starts: Starts, first: int, beyond: int) -> list[_Stretch]:
    """The outer ends are the file's own, so an index that leaves out records loses none."""
    if first == beyond:
        return []
    start = int(starts[first]) if first else 0
    return [_Stretch(first, start, int(starts[beyond]) if beyond < len(starts) else None)]


def _payloads(records: Records, stretch: _Stretch) -> Iterator[bytes]:
    which, count = stretch.share
    within = records if stretch.end is None else _up_to(records, stretch.end)
    return within if count == 1 else islice(within, which, None, count)


def _up_to(records: Records, end: int) -> Iterator[bytes]:
    while records.offset < end and (payload := next(records, None)) is not None:
        yield payload
    if records.offset != end:
        raise CorruptRecordError(
            f"the index has a record at {end}, but none starts there; "
            "either the index is stale or the data is incomplete"
        )


def _placed(error: Error, records: Records, stretch: _Stretch) -> Error:
    if error.path is None:
        error.path, error.record, error.offset = records.place
    if error.record is not None:
        error.record += stretch.first
    if isinstance(error, CorruptRecordError):
        return DamagedFileError(error.reason, error.path, error.record, error.offset)
    return error
