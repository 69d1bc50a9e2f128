"""Writing record files."""

import errno
import glob
import os
import re
import threading
import zlib
from typing import Any, Literal, Self

from recfeed._base import checks
from recfeed._base.log import logger
from recfeed._datasets import discovery, index_files, replacing, shard_names
from recfeed._datasets.containers import CONTAINERS, WEBDATASET, Container, named_by
from recfeed._storage.atomic_file import StagedFile
from recfeed._writing import tar_samples

_WINDOW_BITS = {"gzip": 16 + zlib.MAX_WBITS, "zlib": zlib.MAX_WBITS}
_TAR_SUFFIX = re.compile(r"\.(tar(\.gz)?|tgz)$", re.IGNORECASE)


def _around_number(path: str, container: Container) -> tuple[str, str]:
    """Other tools find tar shards by their suffix, so their number goes before it."""
    stem = _TAR_SUFFIX.sub("", path) if container is WEBDATASET else path
    if stem == path:
        stem = path.removesuffix(".gz")
    return stem, path[len(stem) :]


def shard_paths(path: str, shards: int | None, container: Container) -> list[str]:
    if shards is None:
        return [path]
    stem, suffix = _around_number(path, container)
    return shard_names.whole_set(stem, shards, suffix)


def namesakes(path: str, shards: int | None, container: Container) -> list[str]:
    """The files on disk that writing `path` with another count of shards would have made."""
    stem, suffix = _around_number(path, container)
    pattern = f"{glob.escape(stem)}-{'[0-9]' * 5}-of-{'[0-9]' * 5}{suffix}"
    found = {path, *glob.glob(pattern)}.difference(shard_paths(path, shards, container))
    return sorted(filter(os.path.isfile, found))


class _Shard:
    """One record file and its index, under hidden names."""

    def __init__(
        self, path: str, container: Container, compression: str | None, index: bool
    ) -> None:
        self._container = container
        self.data = StagedFile(path)
        self.index = StagedFile(path) if index else None
        self._deflater = zlib.compressobj(wbits=_WINDOW_BITS[compression]) if compression else None
        self.size = 0  # before compression
        self.ending = tar_samples.END_OF_ARCHIVE if container is WEBDATASET else b""
        self.last_key: int | str | None = None

    def append(self, frame: bytes, key: int | str) -> None:
        self.data.file.write(self._deflater.compress(frame) if self._deflater else frame)
        if self.index:
            self.index.file.write(self._container.encode_index_line(key, self.size, len(frame)))
        self.size += len(frame)
        self.last_key = key

    def finish(self) -> None:
        ending, self.ending = self.ending, b""
        if deflater := self._deflater:
            ending, self._deflater = deflater.compress(ending) + deflater.flush(), None
        if ending:
            self.data.file.write(ending)
        for staged in filter(None, (self.data, self.index)):
            staged.finish()

    def discard(self) -> None:
        for staged in filter(None, (self.data, self.index)):
            staged.discard()


