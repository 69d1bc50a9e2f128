"""Records in the files of one container format."""

import errno
import os
from array import array
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from functools import cached_property, partial
from itertools import accumulate, zip_longest
from typing import Any, Self

import numpy as np

from recfeed._base.errors import CorruptRecordError, Error, FormatError, LimitError, Place
from recfeed._base.log import logger
from recfeed._base.overlap import MOST_THREADS, overlapped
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
from recfeed._datasets.indexing import Indexer
from recfeed._datasets.options import OpenOptions
from recfeed._datasets.record_set import Record, RecordSet
from recfeed._datasets.shard_tables import Shard as Shard  # Pickles look for it here.
from recfeed._datasets.shard_tables import ShardIndex, ShardIndexes, Shards, Starts
from recfeed._datasets.splits import Cut, Part
from recfeed._native import Budget, Records, Source
from recfeed._storage.block_cache import BlockCache
from recfeed._storage.folder_names import FolderNames
from recfeed._storage.urls import display_name, is_url

_SHARDS_IN_FINGERPRINT = 16
_FINGERPRINT_SAMPLE_BYTES = 4096
_SHARD_BYTES = 400  # What is held for a shard in C and Python, beside its paths and offsets.
_UNCOUNTED_SHARDS = 256  # These take less than a worker's stack.


def _ignore(damage: Error) -> None:
    pass


