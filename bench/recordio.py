"""Image records in MXNet's RecordIO format, written and read with `struct` alone."""

import os
import struct
from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO

MAGIC = struct.pack("<I", 0xCED7230A)
PART_HEADER = struct.Struct("<4sI")  # magic; the part's kind in 3 bits, above its length
IMAGE_HEADER = struct.Struct("<IfQQ")  # length of a label vector, scalar label, two ids
LENGTH_BITS = 29
WHOLE, FIRST, MIDDLE, LAST = range(4)


def write_images(path: Path, images: Iterable[bytes]) -> int:
    """Writes a .rec and its .idx, labelling each image with its position. Returns the count."""
    path.parent.mkdir(parents=True, exist_ok=True)
    index = []
    with path.open("wb") as file:
        for key, image in enumerate(images):
            index.append(f"{key}\t{file.tell()}\n")
            _write_record(file, IMAGE_HEADER.pack(0, key, key, 0) + image)
        # Otherwise the kernel writes the file back in the middle of a measurement.
        file.flush()
        os.fsync(file)
    path.with_suffix(".idx").write_text("".join(index))
    return len(index)


def read_offsets(path: Path) -> list[int]:
    return [int(line.split()[1]) for line in path.with_suffix(".idx").read_text().splitlines()]


def read_image(file: BinaryIO, offset: int) -> tuple[bytes, float]:
    """The encoded image and the label of a record that `write_images` wrote."""
    file.seek(offset)
    parts = []
    kind = FIRST
    while kind in (FIRST, MIDDLE):
        _, word = PART_HEADER.unpack(file.read(PART_HEADER.size))
        kind, length = divmod(word, 1 << LENGTH_BITS)
        parts.append(file.read(length))
    payload = MAGIC.join(parts)
    return payload[IMAGE_HEADER.size :], IMAGE_HEADER.unpack_from(payload)[1]


def _write_record(file: BinaryIO, payload: bytes) -> None:
    parts = _split_at_magic(payload)
    kinds = [WHOLE] if len(parts) == 1 else [FIRST, *[MIDDLE] * (len(parts) - 2), LAST]
    for kind, part in zip(kinds, parts, strict=True):
        file.write(PART_HEADER.pack(MAGIC, kind << LENGTH_BITS | len(part)))
        file.write(part + bytes(-len(part) % 4))


def _split_at_magic(payload: bytes) -> list[bytes]:
    """An aligned magic would pass for the start of a record, so the format cuts it out."""
    parts = []
    start, found = 0, -1
    while (found := payload.find(MAGIC, found + 1)) >= 0:
        if found % 4 == 0:
            parts.append(payload[start:found])
            start = found + len(MAGIC)
    return [*parts, payload[start:]]
