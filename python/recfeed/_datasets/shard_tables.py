"""What is known of each shard, in columns: a dataset may have tens of thousands of them."""

import sys
from array import array
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from recfeed._native import Source
from recfeed._storage.block_cache import BlockCache
from recfeed._storage.remote_file import RemoteFile

Starts = NDArray[np.uint64]


class Shard(NamedTuple):
    """One file, as it was when first opened."""

    path: str  # as messages show it
    location: str  # an absolute path, or a URL with its secrets
    size: int
    compression: str | None
    version: int  # changes with the content
    remote: RemoteFile | None = None  # The default serves pickles from before this field existed.


class Shards(Sequence[Shard]):
    """The files of a source."""

    def __init__(self, source: Source, locations: Sequence[str], cache: BlockCache) -> None:
        numbers = range(len(locations))
        self._paths, self._locations = source.paths, locations
        self._sizes = array("Q", map(source.size, numbers))
        self._compressions = list(map(source.compression, numbers))
        self._remotes = list(map(cache.file_at, locations))
        versions = (source.modified(n) if self._remotes[n] else source.digest(n) for n in numbers)
        self._versions = array("q", versions)

    def __len__(self) -> int:
        return len(self._sizes)

    def __getitem__(self, n: int) -> Shard:  # type: ignore[override]
        stored = self._sizes[n], self._compressions[n], self._versions[n], self._remotes[n]
        return Shard(self._paths[n], self._locations[n], *stored)


class ShardIndex(NamedTuple):
    """Where the records of one shard lie."""

    starts: Starts  # each record's offset, and then where the last record ends
    index_file: str | None = None  # where the offsets were read, unless a scan found them

    @property
    def records(self) -> int:
        return len(self.starts) - 1


class ShardIndexes(Sequence[ShardIndex]):
    """The index of each of the shards at `locations`.

    Attributes:
        offsets: For each shard, the memory that its `starts` views.
    """

    def __init__(self, locations: Sequence[str], indexes: Iterable[ShardIndex] = ()) -> None:
        self._locations = locations
        self.offsets: list[array[int] | Starts] = [array("Q", [0])] * len(locations)
        # An index file's path is the start of its shard's, and an ending that many share.
        self._stem_lengths = array("I", [0]) * len(locations)
        self._endings: list[str | None] = [None] * len(locations)
        for shard, index in enumerate(indexes):
            self.put(shard, *index)

    def put(
        self, shard: int, offsets: "array[int] | Starts", index_file: str | None = None
    ) -> None:
        self.offsets[shard], self._endings[shard] = offsets, None
        if index_file:
            stem = index_file.rpartition(".")[0]
            length = len(stem) if self._locations[shard].startswith(stem) else 0
            self._stem_lengths[shard], self._endings[shard] = (
                length,
                sys.intern(index_file[length:]),
            )

    def __len__(self) -> int:
        return len(self.offsets)

    def __iter__(self) -> Iterator[ShardIndex]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, shard: int) -> ShardIndex:  # type: ignore[override]
        ending = self._endings[shard]
        index_file = ending and self._locations[shard][: self._stem_lengths[shard]] + ending
        return ShardIndex(np.frombuffer(self.offsets[shard], np.uint64), index_file)
