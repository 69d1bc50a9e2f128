"""Compares each index file beside a dataset with the real offsets of the records."""

from collections.abc import Iterator
from contextlib import closing
from typing import NamedTuple

import numpy as np

from recfeed._base.errors import CorruptRecordError, Error, FormatError
from recfeed._base.log import logger
from recfeed._cli import keys
from recfeed._datasets import index_files
from recfeed._datasets.record_files import RecordFiles
from recfeed._datasets.record_set import RecordSet
from recfeed._storage.urls import display_name, is_url


class Mismatch(NamedTuple):
    """A disagreement between an index file and its shard."""

    fault: Error
    index_file: str
    missing: int = 0  # How many records the index lists past the end of the shard.


def mismatches(data: RecordSet, *, in_full: bool = True) -> list[Mismatch]:
    """Call this before the dataset builds its index, or `in_full` cannot check every line."""
    if not isinstance(data, RecordFiles):
        return []
    if data.cuts:  # An index file lists its whole shard.
        with closing(data.uncut()) as files:
            return mismatches(files, in_full=in_full)
    found, first = [], 0
    beside = [_index_files(data, shard) for shard in range(len(data.paths))]
    for shard, index in enumerate(data.index(exact=in_full) if any(beside) else ()):
        for path in beside[shard] if in_full or not index.index_file else ():
            for mismatch in _compare(data, shard, path, first):
                if path in _own_indexes(data, shard, beside[shard]):
                    found.append(mismatch)
                else:
                    logger.warning(
                        "%s does not match %s; it may be another file's index",
                        display_name(path),
                        data.paths[shard],
                    )
        first += len(index.starts) - 1
    # Two index files of one shard can show the same truncation, which is reported once.
    return list({str(mismatch.fault): mismatch for mismatch in found}.values())


def _index_files(dataset: RecordFiles, shard: int) -> list[str]:
    if not dataset.container.has_keys and dataset.shards[shard].compression:
        return []  # No reader uses an index to seek in a compressed TFRecord file.
    return index_files.candidates(
        dataset.locations[shard], dataset.container, dataset.options.storage
    )


def _own_indexes(dataset: RecordFiles, shard: int, beside: list[str]) -> list[str]:
    """An index that shares only a stem, as train.idx with train.fixed, may be another file's."""
    names = index_files.own_names(dataset.locations[shard], dataset.container)
    own = [path for path in beside if path in names]
    return own if own or dataset.shards[shard].compression else beside


def _compare(dataset: RecordFiles, shard: int, path: str, first: int) -> Iterator[Mismatch]:
    name, data_name = display_name(path), dataset.paths[shard]
    bounds = dataset.index()[shard].starts
    starts, end = bounds[:-1], int(bounds[-1])
    try:
        listed = np.frombuffer(
            index_files.read_starts(path, dataset.container, dataset.options.storage), "u8"
        )
        if np.array_equal(listed, starts):
            check = _repeated_keys if dataset.container.has_keys else _wrong_size
            if len(starts):
                yield from check(dataset, shard, path)
            return
    except (OSError, FormatError) as error:
        if isinstance(error, OSError) and is_url(path):
            raise  # A fault of the network says nothing about the index.
        yield Mismatch(FormatError(f"the index {name} cannot be read ({error})", data_name), path)
        return
    missing = int((listed >= end).sum())
    if missing and np.isin(starts, listed).all():
        reason = f"the file is cut short: its index lists {missing} more after its end"
        fault = CorruptRecordError(reason, data_name, first + len(starts), end)
        yield Mismatch(fault, path, missing)
    else:
        counts = f"it lists {len(listed)} records, and the file has {len(starts)}"
        how = "the records are not where it says" if len(listed) == len(starts) else counts
        yield Mismatch(FormatError(f"the index {name} does not match: {how}", data_name), path)


def _repeated_keys(dataset: RecordFiles, shard: int, path: str) -> Iterator[Mismatch]:
    """A reader that looks records up by key finds only the last record with each key."""
    records = len(dataset.index()[shard].starts) - 1
    distinct = keys.count_distinct(keys.read_index(path, dataset.options.storage)[0])
    if distinct < records:
        reason = f"keys repeat, so they reach only {distinct} of the {records} records"
        yield Mismatch(FormatError(reason, display_name(path)), path)


def _wrong_size(dataset: RecordFiles, shard: int, path: str) -> Iterator[Mismatch]:
    """recfeed uses only the offsets, but DALI reads as many bytes as the second column says."""
    offsets, sizes = index_files.read_both_columns(path, dataset.options.storage)
    bounds = dataset.index()[shard].starts
    ends = bounds[np.searchsorted(bounds, offsets) + 1]
    for line in np.flatnonzero(offsets + sizes != ends):
        offset, end = int(offsets[line]), int(ends[line])
        if dataset.source.record_end(shard, offset) == end:  # Otherwise the data is at fault.
            reason = f"it gives {sizes[line]} as the size of a record of {end - offset}"
            yield Mismatch(FormatError(reason, display_name(path), offset=offset), path)
            return
