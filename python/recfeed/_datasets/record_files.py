"""Records in the files of one container format."""

import errno
import os
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from functools import partial
from itertools import accumulate, zip_longest
from typing import Any, NamedTuple, Self

import numpy as np

from recfeed._base.errors import CorruptRecordError, Error, FormatError, LimitError, Place
from recfeed._base.fork import ForkSafeLock
from recfeed._base.log import logger
from recfeed._datasets import (
    class_names,
    containers,
    detection,
    discovery,
    replacing,
    shard_names,
    tfds,
)
from recfeed._datasets.cut_stream import CutStream
from recfeed._datasets.indexing import Indexer, ShardIndex, Starts
from recfeed._datasets.options import OpenOptions
from recfeed._datasets.record_set import Record, RecordSet
from recfeed._datasets.splits import Cut, Part
from recfeed._native import Budget, Records, Source
from recfeed._storage.block_cache import BlockCache
from recfeed._storage.remote_file import RemoteFile
from recfeed._storage.urls import display_name, is_url

_SHARDS_IN_FINGERPRINT = 16
_FINGERPRINT_SAMPLE_BYTES = 4096


class Shard(NamedTuple):
    """One file, as it was when first opened."""

    path: str  # as messages show it
    location: str  # an absolute path, or a URL with its secrets
    size: int
    compression: str | None
    version: int  # changes with the content
    remote: RemoteFile | None = None  # Older pickles have none.


def _ignore(damage: Error) -> None:
    pass


