"""Writes a starting corpus for encodings.c: python tests/fuzz/encodings_seeds.py FOLDER"""

import sys
import zlib
from pathlib import Path

from framing import example, feature_lists, field, tensor

# In the order of encodings.c's TYPES: the size of an item, and a tensor's field of one item.
TYPES = {
    "bytes": (1, field(8, b"ab")),
    "bool": (1, field(11, b"\1")),
    "uint8": (1, b"\x38\x07"),
    "int16": (2, field(7, b"\xff\1")),
    "float16": (2, field(13, b"\x80\x78")),
    "uint32": (4, field(16, b"\5")),
    "float32": (4, field(5, bytes(4))),
    "float64": (8, b"\x31" + bytes(8)),
}
TENSOR, IN_EXAMPLE = 32, 64


def seeds():
    for number, (dtype, (size, item)) in enumerate(TYPES.items()):
        for shape, step in enumerate([[], [], [3], [3]]):
            count = 3 if step else 1
            content = b"\1" * count + b"s" * count if dtype == "bytes" else bytes(size * count)
            strings = [(0, zlib.compress(content))]
            strings += [(TENSOR, tensor(dtype, step, part)) for part in (item, field(4, content))]
            for encoding, string in strings:
                choice, steps = number | shape << 3 | encoding, [string] * (2 if shape else 1)
                yield bytes([choice]) + string
                yield bytes([choice | IN_EXAMPLE]) + example({"a": steps})
                yield bytes([choice | IN_EXAMPLE]) + feature_lists({"a": steps})
    for level in (0, 1, 9):
        stream = zlib.compress(bytes(range(97)) * (3000 if level else 2), level)
        yield b"\x0a" + stream
        yield bytes([0x0A | IN_EXAMPLE]) + example({"a": stream})


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds()):
        (folder / f"seed{number}").write_bytes(seed)
