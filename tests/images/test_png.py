"""PNG through either decoder. tests/c/png.c compares the two on generated files of every kind."""

import os
import struct
import subprocess
import sys
import zlib

import numpy as np
import pytest

from recfeed import ImageDecodeError, decode_image

CHANNELS = {0: 1, 2: 3, 3: 1, 4: 2, 6: 4}
DEPTHS = {0: (1, 2, 4, 8, 16), 2: (8, 16), 3: (1, 2, 4, 8), 4: (8, 16), 6: (8, 16)}
ADAM7 = [(0, 0, 8, 8), (0, 4, 8, 8), (4, 0, 8, 4), (0, 2, 4, 4), (2, 0, 4, 2), (0, 1, 2, 2)]
ADAM7 += [(1, 0, 2, 1)]

DIGESTS = """
import sys, zlib
from pathlib import Path
from recfeed import decode_image, transforms as T
from pictures import plan

for path in sys.argv[1:]:
    data = Path(path).read_bytes()
    images = [decode_image(data, mode) for mode in ("rgba", "gray")]
    images += [plan(T.RandomResizedCrop(9)).render(data, key) for key in range(8)]
    print(path, [zlib.crc32(image.tobytes()) for image in images])
"""


def chunk(kind, content):
    return struct.pack(
        f">I4s{len(content)}sI", len(content), kind, content, zlib.crc32(kind + content)
    )


def packed(row, depth):
    if depth == 16:
        return row.astype(">u2").tobytes()
    return np.packbits(
        np.unpackbits(row.astype(np.uint8).reshape(-1, 1), axis=1)[:, -depth:]
    ).tobytes()


def png(samples, colour_type, depth, interlaced=False, chunks=b""):
    height, width, _ = samples.shape
    passes = [samples[y::dy, x::dx] for y, x, dy, dx in ADAM7] if interlaced else [samples]
    rows = b"".join(b"\0" + packed(row, depth) for part in passes for row in part)
    header = struct.pack(">IIBBBBB", width, height, depth, colour_type, 0, 0, interlaced)
    pixels = chunk(b"IDAT", zlib.compress(rows))
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunks + pixels + chunk(b"IEND", b"")


def test_real_files_equal_libpngs_whole_and_cropped(shared):
    paths = sorted((shared / "images").glob("*.png"))

    def digests(decoder):
        environment = os.environ | {"RECFEED_PNG": decoder, "PYTHONPATH": os.pathsep.join(sys.path)}
        command = [sys.executable, "-c", DIGESTS, *paths]
        return subprocess.check_output(command, env=environment, text=True).splitlines()

    expected = digests("libpng")
    assert len(expected) == len(paths) > 0
    assert digests("") == expected


@pytest.mark.parametrize("transparent", [False, True])
@pytest.mark.parametrize("interlaced", [False, True])
@pytest.mark.parametrize(("colour_type", "depth"), [(t, d) for t in DEPTHS for d in DEPTHS[t]])
def test_stored_gives_the_files_own_samples(colour_type, depth, interlaced, transparent):
    samples = np.random.default_rng(0).integers(0, 1 << depth, (19, 21, CHANNELS[colour_type]))
    chunks = chunk(b"PLTE", os.urandom(3 << depth)) if colour_type == 3 else b""
    if transparent and colour_type < 4:
        chunks += chunk(b"tRNS", bytes(2 * CHANNELS[colour_type]))
    found = decode_image(png(samples, colour_type, depth, interlaced, chunks), "stored")
    assert found.dtype == (np.uint16 if depth == 16 else np.uint8)
    assert np.array_equal(found, samples)


PALETTE = chunk(b"PLTE", bytes(range(6)))
ALPHA = chunk(b"tRNS", b"\x07")


@pytest.mark.parametrize(
    ("chunks", "alpha"),
    [
        (PALETTE + ALPHA, 7),
        (ALPHA + PALETTE, 255),
        (PALETTE + ALPHA[:-1] + b"?", 255),
        (PALETTE + chunk(b"tRNS", b"\x07\x07\x07"), 255),
        (PALETTE + ALPHA + chunk(b"tRNS", b"\x09"), 7),
        (PALETTE + chunk(b"tEXt", b"a\0b")[:-1] + b"?", 255),
        (b"", None),
        (PALETTE + PALETTE, None),
        (PALETTE + chunk(b"WHAT", b""), None),
        (PALETTE + chunk(b"wh4t", b""), None),
    ],
)
def test_libpng_judges_odd_chunks(chunks, alpha):
    data = png(np.zeros((1, 1, 1)), 3, 8, chunks=chunks)
    if alpha is None:
        with pytest.raises(ImageDecodeError, match="PNG"):
            decode_image(data)
    else:
        assert decode_image(data, "rgba").tolist() == [[[0, 1, 2, alpha]]]
