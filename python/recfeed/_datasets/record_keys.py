"""Which record each key of a RecordIO index stands for."""

import errno
from collections.abc import Sequence

import numpy as np

from recfeed._datasets import index_files
from recfeed._datasets.indexing import ShardIndex
from recfeed._storage.storage import Storage
from recfeed._storage.urls import display_name

AMBIGUOUS = -1  # The position of a key that several shards have.


def positions_by_key(indexes: Sequence[ShardIndex], storage: Storage) -> dict[int | str, int]:
    positions: dict[int | str, int] = {}
    first = 0
    for starts, index_file in indexes:
        if index_file:
            offsets = index_files.read_keys(index_file, storage)
            wanted = np.fromiter(offsets.values(), np.uint64)
            found = np.searchsorted(starts[:-1], wanted)
            if (starts[found] != wanted).any():
                reason = "The index changed after it was read"
                raise OSError(errno.ESTALE, reason, display_name(index_file))
            repeated = dict.fromkeys(positions.keys() & offsets.keys(), AMBIGUOUS)
            positions.update(zip(offsets, (first + found).tolist(), strict=True))
            positions.update(repeated)
        first += len(starts) - 1
    return positions
