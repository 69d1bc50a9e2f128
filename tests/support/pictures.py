"""Pictures to test with, and the shortest way to run a transform on one."""

import io
import struct
import zlib

import numpy as np
from PIL import Image

from recfeed._transforms.plan import MAX_PIXELS, MAX_SCANS, compile_plan


def noise(height, width, channels=3):
    return np.random.default_rng([height, width]).integers(0, 256, (height, width, channels), "u1")


def scene(height, width):
    """Smooth colours, more like a photograph than noise is."""
    return np.asarray(Image.fromarray(noise(6, 7)).resize((width, height), Image.BICUBIC))


def encode(picture, kind="PNG", **options):
    image = picture if isinstance(picture, Image.Image) else Image.fromarray(picture)
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def plain_png(pixels, transparent=()):
    """From 1 to 4 channels of uint8 or uint16, most of which Pillow cannot write."""
    height, width, channels = pixels.shape
    kind = [0, 4, 2, 6][channels - 1]
    rows = pixels.astype(pixels.dtype.newbyteorder(">"))
    chunks = [
        b"IHDR" + struct.pack(">IIBB3x", width, height, 8 * pixels.itemsize, kind),
        *([b"tRNS" + np.array(transparent, ">u2").tobytes()] if len(transparent) else []),
        b"IDAT" + zlib.compress(b"".join(b"\0" + row.tobytes() for row in rows), 1),
        b"IEND",
    ]
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        for chunk in chunks
    )


def distance(pixels, expected):
    assert pixels.shape == np.shape(expected)
    return np.abs(pixels.astype(np.int16) - np.asarray(expected))


def plan(transform, mode="rgb", layout="NHWC", exif_orientation=False):
    return compile_plan(
        transform,
        mode=mode,
        layout=layout,
        exif_orientation=exif_orientation,
        max_pixels=MAX_PIXELS,
        max_scans=MAX_SCANS,
    )


def apply(transform, picture, key=0, **options):
    return plan(transform, **options).render(encode(picture), key)