class Writer:
    """Writes RecordIO, TFRecord or tar files. Use it in a `with` block, or call `close`.

    Nothing appears under its name until `close` has succeeded. An existing file is then replaced.
    Threads may share a writer, and then take turns.

    Args:
        path: The file. Shards get "-00000-of-00008" added, before any ".gz" or a tar's suffix.
        format: "recordio", "tfrecord" or "webdataset". By default it follows from the name.
        compression: "gzip" or "zlib". By default gzip if the name ends in ".gz", or a tar's in
            ".tgz", or else none.
        index: Write an index beside each file. By default, unless it is compressed or a tar.
        shards: Deal the records out in turn to this many files.
        max_shard_bytes: Or start a new file when one would pass this size, before compression.

    Attributes:
        paths: The record files, once closed.
    """

    __module__ = "recfeed"

    def __init__(
        self,
        path: discovery.PathLike,
        format: Literal["recordio", "tfrecord", "webdataset"] | None = None,
        *,
        compression: Literal["gzip", "zlib"] | None = None,
        index: bool | None = None,
        shards: int | None = None,
        max_shard_bytes: int | str | None = None,
    ) -> None:
        self._shards: list[_Shard] = []
        self._path = os.path.abspath(discovery.local(path, "path"))
        if os.path.isdir(self._path):
            raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), os.fsdecode(path))
        chosen = CONTAINERS[checks.choice("format", format, CONTAINERS)] if format else None
        if not (container := chosen or named_by(self._path)):
            raise ValueError(
                f"name the file .rec, .tfrecord or .tar, or pass format=; got {path!r}"
            )
        self._container = container
        is_tgz = container is WEBDATASET and self._path.lower().endswith(".tgz")
        self._compression = "gzip" if is_tgz or self._path.endswith(".gz") else None
        if compression is not None:
            self._compression = checks.choice("compression", compression, _WINDOW_BITS)
        self._index = not self._compression if index is None else checks.flag("index", index)
        if not container.index_suffixes:
            if index:
                raise ValueError(f"{container.title} has no index files, so index must not be True")
            self._index = False
        if shards is not None and max_shard_bytes is not None:
            raise ValueError("pass shards or max_shard_bytes, not both")
        self._numbered = shards is not None or max_shard_bytes is not None
        self._max_shard_bytes = (
            0 if max_shard_bytes is None else checks.byte_count("max_shard_bytes", max_shard_bytes)
        )
        self._companions: list[tuple[StagedFile, str]] = []
        self._superseded: list[str] = []
        self._count = 0
        self._keyed = self._failed = False
        self._process, self._lock = os.getpid(), threading.RLock()
        self.paths: tuple[str, ...] = ()
        for _ in range(1 if shards is None else checks.integer("shards", shards, 1, 99_999)):
            self._add_shard()

    def write(self, payload: bytes | bytearray | memoryview, key: int | str | None = None) -> None:
        """Appends a record. `key` is for a RecordIO index, and defaults to the record's number.

        For a tar, the payload is one whole sample, with another key than the one before it.
        """
        with self._turn():
            if not self._shards:
                raise ValueError("the writer is closed")
            if self._count and self._keyed != (key is not None):
                raise ValueError("give every record a key, or none")
            self._keyed = key is not None
            if key is not None and not (self._index and self._container.has_keys):
                raise ValueError("only a RecordIO index holds keys")
            key = self._count if key is None else index_files.check_key(key)
            frame = self._container.encode(
                payload if isinstance(payload, bytes) else memoryview(payload).tobytes()
            )
            shard = self._shard_for(frame)
            if self._container is WEBDATASET:
                key = tar_samples.checked_key(frame)
                if shard and key == shard.last_key:
                    raise tar_samples.RepeatedKeyError(
                        f"the sample before has the key {key!r} too, so readers would merge the two"
                    )
            try:
                (shard or self._next_shard()).append(frame, key)
            except BaseException:
                self._abandon()  # Part of the record may have been written.
                raise
            self._count += 1

    def close(self) -> None:
        """Publishes the files. After a failed `write` there are none, and it raises."""
        with self._turn():
            self._close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *rest: object) -> None:
        if kind is None:
            self.close()
        elif self._process == os.getpid():
            with self._lock:
                if self._shards:
                    self._abandon()

    def __del__(self) -> None:
        if getattr(self, "_count", 0) and self._shards and self._process == os.getpid():
            logger.warning("%s was not written, because its Writer was never closed", self._path)

    def __getstate__(self) -> dict[str, Any]:
        """A closed writer can be pickled, as when a worker process returns it for its `paths`."""
        return vars(self) | {"_lock": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.RLock())

    def _turn(self) -> "threading.RLock":
        """The lock, which in a child of fork might be held for ever."""
        if self._process != os.getpid():
            raise ValueError("a Writer belongs to the process that made it; give each its own")
        return self._lock

    def _close(self) -> None:
        if self._failed:
            raise ValueError(f"{self._path} was not written, because of an earlier error")
        if not self._shards:
            return
        paths = shard_paths(
            self._path, len(self._shards) if self._numbered else None, self._container
        )
        try:
            for shard in self._shards:
                shard.finish()
            self._publish(paths)
        except BaseException:
            self._abandon()
            raise
        self._shards = []
        self.paths = tuple(paths)
        if self._numbered and (
            older := set(namesakes(self._path, len(paths), self._container)) - {self._path}
        ):
            logger.warning(
                "%s is left from a set with another count of shards; delete that set", min(older)
            )

    def _add_shard(self) -> None:
        self._shards.append(_Shard(self._path, self._container, self._compression, self._index))

    def _shard_for(self, frame: bytes) -> _Shard | None:
        """None if the frame must start a new one."""
        if not self._max_shard_bytes:
            return self._shards[self._count % len(self._shards)]
        last = self._shards[-1]
        fits = last.size + len(frame) + len(last.ending) <= self._max_shard_bytes
        return last if fits or not last.size else None

    def _next_shard(self) -> _Shard:
        self._shards[-1].finish()
        self._add_shard()
        return self._shards[-1]

    def _publish(self, paths: list[str]) -> None:
        pairs = list(zip(self._shards, paths, strict=True))
        data = [(shard.data, path) for shard, path in pairs]
        indexes = [
            (shard.index, index_files.usual_path(path, self._container))
            for shard, path in pairs
            if shard.index
        ]
        # A writer that was killed may have left an index without its data.
        interrupted = os.path.exists(replacing.marker_of(paths[0]))
        replaced = paths if interrupted else filter(os.path.exists, paths)
        old_indexes = [
            name for path in replaced for name in index_files.own_names(path, self._container)
        ]
        if len(data) == 1 and not (self._companions or self._superseded):
            # A single rename is atomic: a reader always finds the data, though its index may lag.
            replacing.replace(old_indexes, data, marked=False)
            for staged, path in indexes:
                staged.publish(path)
        else:
            # Old shards are removed first and new ones published last, so a full set is whole.
            new = [*self._companions, *indexes, *data]
            old = [*paths, *self._superseded, *old_indexes, *(path for _, path in new)]
            replacing.replace(old, new, marked=True)

    def _abandon(self) -> None:
        self._failed = True
        while self._shards:
            self._shards.pop().discard()


def publish_with(
    writer: Writer, companions: list[tuple[StagedFile, str]], superseded: list[str]
) -> None:
    """Has `close` also publish the `companions` and remove the `superseded` files."""
    writer._companions, writer._superseded = companions, superseded
