"""Opens the SOURCE argument, and reads its records."""

import os
from argparse import Namespace
from collections.abc import Callable, Iterable, Iterator
from itertools import islice

from recfeed._base.errors import Error, FormatError
from recfeed._base.log import logger
from recfeed._datasets import class_folders, shard_names, splits
from recfeed._datasets.containers import INDEX_SUFFIXES
from recfeed._datasets.opening import open_records
from recfeed._datasets.options import OpenOptions
from recfeed._datasets.record_files import RecordFiles
from recfeed._datasets.record_set import Record, RecordSet
from recfeed._native import permutation
from recfeed._storage.urls import display_name

_SIDE_FILES = (*INDEX_SUFFIXES, ".classes.json")
_FIRST_RECORDS, _SPREAD_RECORDS = 1000, 200
_LEAST_RECORDS = 4
_MOST_BYTES = 16 << 20  # The cap for the first records, and again for the spread ones.


def _open_options(options: Namespace, split: str | None = None) -> OpenOptions:
    return OpenOptions.checked(split, None, options.storage_options, options.max_record_bytes)


def named(options: Namespace) -> str | list[str]:
    """The SOURCE names, less the index files that a glob such as "train*" also matches."""
    names: list[str] = [n for n in options.source if not n.endswith(_SIDE_FILES)] or options.source
    return names[0] if len(names) == 1 else names


def open_source(options: Namespace) -> RecordSet:
    if isinstance(names := named(options), list):  # The library sees gaps only in its own globs.
        for family in shard_names.families(map(display_name, names)):
            if len(family) > 1 and (gap := shard_names.describe_gap(family)):
                logger.warning("%s", gap)
    return open_records(names, _open_options(options, options.split))


def open_files(paths: list[str], options: Namespace) -> RecordFiles:
    return RecordFiles.find(paths, _open_options(options))


def resolve(options: Namespace) -> list[str]:
    parts = RecordFiles.parts_of(named(options), _open_options(options, options.split))
    return [part.path for part in parts]


def open_what_can_be(options: Namespace) -> tuple[RecordSet, list[Error]]:
    """Opens the readable shards and returns a fault for each other. Raises if none is readable."""
    try:
        return open_source(options), []
    except FormatError:
        if splits.is_sliced(options.split):  # The readable files hold more than the slice.
            raise
        if options.split is None and os.path.isdir(name := options.source[0]):
            class_folders.find(name)  # Raises its own error if the class folders are at fault.
        readable, faults = [], list[Error]()
        for path in resolve(options):
            try:
                open_files([path], options).close()
                readable.append(path)
            except FormatError as error:
                faults.append(error)
        if not (readable and faults):
            raise
    return open_files(readable, options), faults


def classes_to_show(
    data: RecordSet, read: Callable[[RecordSet], list[str] | None]
) -> list[str] | None:
    """Names that cannot be trusted only get a warning, where nothing is written with them."""
    try:
        return read(data)
    except FormatError as error:
        logger.warning("%s", error)
        return None


def records(data: RecordSet, positions: Iterable[int] | None = None) -> Iterator[Record | Error]:
    """As `RecordSet.walk`, except that an unreadable image file is damage too."""
    if isinstance(data, RecordFiles):
        yield from data.walk(positions)
        return
    for position in data.positions if positions is None else positions:
        try:
            yield Record(data.read(position), data.locate(position))
        except Error as error:
            yield error
        except OSError as error:
            yield FormatError(error.strerror or "unreadable", data.paths[position], position)


def record_bytes(record: Record | Error) -> int:
    return len(record.payload) if isinstance(record, Record) else 0


def spread(count: int, most: int) -> list[int]:
    """Evenly spaced positions, since data is often sorted by class."""
    taken = min(count, most)
    return [number * count // taken for number in range(taken)]


def surveyed_records(data: RecordSet) -> Iterator[Record]:
    """The first records and an even spread, since damage or sorting can make the first unusual."""
    last = -1
    for record in _within_byte_cap(islice(data.sound_records(), _FIRST_RECORDS)):
        last = record.position
        yield record
    if data.random_access:
        positions = [p for p in spread(len(data), _SPREAD_RECORDS) if p > last]
        shuffled = (positions[n] for n in permutation(len(positions), 0))
        yield from _within_byte_cap(data.sound_records(shuffled))


def _within_byte_cap(records: Iterable[Record]) -> Iterator[Record]:
    size = 0
    for count, record in enumerate(records, start=1):
        yield record
        if (size := size + len(record.payload)) > _MOST_BYTES and count >= _LEAST_RECORDS:
            return
