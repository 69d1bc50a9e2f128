"""A remote file as it was when opened."""

import hashlib
import struct
import zlib
from dataclasses import dataclass, field
from typing import NamedTuple

SAMPLE_BYTES = 4096
_MOST_SAMPLES, _MOST_ALIASES = 4, 64
_PACKED_SAMPLE = struct.Struct("<QQI")  # As objects, samples would take 700 bytes for each shard.


class Sample(NamedTuple):
    start: int
    end: int
    crc: int


@dataclass(slots=True)
class Evidence:
    """What tells another server's copy of an HTTP file from a new file, when their ETags differ.

    The members are replaced and never changed in place, since another thread may be pickling them.
    """

    modified: float | None  # Both times are by the server's clock.
    opened: float | None
    aliases: tuple[str, ...] = ()  # versions that were found to have the same content
    _packed_samples: bytes = b""

    @property
    def samples(self) -> list[Sample]:
        """The first that was taken, and the latest few."""
        return [Sample(*fields) for fields in _PACKED_SAMPLE.iter_unpack(self._packed_samples)]

    def add_sample(self, data: bytes, end: int) -> None:
        """`data` ends at offset `end` of the file."""
        tail = data[-SAMPLE_BYTES:]
        sample = Sample(end - len(tail), end, zlib.crc32(tail))
        if tail and sample not in (old := self.samples):
            kept = [*old[:1], *old[1:][2 - _MOST_SAMPLES :], sample]
            self._packed_samples = b"".join(_PACKED_SAMPLE.pack(*each) for each in kept)

    def add_alias(self, version: str) -> None:
        self.aliases = (*self.aliases[1 - _MOST_ALIASES :], version)

    def is_as_old(self, modified: float | None) -> bool:
        """Times are in whole seconds, so one in the second of opening may be a new file's."""
        return modified is not None and modified == self.modified and modified < (self.opened or 0)

    def is_newer(self, modified: float | None) -> bool:
        """Whether a copy with this modification time was written after the file was opened."""
        if modified is None or self.opened is None:
            return False
        return modified != self.modified and modified >= self.opened


@dataclass(frozen=True, slots=True)
class RemoteFile:
    url: str = field(repr=False)  # with its secrets
    size: int
    version: str  # Whatever the store has that changes with the content.
    has_ranges: bool = True
    is_encoded: bool = False  # Stored with Content-Encoding: gzip. Offsets count stored bytes.
    evidence: Evidence | None = field(default=None, compare=False)

    @property
    def stamp(self) -> int:
        """A hash of the version, used in place of a modification time."""
        return int.from_bytes(hashlib.sha256(self.version.encode(errors="replace")).digest()[:7])
