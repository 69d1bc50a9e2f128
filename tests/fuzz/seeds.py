"""Writes a starting corpus: python tests/fuzz/seeds.py TARGET FOLDER"""

import gzip
import random
import struct
import sys
from pathlib import Path

from PIL import Image

import framing
from framing import MAGIC, entry, example, feature, feature_lists, field
from pictures import encode, noise, scene


def records():
    def unsealed(payload):
        return struct.pack("<Q", len(payload)) + b"CRC!" + payload + b"CRC!"

    for frame in (framing.recordio, framing.tfrecord, unsealed):
        inner = frame(b"in") + frame(b"side")
        data = b"".join(map(frame, [b"abc", b"", MAGIC + b"abcd" + MAGIC, inner, b"z" * 40]))
        yield from (bytes([options]) + data for options in (1, 3, 5, 11))
        yield b"\0" + gzip.compress(data[:30]) + gzip.compress(data[30:])


def examples():
    lists = field(2, entry("steps", field(1, feature([1, 2])) + field(1, feature([b"x"]))))
    for shape, values in enumerate([[-1], [0.5], [b"x"], [b"a", b"b", b"c"], [1, 300, 2**40]]):
        yield bytes([16 + shape, 1]) + example({"a": values, "label": 3}) + lists
    for shape, step in enumerate([-1, 0.5, b"x", b"string"]):
        yield bytes([16 + shape, 1]) + example({"label": [3, 4]}) + feature_lists({"a": [step] * 3})
    yield b"\0\x12" + framing.image_record([1, 2], b"image")
    yield b"\0\x20" + example({"a": [0.25, 0.5], "second": [0.5, 0.0], "label": [1, 2]})
    yield b"\0\xa4" + example({"a": [0.25, 0.5, 0.75, 1.0], "label": 1})
    yield b"\0\0" + struct.pack("<12f", 2, 5, 1, 0.1, 0.2, 0.7, 0.9, -1, 0, 0, 0, 0)


def jpegs():
    picture = Image.fromarray(scene(37, 45))
    for subsampling in range(3):
        yield encode(picture, "JPEG", subsampling=subsampling, optimize=subsampling == 1)
        yield encode(picture, "JPEG", subsampling=subsampling, quality=98, restart_marker_blocks=2)
    yield encode(picture.convert("L"), "JPEG")


def long_jpegs():
    """Longer than the decoder's buffer, so that a jump to a seek point must refill it."""
    for interval in 0, 30:
        yield encode(
            noise(72, 96), "JPEG", quality=95, subsampling=0, restart_marker_blocks=interval
        )


def progressive_jpegs():
    """The fuzzer itself writes those with other scan scripts."""
    picture = Image.fromarray(scene(37, 45) // 2 + noise(37, 45) // 8)
    for subsampling in range(3):
        for options in {}, {"quality": 98, "restart_marker_blocks": 2}:
            file = encode(picture, "JPEG", progressive=True, subsampling=subsampling, **options)
            yield from (file, file[:-2] + bytes(9))
    yield encode(picture.convert("L"), "JPEG", progressive=True)
    yield encode(noise(96, 120)[..., 0], "JPEG", progressive=True, quality=95)  # Refills buffers.


def images():
    picture = Image.fromarray(scene(19, 23))
    exif = Image.Exif()
    exif[0x0112] = 6
    files = [
        *jpegs(),
        encode(picture.convert("CMYK"), "JPEG", progressive=True, exif=exif),
        *(encode(picture.convert(mode), exif=exif) for mode in ("1", "P", "LA", "RGB")),
        *(encode(picture, "WEBP", lossless=lossless, exif=exif) for lossless in (False, True)),
    ]
    return (bytes([4 + number % 4, number]) + file for number, file in enumerate(files))


def plans():
    return (random.Random(seed).randbytes(150) for seed in range(50))


if __name__ == "__main__":
    target, folder = sys.argv[1], Path(sys.argv[2])
    folder.mkdir(parents=True, exist_ok=True)
    makers = {
        "records": [records],
        "example": [examples],
        "image": [images],
        "plan": [plans],
        "jpeg": [jpegs, long_jpegs, progressive_jpegs],
    }
    for number, seed in enumerate(seed for make in makers[target] for seed in make()):
        (folder / f"seed{number}").write_bytes(seed)
