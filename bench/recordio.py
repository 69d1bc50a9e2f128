"""Image records in MXNet's RecordIO format, read with `struct` alone."""

import struct
from pathlib import Path
from typing import BinaryIO

MAGIC = struct.pack("<I", 0xCED7230A)
PART_HEADER = struct.Struct("<4sI")  # magic; the part's kind in 3 bits, above its length
IMAGE_HEADER = struct.Struct("<IfQQ")  # length of a label vector, scalar label, two ids
LENGTH_BITS = 29
FIRST, MIDDLE = 1, 2  # the kinds of part that another follows


def read_offsets(path: Path) -> list[int]:
    return [int(line.split()[1]) for line in path.with_suffix(".idx").read_text().splitlines()]


def read_image(file: BinaryIO, offset: int) -> tuple[bytes, float]:
    """The encoded image and the label of a record with one label."""
    file.seek(offset)
    parts = []
    kind = FIRST
    while kind in (FIRST, MIDDLE):
        _, word = PART_HEADER.unpack(file.read(PART_HEADER.size))
        kind, length = divmod(word, 1 << LENGTH_BITS)
        parts.append(file.read(length))
    payload = MAGIC.join(parts)
    return payload[IMAGE_HEADER.size :], IMAGE_HEADER.unpack_from(payload)[1]