class RecordFiles(RecordSet):
    """The shards of a dataset. They can be streamed at once; positions need their index.

    Attributes:
        cuts: For a sliced split, what is taken of each shard. Positions count just those records,
            from 0, and the index lists no others. A shard may then come more than once.
    """

    cuts: Sequence[Cut | None] = ()  # Older pickles have none of their own.
    _stale_count: Error | None = None

    def __init__(
        self, paths: Sequence[str], options: OpenOptions, cuts: Sequence[Cut | None] = ()
    ) -> None:
        super().__init__(options)
        self.cuts = cuts if any(cuts) else ()
        self.paths = tuple(map(display_name, paths))
        self.locations = [
            path if is_url(path) or os.path.isabs(path) else os.path.join(os.getcwd(), path)
            for path in paths
        ]
        self._files_in_dataset = len(paths)
        self._indexes: list[ShardIndex] | None = None
        self._lock = ForkSafeLock()
        self.cache = BlockCache(options.storage)
        self._source = source = self._open_shards()
        self.shards = self._describe(source)
        formats = filter(None, map(source.format, range(len(paths))))
        by_name = containers.named_by(self.paths[0]) or containers.TFRECORD
        self.container = containers.CONTAINERS[next(formats, by_name.name)]
        self.payload = self.container.payload
        if self.cuts and self.container.has_keys:
            self.close()
            title = self.container.title
            raise ValueError(f"split cannot slice {title} files; a loader's indices= takes a part")

    @property
    def compression(self) -> str | None:
        return next(filter(None, (shard.compression for shard in self.shards)), None)

    @property
    def is_remote(self) -> bool:
        return any(map(is_url, self.locations))

    @property
    def random_access(self) -> bool:
        """Reads of remote files call into Python, which a pipeline's workers must never do."""
        return not (self.compression or self.is_remote)

    @property
    def has_whole_files(self) -> bool:
        return not (self.is_slice or self.cuts)

    @classmethod
    def find(cls, source: discovery.Paths, options: OpenOptions) -> Self:
        """Opens what a user calls a dataset: a file, a folder, a glob, "name@N" or a list."""
        parts = cls.parts_of(source, options)
        paths = [part.path for part in parts]
        replacing.require_finished(replacing.marker_of(p) for p in paths if not is_url(p))
        # A set that is written again with another count leaves the older one for a glob to match.
        if rivals := shard_names.rival_sets(map(display_name, paths)):
            first, second = rivals
            reason = f"{os.path.basename(second)} has this set's name and another count of shards"
            if isinstance(source, str | bytes | os.PathLike):
                raise FormatError(f"{reason}; name one as name@N, or list both to read both", first)
            logger.warning("%s: %s, and both sets are read", first, reason)
        return cls(paths, options, [part.cut for part in parts])

    @classmethod
    def parts_of(cls, source: discovery.Paths, options: OpenOptions) -> list[Part]:
        """Files are read only if a slice needs counts that TFDS does not state."""

        def count(paths: list[str]) -> list[int]:
            with closing(cls(paths, options)) as files:
                return [index.records for index in files._index_files(exact=False)]

        if options.split is None:
            return list(map(Part, discovery.resolve(source, options.storage)))
        return discovery.resolve_split(source, options.split, options.storage, count)

    def uncut(self) -> Self:
        """The whole of each file that a sliced split takes from."""
        return type(self)(list(dict.fromkeys(self.locations)), self.options) if self.cuts else self

    def index(self, exact: bool = False) -> list[ShardIndex]:
        """Built at first need. With `exact`, every line of an index file is checked."""
        self.require_open()
        with self._lock:
            if self._indexes is None:
                indexes = [self._cut(n, index) for n, index in enumerate(self._index_files(exact))]
                self.source.set_index([index.starts for index in indexes])
                self._adopt(indexes, 0)
                if not self._stale_count and (fault := self.miscount()):
                    logger.warning("%s, and those are used", fault)
        assert self._indexes is not None
        return self._indexes

    @property
    def is_indexed(self) -> bool:
        return self._indexes is not None

    @property
    def known_count(self) -> int | None:
        return len(self) if self.random_access or self.is_indexed else None

    def first_positions(self) -> list[int]:
        """The first position of each shard, and then the position after the last record."""
        self.index()
        return self._firsts

    def shard_layout(self) -> list[tuple[int, Starts]]:
        starts = [index.starts for index in self.index()]
        return list(zip(self.first_positions(), starts, strict=False))

    def miscount(self) -> Error | None:
        """A fault if TFDS's dataset_info.json states other counts. The index must be built."""
        shards = zip_longest(self.locations, self._indexes or (), self.cuts)
        counts = {location: index.records for location, index, cut in shards if index and not cut}
        return self._stale_count or tfds.miscount(counts, self.options.storage)

    def slice(self, start: int, stop: int) -> Self:
        firsts, indexes = self.first_positions(), self.index()
        low, high = bisect_right(firsts, start) - 1, bisect_right(firsts, stop - 1)
        part = super().slice(start, stop)
        part.paths, part.locations = self.paths[low:high], self.locations[low:high]
        part.shards, part.cuts = self.shards[low:high], self.cuts[low:high]
        own = zip(indexes[low:high], firsts[low:high], strict=True)
        cut = [ShardIndex(i.starts[max(start - first, 0) : stop - first + 1]) for i, first in own]
        part._adopt(cut, start)
        return part

    def reopened(self) -> Self:
        try:
            self._source = self._open()
        except OSError as error:
            if error.errno != errno.ESTALE:
                raise
            reason = "has changed since it was pickled, and is read as it is now"
            logger.warning("%s %s", error.filename, reason)
            return type(self)(self.locations, self.options, self.cuts)
        return self

    def stream(self, on_damage: Callable[[Error], object] | None = None) -> Records | CutStream:
        """The payloads, with no need for an index. A `slice` gives those of its whole files."""
        if self.cuts:
            return CutStream(self.cuts, self._records_of_shard, on_damage, self._check_count)
        return Records(self.source, on_damage)

    def walk(
        self, positions: Iterable[int] | None = None, budget: Budget | None = None
    ) -> Iterator[Record | Error]:
        if positions is not None or self.known_count is not None:
            yield from super().walk(positions, budget)
            return
        stream = self.stream()
        while True:
            try:
                yield from (Record(payload, stream.place) for payload in stream)
                return
            except (CorruptRecordError, LimitError) as error:
                yield error

    def sound_records(
        self, positions: Iterable[int] | None = None, budget: Budget | None = None
    ) -> Iterator[Record]:
        if positions is not None or self.is_slice:
            return super().sound_records(positions, budget)
        stream: Records | CutStream
        if self.cuts:
            stream = CutStream(self.cuts, partial(self._records_of_shard, budget=budget), _ignore)
        else:
            stream = Records(self.source, _ignore, brief=True, budget=budget)
        return (Record(payload, stream.place) for payload in stream)

    def locate(self, position: int) -> Place:
        if self._indexes is None:
            return self.paths[0] if len(self.paths) == 1 else None, position, None
        shard = bisect_right(self._firsts, position) - 1
        offset = self._indexes[shard].starts[position - self._firsts[shard]]
        return self.paths[shard], position, int(offset)

    def classes(self) -> list[str] | None:
        return class_names.read(self.locations, self.options.storage)

    def fingerprint(self) -> Iterator[bytes]:
        sizes = [shard.size for shard in self.shards]
        yield np.array(sizes, "<u8").tobytes()
        for shard in range(0, len(sizes), -(-len(sizes) // _SHARDS_IN_FINGERPRINT)):
            for offset in (0, sizes[shard] // 2, max(sizes[shard] - _FINGERPRINT_SAMPLE_BYTES, 0)):
                yield self.source.read_stored(shard, offset, _FINGERPRINT_SAMPLE_BYTES)
        for shard, cut in enumerate(self.cuts):
            if cut and cut.records != slice(0, None):
                yield np.array([shard, cut.start, cut.stop], "<u8").tobytes()

    @property
    def index_bytes(self) -> int:
        return sum(index.starts.nbytes for index in self._indexes or ())

    @property
    def cache_bytes(self) -> int:
        return self.cache.most_bytes

    @property
    def record_bytes(self) -> int:
        return sum(int(index.starts[-1] - index.starts[0]) for index in self._indexes or ())

    def close(self) -> None:
        super().close()
        self.cache.close()

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_lock": None, "cache": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=ForkSafeLock(), cache=BlockCache(state["options"].storage))

    def _index_files(self, exact: bool) -> list[ShardIndex]:
        return Indexer(self.source, self.locations, self.options, exact).run()

    def _cut(self, shard: int, index: ShardIndex) -> ShardIndex:
        if not (self.cuts and (cut := self.cuts[shard])):
            return index
        self._check_count(shard, index.records)
        start, stop, _ = cut.records.indices(index.records)
        return index._replace(starts=index.starts[start : stop + 1].copy())

    def _check_count(self, shard: int, count: int) -> None:
        if (cut := self.cuts[shard]) and count != cut.stated and not self._stale_count:
            self._stale_count = tfds.miscount_of_shard(self.paths[shard], cut.stated, count)
            logger.warning("%s, so it may not have the size that was asked for", self._stale_count)

    def _records_of_shard(self, shard: int, budget: Budget | None = None) -> Records:
        return Records(self.source, shard=shard, only=True, budget=budget)

    def _adopt(self, indexes: list[ShardIndex], first: int) -> None:
        self._firsts = list(accumulate((index.records for index in indexes), initial=first))
        self._indexes = indexes

    def _count(self) -> int:
        firsts = self._firsts if self.is_indexed and not self.closed else self.first_positions()
        return firsts[-1] - firsts[0]

    def _open(self) -> Source:
        """Opens the files again, and holds them to what they were."""
        self.cache.recall(shard.remote for shard in self.shards)
        source = self._open_shards()
        for then, now in zip(self.shards, self._describe(source), strict=True):
            if then._replace(remote=now.remote) != now:
                source.close()
                raise OSError(errno.ESTALE, "the file has changed since it was opened", then.path)
        if self._indexes is not None:
            # Ray's copy of an array may be unaligned.
            starts = [np.require(index.starts, requirements="A") for index in self._indexes]
            source.set_index(starts, self._firsts[0])
        return source

    def _open_shards(self) -> Source:
        source = Source.of_shards(self.paths, self.options.max_record_bytes, self._files_in_dataset)
        return detection.open_shards(source, self.locations, self.cache)

    def _describe(self, source: Source) -> list[Shard]:
        shards = []
        for n, (path, location) in enumerate(zip(self.paths, self.locations, strict=True)):
            version = source.modified(n) if is_url(location) else source.digest(n)
            stored = source.size(n), source.compression(n)
            shards.append(Shard(path, location, *stored, version, self.cache.file_at(location)))
        return shards
