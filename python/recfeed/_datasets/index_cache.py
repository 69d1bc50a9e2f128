"""Indexes kept in `index_dir` between runs.

A file holds, little-endian: the magic, a u32 version, a u32 CRC-32 of the content, a 32-byte digest
of what that depends on, and then the content. For a shard's records it is u64 offsets: where each
starts, and where the last ends. For its steps it is u32 words: each episode's number of steps and
the size of its map, and then the maps (csrc/records/episodes/episode_map.h).
"""

import hashlib
import os
import struct
import zlib
from array import array

import numpy as np
from numpy.typing import NDArray

from recfeed._base.log import logger
from recfeed._native import Source, Tracks
from recfeed._storage.atomic_file import staged
from recfeed._storage.urls import has_query, is_url

_HEADER = struct.Struct("<8sII32s")
_SAMPLED_BYTES = 4096


class _Entry:
    """One file in `index_dir`. It is ignored if it is damaged, or if its shard has changed."""

    _MAGIC: bytes
    _VERSION: int

    def __init__(
        self, folder: str, source: Source, shard: int, path: str, tag: str = "", inputs: bytes = b""
    ) -> None:
        """`tag` tells a shard's entries apart, and `inputs` is what else the content depends on."""
        if has_query(path):  # A signature changes from run to run, and is no name for a file.
            path = path.partition("?")[0]
        where = hashlib.sha256(
            os.fsencode(path if is_url(path) else os.path.abspath(path))
        ).hexdigest()[:16]
        self.path = os.path.join(folder, f"{os.path.basename(path)[:50]}.{where}{tag}.rfindex")
        size = source.size(shard)
        digest = hashlib.sha256(
            struct.pack("<QqQ", size, source.modified(shard), source.max_record_bytes)
        )
        # A copy can keep size and time. A compressed file ends in a checksum of all its content.
        for offset in (0, size // 2, max(size - _SAMPLED_BYTES, 0)):
            digest.update(source.read_stored(shard, offset, _SAMPLED_BYTES))
        digest.update(inputs)
        self._digest = digest.digest()

    def _read(self, typecode: str) -> "array[int] | None":
        try:
            with open(self.path, "rb") as file:
                header = file.read(_HEADER.size)
                content = array(typecode, [0])
                content *= (os.fstat(file.fileno()).st_size - len(header)) // content.itemsize
                file.readinto(content)
        except OSError:
            return None
        return content if content and header == self._header([memoryview(content)]) else None

    def _write(self, parts: list[memoryview]) -> None:
        try:
            os.makedirs(os.path.dirname(self.path), exist_ok=True)
            with staged(self.path) as file:
                file.writelines([self._header(parts), *parts])
        except OSError as error:
            logger.warning("the index could not be kept in index_dir: %s", str(error))

    def _header(self, parts: list[memoryview]) -> bytes:
        crc = 0
        for part in parts:
            crc = zlib.crc32(part, crc)
        return _HEADER.pack(self._MAGIC, self._VERSION, crc, self._digest)


class CacheEntry(_Entry):
    """Holds one shard's offsets."""

    _MAGIC, _VERSION = b"recfeed\0", 1

    def load(self) -> "array[int] | None":
        return self._read("Q")

    def save(self, starts: "array[int]") -> None:
        self._write([memoryview(starts)])


class StepCacheEntry(_Entry):
    """Holds the maps of a shard's episodes at `starts`, for the tracks that `asked` names."""

    _MAGIC, _VERSION = b"rfsteps\0", 1

    def __init__(
        self,
        folder: str,
        source: Source,
        shard: int,
        path: str,
        starts: NDArray[np.uint64],
        asked: bytes,
    ) -> None:
        self._starts, self._episodes = starts, len(starts) - 1
        # Each schema and each slice has a file of its own, so that two jobs do not take turns.
        tag = hashlib.sha256(asked + struct.pack("<QQ", starts[0], self._episodes)).hexdigest()[:16]
        inputs = asked + hashlib.sha256(starts.data).digest()
        super().__init__(folder, source, shard, path, f".steps-{tag}", inputs)

    def load(self, tracks: Tracks) -> tuple[memoryview, memoryview] | None:
        """The bytes of the counts, and of the maps."""
        if (words := self._read("I")) is None:
            return None
        counts, maps = np.split(np.frombuffer(words, np.uint32), [2 * self._episodes])
        if not tracks.can_cut(counts, maps, np.require(self._starts, requirements="A")):
            return None
        return counts.data.cast("B"), maps.data.cast("B")

    def save(self, counts: memoryview, maps: memoryview) -> None:
        self._write([counts, maps])
