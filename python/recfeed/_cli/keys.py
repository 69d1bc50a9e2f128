"""The keys of RecordIO records. Programs look records up by them, so copies must keep them."""

from contextlib import suppress
from itertools import count

from recfeed import _insightface, _side_index
from recfeed._cli import source
from recfeed._dataset import Dataset
from recfeed._errors import Error
from recfeed._native import parse_image_record

Key = int | str


def by_position(dataset: Dataset) -> list[Key] | None:
    """None if the records have none that can be kept, so that their numbers must do."""
    if dataset.format != "recordio" or dataset.compression:
        return None
    found = [key for shard in range(len(dataset.paths)) for key in _listed(dataset, shard)]
    if not any(key is not None for key in found):
        found = _ids(dataset)
    known = [key for key in found if key is not None]
    if not known or len(set(known)) < len(known):
        return None
    spare = count(max((key for key in known if isinstance(key, int)), default=-1) + 1)
    return [next(spare) if key is None else key for key in found]


def _listed(dataset: Dataset, shard: int) -> list[Key | None]:
    """An index that no longer matches, as after a cut, may still be right about most records."""
    starts = dataset._index()[shard].starts[:-1].tolist()
    path, storage = dataset._absolute_paths[shard], dataset._storage
    for index in _side_index.candidates(path, "recordio", storage):
        with suppress(ValueError):
            keys = {offset: key for key, offset in _side_index.read_keys(index, storage).items()}
            if sum(start in keys for start in starts) * 2 > len(starts):
                return list(map(keys.get, starts))
    return [None] * len(starts)


def _ids(dataset: Dataset) -> list[Key | None]:
    """InsightFace's readers need its keys, which the image headers repeat."""
    if not len(_insightface.bookkeeping_positions(dataset)):
        return []
    return [_id(record) for record in source.records(dataset)]


def _id(record: source.Record | Error) -> int | None:
    with suppress(Error):
        if not isinstance(record, Error):
            _, id, _ = parse_image_record(record.payload)
            return id
    return None