def _require_finished(paths: list[str]) -> None:
    """A numbered set has one marker. Other shards have one each, and a listing rules those out."""
    local = (path for path in paths if not is_url(path))
    sets = list(dict.fromkeys(map(shard_names.without_number, local)))
    replacing.require_finished(filter(FolderNames(sets).may_hold, map(replacing.marker_of, sets)))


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
        self._indexes: ShardIndexes | None = None
        self.cache = BlockCache(options.storage)
        self._source = source = self._open_shards()
        self.shards: Sequence[Shard] = Shards(source, self.locations, self.cache)
        formats = filter(None, map(source.format, range(len(paths))))
        by_name = containers.named_by(self.paths[0]) or containers.TFRECORD
        self.container = containers.CONTAINERS[next(formats, by_name.name)]
        self.payload = self.container.payload
        if self.cuts and self.container.has_keys:
            self.close()
            title = self.container.title
            raise ValueError(f"split cannot slice {title} files; a loader's indices= takes a part")

    @cached_property
    def compression(self) -> str | None:
        return next(filter(None, (shard.compression for shard in self.shards)), None)

    @cached_property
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
        _require_finished(paths)
        # A set that is written again with another count leaves the older one for a glob to match.
        if rivals := shard_names.rival_sets(map(display_name, paths)):
            first, second = rivals
            reason = f"{os.path.basename(second)} has this set's name and another count of shards"
            if isinstance(source, str | bytes | os.PathLike):
                raise FormatError(f"{reason}; name one as name@N, or list both to read both", first)
            logger.warning("%s: %s, and both sets are read", first, reason)
        cuts = [part.cut for part in parts]
        del parts
        return cls(paths, options, cuts)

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

    def index(self, exact: bool = False) -> Sequence[ShardIndex]:
        """Built at first need. With `exact`, every line of an index file is checked."""
        self.require_open()
        with self._lock:
            if self._indexes is None:
                indexes = self._index_files(exact)
                for shard, cut in enumerate(self.cuts):
                    if cut:
                        indexes.put(shard, *self._cut(shard, cut, indexes[shard]))
                self.source.set_index(indexes.offsets)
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

    def first_positions(self) -> Sequence[int]:
        """The first position of each shard, and then the position after the last record."""
        self.index()
        return self._firsts

    def shard_layout(self) -> list[tuple[int, Starts]]:
        starts = [index.starts for index in self.index()]
        return list(zip(self.first_positions(), starts, strict=False))

    def miscount(self) -> Error | None:
        """A fault if TFDS's dataset_info.json states other counts. The index must be built."""
        if self._stale_count or not any(map(tfds.stem_of, self.locations)):
            return self._stale_count
        shards = zip_longest(self.locations, self._indexes or (), self.cuts)
        counts = {location: index.records for location, index, cut in shards if index and not cut}
        return tfds.miscount(counts, self.options.storage)

    def slice(self, start: int, stop: int) -> Self:
        firsts, indexes = self.first_positions(), self.index()
        low, high = bisect_right(firsts, start) - 1, bisect_right(firsts, stop - 1)
        part = super().slice(start, stop)
        part.paths, part.locations = self.paths[low:high], self.locations[low:high]
        own = range(len(self.paths))[low:high]
        part.shards, part.cuts = [self.shards[n] for n in own], self.cuts[low:high]
        spans = ((n, slice(max(start - firsts[n], 0), stop - firsts[n] + 1)) for n in own)
        cut = (ShardIndex(indexes[n].starts[span]) for n, span in spans)
        part._adopt(ShardIndexes(part.locations, cut), start)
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
        offset = self._indexes.offsets[shard][position - self._firsts[shard]]
        return self.paths[shard], position, int(offset)

    def classes(self) -> list[str] | None:
        return class_names.read(self.locations, self.options.storage)

    def fingerprint(self) -> Iterator[bytes]:
        sizes = [shard.size for shard in self.shards]
        yield np.array(sizes, "<u8").tobytes()
        source, length = self.source, _FINGERPRINT_SAMPLE_BYTES
        samples = [
            (shard, offset, length)
            for shard in range(0, len(sizes), -(-len(sizes) // _SHARDS_IN_FINGERPRINT))
            for offset in (0, sizes[shard] // 2, max(sizes[shard] - length, 0))
        ]
        ranges = ((self.locations[n], at, min(at + length, sizes[n])) for n, at, _ in samples)
        with self.cache.expect(ranges):
            most = 1 if self.is_remote else MOST_THREADS
            stored = overlapped(lambda sample: source.read_stored(*sample), samples, most=most)
        yield from stored
        for shard, cut in enumerate(self.cuts):
            if cut and cut.records != slice(0, None):
                yield np.array([shard, cut.start, cut.stop], "<u8").tobytes()

    @property
    def index_bytes(self) -> int:
        offsets = 8 * (self._firsts[-1] - self._firsts[0] + len(self.paths)) if self._indexes else 0
        path, location = self.paths[-1], self.locations[-1]
        each = _SHARD_BYTES + len(path) + (0 if location is path else len(location))
        return offsets + each * max(len(self.paths) - _UNCOUNTED_SHARDS, 0)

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
        state = super().__getstate__() | {"cache": None}
        # A slice starts as a copy, and may have other shards.
        return {name: state[name] for name in state if name not in ("compression", "is_remote")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state | {"cache": BlockCache(state["options"].storage)})
        if isinstance(listed := state["_indexes"], list):  # As earlier releases kept them.
            self._indexes = ShardIndexes(self.locations, listed)

    def _index_files(self, exact: bool) -> ShardIndexes:
        return Indexer(self.source, self.locations, self.cache, self.options, exact).run()

    def _cut(self, shard: int, cut: Cut, index: ShardIndex) -> ShardIndex:
        self._check_count(shard, index.records)
        start, stop, _ = cut.records.indices(index.records)
        return index._replace(starts=index.starts[start : stop + 1].copy())

    def _check_count(self, shard: int, count: int) -> None:
        if (cut := self.cuts[shard]) and count != cut.stated and not self._stale_count:
            self._stale_count = tfds.miscount_of_shard(self.paths[shard], cut.stated, count)
            logger.warning("%s, so it may not have the size that was asked for", self._stale_count)

    def _records_of_shard(self, shard: int, budget: Budget | None = None) -> Records:
        return Records(self.source, shard=shard, only=True, budget=budget)

    def _adopt(self, indexes: ShardIndexes, first: int) -> None:
        counts = (len(offsets) - 1 for offsets in indexes.offsets)
        self._firsts = array("q", accumulate(counts, initial=first))
        self._indexes = indexes

    def _count(self) -> int:
        firsts = self._firsts if self.is_indexed and not self.closed else self.first_positions()
        return firsts[-1] - firsts[0]

    def _open(self) -> Source:
        """Opens the files again, and holds them to what they were."""
        self.cache.recall(shard.remote for shard in self.shards)
        source = self._open_shards()
        for then, now in zip(self.shards, Shards(source, self.locations, self.cache), strict=True):
            if then._replace(remote=now.remote) != now:
                source.close()
                raise OSError(errno.ESTALE, "the file has changed since it was opened", then.path)
        if self._indexes is not None:
            # Ray's copy of a NumPy array may be unaligned.
            offsets = [
                each if isinstance(each, array) else np.require(each, requirements="A")
                for each in self._indexes.offsets
            ]
            source.set_index(offsets, self._firsts[0])
        return source

    def _open_shards(self) -> Source:
        source = Source.of_shards(self.paths, self.options.max_record_bytes, self._files_in_dataset)
        return detection.open_shards(source, self.locations, self.cache)
