"""What Python knows of each container format. csrc/records/containers has the other half."""

import os
import re
from dataclasses import dataclass

from recfeed._native import encode_record


@dataclass(frozen=True)
class Container:
    """One way to lay records out in a file, and the conventions of the tools that use it."""

    name: str  # as `Dataset.format` and the C table have it
    title: str
    payload: str  # what its records usually hold
    suffixes: tuple[str, ...]  # The first of each is the one that we write.
    index_suffixes: tuple[str, ...]  # Empty if it has no index files.
    index_line: str
    has_checksums: bool  # of the payloads

    @property
    def has_keys(self) -> bool:
        return "{key}" in self.index_line

    @property
    def offset_column(self) -> int:
        return self.index_line.split().index("{offset}")

    def encode(self, payload: bytes) -> bytes:
        return encode_record(self.name, payload)

    def encode_index_line(self, key: int | str, offset: int, size: int) -> bytes:
        return self.index_line.format(key=key, offset=offset, size=size).encode()


RECORDIO = Container(
    name="recordio",
    title="RecordIO",
    payload="image record",
    suffixes=(".rec", ".recordio"),
    index_suffixes=(".idx",),
    index_line="{key}\t{offset}\n",
    has_checksums=False,
)
TFRECORD = Container(
    name="tfrecord",
    title="TFRecord",
    payload="example",
    suffixes=(".tfrecord", ".tfrecords", ".tfrec", ".record", ".records"),
    index_suffixes=(".tfindex", ".idx", ".index"),
    index_line="{offset} {size}\n",
    has_checksums=True,
)
WEBDATASET = Container(
    name="webdataset",
    title="WebDataset",
    payload="tar sample",
    suffixes=(".tar", ".tgz"),
    index_suffixes=(),
    index_line="",
    has_checksums=False,
)
TFRECORD_FRAMING_BYTES = 16  # Each payload comes with a length and two checksums.

CONTAINERS = {container.name: container for container in (RECORDIO, TFRECORD, WEBDATASET)}

SUFFIXES: tuple[str, ...] = tuple(
    suffix for each in CONTAINERS.values() for suffix in each.suffixes
)
INDEX_SUFFIXES: tuple[str, ...] = tuple(
    suffix for each in CONTAINERS.values() for suffix in each.index_suffixes
)


def named_by(path: str) -> Container | None:
    """The container that a file's name suggests. A shard number or ".gz" may follow the suffix."""
    found = re.findall(r"\.[a-z]+(?=[-.@]|$)", os.path.basename(path).lower())
    return next((each for each in CONTAINERS.values() if set(found) & set(each.suffixes)), None)
