"""The keys of RecordIO records. Programs look records up by them, so copies must keep them."""

from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from recfeed import _insightface, _side_index
from recfeed._cli import source
from recfeed._dataset import Dataset
from recfeed._errors import Error, FormatError
from recfeed._faults import logger
from recfeed._native import parse_image_record
from recfeed._remote import Storage

Key = int | str


class _Found(NamedTuple):
    positions: NDArray[np.int64]
    keys: NDArray[Any]  # uint64, or objects if any key is a word or negative


class Keys:
    """Each record's own key, or None throughout if they have none that can be kept."""

    def __init__(self, dataset: Dataset) -> None:
        self._keys: NDArray[Any] | None = None
        if dataset.format != "recordio" or dataset.compression:
            return
        if not (found := _listed(dataset) or _ids(dataset)):
            return
        positions, keys = map(np.concatenate, zip(*found, strict=True))
        if count_distinct(keys) < len(keys):
            logger.warning("%s: keys repeat, so the records are numbered anew", dataset.paths[0])
            return
        plain = keys.dtype != object
        top = keys.max() if plain else max((k for k in keys if isinstance(k, int)), default=-1)
        unlisted = np.ones(len(dataset), bool)
        unlisted[positions] = False
        self._keys = np.empty(len(dataset), keys.dtype)
        self._keys[positions] = keys
        self._keys[unlisted] = [int(top) + 1 + number for number in range(unlisted.sum())]

    def __getitem__(self, position: int) -> Key | None:
        return None if self._keys is None else self._keys.item(position)


def _listed(dataset: Dataset) -> list[_Found]:
    """An index that no longer matches, as after a cut, may still be right about most records."""
    found, first = [], 0
    for path, index in zip(dataset._absolute_paths, dataset._index(), strict=True):
        starts = index.starts[:-1]
        for side_file in _side_index.candidates(path, "recordio", dataset._storage):
            with suppress(ValueError, OverflowError):
                keys, offsets = read_index(side_file, dataset._storage)
                _, records, lines = np.intersect1d(starts, offsets, return_indices=True)
                if len(records) * 2 > len(starts):
                    found.append(_Found(first + records, keys[lines]))
                    break
        first += len(starts)
    return found


def read_index(path: str, storage: Storage) -> tuple[NDArray[Any], NDArray[np.uint64]]:
    try:
        keys, offsets = (_side_index.read_column(path, column, storage) for column in (0, 1))
        return np.frombuffer(keys, np.uint64), np.frombuffer(offsets, np.uint64)
    except FormatError:
        by_key = _side_index.read_keys(path, storage)
        return np.array(list(by_key), object), np.fromiter(by_key.values(), np.uint64)


def count_distinct(keys: NDArray[Any]) -> int:
    return len(set(keys) if keys.dtype == object else np.unique(keys))


def _ids(dataset: Dataset) -> list[_Found]:
    """InsightFace's readers need its keys, which the image headers repeat."""
    if not len(_insightface.bookkeeping_positions(dataset)):
        return []
    ids, sound = np.zeros(len(dataset), np.uint64), np.zeros(len(dataset), bool)
    for record in source.records(dataset):
        with suppress(Error):
            if not isinstance(record, Error):
                _, ids[record.position], _ = parse_image_record(record.payload)
                sound[record.position] = True
    return [_Found(np.flatnonzero(sound), ids[sound])]
