"""Reads a command's input on many threads at once, wherever its storage is slow."""

import os
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeVar

from recfeed._base.errors import Error
from recfeed._cli import source
from recfeed._cli.parallel import map_in_order
from recfeed._datasets.class_folders import PackedPaths
from recfeed._datasets.record_set import Record, RecordSet
from recfeed._native import Source, probe

_In = TypeVar("_In")
_Out = TypeVar("_Out")

_THREADS = 32
_STRETCH, _PROBES = 2048, 4  # Part of the data may be cached, so each stretch is tried anew.
_LEAST_WAIT = 1e-3  # in seconds, for the probes together
_SMALL_RECORD_BYTES = 4 << 10
_LEAST_COUNTED_BYTES = 128 << 10  # So that a thread takes only a few items at a time.


class _Probed(NamedTuple):
    """What reading a few items showed."""

    is_slow: bool
    largest_bytes: int


def records(data: RecordSet, order: Sequence[int] | None = None) -> Iterator[Record | Error]:
    """As `source.records`. Files that are streamed are left to the stream's own read-ahead."""
    if not data.random_access or (order is None and data.known_count is None):
        yield from source.records(data, order)
        return
    for stretch in _stretches(data.positions if order is None else order):
        probed = _probe(data.source, _sample(stretch))
        # One read of the system's brings many small records, if they are neighbours in a file.
        share_reads = order is None and not data.labels_of
        if probed.is_slow and not (share_reads and probed.largest_bytes < _SMALL_RECORD_BYTES):
            yield from _at_once(lambda at: next(source.records(data, [at])), stretch, probed)
        else:
            yield from source.records(data, stretch)


def files(
    items: Sequence[_In], path_of: Callable[[_In], str], load: Callable[[_In], _In], most_bytes: int
) -> Iterator[_In]:
    """The items, which have been through `load` where their files are slow to read."""
    for stretch in _stretches(items):
        paths = PackedPaths(filter(os.path.isfile, map(path_of, _sample(stretch))))
        if not paths:
            yield from stretch
            continue
        sample = Source.of_files(paths, most_bytes, paths.packed, paths.starts)
        probed = _probe(sample, range(len(paths)))
        yield from _at_once(load, stretch, probed) if probed.is_slow else stretch


def _stretches(items: Sequence[_In]) -> Iterator[Sequence[_In]]:
    return (items[start : start + _STRETCH] for start in range(0, len(items), _STRETCH))


def _sample(stretch: Sequence[_In]) -> list[_In]:
    return [stretch[number] for number in source.spread(len(stretch), _PROBES)]


def _probe(data: Source, positions: Sequence[int]) -> _Probed:
    waits, sizes = zip(*(probe(data, position) for position in positions), strict=True)
    return _Probed(sum(waits) > _LEAST_WAIT, max(sizes))


def _at_once(read: Callable[[_In], _Out], items: Sequence[_In], probed: _Probed) -> Iterator[_Out]:
    size = max(probed.largest_bytes, _LEAST_COUNTED_BYTES)
    return map_in_order(read, items, _THREADS, lambda _: size)
